"""Nodes that share a step give onnxruntime's answers, and the same bits on any thread count."""

import json

import numpy as np
import pytest
from support import onnx_models
from support.onnx_models import node, random_floats
from support.peer import assert_same, onnxruntime_outputs, our_outputs
from zoo.tools import available_backends


class Network:
    """Collects nodes, each named like its output."""

    def __init__(self, **inputs):
        self.inputs, self.nodes, self.weights = inputs, [], {}

    def weight(self, contents):
        name = f"w{len(self.weights)}"
        self.weights[name] = contents
        return name

    def random(self, *shape, scale=1.0):
        return self.weight(random_floats(*shape, seed=len(self.weights)) * np.float32(scale))

    def op(self, op, *inputs, **attributes):
        name = f"{op}{len(self.nodes)}"
        self.nodes.append(node(op, list(inputs), name, name, **attributes))
        return name

    def conv(self, x, inputs, outputs, kernel=1, group=1, **attributes):
        depth = inputs // group
        weight = self.random(outputs, depth, kernel, kernel, scale=depth**-0.5 / kernel)
        if "auto_pad" not in attributes:
            attributes.setdefault("pads", [kernel // 2] * 4)
        return self.op("Conv", x, weight, self.random(outputs), group=group, **attributes)

    def model(self, *outputs):
        inputs = [onnx_models.value(k, x.shape, x.dtype) for k, x in self.inputs.items()]
        return onnx_models.model(self.nodes, inputs, dict.fromkeys(outputs), self.weights)


def steps_of(mi_inspect, path):
    return json.loads(mi_inspect(path, "--plan", "--json").text)["steps"]


@pytest.fixture
def check(mi_run, mi_inspect, tmp_path):
    """Checks a network's outputs, and gives the operators of its steps, transposes aside."""

    def run(network, *outputs):
        model = network.model(*outputs)
        expected = onnxruntime_outputs(model, network.inputs)

        def ours(*flags):
            return our_outputs(mi_run, tmp_path, model, network.inputs, *flags)

        alone = ours("--threads", 1)
        assert_same(alone, expected)
        assert_same(ours("--threads", 3), alone, tolerance=0)
        if "avx2" in available_backends():
            assert_same(ours("--backend", "avx2"), expected)
        steps = steps_of(mi_inspect, tmp_path / "model.onnx")
        return [step["op"] for step in steps if step["op"] != "Transpose"]

    return run


def inverted_residual(network, x, channels, kernel=3, **window):
    wide = network.op("Relu", network.conv(x, channels, 75))
    mixed = network.op("HardSwish", network.conv(wide, 75, 75, kernel, 75, **window))
    return network.conv(mixed, 75, channels)


@pytest.mark.parametrize(
    "window",
    [
        {},
        {"kernel": 5, "strides": [2, 1]},
        {"kernel": 7, "pads": [6, 0, 1, 2]},
        {"kernel": 2, "strides": [3, 1], "pads": [0, 0, 1, 1]},
        {"dilations": [4, 2], "pads": [4, 2, 4, 2]},
        {"kernel": 4, "strides": [2, 2], "auto_pad": "SAME_LOWER"},
    ],
    ids=str,
)
def test_expand_depthwise_and_project_go_down_the_image_together(check, window):
    network = Network(x=random_floats(2, 10, 61, 53))
    assert check(network, inverted_residual(network, "x", 10, **window)) == ["ConvNHWC"]


def test_a_filter_along_one_axis_has_the_same_bits_on_any_thread_count(check):
    network = Network(x=random_floats(1, 64, 100, 24))
    tall = network.op("Conv", "x", network.random(64, 64, 7, 1, scale=0.05), pads=[3, 0, 3, 0])
    assert check(network, network.conv(tall, 64, 16)) == ["ConvNHWC", "ConvNHWC"]


def test_a_residual_is_not_overwritten_while_later_bands_need_it(check):
    network = Network(x=random_floats(1, 10, 67, 45))
    x = network.op("Add", inverted_residual(network, "x", 10), "x")
    assert check(network, network.op("Add", inverted_residual(network, x, 10), x)) == [
        "ConvNHWC",
        "ConvNHWC",
    ]


def test_a_stem_shares_a_step_with_its_transposition_and_pooling(check, mi_inspect, tmp_path):
    network = Network(x=random_floats(2, 3, 131, 97))
    stem = network.op("Relu", network.conv("x", 3, 40, 7, strides=[2, 2]))
    window = {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1] * 4, "ceil_mode": 1}
    assert check(network, network.op("MaxPool", stem, **window)) == ["MaxPoolNHWC"]
    assert len(steps_of(mi_inspect, tmp_path / "model.onnx")[0]["fused"]) == 2


def test_windows_that_lie_wholly_in_the_padding_are_not_banded(check):
    network = Network(x=random_floats(1, 10, 61, 53))
    assert len(check(network, inverted_residual(network, "x", 10, pads=[5, 1, 5, 1]))) == 3


def test_a_value_that_is_needed_ends_a_step(check):
    network = Network(x=random_floats(1, 10, 61, 53))
    y = inverted_residual(network, "x", 10)
    assert len(check(network, y, "Relu1")) > 1


@pytest.mark.parametrize("batch", [1, 3])
@pytest.mark.parametrize("residual", [False, True])
def test_squeeze_and_excite_scales_move_into_the_weights(check, batch, residual):
    network = Network(x=random_floats(batch, 21, 37, 29))
    x = network.op("Relu", network.conv("x", 21, 21, 3, 21))
    scales = network.op("Sigmoid", network.conv(network.op("GlobalAveragePool", x), 21, 21))
    y = network.conv(network.op("Mul", scales, x), 21, 21)
    assert "Mul" not in check(network, network.op("Add", y, x) if residual else y)


@pytest.mark.parametrize(
    ("shape", "other"),
    [
        ((2, 3, 127, 101), (3, 1, 1)),
        ((2, 3, 127, 101), (2, 1, 127, 1)),
        ((3, 9001, 3), (9001, 3)),
        ((5, 20011), (5, 1)),
        ((3, 7, 11, 85), (3, 1, 1, 85)),
        ((4099,), ()),
    ],
    ids=str,
)
def test_element_wise_chains_broadcast_in_one_step(check, shape, other):
    network = Network(x=random_floats(*shape), z=random_floats(*other, seed=7))
    two = network.weight(np.float32(2))
    moved = network.op("Sub", "z", network.op("Tanh", "x"))
    square = network.op("Add", network.op("Pow", moved, two), two)
    ratio = network.op("Div", network.op("Neg", moved), square)
    larger = network.op("Max", network.op("Reciprocal", square), ratio, "z")
    assert check(network, network.op("Sum", "x", larger, moved, larger)) == ["Sum"]


def test_a_chain_overwrites_only_an_input_that_it_is_the_last_to_read(check):
    network = Network(x=random_floats(3, 41, 85))
    x = network.op("Softmax", "x")
    y = network.op("Mul", network.op("Exp", network.op("Add", x, network.random(85))), x)
    y = network.op("Softmax", y)
    y = network.op("Sub", network.op("Sqrt", network.op("Mul", y, x)), y)
    assert check(network, y) == ["Softmax", "Mul", "Softmax", "Sub"]


def test_a_chain_is_cut_where_it_has_too_many_inputs_or_values_to_keep(check):
    network = Network(x=random_floats(67, 71))
    y = "x"
    for _ in range(20):
        y = network.op("Mul", network.op("Sigmoid", network.op("Add", y, "x")), y)
    for _ in range(7):
        y = network.op("Max", network.op("Add", y, network.random(71)), network.random())
    assert 3 < len(check(network, y)) < 12


def test_a_signal_stays_channels_last_through_residual_blocks(check, mi_inspect, tmp_path):
    network = Network(x=random_floats(2, 5, 33))

    def conv(x):
        return network.op("Conv", x, network.random(5, 5, 3, scale=0.3), pads=[1, 1])

    x = conv("x")
    for _ in range(3):
        x = network.op("Add", conv(network.op("LeakyRelu", x)), x)
    assert check(network, x) == ["ConvNHWC"] + ["LeakyRelu", "ConvNHWC"] * 3
    assert len(steps_of(mi_inspect, tmp_path / "model.onnx")) == 7 + 2


def test_the_plan_the_profile_and_the_trace_name_fused_nodes(mi_run, mi_inspect, save_model):
    network = Network(x=random_floats(67, 71))
    path = save_model(
        network.model(network.op("Exp", network.op("Mul", network.op("Tanh", "x"), "x")))
    )
    (step,) = steps_of(mi_inspect, path)
    assert (step["fused"], step["node"]) == (["Tanh0", "Mul1"], "Exp2")
    assert len(json.loads(mi_inspect(path, "-O0", "--plan", "--json").text)["steps"]) == 3
    assert mi_inspect(path, "--plan", "--dot").text.count("step 0") == 3

    trace = path.with_name("trace.json")
    profile = mi_run(path, "--random", "--profile", "--trace", trace).stderr
    assert profile.splitlines()[2].split()[-4:] == ["Tanh+Mul+Exp", "Tanh0", "..", "Exp2"]
    assert mi_inspect(path, "--dot", "--heat", trace).text.count("33.3%") == 3


def test_scratch_fills_the_gaps_of_the_arena(check, mi_run, tmp_path):
    """The arena is fullest at the start, and the padded copies of the image come later."""
    network = Network(x=random_floats(1, 16, 40, 40))
    x = network.conv(network.op("Softmax", network.conv("x", 16, 192), axis=1), 192, 64)
    for _ in range(2):
        x = network.op("Sin", network.conv(x, 64, 64, 3, 4, dilations=[6, 6], pads=[6] * 4))
    check(network, x)
    trace = tmp_path / "trace.json"
    mi_run(tmp_path / "model.onnx", "--random", "--threads", 1, "--trace", trace, "-o", "/dev/null")
    memory = json.loads(trace.read_text())["otherData"]
    assert memory["most_in_use"] >= (192 + 64) * 40 * 40 * 4
    assert memory["arena"] + memory["beside_arena"] <= 1.15 * memory["most_in_use"]
