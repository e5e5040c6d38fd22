"""mi-run on files: formats in and out, conversions, expectations and bad input."""

import io
import json
import os

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from support.onnx_models import model, node, random_floats, value
from support.runs import identity_model, load_arrays, mlp_scores, npy_bytes
from support.terminal import on_terminal

X = random_floats(2, 4, seed=7)


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("x.npy", X)


@pytest.fixture
def two_by_two(save_model):
    """Inputs "a" and "b=c:0", outputs "sum" and "net/difference"."""
    nodes = [node("Add", ["a", "b=c:0"], "sum"), node("Sub", ["a", "b=c:0"], "net/difference")]
    shape = ["batch", 4]
    inputs, outputs = {"a": shape, "b=c:0": shape}, {"sum": shape, "net/difference": shape}
    return save_model(model(nodes, inputs, outputs))


def test_an_npy_file_goes_in_and_one_comes_out(mi_run, mlp_onnx):
    assert mi_run(mlp_onnx, "-i", "x.npy", "-o", "y.npy").stdout == b""
    np.testing.assert_allclose(np.load("y.npy"), mlp_scores(X), atol=1e-5)


def test_one_run_feeds_the_next_through_a_pipe(mi_run, mlp_onnx, save_model):
    head = save_model(model([node("Relu", "x", "y")], {"x": ["n", 3]}, {"y": ["n", 3]}))
    scores = mi_run(mlp_onnx, "-i", "x.npy", "-o", "-").stdout
    result = json.loads(mi_run(head, "-i", "-", stdin=scores).stdout)
    np.testing.assert_allclose(result["y"], np.maximum(mlp_scores(X), 0), atol=1e-5)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("dtype", ["<f4", ">f4", ">f8", "<f2", ">i2", "u1"])
@pytest.mark.parametrize("order", "CF")
def test_every_form_of_npy_is_read(mi_run, save_model, version, dtype, order):
    array = np.arange(24).reshape(2, 3, 4).astype(dtype, order=order)
    stream = io.BytesIO()
    np.lib.format.write_array(stream, array, version)
    run = mi_run(save_model(identity_model()), "-i", "-", "-o", "-", stdin=stream.getvalue())
    np.testing.assert_array_equal(load_arrays(run.stdout)[0], array.astype("f4"), strict=True)


@pytest.mark.parametrize(
    "array",
    [
        np.array(2.5, "f4"),
        np.zeros((0, 3), "f4"),
        np.array([True, False]),
        np.array([-(2**63), 2**63 - 1]),
        np.array([2**64 - 1], "u8"),
        np.array([0.1, 65504], "f2"),
        np.array([0.1, 5e-324, 1.7e308]),
        np.array([["", "héllo 😀"], ['q"\\\n', "=1"]]),
    ],
    ids=lambda array: f"{array.dtype}{array.shape}",
)
def test_values_survive_each_format(mi_run, save_model, array):
    dtype = object if array.dtype.kind == "U" else array.dtype
    path = save_model(identity_model(dtype, array.shape, "x", "x2"))
    back = save_model(identity_model(dtype, array.shape, "x2", "x3"), "back.onnx")
    for form in ["npy", "npz", "pb", "jsonl"]:
        written = mi_run(path, "-i", "-", "--format", form, stdin=npy_bytes(array)).stdout
        result = mi_run(back, "-i", "-", "-o", "-", stdin=written).stdout
        np.testing.assert_array_equal(load_arrays(result)[0], array, strict=True)


def test_printed_floats_read_back_exactly_and_json_stays_valid(mi_run, save_model):
    floats = np.random.default_rng(0).integers(0, 2**32, 20000, "u4").view("f4")
    floats.view("u4")[0] = 0x15AE43FD  # Its shortest form changes on the way through a double.
    floats = np.concatenate([floats, np.array([np.inf, -np.inf, -0.0], "f4")])
    text = mi_run(save_model(identity_model()), "-i", "-", stdin=npy_bytes(floats)).text
    printed = np.array([float(x) for x in json.loads(text, parse_constant=pytest.fail)["y"]], "f4")
    known = ~np.isnan(floats)
    np.testing.assert_array_equal(printed.view("u4")[known], floats.view("u4")[known])
    assert np.isnan(printed[~known]).all()


