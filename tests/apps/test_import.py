"""mi-import, and through it what all the tools share."""

import json
import os
import re
import resource
import signal
import subprocess

import numpy as np
import onnx
import pytest
from support.onnx_models import mlp, model, node, random_floats
from support.terminal import on_terminal


@pytest.fixture
def imported(mi_import, mi_inspect, mlp_onnx):
    """Imports the small model with some flags, and describes the result."""

    def run(*flags):
        file = mi_import(mlp_onnx, "-o", "-", *flags).stdout
        return json.loads(mi_inspect("-", "--json", stdin=file).text)

    return run


def test_an_imported_model_computes_what_its_source_says(mi_run, mlp_mi, tmp_path):
    w1, b1, w2, b2 = (random_floats(*s, seed=i) for i, s in enumerate([(4, 8), [8], (8, 3), [3]]))
    x = random_floats(5, 4, seed=9)
    np.save(tmp_path / "x.npy", x)
    mi_run(mlp_mi, "-i", tmp_path / "x.npy", "-o", tmp_path / "y.npy")
    expected = np.maximum(x @ w1 + b1, 0) @ w2 + b2
    np.testing.assert_allclose(np.load(tmp_path / "y.npy"), expected, atol=1e-5)


def test_the_default_output_lies_beside_the_model(mi_import, mlp_onnx):
    finished = mi_import(mlp_onnx)
    assert finished.stdout == b""
    assert finished.stderr == f"mi-import: wrote {mlp_onnx.with_suffix('.mi')}\n"
    assert sorted(os.listdir(mlp_onnx.parent)) == ["mlp.mi", "mlp.onnx"]
    assert mi_import(mlp_onnx, "-q").stderr == ""
    assert "nodes" in mi_import(mlp_onnx, "-v").stderr


def test_files_and_pipes_give_the_same_bytes(mi_import, mlp_onnx, mlp_mi):
    assert mi_import("-", "-o", "-", stdin=mlp_onnx.read_bytes()).stdout == mlp_mi.read_bytes()
    assert mi_import(mlp_mi, "-o", "-").stdout == mlp_mi.read_bytes()


def test_dimensions_stay_symbolic_unless_fixed(imported):
    assert imported()["outputs"][0]["shape"] == ["batch", 3]
    assert imported("--dim", "batch=2")["outputs"][0]["shape"] == [2, 3]
    for shape in ["7x4", "7,4", "[7,4]"]:
        assert imported("--shape", f"x={shape}")["outputs"][0]["shape"] == [7, 3]


def test_without_rewrites_the_graph_is_as_its_source_has_it(imported):
    assert [each["op"] for each in imported("-O0")["nodes"]] == ["Gemm", "Relu", "Gemm"]
    assert "Relu" not in [each["op"] for each in imported()["nodes"]]


@pytest.mark.parametrize(
    "name, kind", [("relu", "nodes"), ("hidden", "nodes"), ("h", "tensors"), ("w1", "weights")]
)
def test_a_preserved_name_survives_the_rewrites(imported, name, kind):
    def find(graph):
        return [(e.get("op"), e.get("shape")) for e in graph[kind] if e["name"] == name]

    assert find(imported("--preserve", name)) == find(imported("-O0")) != []


@pytest.mark.parametrize("flag", ["--preserve", "--outputs"])
def test_a_mi_file_is_past_preserving_and_cutting(mi_import, mlp_mi, flag):
    mi_import.refuses(mlp_mi, flag, "y", "--check", code=2, saying="that it was imported from")


def test_the_graph_can_be_cut_at_both_ends(imported):
    graph = imported("--inputs", "h", "--outputs", "a")
    assert graph["inputs"] == [{"name": "h", "dtype": "float32", "shape": ["batch", 8]}]
    assert [each["op"] for each in graph["nodes"]] == ["Relu"]


def test_labels_are_stored_in_the_file(imported, tmp_path):
    (tmp_path / "labels.txt").write_text("cat\ndog\nsea lion\n")
    assert "sea lion" in imported("--labels", tmp_path / "labels.txt")["metadata"]["labels"]


def test_check_lists_everything_unsupported_and_writes_nothing(mi_import, mlp_onnx, save_model):
    steps = [("Warp", "x", "a"), ("Warp", "a", "b"), ("Weave", "b", "y")]
    odd = save_model(model([node(*s, domain="acme") for s in steps], {"x": [2]}, {"y": [2]}))
    message = mi_import.refuses(odd, "--check", code=4)
    assert re.search(r"Warp \(2 nodes\).*Weave \(1 node\)", message)
    assert "supported" in mi_import(mlp_onnx, "--check").stderr
    assert not list(odd.parent.glob("*.mi"))


@pytest.mark.parametrize(
    "flags, code, saying",
    [
        (["--dim", "length=1"], 2, 'the known ones are "batch"'),
        (["--dim", "batch"], 2, "write it like batch=1"),
        (["--dim", "batch=-1"], 2, "negative"),
        (["--dim", "batch=2.5"], 2, "not a whole number"),
        (["--dim", "batch=1099511627776"], 3, "limit"),
        (["--shape", "image=1x4"], 2, 'the known ones are "x"'),
        (["--shape", "x=1by4"], 2, "not a shape"),
        (["--shape", "x=1x5"], 3, "float32 [batch,4]"),
        (["--preserve", "new\nline"], 2, '"new\\nline"; the known ones are'),
        (["--outputs", ""], 2, "empty"),
        (["-O3"], 2, "0 or 1"),
        (["--fast"], 2, 'unknown flag "--fast"'),
        (["second.onnx"], 2, 'unexpected "second.onnx"'),
        (["-o"], 2, "missing"),
    ],
)
def test_wrong_flags_are_refused(mi_import, mlp_onnx, flags, code, saying):
    mi_import.refuses(mlp_onnx, *flags, code=code, saying=saying)
    assert os.listdir(mlp_onnx.parent) == ["mlp.onnx"]


