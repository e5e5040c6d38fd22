"""Models that arrive quantised or in float16 run on the fast layers, and mean what they did."""

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType
from support import onnx_models, peer
from support.layered_models import NETWORKS, operators, relative_error, weights_of
from support.onnx_models import node, random_floats

SLOW = {"QLinearConv", "QLinearMatMul", "MatMulInteger", "MatMul", "Conv", "Gemm", "Linear"}


class Samples(quantization.CalibrationDataReader):
    def __init__(self, shape):
        self.feeds = ({"x": random_floats(*shape, seed=seed)} for seed in range(4))

    def get_next(self):
        return next(self.feeds, None)


@pytest.fixture
def expect_same_meaning(mi_run, tmp_path):
    """Against -O0, where each node runs by itself on the operators that ONNX's suite checks."""

    def expect(model, x):
        (exact,) = peer.our_outputs(mi_run, tmp_path, model, {"x": x}, "-O0")
        for backend in ("auto", "cpu"):
            (found,) = peer.our_outputs(mi_run, tmp_path, model, {"x": x}, "--backend", backend)
            # A sum within a rounding of a tie may take the next byte, but hardly any does. Leaving
            # out one of the model's roundings would give 3e-3 or more.
            assert relative_error(found, exact) < 1e-3

    return expect


@pytest.mark.parametrize("form", [QuantFormat.QDQ, QuantFormat.QOperator])
@pytest.mark.parametrize(
    ("activations", "weights", "per_channel", "symmetric"),
    [
        (QuantType.QUInt8, QuantType.QInt8, True, False),
        (QuantType.QInt8, QuantType.QInt8, False, True),
        (QuantType.QUInt8, QuantType.QUInt8, True, False),
    ],
)
@pytest.mark.parametrize("name", NETWORKS)
def test_static_models(
    save_model,
    mi_inspect,
    expect_same_meaning,
    name,
    form,
    activations,
    weights,
    per_channel,
    symmetric,
):
    build, shape = NETWORKS[name]
    path = save_model(build(), "quantized.onnx")
    quantization.quantize_static(
        save_model(build(), "source.onnx"),
        path,
        Samples(shape),
        form,
        per_channel=per_channel,
        activation_type=activations,
        weight_type=weights,
        extra_options={"ActivationSymmetric": symmetric},
    )
    found = operators(mi_inspect, path)
    assert not SLOW & set(found)
    assert found["ConvInt8"] + found["LinearInt8"] == (5 if name == "convolutional" else 2)
    assert not {"Relu", "Add"} & set(found) or name == "feed_forward"
    expect_same_meaning(onnx.load(path), random_floats(*shape, seed=9) * 1.2)


def mobile_block():
    """SiLU, GELU, pooling, a depthwise convolution and a gate, as exporters spell them."""
    nodes = [
        node("Conv", "x w1", "a", pads=[1] * 4),
        node("Sigmoid", "a", "a_gate"),
        node("Mul", "a a_gate", "b"),
        node("MaxPool", "b", "c", kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4, ceil_mode=1),
        node("Conv", "c w2 b2", "d", pads=[1] * 4, group=21),
        node("Div", "d root", "d_scaled"),
        node("Erf", "d_scaled", "d_erf"),
        node("Add", "d_erf one", "d_gate"),
        node("Mul", "d d_gate", "e"),
        node("GlobalAveragePool", "e", "e_gate"),
        node("Mul", "e e_gate", "f"),
        node("Conv", "f w3", "y"),
    ]
    weights = weights_of(
        {
            "w1": ((21, 3, 3, 3), 9),
            "w2": ((21, 1, 3, 3), 9),
            "b2": ((21,), 9),
            "w3": ((5, 21, 1, 1), 21),
        }
    ) | {"root": np.float32(2**0.5), "one": np.float32(1)}
    return onnx_models.model(nodes, {"x": ["batch", 3, 16, 17]}, {"y": None}, weights)


@pytest.mark.parametrize("activations", [QuantType.QUInt8, QuantType.QInt8])
def test_activations_pooling_and_depthwise_layers_stay_bytes(
    save_model, mi_inspect, expect_same_meaning, activations
):
    shape = (2, 3, 16, 17)
    path = save_model(mobile_block(), "quantized.onnx")
    source = save_model(mobile_block(), "source.onnx")
    quantization.quantize_static(
        source, path, Samples(shape), per_channel=True, activation_type=activations
    )
    found = operators(mi_inspect, path)
    assert (found["LookupBytes"], found["MaxPoolBytes"], found["DepthwiseBytes"]) == (2, 1, 1)
    assert not {"Sigmoid", "Erf", "ConvNHWC"} & set(found)
    assert found["Mul"] == 1, "the gate has two sources, and so is no table"
    expect_same_meaning(onnx.load(path), random_floats(*shape, seed=9) * 1.2)