def test_inputs_bind_by_position_by_name_and_by_archive_member(mi_run, two_by_two):
    np.save("b.npy", 3 * X)
    np.savez("named.npz", **{"b=c:0": 3 * X, "a": X})
    np.savez_compressed("unnamed.npz", X, 3 * X)
    for flags in [
        ["-i", "x.npy", "-i", "b.npy"],
        ["-i", "b=c:0=b.npy", "-i", "x.npy"],
        ["-i", "named.npz"],
        ["-i", "unnamed.npz"],
        ["-i", "-"],
    ]:
        mi_run(two_by_two, *flags, "-o", "out.npz", stdin=npy_bytes(X, 3 * X))
        with np.load("out.npz") as outputs:
            assert list(outputs) == ["sum", "net/difference"]
            np.testing.assert_array_equal(outputs["net/difference"], X - 3 * X)


def test_a_folder_gets_one_file_for_each_output(mi_run, two_by_two):
    mi_run(two_by_two, "-i", "x.npy", "-i", "x.npy", "-o", "new/folder/")
    assert sorted(os.listdir("new/folder")) == ["output_0.npy", "output_1.npy"]
    np.testing.assert_array_equal(np.load("new/folder/output_0.npy"), X + X)


def test_one_npy_file_takes_only_one_output(mi_run, two_by_two):
    flags = ["-i", "x.npy", "-i", "x.npy", "-o", "y.npy"]
    mi_run.refuses(two_by_two, *flags, code=2, saying="--only")
    mi_run(two_by_two, *flags, "--only", "sum")
    np.testing.assert_array_equal(np.load("y.npy"), X + X)


def test_raw_bytes_take_the_type_and_shape_of_the_input(mi_run, mlp_onnx):
    flags = ["-i", "-", "--input-format", "raw", "--format", "raw"]
    scores = np.frombuffer(mi_run(mlp_onnx, *flags, stdin=X.tobytes()).stdout, "f4")
    np.testing.assert_allclose(scores.reshape(2, 3), mlp_scores(X), atol=1e-5)
    mi_run.refuses(mlp_onnx, *flags, stdin=X.tobytes()[:-4], code=3, saying="28 bytes")


def test_float64_is_narrowed_and_a_batch_axis_is_added(mi_run, mlp_onnx):
    result = json.loads(mi_run(mlp_onnx, "-i", "-", stdin=npy_bytes(X[0].astype("f8"))).stdout)
    np.testing.assert_allclose(result["y"], mlp_scores(X[:1]), atol=1e-5)


@pytest.mark.parametrize(
    ("dtype", "given", "saying"),
    [
        ("i8", np.array([1, 2.5]), "2.5 at [1] does not fit int64"),
        ("i8", np.array([np.nan]), "NaN"),
        ("i4", np.array([2**31]), "2147483648"),
        ("u1", np.array([-1]), "-1"),
        ("i8", np.array([2**63], "u8"), "9223372036854775808"),
        ("f4", np.array([1e39]), "1e+39"),
        ("f4", np.array([2**24 + 1]), "16777217"),
        ("?", np.array([2]), "does not fit bool"),
        ("f4", np.array(["1"]), "is string [1]"),
    ],
)
def test_a_conversion_that_loses_meaning_is_refused(mi_run, save_model, dtype, given, saying):
    path = save_model(identity_model(dtype))
    mi_run.refuses(path, "-i", "-", stdin=npy_bytes(given), code=3, saying=saying)


@pytest.mark.parametrize(
    ("contents", "code", "saying"),
    [
        (b"", 3, "empty"),
        (npy_bytes(X)[:40], 3, "truncated"),
        (npy_bytes(X)[:-1], 3, "truncated"),
        (npy_bytes(X) + b"junk", 3, "stray bytes"),
        (npy_bytes(X, X), 3, "--stream"),
        (npy_bytes(X).replace(b"(2, 4)", b"(2,-4)"), 3, "negative"),
        (npy_bytes(X.T.copy()), 3, "expects float32 [batch,4], but bad is float32 [4,2]"),
        (npy_bytes(np.array([{}])), 3, "object array"),
        (npy_bytes(X.astype("c8")), 4, "<c8"),
        (b"PK\3\4" + bytes(50), 3, "damaged"),
        (b"\x7fELF\2\1\1\0", 3, "not npy"),
        (b"[[1,2,3,4],[5]]", 3, "differ in length"),
        (b"[1,2,3,", 3, "malformed JSON"),
        (b"[1,2,3,null]", 3, '"null" is not a number'),
        (b"[" * 100000, 3, "limit"),
        (b'{"z":[1,2,3,4]}', 3, '"x"'),
    ],
    ids=lambda part: part if isinstance(part, str) else "",
)
def test_a_bad_input_is_named_and_leaves_the_old_output(mi_run, mlp_onnx, contents, code, saying):
    with open("bad", "wb") as file:
        file.write(contents)
    assert "bad" in mi_run.refuses(mlp_onnx, "-i", "bad", "-o", "x.npy", code=code, saying=saying)
    np.testing.assert_array_equal(np.load("x.npy"), X)