def test_a_missing_model_or_output_is_wrong_usage(mi_import, mlp_onnx):
    mi_import.refuses(code=2, saying="MODEL is missing")
    mi_import.refuses("-", stdin=mlp_onnx.read_bytes(), code=2, saying="-o")
    mi_import.refuses(mlp_onnx, "-o", mlp_onnx.with_name("a.onnx"), code=2, saying="end the name")


@pytest.mark.parametrize("source", ["model", "weights", "labels", "samples", "link"])
def test_the_output_is_nothing_that_the_import_reads(mi_import, tmp_path, source):
    external = {"save_as_external_data": True, "location": "weights", "size_threshold": 0}
    onnx.save(mlp(), tmp_path / "model", **external)
    (tmp_path / "labels").write_text("cat\ndog\nowl\n")
    (tmp_path / "samples").write_text("1,2,3,4\n")
    (tmp_path / "link").symlink_to("weights")
    before = (tmp_path / source).read_bytes()
    flags = ["--labels", "labels", "--precision", "bf16", "--samples", "samples", "-o", source]
    assert "an input" in mi_import("model", *flags, cwd=tmp_path, code=2).stderr
    assert (tmp_path / source).read_bytes() == before


def test_labels_and_samples_are_read_as_the_flags_say(mi_import, imported, mlp_onnx, tmp_path):
    (tmp_path / "labels").write_bytes("chat\rchien\r\nhibou des neiges à Noël\n".encode("cp1252"))
    labels = ["--labels", tmp_path / "labels"]
    assert "--encoding" in mi_import.refuses(mlp_onnx, *labels, code=3, saying="line 3")
    stored = imported(*labels, "--encoding", "cp1252")["metadata"]["labels"]
    assert stored == "chat\nchien\nhibou des neiges à Noël"

    samples = [mlp_onnx, "--precision", "bf16", "--samples", "-"]
    table = "1.250;2;3;4\n".encode("utf-16-le")
    mi_import.refuses(*samples, "--encoding", "utf-16le", stdin=table, code=3, saying="--decimal")
    mi_import(*samples, "--encoding", "utf-16le", "--decimal", "comma", stdin=table)


@pytest.mark.parametrize("text", ["{0: 'cat',\n 1: 'dog'}", "['cat',\n'dog']", '["cat",\n"dog",]'])
def test_labels_that_are_nearly_json_are_not_read_by_line(mi_import, mlp_onnx, tmp_path, text):
    (tmp_path / "labels.txt").write_text(text)
    mi_import.refuses(mlp_onnx, "--labels", tmp_path / "labels.txt", code=3, saying="JSON")


CYCLE = model([node("Add", "x b", "a", "p"), node("Relu", "a", "b", "q")], {"x": [1]}, {"b": [1]})


@pytest.mark.parametrize(
    "contents",
    [None, b"", b"name,age\n", mlp().SerializeToString()[:200], CYCLE.SerializeToString()],
    ids=["missing", "empty", "foreign", "truncated", "cyclic"],
)
def test_a_bad_model_is_named_and_leaves_the_older_output(mi_import, tmp_path, contents):
    if contents is not None:
        (tmp_path / "bad.onnx").write_bytes(contents)
    (tmp_path / "bad.mi").write_text("older")
    message = mi_import.refuses(tmp_path / "bad.onnx", code=3)
    assert message.count("bad.onnx") == 1
    assert (tmp_path / "bad.mi").read_text() == "older"


def test_a_write_that_fails_leaves_the_older_output_and_nothing_else(mi_import, mlp_onnx):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    mlp_onnx.with_suffix(".mi").write_text("older")
    mi_import.refuses(mlp_onnx, code=5, saying="cannot write", preexec_fn=limit_file_size)
    mi_import.refuses(mlp_onnx, "-o", mlp_onnx.parent / "no/such.mi", code=5, saying="no/such.mi")
    assert mlp_onnx.with_suffix(".mi").read_text() == "older"
    assert sorted(os.listdir(mlp_onnx.parent)) == ["mlp.mi", "mlp.onnx"]


def test_running_out_of_memory_is_a_failure_of_the_system(mi_import):
    def limit_memory():
        resource.setrlimit(resource.RLIMIT_AS, (100 << 20, 100 << 20))

    mi_import.refuses("/dev/zero", "--check", code=5, saying="memory", preexec_fn=limit_memory)


def test_a_closed_pipe_ends_it_quietly_even_if_the_parent_ignores_that(mi_import, mlp_onnx):
    reader, writer = os.pipe()
    os.close(reader)
    command = mi_import.command(mlp_onnx, "-o", "-")
    process = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, restore_signals=False)
    os.close(writer)
    assert (process.returncode, process.stderr) == (-signal.SIGPIPE, b"")


def test_a_terminal_gets_no_binary_output_and_colour_only_if_wanted(mi_import, mlp_onnx):
    command = mi_import.command(mlp_onnx, "-o", "-")
    code, shown = on_terminal(command)
    assert code == 2 and "terminal" in shown and "\x1b[" in shown
    assert "\x1b" not in on_terminal(command, NO_COLOR="1")[1]
