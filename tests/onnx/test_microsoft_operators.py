"""The com.microsoft operators, against onnxruntime, which defines them."""

import numpy as np
import pytest
from onnx import TensorProto
from support.peer import onnxruntime_outputs
from support.single_node import SingleNode, noise


def int32(values):
    return np.array(values, np.int32)


def node(op, *inputs, outputs="y", **attributes):
    return SingleNode(f"com.microsoft.{op}", list(inputs), attributes, outputs)


X = noise(2, 5, 32)
GAMMA, BETA, BIAS = noise(32), noise(32), noise(32)
IMAGE, FILTER = noise(1, 3, 6, 6), noise(4, 3, 3, 3)
IDS = int32([[1, 2, 3, 4, 0], [5, 6, 0, 0, 0]])
MASK = (IDS > 0).astype(np.int32)
TABLES = [noise(7, 32), noise(9, 32)]
PROJECTION = [X, noise(32, 96) / 3, noise(96)]
KEYS = [noise(2, 7, 32), noise(2, 7, 48)]
SELF = [X, noise(2, 5, 32), noise(2, 5, 32)]
ANGLES = [noise(12, 8), noise(12, 8)]
PARTLY_FILLED = np.pad(noise(2, 4, 3, 8), [(0, 0), (0, 0), (0, 7), (0, 0)])
PLACES = np.arange(30).reshape(3, 2, 5) % 11
CACHED = "y keys values"


def grouped(batch, fresh, past, last, *more, packed=False, total=None, **attributes):
    """GroupQueryAttention with 4 query heads on 2 key heads, of size 16."""
    widths = [128, None, None] if packed else [64, 32, 32]
    return node(
        "GroupQueryAttention",
        *[width and noise(batch, fresh, width) for width in widths],
        *[None if past is None else noise(batch, 2, past, 16) for _ in range(2)],
        int32(last),
        int32(total or max(last) + 1),
        *more,
        outputs=CACHED,
        num_heads=4,
        kv_num_heads=2,
        **attributes,
    )