@pytest.mark.parametrize(
    ("flags", "code", "saying"),
    [
        ("", 3, 'input "x" (float32 [batch,4]) is missing'),
        ("-i absent.npy", 3, "absent.npy"),
        ("-i z=x.npy", 2, 'the known ones are "x"'),
        ("-i x.npy -i x.npy", 2, "no input is left"),
        ("-i x=x.npy -i x=x.npy", 2, "twice"),
        ("-i x.npy -o y.what", 2, "--format"),
        ("-i x.npy -o absent/y.npy", 5, "absent/y.npy"),
        ("-i x.npy -o /dev/full", 5, "No space"),
        ("-i x.npy --backend abacus", 2, "abacus"),
        ("-i x.npy --threads 0", 2, "--threads"),
        ("-i x.npy --rtol 0.1", 2, "--expect"),
        ("-i x.npy --dim batch=3", 3, "[3,4]"),
    ],
)
def test_a_wrong_request_gets_one_line_and_its_code(mi_run, mlp_onnx, flags, code, saying):
    mi_run.refuses(mlp_onnx, *flags.split(), code=code, saying=saying)


def test_a_terminal_gets_a_summary_and_never_binary(mi_run, mlp_onnx):
    command = mi_run.command(mlp_onnx, "--random", "--dim", "batch=100", "-q")
    code, shown = on_terminal(command)
    assert code == 0
    assert shown.startswith("y: float32 [100,3]")
    assert "mean" in shown
    assert on_terminal([*command, "-o", "-"])[0] == 2


def test_random_inputs_follow_the_seed_and_the_sizes(mi_run, save_model):
    path = save_model(identity_model(shape=["batch", "length"]))
    flags = [path, "--random", "--dim", "length=500", "-o", "-"]
    first, again, other = (mi_run(*flags, "--seed", seed).stdout for seed in (1, 1, 2))
    assert first == again != other
    (values,) = load_arrays(first)
    assert values.shape == (1, 500)
    assert -1 <= values.min() < -0.9 < 0.9 < values.max() < 1
    assert "length" in mi_run(path, "--random").stderr


def test_a_random_image_has_the_size_that_mi_inspect_assumes(mi_run, save_model):
    run = mi_run(save_model(identity_model(shape=["n", 3, "h", "w"])), "--random", "-o", "-")
    assert load_arrays(run.stdout)[0].shape == (1, 3, 224, 224)
    assert "taking h=224, w=224" in run.stderr


def test_random_token_ids_stay_in_the_vocabulary_and_masks_hide_nothing(mi_run, save_model):
    nodes = [node("Gather", "table ids", "tokens"), node("Identity", "attention_mask", "mask")]
    inputs = [value(name, [1, 200], np.int64) for name in ("ids", "attention_mask")]
    outputs = [value("tokens"), value("mask", None, np.int64)]
    path = save_model(model(nodes, inputs, outputs, {"table": np.arange(5, dtype="f4")}))
    result = json.loads(mi_run(path, "--random").stdout)
    assert set(result["tokens"][0]) == {0, 1, 2, 3, 4}
    assert set(result["mask"][0]) == {1}


def test_expect_exits_1_and_points_at_the_worst_element(mi_run, mlp_onnx):
    scores = mlp_scores(X).astype("f8")
    np.save("right.npy", scores)
    np.save("short.npy", scores[:1])
    scores[1, 2] += 0.25
    np.savez("wrong.npz", y=scores)
    run = [mlp_onnx, "-i", "x.npy", "--expect"]
    mi_run(*run, "right.npy")
    assert "1 of 6 elements differ; the worst, at [1,2]" in mi_run(*run, "wrong.npz", code=1).stderr
    assert "float64 [1,3]" in mi_run(*run, "short.npy", code=1).stderr
    mi_run(*run, "wrong.npz", "--atol", "0.3")


