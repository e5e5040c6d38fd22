"""mi-run --stream: order, batches, state, shards, bad records, and life in a pipeline."""

import json
import os
import shlex
import signal
import subprocess

import numpy as np
import pytest
from support.onnx_models import model, node, random_floats, value
from support.runs import identity_model, load_arrays, mlp_scores, npy_bytes
from support.tools import peak_kilobytes

X = random_floats(3000, 4, seed=3)
ROWS = X.tolist()
CSV = "".join(",".join(map(str, row)) + "\n" for row in ROWS)


def json_lines(records, **options):
    return "".join(json.dumps(record, **options) + "\n" for record in records)


def results(run):
    return [json.loads(line) for line in run.text.splitlines()]


def start(mi_run, *arguments):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    # A test run in the background inherits an ignored SIGINT, which mi-run would respect.
    command = ["env", "--default-signal=INT", *mi_run.command(*arguments)]
    return subprocess.Popen(command, **pipes)


STREAMS = {
    "npy": npy_bytes(*X),
    "raw": X.tobytes(),
    "csv": "a,b,c,d\n" + CSV,
    "bare arrays": json_lines(ROWS),
    "objects": json_lines({"note": "}", "x": row} for row in ROWS),
    "indented": json_lines(({"x": row} for row in ROWS), indent=2),
    "one array": json.dumps([{"x": row} for row in ROWS]),
}


@pytest.mark.parametrize("kind", STREAMS)
@pytest.mark.parametrize("flags", ["--threads 1", "--threads 3 --batch 1", "--threads 3 --batch 7"])
def test_results_come_in_the_order_of_the_records(mi_run, mlp_mi, kind, flags):
    told = ["--input-format", "raw"] if kind == "raw" else []
    run = mi_run(mlp_mi, "--stream", *told, *flags.split(), stdin=STREAMS[kind])
    np.testing.assert_allclose([each["y"][0] for each in results(run)], mlp_scores(X), atol=1e-5)


def test_a_stream_goes_from_file_to_file(mi_run, mlp_mi, tmp_path):
    (tmp_path / "in").write_text(CSV)
    mi_run(mlp_mi, "--stream", "-i", "in", "-o", "out.npy", cwd=tmp_path)
    np.testing.assert_allclose(np.load(tmp_path / "out.npy"), mlp_scores(X), atol=1e-5)


def test_an_empty_stream_gives_nothing(mi_run, mlp_mi):
    for text in ["", "\n\n", "a,b,c,d\n"]:
        assert mi_run(mlp_mi, "--stream", stdin=text).stdout == b""


def test_batches_gather_records_of_equal_length_and_keep_their_order(mi_run, save_model, tmp_path):
    nodes = [node("Mul", "ids mask", "masked")]
    ids, mask, masked = (value(x, ["batch", "length"], np.int64) for x in ("ids", "mask", "masked"))
    records = [{"ids": [i] * (1 + i % 3), "mask": [1] * (1 + i % 3), "i": i} for i in range(2000)]
    (tmp_path / "tokens").write_text(json_lines(records))
    path = save_model(model(nodes, [ids, mask], [masked]))
    run = mi_run(path, "-i", tmp_path / "tokens", "--batch", 16, "--keep", "i", "-v")
    found = results(run)
    assert [(r["i"], r["masked"]) for r in found] == [(r["i"], [r["ids"]]) for r in records]
    assert "up to 16 at a time" in run.stderr


def test_a_model_without_a_batch_axis_runs_its_records_alone(mi_run, save_model):
    path = save_model(model([node("ReduceSum", "x", "y", keepdims=0)], {"x": ["n", 2]}, {"y": []}))
    run = mi_run(path, "--stream", "--batch", 4, stdin="[1,2]\n[3,4]\n")
    assert results(run) == [{"y": 3}, {"y": 7}]
    assert "one at a time" in run.stderr


def test_records_are_not_batched_unasked_where_they_would_affect_each_other(mi_run, save_model):
    shape = ["n", 4]
    path = save_model(model([node("Softmax", "x", "y", axis=0)], {"x": shape}, {"y": shape}))
    assert results(mi_run(path, "--stream", stdin=CSV)) == [{"y": [[1] * 4]}] * len(X)