SUPPORTED = {
    "gelu": node("Gelu", X * 4),
    "bias gelu": node("BiasGelu", X, BIAS),
    "fast gelu": node("FastGelu", X * 4),
    "fast gelu with a bias": node("FastGelu", X, BIAS),
    "quick gelu": node("QuickGelu", X * 4),
    "quick gelu with alpha": node("QuickGelu", X, alpha=1.0),
    "conv relu": node("FusedConv", IMAGE, FILTER, activation="Relu", pads=[1, 0, 1, 0]),
    "conv residual clip": node(
        "FusedConv",
        *[IMAGE, FILTER, noise(4), noise(1, 4, 4, 4)],
        activation="Clip",
        activation_params=[-0.5, 1.0],
    ),
    "conv hard sigmoid": node(
        "FusedConv", IMAGE, FILTER, activation="HardSigmoid", activation_params=[0.3, 0.4]
    ),
    "gemm leaky relu": node(
        "FusedGemm",
        *[X[0], noise(3, 32), noise(3)],
        transB=1,
        alpha=0.5,
        activation="LeakyRelu",
        activation_alpha=0.2,
    ),
    "matmul scaled": node("FusedMatMul", X, noise(2, 3, 32), transB=1, alpha=0.25),
    "matmul of transposed batches": node(
        "FusedMatMul", noise(5, 2, 3, 4), noise(5, 2, 3, 6), transA=1, transBatchA=1, transBatchB=1
    ),
    "distances": node("CDist", noise(300, 5), noise(45, 5)),
    "euclidean distances": node("CDist", *np.float64(noise(2, 3, 40)), metric="euclidean"),
    "gated sum": node("GatedAdd", X, X[::-1], noise(2, 5, 1)),
    "gated norm": node("GatedRMSNorm", X, noise(8), X[::-1] * 3, epsilon=0.1),
    "norm gated by a sigmoid": node("GatedRMSNorm", X, GAMMA, X[::-1], activation="sigmoid"),
    "gates of linear attention": node("LinearAttentionGate", X, GAMMA, BETA, -X, outputs="y beta"),
    "linear attention": node(
        "LinearAttention",
        *[X, noise(2, 5, 16), noise(2, 5, 12), noise(2, 2, 8, 6), -abs(noise(2, 5, 2))],
        abs(noise(2, 5, 2)),
        outputs="y state",
        q_num_heads=4,
        kv_num_heads=2,
    ),
    "causal convolution": node(
        "CausalConvWithState",
        *[X, noise(5, 1, 4), noise(5), noise(2, 5, 3)],
        outputs="y state",
        activation="silu",
        ndim=1,
    ),
    "rotary in three sections": node(
        "MRotaryEmbedding", X, PLACES, *ANGLES, num_heads=2, mrope_section=[4, 1, 3], scale=2.0
    ),
    "rotary in interleaved sections": node(
        "MRotaryEmbedding",
        *[noise(2, 3, 5, 20), PLACES, *ANGLES],
        num_heads=3,
        rotary_embedding_dim=16,
        mrope_section=[4, 2, 2],
        mrope_layout=1,
        interleaved=1,
    ),
    "simplified norm": SingleNode("SimplifiedLayerNormalization", [X, GAMMA], {"epsilon": 0.1}),
    "skip norm": node("SkipLayerNormalization", X, noise(5, 32), GAMMA),
    "skip norm with its sum": node(
        "SkipLayerNormalization", X, X[::-1], GAMMA, BETA, BIAS, outputs="y - - sum"
    ),
    "skip simplified norm": node(
        "SkipSimplifiedLayerNormalization", X, X[::-1], GAMMA, BIAS, outputs="y - - sum"
    ),
    "skip simplified norm with its statistics": node(
        "SkipSimplifiedLayerNormalization", X, X[::-1], GAMMA, outputs="y mean inverse sum"
    ),
    "embedding": node(
        "EmbedLayerNormalization", IDS, None, *TABLES, None, GAMMA, BETA, outputs="y n"
    ),
    "embedding with everything": node(
        "EmbedLayerNormalization",
        *[IDS, IDS % 2, *TABLES, noise(2, 32), GAMMA, BETA, MASK, int32([[8, 0, 2, 1, 3]])],
        outputs="y n sum",
    ),
    "attention": node("Attention", *PROJECTION, num_heads=4),
    "attention with lengths": node("Attention", *PROJECTION, int32([5, 2]), num_heads=4),
    "attention with ends and starts": node(
        "Attention", *PROJECTION, int32([5, 3, 2, 0]), num_heads=2, mask_filter_value=-2.0
    ),
    "attention with a mask and a bias": node(
        "Attention", *PROJECTION, MASK, None, noise(1, 4, 5, 5), num_heads=4, scale=0.1
    ),
    "attention with narrow keys": node(
        "Attention", *PROJECTION, num_heads=4, qkv_hidden_sizes=[16, 16, 64]
    ),
    "attention with a cache": node(
        "Attention",
        *[*PROJECTION, None, noise(2, 2, 4, 3, 8)],
        outputs="y present",
        num_heads=4,
        unidirectional=1,
    ),
    "cross attention": node("MultiHeadAttention", X, *KEYS, noise(112), int32([7, 3]), num_heads=4),
    "causal cross attention": node("MultiHeadAttention", X, *KEYS, num_heads=4, unidirectional=1),
    "cross attention on cached heads": node(
        "MultiHeadAttention", X, noise(2, 4, 7, 8), noise(2, 4, 7, 8), noise(96), num_heads=4
    ),
    "self attention with a mask for each query": node(
        "MultiHeadAttention", *SELF, None, int32(noise(2, 5, 5) > -0.8), num_heads=2
    ),
    "self attention with a cache": node(
        "MultiHeadAttention",
        *[*SELF, noise(96), None, noise(2, 1, 5, 8), noise(2, 4, 3, 8), noise(2, 4, 3, 8)],
        outputs=CACHED,
        num_heads=4,
        unidirectional=1,
    ),
    "attention with a mask of one column": node(
        "Attention", *PROJECTION, int32([[0], [1]]), num_heads=4
    ),
    "attention with lengths and offsets": node(
        "Attention", *PROJECTION, int32([5, 2, 0, 5, 10, 0, 5, 10]), num_heads=4
    ),
    "self attention in a cache that is partly filled": node(
        "MultiHeadAttention",
        *[*SELF, None, None, None, PARTLY_FILLED, -PARTLY_FILLED, int32([3])],
        int32(np.zeros((2, 1, 10))),
        outputs=CACHED,
        num_heads=4,
        unidirectional=1,
    ),
    "rotary with tables as wide as the head": node(
        "RotaryEmbedding", X, np.array([3]), *ANGLES, num_heads=2, rotary_embedding_dim=8
    ),
    "rotary from an offset": node("RotaryEmbedding", X, np.array([3]), *ANGLES),
    "rotary in part": node(
        "RotaryEmbedding",
        *[X, IDS.astype(np.int64), *ANGLES],
        num_heads=1,
        rotary_embedding_dim=16,
        interleaved=1,
    ),
    "rotary on heads": node("RotaryEmbedding", noise(2, 3, 5, 16), IDS.astype(np.int64), *ANGLES),
    "grouped prompt": grouped(2, 5, None, [4, 4]),
    "grouped prompt on an empty cache": grouped(1, 5, 0, [4], *ANGLES, do_rotary=1, packed=True),
    "grouped prompt from a position": grouped(
        *[2, 3, 0, [2, 2], *ANGLES, np.array([[7, 1, 4], [2, 9, 9]])], do_rotary=1
    ),
    "grouped step": grouped(2, 1, 6, [6, 3], *ANGLES, do_rotary=1, rotary_interleaved=1),
    "grouped step in a fixed cache": grouped(2, 1, 10, [2, 7], softcap=0.5, scale=1.0),
    "grouped chunk in a window": grouped(1, 4, 5, [8], local_window_size=3),
    "grouped without a causal mask": grouped(1, 4, 5, [8], causal=0),
    "grouped with a smooth softmax": grouped(1, 3, 2, [4], smooth_softmax=1),
    "grouped with positions, a bias and sinks": grouped(
        *[1, 3, 2, [4], *ANGLES, np.array([[7, 1, 4]]), noise(1, 4, 3, 5), noise(4)], do_rotary=1
    ),
}