def save_test_data(folder, given, expected):
    os.makedirs(folder)
    for name, proto in [("input_0", given), ("output_0", expected)]:
        with open(f"{folder}/{name}.pb", "wb") as file:
            file.write(proto.SerializeToString())


def test_test_data_runs_every_set_and_nan_matches_nan(mi_run, save_model):
    path = save_model(identity_model())
    odd = numpy_helper.from_array(np.array([np.nan, np.inf], "f4"))
    save_test_data("case/test_data_set_0", odd, odd)
    assert mi_run(path, "--test-data", "case").stdout == b""
    save_test_data("case/test_data_set_1", odd, numpy_helper.from_array(np.ones(2, "f4")))
    assert "test_data_set_1" in mi_run(path, "--test-data", "case", code=1).stderr
    mi_run(path, "--test-data", "case/test_data_set_0")
    mi_run.refuses(path, "--test-data", ".", code=3, saying="output_0.pb")


def test_sequences_pass_as_pb_and_json_but_not_as_npy(mi_run, save_model):
    x, y = (helper.make_tensor_sequence_value_info(n, TensorProto.FLOAT, None) for n in "xy")
    path = save_model(model([node("Identity", "x", "y")], [x], [y]))
    sequence = numpy_helper.from_list([X[0], X])
    save_test_data("same", sequence, sequence)
    save_test_data("other", sequence, numpy_helper.from_list([X[0], -X]))
    mi_run(path, "--test-data", "same")
    assert "member 1" in mi_run(path, "--test-data", "other", code=1).stderr
    assert mi_run(path, "-i", "-", stdin="[[1],[2,3]]").text == '{"y":[[1.0],[2.0,3.0]]}\n'
    written = mi_run(path, "-i", "same/input_0.pb", "--format", "pb").stdout
    np.testing.assert_array_equal(
        numpy_helper.to_list(onnx.SequenceProto.FromString(written))[1], X
    )
    mi_run.refuses(path, "-i", "same/input_0.pb", "-o", "y.npy", code=4, saying="jsonl")


def test_the_profile_and_the_trace_name_each_node(mi_run, mlp_onnx):
    run = mi_run(mlp_onnx, "-O0", "-i", "x.npy", "--profile", "--trace", "trace.json")
    assert list(json.loads(run.stdout)) == ["y"]
    _, operators, nodes, _ = (
        [row.split() for row in t.splitlines()[1:]] for t in run.stderr.split("\n\n")
    )
    assert nodes[0] == ["ms", "%", "GFLOP/s", "GB/s", "backend", "operator", "node"]
    assert [row[-1] for row in nodes[1:]] == ["hidden", "relu", "scores"]
    assert {row[-1]: row[-2] for row in operators[1:]} == {"Gemm": "2", "Relu": "1", "total": "3"}
    with open("trace.json") as file:
        events = json.load(file)["traceEvents"]
    assert [(e["name"], e["ph"]) for e in events] == [(row[-1], "X") for row in nodes[1:]]


def test_top_ranks_the_classes_and_names_them(mi_run, save_model, tmp_path):
    path = save_model(identity_model(shape=["batch", 4]))
    (tmp_path / "labels.txt").write_bytes("\ufeffant\r\nbee, wild\r\n=cat\r\ndog\r\n\r\n".encode())
    run = [path, "-i", "-", "--top", 2, "--labels", "labels.txt"]
    assert json.loads(mi_run(*run, stdin="[NaN,2,3,2]").stdout)["y"] == [
        {"index": 2, "label": "=cat", "score": 3},
        {"index": 1, "label": "bee, wild", "score": 2},
    ]
    assert mi_run(*run, "--format", "csv", "--softmax", stdin="[0,0,0,0]").text.splitlines() == [
        "index_0,index_1,label_0,label_1,score_0,score_1",
        '0,1,ant,"bee, wild",0.25,0.25',
    ]
    assert mi_run(*run, "--format", "text", stdin="[0,0,0,1]").text.split()[:2] == ["1.0000", "dog"]
    (tmp_path / "labels.txt").write_text("ant\nbee\n")
    mi_run.refuses(*run, stdin="[0,0,0,1]", code=3, saying="4 classes, but there are 2 labels")
