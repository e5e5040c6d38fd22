"""Mixtures of experts, against onnxruntime."""

import numpy as np
import pytest
from support.single_node import SingleNode, noise

EXPERTS, WIDTH, INNER = 4, 32, 64
SWIGLU = {"activation_type": "swiglu", "swiglu_fusion": 1}


def mixture(tokens, has_bias=True, **attributes):
    inputs = [noise(*tokens, WIDTH), noise(np.prod(tokens), EXPERTS) * 3]
    for shape in [(INNER * (2 if "swiglu_fusion" in attributes else 1), WIDTH), (WIDTH, INNER)]:
        inputs += [noise(EXPERTS, *shape) / 4, noise(EXPERTS, shape[0]) if has_bias else None]
    return SingleNode("com.microsoft.MoE", inputs, attributes)


def quantized(tokens, bits, block=None, has_zero_points=False, **attributes):
    def random_bytes(*shape):
        return np.uint8(noise(*shape) * 127 + 128)

    inputs, zero_points = [noise(*tokens, WIDTH), noise(np.prod(tokens), EXPERTS) * 3], []
    for rows, columns in [(2 * INNER, WIDTH), (WIDTH, INNER)]:
        blocks = [columns // block] if block else []
        scales = (noise(EXPERTS, rows, *blocks) + 2) / 2 ** (bits + 2)
        inputs += [random_bytes(EXPERTS, rows, columns * bits // 8), scales, noise(EXPERTS, rows)]
        if has_zero_points:
            zero_points.append(random_bytes(EXPERTS, rows, (blocks[0] * bits + 7) // 8))
    attributes |= {"expert_weight_bits": bits, "block_size": block, **SWIGLU}
    return SingleNode("com.microsoft.QMoE", [*inputs, None, None, None, *zero_points], attributes)


CASES = {
    "relu": mixture([5]),
    "gelu of two experts": mixture([2, 9], k=2, activation_type="gelu"),
    "silu without biases": mixture([3], False, k=3, activation_type="silu"),
    "clamped swiglu": mixture(
        [1, 7],
        k=2,
        normalize_routing_weights=1,
        activation_alpha=1.702,
        activation_beta=1.0,
        swiglu_limit=0.8,
        **SWIGLU,
    ),
    "4 bits in blocks": quantized([1, 20], 4, 32, k=2, normalize_routing_weights=1),
    "4 bits with zero points": quantized([1, 1], 4, 16, True, k=2, normalize_routing_weights=1),
    "8 bits by row": quantized([6], 8, k=3, normalize_routing_weights=1, swiglu_limit=1.0),
}


@pytest.mark.parametrize("name", CASES)
def test_it_gives_what_onnxruntime_gives(name, run):
    CASES[name].expect_as_onnxruntime(run)


def test_a_nan_in_the_router_reaches_only_its_token(run):
    model, feed = mixture([3], k=2).model()
    feed["x1"][1, 2] = np.nan
    assert np.isnan(run(model, **feed)["y"]).all(-1).tolist() == [False, True, False]


def test_a_third_layer_is_refused(refuses):
    single = mixture([1], activation_type="silu")
    single.inputs.append(single.inputs[2])
    refuses(single.model()[0], code=4, saying="only those of fc1 and fc2")