@pytest.mark.parametrize("level", ["-O0", "-O1"])
def test_batching_unasked_changes_no_bit(mi_run, save_model, level):
    nodes = [
        node("Gemm", "x w1 b1", "h"),
        node("Tanh", "h", "a"),
        node("LayerNormalization", "a b1", "n"),
        node("MatMul", "n w2", "z"),
        node("Softmax", "z", "y"),
    ]
    shapes = {"w1": (3001, 700), "b1": (700,), "w2": (700, 3)}
    weights = {name: random_floats(*shape) / 30 for name, shape in shapes.items()}
    run = [
        save_model(model(nodes, {"x": ["n", 3001]}, {"y": ["n", 3]}, weights)),
        "--stream",
        level,
    ]
    records = npy_bytes(*random_floats(100, 3001), *random_floats(40, 3, 3001))
    assert mi_run(*run, stdin=records).text == mi_run(*run, "--batch", 1, stdin=records).text


def test_batching_unasked_changes_no_bit_of_records_of_several_rows(mi_run, save_model):
    shape, weights = ["n", 8, 512], {"w": random_floats(512, 512)}
    path = save_model(model([node("MatMul", "x w", "y")], {"x": shape}, {"y": shape}, weights))
    run, records = [path, "--stream"], npy_bytes(*random_floats(100, 1, 8, 512))
    assert mi_run(*run, stdin=records).text == mi_run(*run, "--batch", 1, stdin=records).text


def test_a_state_starts_at_zero_or_at_a_file(mi_run, save_model, tmp_path):
    shapes = {"x": [1, 2], "sum": ["batch", 2]}
    path = save_model(model([node("Add", "x sum", "next")], shapes, {"next": ["batch", 2]}))
    run = [path, "--stream", "--state", "next=sum"]
    assert results(mi_run(*run, stdin="[1,2]\n[3,4]\n"))[1] == {"next": [[4, 6]]}
    (tmp_path / "first.json").write_text("[10,20]")
    given = mi_run(*run, "-i", f"sum={tmp_path}/first.json", stdin="[1,2]\n[3,4]\n")
    assert results(given)[1] == {"next": [[14, 26]]}
    mi_run.refuses(path, "--stream", "--state", "next=total", code=2, saying='"x", "sum"')


def test_a_cache_starts_empty_and_grows(mi_run, save_model):
    nodes = [node("Concat", "past x", "present", axis=1), node("ReduceSum", "present", "y")]
    inputs = {"x": ["batch", 1], "past": ["batch", "seen"]}
    path = save_model(model(nodes, inputs, {"y": None, "present": None}))
    run = [path, "--stream", "--state", "present=past"]
    assert results(mi_run(*run, stdin="1\n2\n3\n"))[2]["present"] == [[1, 2, 3]]
    assert results(mi_run(*run, "--only", "y", stdin="1\n2\n")) == [{"y": [[1]]}, {"y": [[3]]}]


def test_shards_together_give_the_records_of_one_process(mi_run, mlp_mi):
    whole = mi_run(mlp_mi, "--stream", stdin=CSV).text.splitlines()
    for shard in range(3):
        run = mi_run(mlp_mi, "--stream", "--shard", f"{shard}/3", stdin=CSV)
        assert run.text.splitlines() == whole[shard::3]


def test_gnu_parallel_gives_the_records_of_one_process(mi_run, mlp_mi):
    table = "id,a,b,c,d\n" + "".join(f"{i},{row}\n" for i, row in enumerate(CSV.split()))
    flags = [mlp_mi, "--keep", "id", "--format", "csv", "--no-header", "--threads", 1]
    parallel = ["parallel", "--pipe", "--keep-order", "--header", ":", "--block", "50k", "-j2"]
    command = [*parallel, shlex.join(mi_run.command(*flags))]
    pieces = subprocess.run(command, input=table.encode(), capture_output=True, check=True)
    assert pieces.stdout == mi_run(*flags, stdin=table).stdout


def test_a_bad_record_stops_the_stream_after_all_earlier_results(mi_run, mlp_mi, tmp_path):
    text = json_lines(ROWS[:2000]) + "\n[1,2,\n" + json_lines(ROWS[2000:])
    run = mi_run(mlp_mi, "--stream", "--threads", 3, "--batch", 8, stdin=text, code=3)
    assert len(results(run)) == 2000
    assert run.stderr.startswith("mi-run: record 2001 (line 2002): malformed JSON")
    (tmp_path / "old.jsonl").write_text("old")
    mi_run(mlp_mi, "--stream", "-o", tmp_path / "old.jsonl", stdin=text, code=3)
    assert (tmp_path / "old.jsonl").read_text() == "old"
    assert (tmp_path / "old.partial.jsonl").read_text() == run.text