@pytest.mark.parametrize("per_channel", [False, True])
@pytest.mark.parametrize("weights", [QuantType.QInt8, QuantType.QUInt8])
@pytest.mark.parametrize("name", NETWORKS)
def test_dynamic_models(save_model, mi_inspect, expect_same_meaning, name, weights, per_channel):
    build, shape = NETWORKS[name]
    path = save_model(build(), "quantized.onnx")
    quantization.quantize_dynamic(
        save_model(build(), "source.onnx"), path, per_channel=per_channel, weight_type=weights
    )
    found = operators(mi_inspect, path)
    assert not (SLOW | {"Add", "Tanh"}) & set(found) or name == "convolutional"
    assert found["ConvInt8"] + found["LinearInt8"] == (5 if name == "convolutional" else 2)
    expect_same_meaning(onnx.load(path), random_floats(*shape, seed=9))


@pytest.mark.parametrize("rows", [1, 7])
@pytest.mark.parametrize(
    ("bits", "has_zero_points"), [(4, False), (4, True), (8, True), (2, False)]
)
def test_matmul_nbits(mi_run, mi_inspect, tmp_path, bits, has_zero_points, rows):
    k, n, block, blocks = 70, 19, 32, 3
    random = np.random.default_rng(bits)
    packed = random.integers(0, 256, (n, blocks, block * bits // 8), np.uint8)
    zero_points = random.integers(0, 256, (n, -(-blocks * bits // 8)), np.uint8)
    inputs = [random_floats(rows, k), packed, random_floats(n, blocks) / 2**bits]
    inputs += [zero_points if has_zero_points else None, None, random_floats(n)]
    model, feeds = peer.single_node(
        "MatMulNBits",
        inputs,
        1,
        "com.microsoft",
        range(1, 6),
        K=k,
        N=n,
        bits=bits,
        block_size=block,
    )
    peer.assert_same(
        peer.our_outputs(mi_run, tmp_path, model, feeds), peer.onnxruntime_outputs(model, feeds)
    )
    assert operators(mi_inspect, tmp_path / "model.onnx") == {"LinearBlockwise": 1}


@pytest.mark.parametrize("name", NETWORKS)
def test_float16_models_are_cast_only_at_their_ends(mi_run, mi_inspect, tmp_path, name):
    build, shape = NETWORKS[name]
    model, x = build(), random_floats(*shape).astype(np.float16)
    (expected,) = peer.onnxruntime_outputs(model, {"x": x.astype(np.float32)})
    for weight in model.graph.initializer:
        weight.CopyFrom(
            numpy_helper.from_array(numpy_helper.to_array(weight).astype(np.float16), weight.name)
        )
    for value in [*model.graph.input, *model.graph.output]:
        value.type.tensor_type.elem_type = onnx.TensorProto.FLOAT16
    (found,) = peer.our_outputs(mi_run, tmp_path, model, {"x": x})
    assert found.dtype == np.float16
    assert relative_error(found.astype(np.float32), expected) < 2**-10
    counts = operators(mi_inspect, tmp_path / "model.onnx")
    assert counts["Cast"] == 2
    assert not {"MatMul", "Conv", "Gemm", "Add"} & set(counts)


def test_a_cast_to_float16_and_back_still_rounds(mi_run, tmp_path):
    half, single = onnx.TensorProto.FLOAT16, onnx.TensorProto.FLOAT
    nodes = [
        node("Cast", "x", "h", to=half),
        node("Cast", "h", "y", to=single),
        node("MatMul", "h w", "z"),
    ]
    outputs = [onnx_models.value("y"), onnx_models.value("z", None, np.float16)]
    model = onnx_models.model(nodes, {"x": [2, 4]}, outputs, {"w": np.eye(4, dtype=np.float16)})
    x = random_floats(2, 4)
    for found in peer.our_outputs(mi_run, tmp_path, model, {"x": x}):
        assert np.array_equal(found, x.astype(np.float16))
