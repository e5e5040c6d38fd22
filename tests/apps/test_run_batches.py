"""mi-run --stream joins records only where the graph shows them independent."""

import json
import subprocess
import time

import numpy as np
import onnxruntime
import pytest
from onnx import helper, numpy_helper, parser
from support.onnx_models import model, node, random_floats
from support.runs import load_arrays, npy_bytes

ALONE = "one at a time"


@pytest.fixture
def outputs_for(mi_run, tmp_path):
    def run(records, *arguments):
        """From a file, so that all the records are there at once and share a batch if they may."""
        path = tmp_path / "records.jsonl"
        path.write_text("".join(json.dumps(record) + "\n" for record in records))
        lines = mi_run(*arguments, "--stream", "-i", path).text.splitlines()
        return [json.loads(line)["y"] for line in lines]

    return run


def test_each_record_meets_every_row_of_a_fixed_input(outputs_for, save_model, tmp_path):
    inputs = {"x": ["n", 1], "centres": ["m", 1]}
    path = save_model(model([node("Sub", "x centres", "y")], inputs, {"y": ["k", 1]}))
    np.save(tmp_path / "centres.npy", np.array([[10], [20], [30]], np.float32))
    found = outputs_for([[1], [2], [3]], path, "-i", f"centres={tmp_path / 'centres.npy'}")
    assert found == [[[x - 10], [x - 20], [x - 30]] for x in (1, 2, 3)]


def test_an_input_of_lower_rank_stays_with_its_own_record(outputs_for, save_model):
    inputs = {"x": ["n", 3], "gain": ["m"]}
    path = save_model(model([node("Mul", "x gain", "y")], inputs, {"y": ["n", 3]}))
    found = outputs_for([{"x": [1, 1, 1], "gain": [gain]} for gain in (2, 3, 4)], path)
    assert found == [[[gain] * 3] for gain in (2, 3, 4)]


def parsed(body, x="float[n,4] x", **weights):
    """A model from x to y in ONNX's text format. Lists of integers are int64 constants."""
    opsets = '["": 18, "ai.onnx.ml": 3]'
    made = parser.parse_model(f"<ir_version: 10, opset_import: {opsets}> g ({x}) => () {{{body}}}")
    made.graph.output.append(helper.make_empty_tensor_value_info("y"))
    for name, contents in weights.items():
        made.graph.initializer.append(numpy_helper.from_array(np.asarray(contents), name))
    return made


def run_each_alone(proto, records):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(proto.SerializeToString(), options)
    return [session.run(None, {"x": record})[0] for record in records]


def assert_each_close(found, expected):
    assert len(found) == len(expected)
    for one, other in zip(found, expected, strict=True):
        assert one.shape == other.shape
        np.testing.assert_allclose(one, other, rtol=1e-4, atol=1e-4)


NEIGHBOURS = """
    kept, squares = Scan<num_scan_inputs=1, body = b (float[?,4] all, float[4] one) => (
        float[?,4] next, float[?] sum) {
      next = Identity(all) d = Sub(all, one) sum = ReduceSumSquare<keepdims=0>(d, last) }>(x, known)
    table = Transpose(squares)
    near, which = TopK<largest=0>(table, three)
    votes = ai.onnx.ml.ArrayFeatureExtractor(targets, which)
    rows = Reshape(votes, by_three)
    weighted = Div(rows, near)
    y = ReduceSum(weighted, last)"""