REFUSED = {
    "ScaledTanh": node("FusedGemm", X[0], noise(32, 3), activation="ScaledTanh"),
    "do_rotary": node("Attention", *PROJECTION, num_heads=1, do_rotary=1),
    "past_present_share_buffer": node(
        "Attention", *PROJECTION, num_heads=1, past_present_share_buffer=1
    ),
    "cosine": node("CDist", X[0], X[1], metric="cosine"),
    "is_packed_batching": node("RotaryEmbedding", X, np.array([0]), *ANGLES, is_packed_batching=1),
    "float64": node("MultiHeadAttention", *[x.astype(np.float64) for x in SELF], num_heads=4),
}


@pytest.mark.parametrize("name", SUPPORTED)
def test_it_gives_what_onnxruntime_gives(name, run):
    SUPPORTED[name].expect_as_onnxruntime(run)


@pytest.mark.parametrize(
    ("mask_shape", "bias_shape"),
    [((1, 7), (1, 1, 1, 7)), ((2, 1, 7), (5, 7)), ((1, 5, 7), (2, 4, 5, 1))],
)
def test_a_padding_mask_and_a_bias_broadcast(run, mask_shape, bias_shape):
    mask, bias = int32(noise(*mask_shape) > -0.6), noise(*bias_shape)
    model, feed = node("MultiHeadAttention", X, *KEYS, None, mask, bias, num_heads=4).model()
    whole = [np.broadcast_to(mask, (2, 5, 7)).copy(), np.broadcast_to(bias, (2, 4, 5, 7)).copy()]
    expected = node("MultiHeadAttention", X, *KEYS, None, *whole, num_heads=4).by_onnxruntime()
    np.testing.assert_allclose(run(model, **feed)["y"], expected["y"], atol=1e-5)


@pytest.mark.parametrize("first", [0, 1])
def test_multi_head_attention_takes_packed_heads(run, first):
    """onnxruntime has them only on GPUs."""
    packed = np.stack([x.reshape(2, 5, 4, 8) for x in SELF[first:]], axis=3)
    model, feed = node("MultiHeadAttention", *SELF[:first], packed, num_heads=4).model()
    expected = node("MultiHeadAttention", *SELF, num_heads=4).by_onnxruntime()
    np.testing.assert_allclose(run(model, **feed)["y"], expected["y"], atol=1e-5)


@pytest.mark.parametrize("matrix", [0, 1])
@pytest.mark.parametrize("batch", [0, 1])
def test_a_fused_product_transposes_operands_of_unknown_rank(run, matrix, batch):
    flags = {"transA": matrix, "transB": 1, "transBatchA": batch, "transBatchB": batch}
    single = node("FusedMatMul", *noise(2, 3, 3, 3, 3), alpha=0.5, **flags)
    model, feed = single.model()
    for each in model.graph.input:
        each.type.tensor_type.ClearField("shape")
    np.testing.assert_allclose(run(model, **feed)["y"], single.by_onnxruntime()["y"], atol=1e-5)


def test_near_points_far_from_the_origin_keep_their_distance(run):
    points = np.float32([[1e6, 1e6], [1e6 + 3, 1e6 + 4]])
    model, feed = node("CDist", points, points, metric="euclidean").model()
    assert run(model, **feed)["y"].tolist() == [[0, 5], [5, 0]]


def test_multi_head_attention_gives_its_scores(run):
    inputs = [*SELF, None, MASK, noise(1, 4, 5, 5)]
    single = node("MultiHeadAttention", *inputs, outputs="y k v qk", num_heads=4, unidirectional=1)
    model, feed = single.model()
    model.graph.output[3].type.tensor_type.elem_type = TensorProto.FLOAT
    expected = onnxruntime_outputs(model, feed)[3]
    np.testing.assert_allclose(run(model, **feed)["qk"], expected, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("option", REFUSED)
def test_an_option_that_is_not_implemented_is_refused_by_name(option, refuses):
    refuses(REFUSED[option].model()[0], code=4, saying=option)
