"""Where the tools write, and where they refuse to."""

import os
import shlex
import subprocess
import threading
from pathlib import Path

import numpy as np
import onnx
import pytest
from support import onnx_models
from support.tools import BIN

BENCH = "mi-bench model m.mi --backend cpu --threads 1 --min-time 0"
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, mi_import):
    monkeypatch.chdir(tmp_path)
    onnx.save(onnx_models.mlp(), "m.onnx")
    large = {"w": onnx_models.random_floats(2000)}  # Describing it loads nothing.
    split = onnx_models.model([onnx_models.node("Add", "x w", "y")], {"x": [1]}, {"y": None}, large)
    onnx.save(split, "split.onnx", save_as_external_data=True, location="weights")
    mi_import("m.onnx")
    np.save("x.npy", np.ones((1, 4), np.float32))
    Path("records").write_text("[1,2,3,4]\n")
    Path("labels").write_text("a\nb\nc\n")
    Path("baseline").write_text('{"benchmarks": []}')
    Path("list").write_text("x.npy\n")
    os.link("m.mi", "hard")
    os.symlink("m.mi", "soft")


def shell(command):
    environment = os.environ | {"PATH": f"{BIN}:{os.environ['PATH']}"}
    return subprocess.run(
        ["bash", "-c", command], env=environment, capture_output=True, text=True, timeout=60
    )


def all_files():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


@pytest.mark.parametrize(
    "command",
    [
        "mi-import m.mi -o hard",
        "mi-import split.onnx -o weights",
        "mi-import m.onnx --labels labels -o labels",
        "mi-import - -o - < m.onnx >> m.onnx",
        "mi-inspect m.mi -o soft",
        "mi-inspect split.onnx -O0 --topo -o weights",
        "mi-inspect m.onnx --diff hard -o soft",
        "mi-inspect m.mi >> m.mi",
        "mi-inspect -v m.mi 2>> m.mi",
        "mi-run m.mi -i x.npy -o ./x.npy",
        "mi-run m.mi --random --trace hard",
        "mi-run m.mi --random --top 1 --labels labels --format jsonl -o labels",
        "mi-run m.mi --stream --format jsonl -o records < records",
        "mi-run m.mi --stream -i records >> records",
        "mi-run m.mi --stream -i records &>> records",
        f"{BENCH} --baseline baseline --plot baseline",
        f"{BENCH} --baseline baseline >> baseline",
        f"{BENCH} --plot soft",
    ],
)
def test_no_tool_writes_to_a_file_that_it_reads(command):
    before = all_files()
    finished = shell(command)
    assert finished.returncode == 2, finished.stderr
    assert all_files() == before
    assert "an input" in finished.stderr or "2>>" in command or "&>>" in command


def test_a_listed_file_is_not_replaced_though_its_record_is_skipped():
    before = Path("x.npy").read_bytes()
    finished = shell("mi-run m.mi --stream --input-format paths -i list --on-error skip -o x.npy")
    assert finished.returncode != 0 and Path("x.npy").read_bytes() == before


@pytest.mark.parametrize(
    "command", [f"{BENCH} --plot out > out", "mi-inspect m.mi -v -o out 2> out"]
)
def test_two_outputs_do_not_share_a_file(command):
    assert shell(command).returncode == 2


def test_a_device_may_be_read_and_written():
    assert shell("mi-inspect m.mi < /dev/null > /dev/null 2>&1").returncode == 0


@pytest.fixture
def summary(mi_inspect):
    return mi_inspect("m.mi").text


def test_every_name_of_a_file_shows_the_new_contents(summary):
    Path("first").write_text("older and longer " * 1000)
    os.link("first", "second")
    os.symlink("second", "third")
    assert shell("mi-inspect m.mi -o third").returncode == 0
    assert Path("first").read_text() == summary and Path("third").is_symlink()


def test_a_link_to_nothing_gets_its_file(summary):
    os.mkdir("inner")
    os.symlink("target", "inner/link")
    shell("mi-inspect m.mi -o inner/link")
    assert Path("inner/target").read_text() == summary


def test_a_loop_of_links_is_an_error(mi_inspect):
    os.symlink("loop", "loop")
    mi_inspect.refuses("m.mi", "-o", "loop", code=5, saying="symbolic links")
    assert Path("loop").is_symlink()


