"""No result comes from weights that are damaged, or whose file has been overwritten."""

import json
import os
import subprocess

import numpy as np
import pytest
from support.mi_files import BLOCK_CHECKSUMS, WEIGHTS, put_together, take_apart
from support.onnx_models import graph, model, node, random_floats, value

TABLE = random_floats(4096, 128)


def flip(path, offset):
    with path.open("r+b") as file:
        byte = os.pread(file.fileno(), 1, offset)[0]
        os.pwrite(file.fileno(), bytes([byte ^ 1]), offset)


def damage(path, values):
    flip(path, path.read_bytes().index(values.tobytes()))


@pytest.fixture
def imported(mi_import, save_model):
    def make(proto, name="model"):
        source = save_model(proto, f"{name}.onnx")
        mi_import(source, "-O0")
        return source.with_suffix(".mi")

    return make


# A small file is read into memory, and a large one is mapped.
any_width = pytest.mark.parametrize("width", [10_000, 140_000])


def layer(factor=1.0, width=10_000):
    nodes = [node("MatMul", "x w", "h"), node("Add", "h b", "s"), node("ReduceMax", "s", "y")]
    weights = {"w": np.full((2, width), factor, "f"), "b": np.full(1, factor, "f")}
    return model(nodes, {"x": [1, 2]}, {"y": None}, weights)


def lookup(indices=np.int64):
    inputs = [value("ids", ["n"], indices)]
    return model([node("Gather", "table ids", "y")], inputs, {"y": None}, {"table": TABLE})


@pytest.mark.parametrize("has_blocks", [True, False])
def test_a_flipped_bit_anywhere_in_the_weights_stops_a_run(mi_run, imported, has_blocks):
    path = imported(layer())
    sections = [
        each for each in take_apart(path.read_bytes()) if has_blocks or each.kind <= WEIGHTS
    ]
    sound = put_together(sections)
    start, size = sound.index(sections[1].data), len(sections[1].data)
    for offset in [0, size - 1, *np.random.default_rng(0).integers(size, size=6)]:
        path.write_bytes(sound)
        flip(path, start + offset)
        mi_run.refuses(path, "--random", code=3, saying="model.mi: the file is damaged")


def test_a_damaged_checksum_stops_a_run(mi_run, imported):
    path = imported(layer())
    (checksums,) = (each for each in take_apart(path.read_bytes()) if each.kind == BLOCK_CHECKSUMS)
    flip(path, path.read_bytes().index(checksums.data) + 20)
    mi_run.refuses(path, "--random", code=3, saying="damaged")


def test_every_reader_of_weights_notices_damage(mi_run, mi_inspect, mi_bench, imported):
    path, sound = imported(layer()), imported(layer(), "sound")
    flip(path, path.stat().st_size // 2)
    refusal = {"code": 3, "saying": "damaged in the weights"}
    mi_run.refuses("-", "--random", stdin=path.read_bytes(), **refusal)
    mi_run.refuses(path, "--random", "--check-finite", **refusal)
    mi_run.refuses(path, "--random", "--profile", **refusal)
    mi_run.refuses(path, "--stream", stdin="[1,2]\n[3,4]\n", **refusal)
    mi_run.refuses(path, "--stream", "--on-error=skip", stdin="[1,2]\n[3,4]\n", **refusal)
    mi_inspect.refuses(path, "--tensor", "w", **refusal)
    mi_inspect.refuses(sound, "--diff", path, **refusal)
    mi_bench.refuses("model", path, "--min-time", "0", "--no-check", **refusal)


@pytest.mark.parametrize("indices", [np.int64, np.int32])
def test_a_table_is_read_only_where_it_is_looked_up(mi_run, imported, indices):
    path = imported(lookup(indices))
    damage(path, TABLE[3000, -4:])
    rows = json.loads(mi_run(path, "-i", "-", "--format", "jsonl", stdin="[7,-1]").text)["y"]
    np.testing.assert_array_equal(np.float32(rows), TABLE[[7, -1]])
    for ids in [[3000], [3000 - 4096], [*range(300), 3000], [3000, *range(300)]]:
        mi_run.refuses(path, "-i", "-", stdin=str(ids), code=3, saying="damaged")


def test_a_table_that_is_also_multiplied_is_checked_whole(mi_run, imported):
    nodes = [node("Gather", "table ids", "row"), node("Gemm", "row table", "y", transB=1)]
    path = imported(model(nodes, [value("ids", [1], np.int64)], {"y": None}, {"table": TABLE}))
    damage(path, TABLE[3000])
    mi_run.refuses(path, "-i", "-", stdin="[7]", code=3, saying="damaged")


def test_a_branch_is_checked_when_it_is_taken(mi_run, imported):
    def branch(rows):
        return graph([node("Neg", "w", "z")], [], {"z": None}, {"w": rows})

    choice = node(
        "If", "go", "y", then_branch=branch(TABLE[:256]), else_branch=branch(TABLE[-256:])
    )
    path = imported(model([choice], [value("go", [], bool)], {"y": None}))
    damage(path, TABLE[128])
    mi_run(path, "-i", "-", stdin='{"go": false}')
    mi_run.refuses(path, "-i", "-", stdin='{"go": true}', code=3, saying="damaged")


def stream_across(mi_run, path, change, record="[1,1]"):
    """The first result, the output after `change`, and the exit code."""
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(mi_run.command(path, "--stream"), text=True, **pipes) as process:
        print(record, file=process.stdin, flush=True)
        first = process.stdout.readline()
        change()
        rest, errors = process.communicate(record + "\n")
    assert first and (process.returncode == 0 or "overwritten" in errors), errors
    return first, rest, process.returncode


@any_width
@pytest.mark.parametrize("keeps_time", [False, True])
def test_a_model_of_the_same_layout_written_over_it_ends_a_stream(
    mi_run, imported, keeps_time, width
):
    path, other = imported(layer(1, width)), imported(layer(2, width), "other")
    before = path.stat()

    def overwrite():
        with path.open("r+b") as file:
            file.write(other.read_bytes())
        if keeps_time:
            os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))

    assert stream_across(mi_run, path, overwrite)[1:] == ("", 5)


@any_width
def test_damage_to_weights_that_have_passed_ends_a_stream(mi_run, imported, width):
    path = imported(layer(width=width))
    assert stream_across(mi_run, path, lambda: flip(path, 50_000))[1:] == ("", 5)


def test_an_onnx_file_that_is_overwritten_gives_no_other_answer(mi_run, save_model):
    for padding in range(4):  # One of these aligns the table, which is then used where it lies.
        proto = lookup()
        proto.producer_name = "p" * (padding + 1)
        path = save_model(proto)
        first, rest, code = stream_across(mi_run, path, lambda p=path: damage(p, TABLE[7]), "[7]")
        assert (rest, code) in [(first, 0), ("", 5)]


@any_width
@pytest.mark.parametrize(
    "change",
    [os.utime, os.unlink, lambda path: path.chmod(0o400), lambda path: path.rename(f"{path}.old")],
)
def test_a_change_that_leaves_the_bytes_alone_does_not_end_a_stream(
    mi_run, imported, change, width
):
    path = imported(layer(width=width))
    first, rest, code = stream_across(mi_run, path, lambda: change(path))
    assert (rest, code) == (first, 0)