def test_skipping_keeps_each_result_in_its_place(mi_run, mlp_mi):
    records = [{"id": "a", "x": [1]}, {"id": 10**20, "x": ROWS[0]}, {"x": ROWS[1]}]
    run = [mlp_mi, "--keep", "id", "--on-error", "skip"]
    as_json = mi_run(*run, stdin=json_lines(records), code=3)
    assert [(r["id"], "error" in r) for r in results(as_json)] == [
        ("a", True),
        (10**20, False),
        (None, True),
    ]
    assert as_json.stderr.splitlines()[-1] == "mi-run: skipped 2 of 3 records"
    rows = mi_run(*run, "--format", "csv", stdin=json_lines(records), code=3).text.split()
    assert [rows[0], rows[1], rows[3]] == ["id,y_0,y_1,y_2", "a,,,", ",,,"]

    arrays = npy_bytes(X[0], X[0, :2], X[1], X[2])[:-1]
    as_npy = mi_run(mlp_mi, "--stream", "--on-error", "skip", "-o", "-", stdin=arrays, code=3)
    assert [each.shape for each in load_arrays(as_npy.stdout)] == [(1, 3), (0,), (1, 3), (0,)]


def test_a_record_that_fails_in_the_model_does_not_spoil_its_batch(mi_run, save_model):
    weights = {"table": np.arange(3, dtype="f4")}
    ids = [value("ids", ["n"], np.int64)]
    path = save_model(model([node("Gather", "table ids", "y")], ids, {"y": ["n"]}, weights))
    flags = ["--stream", "--batch", 4, "--on-error", "skip"]
    run = mi_run(path, *flags, stdin="[0]\n[1]\n[7]\n[2]\n", code=3)
    assert [each.get("y") for each in results(run)] == [[0], [1], None, [2]]


def test_a_damaged_binary_stream_cannot_be_skipped_through(mi_run, mlp_mi):
    arrays = npy_bytes(X[0]) + b"noise" * 9 + npy_bytes(X[1])
    run = mi_run(mlp_mi, "--stream", "--on-error", "skip", stdin=arrays, code=3)
    assert len(results(run)) == 1
    assert "record 2: not a NumPy array" in run.stderr


@pytest.mark.parametrize("encode", [json_lines, lambda rows: ",".join(map(str, rows[0])) + "\n"])
def test_a_coprocess_is_answered_record_by_record(mi_run, mlp_mi, encode):
    with start(mi_run, mlp_mi, "--stream", "--batch", 16, "--threads", 2) as process:
        for row in ROWS[:5]:
            process.stdin.write(encode([row]).encode())
            process.stdin.flush()
            answer = json.loads(process.stdout.readline())
            np.testing.assert_allclose(answer["y"], mlp_scores(np.array([row])), atol=1e-5)
    assert process.returncode == 0


def test_ctrl_c_leaves_only_whole_records(mi_run, save_model, tmp_path):
    (tmp_path / "in").write_bytes(npy_bytes(random_floats(5000)) * 500)
    with start(mi_run, save_model(identity_model()), "--stream", "-i", tmp_path / "in") as process:
        output = process.stdout.read(1000)
        process.send_signal(signal.SIGINT)
        output += process.stdout.read()
    assert process.returncode == -signal.SIGINT
    lengths = [len(json.loads(line)["y"]) for line in output.splitlines()]
    assert 0 < len(lengths) < 500
    assert set(lengths) == {5000}


def test_a_closed_pipe_ends_the_stream_quietly(mi_run, mlp_mi, tmp_path):
    (tmp_path / "in").write_text(CSV)
    with start(mi_run, mlp_mi, "--stream", "-i", tmp_path / "in") as process:
        process.stdout.readline()
        process.stdout.close()
        assert process.stderr.read() == b""
    assert process.returncode == -signal.SIGPIPE


def test_memory_does_not_grow_with_the_stream(mi_run, mlp_mi):
    def peak_after(process, repeats):
        for _ in range(repeats):
            process.stdin.write(CSV.encode())
        process.stdin.flush()
        return peak_kilobytes(process)

    with start(mi_run, mlp_mi, "--stream", "--threads", 2, "-o", os.devnull) as process:
        early, late = peak_after(process, 20), peak_after(process, 100)
    assert late - early < 4000


@pytest.mark.parametrize(
    ("flags", "saying"),
    [
        ("--batch 2", "--stream"),
        ("--stream --shard 2/2", "0 to N-1"),
        ("--stream --format npz", "npy, jsonl"),
        ("--stream --random", "--random"),
        ("--keep id --format npy", "--keep"),
        ("--keep y", "twice"),
        ("--stream --state y", "OUTPUT=INPUT"),
    ],
)
def test_flags_that_cannot_work_together_are_refused(mi_run, mlp_mi, flags, saying):
    mi_run.refuses(mlp_mi, *flags.split(), code=2, saying=saying)