SIZES = {
    "zero": [0],
    "one": [1],
    "three": [3],
    "last": [-1],
    "far": [-99],
    "by_three": [-1, 3],
    "by_two": [-1, 2],
    "by_four": [-1, 4],
    "four_by": [4, -1],
    "first": 0,
    "step": 1,
    "shift": [1, 0, -1, 0],
    "known": random_floats(9, 4),
    "targets": random_floats(9),
    "w": random_floats(4, 4),
    "gates": random_floats(1, 8, 2),
}
COUNT = "n = Shape<end=1>(x) count = Squeeze(n) places = Range(first, count, step)"
SEPARATE = {
    "nearest neighbours": NEIGHBOURS,
    "columns": "t = Transpose(x) p = MatMul(w, t) y = Softmax<axis=0>(p)",
    "folded into the batch": "r = Reshape(x, by_two) s = Softmax(r) y = Reshape(s, by_four)",
    "its own shape": "s = Shape(x) f = Reshape(x, last) y = Reshape(f, s)",
    "a row in front of each": """n = Shape<end=1>(x) s = Concat<axis=0>(n, one)
        e = Expand(targets, s) y = Concat<axis=1>(e, x)""",
    "its own row by number": f"{COUNT} y = Gather(x, places)",
    "a recurrent batch": """t = Transpose(x) u = Unsqueeze(t, last) p = Concat<axis=2>(u, u)
        y = LSTM<hidden_size=2>(p, gates, gates)""",
    "a loop": """trips = Squeeze(three) y = Loop<body = b (int64 i, bool go, float[?,4] v) => (
        bool on, float[?,4] next) { on = Identity(go) next = MatMul(v, w) }>(trips, , x)""",
    "einsum": 'y = Einsum<equation="...i,ij->j...">(x, w)',
}
MIXING = {
    "centring": "m = ReduceMean(x, zero) y = Sub(x, m)",
    "a running sum": "y = CumSum(x, first)",
    "one scale": "q, s, z = DynamicQuantizeLinear(x) y = DequantizeLinear(q, s, z)",
    "reversal": "y = Slice(x, last, far, zero, last)",
    "a shift": "y = Pad(x, shift)",
    "a reshape that is no transpose": "r = Reshape(x, four_by) y = Transpose(r)",
    "division by the count": "n = Shape<end=1>(x) f = Cast<to=1>(n) y = Div(x, f)",
    "a row's number": f"{COUNT} f = Cast<to=1>(places) c = Unsqueeze(f, one) y = Add(x, c)",
    "another row by number": f"{COUNT} m = Neg(places) i = Sub(m, step) y = Gather(x, i)",
    "likeness": "t = Transpose(x) g = MatMul(x, t) y = MatMul(g, x)",
    "a triangle": "y = Trilu(x)",
    "records as time": """u = Unsqueeze(x, last) p = Concat<axis=2>(u, u)
        y = LSTM<hidden_size=2>(p, gates, gates)""",
    "a scan over the records": """total, y = Scan<num_scan_inputs=1, body = b (float[4] sum,
        float[4] row) => (float[4] next, float[4] out) { next = Add(sum, row) out = Neg(next) }>(
        start, x)""",
    "a branch by the values": """s = ReduceSum<keepdims=0>(x) c = Cast<to=7>(s) go = Less(c, step)
        y = If<then_branch = a () => (float[?,4] p) { p = Neg(x) },
               else_branch = b () => (float[?,4] q) { q = Abs(x) }>(go)""",
}


@pytest.mark.parametrize("level", ["-O0", "-O1"])
@pytest.mark.parametrize("name", [*SEPARATE, *MIXING])
def test_a_batch_is_joined_only_if_its_records_stay_apart(mi_run, save_model, name, level):
    proto = parsed((SEPARATE | MIXING)[name], start=random_floats(4), **SIZES)
    records = random_floats(9, 1, 4, seed=1) * np.float32([[[1]], [[9]], [[3]]] * 3)
    flags = ["--stream", "--batch", 4, "-o", "-", level]
    run = mi_run(save_model(proto), *flags, stdin=npy_bytes(*records))
    assert_each_close(load_arrays(run.stdout), run_each_alone(proto, records))
    assert (ALONE in run.stderr) == (name in MIXING), run.stderr


def test_random_numbers_and_positions_in_the_batch_keep_records_alone(mi_run, save_model):
    for body in ["r = RandomUniformLike(x) y = Add(x, r)", "p, y = MaxPool<kernel_shape=[2]>(x)"]:
        path = save_model(parsed(body, "float[n,1,2] x"))
        assert ALONE in mi_run(path, "--stream", "--batch", 2, stdin="[[1,2]]\n" * 3).stderr


def random_step(rng, x, y):
    """Nodes from a tensor of three axes to another, which work along any of them."""
    axis = rng.integers(3)
    order = ",".join(map(str, rng.permutation(3)))
    return rng.choice(
        [
            f"{y} = Transpose<perm=[{order}]>({x})",
            f"{y} = Softmax<axis={axis}>({x})",
            f"{y} = CumSum({x}, at{axis})",
            f"{y}m = ReduceMean({x}, list{axis}) {y} = Sub({x}, {y}m)",
            f"{y}t = Tanh({x}) {y} = Concat<axis={axis}>({x}, {y}t)",
            f"{y} = Slice({x}, last, far, list{axis}, last)",
            f"{y} = Reshape({x}, target{axis})",
            f"{y}s = Shape({x}) {y}t = Transpose<perm=[{order}]>({x}) {y} = Reshape({y}t, {y}s)",
            f"{y} = Pad({x}, cancelling, , list{axis})",
            f"{y}t = Transpose<perm=[0,2,1]>({x}) {y}g = MatMul({x}, {y}t) {y} = MatMul({y}g, {x})",
        ]
    )