@pytest.mark.parametrize("descriptor", ["/proc/self/fd/7", "/dev/fd/7", "/proc/$$/fd/7"])
def test_an_open_descriptor_is_written_where_it_stands(summary, descriptor):
    shell(f"exec 7>> log; ln -s {descriptor} out; echo a >&7; mi-inspect m.mi -o out; echo z >&7")
    assert Path("log").read_text() == f"a\n{summary}z\n"


def test_a_fifo_gets_a_plot_on_its_first_opening():
    os.mkfifo("pipe")
    received = []
    reader = threading.Thread(target=lambda: received.append(Path("pipe").read_text()), daemon=True)
    reader.start()
    assert shell(f"{BENCH} --plot pipe").returncode == 0
    reader.join()
    assert received[0].startswith("<svg") and Path("pipe").is_fifo()


def test_a_pipe_that_does_not_block_gets_everything(mi_inspect):
    reading, writing = os.pipe2(os.O_NONBLOCK)
    os.set_blocking(reading, True)
    filler = os.write(writing, bytes(1 << 20))
    with subprocess.Popen(mi_inspect.command("--ops"), stdout=writing):
        os.close(writing)
        with open(reading, "rb") as pipe:
            assert pipe.read()[filler:] == mi_inspect("--ops").stdout


@needs_root
def test_a_replaced_file_keeps_its_owner_and_mode(summary):
    Path("out").write_text("older")
    os.chown("out", 123, 456)
    os.chmod("out", 0o2604)
    shell("mi-inspect m.mi -o out")
    now = os.stat("out")
    assert (now.st_uid, now.st_gid, now.st_mode & 0o7777) == (123, 456, 0o2604)
    assert Path("out").read_text() == summary


@needs_root
@pytest.mark.parametrize("folder_mode", [0o777, 0o555])
def test_a_user_who_cannot_give_a_file_away_writes_into_it(summary, folder_mode):
    shell("mkdir theirs; echo older | tee theirs/open > theirs/locked; chown -R 123:456 theirs")
    os.chmod("theirs/open", 0o666)
    os.chmod("theirs", folder_mode)
    powerless = shlex.join(["setpriv", "--bounding-set=-chown,-dac_override,-fowner"])
    if shell(f"{powerless} true").returncode != 0:
        pytest.skip("this system does not let a test give up its privileges")
    assert shell(f"{powerless} mi-inspect m.mi -o theirs/open").returncode == 0
    assert shell(f"{powerless} mi-inspect m.mi -o theirs/locked").returncode == 5
    assert Path("theirs/open").read_text() == summary and os.stat("theirs/open").st_uid == 123
    assert Path("theirs/locked").read_text() == "older\n"
    assert sorted(os.listdir("theirs")) == ["locked", "open"]


@pytest.mark.parametrize("closed", ["2>&-", "<&- 2>&-", "<&- >&- 2>&-"])
def test_messages_do_not_reach_a_result_through_a_closed_stream(closed):
    command = "mi-run m.mi -v --stream --on-error skip -i records -o"
    Path("records").write_text("[1,2,3,4]\n[1]\n[4,3,2,1]\n")
    shell(f"{command} usual.jsonl; {command} closed.jsonl {closed}")
    assert Path("closed.jsonl").read_text() == Path("usual.jsonl").read_text() != ""


def test_results_for_a_closed_stream_are_an_error():
    assert shell("mi-inspect m.mi >&-").returncode == 5


@pytest.mark.parametrize(
    "command",
    [
        "mi-inspect m.mi -o out.jpg",
        "mi-inspect m.mi -o out.onnx",
        "mi-inspect m.mi --topo -o out.csv",
        "mi-inspect m.mi --nodes -o out.PNG",
        "mi-inspect m.mi --json -o out.svg",
        "mi-inspect m.mi --memory --svg -o out.png",
        f"{BENCH} --plot out.png",
    ],
)
def test_no_format_is_written_under_the_extension_of_another(command):
    finished = shell(command)
    assert finished.returncode == 2 and "end the name in" in finished.stderr
    assert not list(Path().glob("out.*"))