def random_model(rng):
    names = ["x", *(f"v{k}" for k in range(rng.integers(1, 4))), "y"]
    body = " ".join(random_step(rng, x, y) for x, y in zip(names, names[1:], strict=False))
    constants = {"last": [-1], "far": [-9999], "cancelling": [1, -1]}
    for axis in range(3):
        target = [-1 if other == axis else 2 for other in range(3)]
        constants |= {f"at{axis}": axis, f"list{axis}": [axis], f"target{axis}": target}
    return parsed(body, "float[n,2,4] x", **constants)


def run_in_pieces(mi_run, arguments, data, rng):
    """Standard output, from a pipe that is fed a few bytes at a time."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(mi_run.command(*arguments), bufsize=0, **pipes) as process:
        cuts = [0, *sorted(rng.integers(len(data), size=20)), len(data)]
        for start, end in zip(cuts, cuts[1:], strict=False):
            process.stdin.write(data[start:end])
            time.sleep(0.001)
        process.stdin.close()
        return process.stdout.read()


@pytest.mark.parametrize("seed", range(40))
def test_results_are_the_same_in_any_batches_pieces_and_shards(mi_run, save_model, seed):
    rng = np.random.default_rng(seed)
    proto = random_model(rng)
    records = [random_floats(rng.choice([2, 2, 4]), 2, 4, seed=k) for k in range(13)]
    indent = rng.choice([None, 1])
    data = "".join(json.dumps({"x": x.tolist()}, indent=indent) + "\n" for x in records).encode()
    run = [save_model(proto), "--stream", "-o", "-", rng.choice(["-O0", "-O1"])]

    alone = mi_run(*run, "--batch", 1, stdin=data).stdout
    assert_each_close(load_arrays(alone), run_each_alone(proto, records))
    assert mi_run(*run, stdin=data).stdout == alone
    assert run_in_pieces(mi_run, run, data, rng) == alone
    for shards, batch in [(1, 2), (1, 16), (2, 3)]:
        for shard in range(shards):
            flags = ["--batch", batch, "--shard", f"{shard}/{shards}"]
            found = load_arrays(mi_run(*run, *flags, stdin=data).stdout)
            assert_each_close(found, load_arrays(alone)[shard::shards])


@pytest.mark.parametrize("width", [1, 5, 9, 12, 13, 70])
def test_work_along_a_row_has_the_same_bits_in_a_batch(mi_run, save_model, width):
    reductions = ["Sum", "Mean", "Prod", "L1", "L2", "SumSquare", "LogSumExp"]
    steps = [f"Reduce{name}(x, last)" for name in reductions]
    steps += ["Softmax(x)", "LogSoftmax(x)", "LpNormalization(x)", "LayerNormalization(x, gain)"]
    steps += ["Div(x, v5)", "Pow(v3, v0)", "Mul(v0, x)", "Exp(v0)", "Sigmoid(v1)", "Erf(v1)"]
    body = " ".join(f"v{k} = {step}" for k, step in enumerate(steps))
    body += f" y = Concat<axis=1>({', '.join(f'v{k}' for k in range(len(steps)))})"
    proto = parsed(body, f"float[n,{width}] x", last=[-1], gain=random_floats(width))
    run = [save_model(proto), "--stream", "-o", "-", "-v"]
    records = npy_bytes(*random_floats(90, width), *random_floats(60, 2, width))
    batched = mi_run(*run, stdin=records)
    assert "up to 32 at a time" in batched.stderr
    assert batched.stdout == mi_run(*run, "--batch", 1, stdin=records).stdout


def test_nearest_neighbours_are_batched_unasked_with_the_same_bits(mi_run, save_model):
    run = [save_model(parsed(NEIGHBOURS, **SIZES)), "--stream", "-o", "-", "-v"]
    records = npy_bytes(*random_floats(100, 4, seed=1))
    batched = mi_run(*run, stdin=records)
    assert "up to 32 at a time" in batched.stderr
    assert batched.stdout == mi_run(*run, "--batch", 1, stdin=records).stdout
