"""ONNX's Attention against its text, and spelled-out attention against its graph."""

import numpy as np
import pytest
from support.onnx_models import model, node, random_floats, value
from support.single_node import SingleNode

# The kernel takes 12 queries or more, and the general way the others.
QUERIES = [1, 5, 40]


def heads(queries, keys, dtype=np.float32):
    """Two sequences, with four query heads on two key heads."""
    shapes = [(2, 4, queries, 8), (2, 2, keys, 8), (2, 2, keys, 3)]
    return [random_floats(*shape, seed=i).astype(dtype) for i, shape in enumerate(shapes)]


def attended(q, k, v, seen, bias=0.0):
    """The result and the weights, one query at a time from the keys that it sees."""
    weights = np.zeros((*q.shape[:3], k.shape[2]))
    y = np.zeros((*q.shape[:3], v.shape[3]))
    seen, bias = np.broadcast_to(seen, weights.shape), np.broadcast_to(bias, weights.shape)
    for b, h, i in np.ndindex(q.shape[:3]):
        own = seen[b, h, i]
        if own.any():
            powers = np.exp(k[b, h // 2, own] @ q[b, h, i] / np.sqrt(8) + bias[b, h, i, own])
            weights[b, h, i, own] = powers / powers.sum()
            y[b, h, i] = weights[b, h, i, own] @ v[b, h // 2, own]
    return y, weights


def distances(queries, keys, offsets):
    """How far each key lies after each query's own position, for each sequence."""
    return np.arange(keys) - np.arange(queries)[:, None] - np.reshape(offsets, (-1, 1, 1, 1))


def check(run, inputs, expected, opset=24, outputs="y", **attributes):
    proto, feed = SingleNode("Attention", inputs, attributes, outputs, opset).model()
    for actual, wanted in zip(run(proto, **feed).values(), expected, strict=False):
        np.testing.assert_allclose(actual, wanted, atol=1e-5)


@pytest.mark.parametrize("queries", QUERIES)
@pytest.mark.parametrize("mask_type", [bool, np.float32])
def test_a_query_that_sees_no_key_gives_zeros_whatever_it_holds(run, queries, mask_type):
    q, k, v = heads(queries, 20)
    seen = random_floats(2, 1, queries, 20) > 0
    seen[1, :, ::3] = False
    q[1, :, 0] = np.nan
    mask = seen if mask_type is bool else np.where(seen, 0, -np.inf).astype(mask_type)
    expected = attended(q, k, v, seen)
    check(run, [q, k, v, mask], expected)
    check(run, [q, k, v, mask], expected, outputs="y - - weights", qk_matmul_output_mode=3)


@pytest.mark.parametrize("queries", QUERIES)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_causal_queries_end_where_the_filled_part_of_a_cache_does(run, queries, dtype):
    q, k, v = heads(queries, 50, dtype)
    lengths = np.array([45, 3])
    for b, length in enumerate(lengths):
        k[b, :, length:] = v[b, :, length:] = np.nan
    expected = attended(q, k, v, distances(queries, 50, lengths - queries) <= 0)
    check(run, [q, k, v, None, None, None, lengths], expected, is_causal=1)


@pytest.mark.parametrize("queries", [5, 40])
@pytest.mark.parametrize("wild", [np.nan, np.inf])
def test_a_wild_token_reaches_just_the_queries_that_see_it(run, queries, wild):
    q, k, v = heads(queries, queries)
    v[0, 0, 3, 1] = wild
    k[1, 1, 2] = np.nan
    seen = distances(queries, queries, 0) <= 0
    check(run, [q, k, v], attended(q, k, v, seen), is_causal=1)
    check(run, [q, k, v, seen], attended(q, k, v, seen))


@pytest.mark.parametrize("queries", [5, 40])
@pytest.mark.parametrize(("left", "right", "causal"), [(2, -1, 1), (3, 1, 0), (-1, 0, 0)])
def test_a_window_is_counted_from_the_position_of_each_query(run, queries, left, right, causal):
    q, k, v = heads(queries, 50)
    lengths = np.array([50, 30])
    after = distances(queries, 50, lengths - queries)
    seen = (after >= (-left if left >= 0 else -100)) & (after <= max(right, 0))
    seen &= np.arange(50) < lengths.reshape(2, 1, 1, 1)
    attributes = {"left_window_size": left, "right_window_size": right, "is_causal": causal}
    check(run, [q, k, v, None, None, None, lengths], attended(q, k, v, seen), 25, **attributes)


@pytest.mark.parametrize("shape", [(), (20,), (14, 1), (4, 1, 20), (2, 1, 1, 1), (1, 4, 14, 20)])
def test_a_mask_broadcasts_along_any_axis_in_opset_23(run, shape):
    q, k, v = heads(14, 20)
    bias = random_floats(*shape)
    check(run, [q, k, v, bias], attended(q, k, v, True, bias), 23)
    check(run, [q, k, v, np.asarray(bias > 0)], attended(q, k, v, bias > 0), 23)


def test_a_short_mask_hides_the_last_keys_from_opset_24(run):
    q, k, v = heads(3, 4)
    check(run, [q, k, v, np.ones((3, 1), bool)], attended(q, k, v, np.arange(4) < 1))


@pytest.mark.parametrize("queries", [5, 40])
@pytest.mark.parametrize("guarded", [False, True])
def test_spelled_out_attention_keeps_the_nans_of_its_graph(run, queries, guarded):
    guard = [node("IsNaN", "w", "bad"), node("Where", "bad zero w", "guarded")] if guarded else []
    nodes = [
        node("MatMul", "q kt", "products"),
        node("Add", "products mask", "scores"),
        node("Softmax", "scores", "w"),
        *guard,
        node("MatMul", ["guarded" if guarded else "w", "v"], "y"),
    ]
    shapes = {"q": (2, 2, queries, 8), "kt": (2, 2, 8, 9), "v": (2, 2, 9, 3), "mask": (queries, 9)}
    feed = {name: random_floats(*shape) for name, shape in shapes.items()}
    feed["mask"][1:3] = feed["mask"][:, 4] = -np.inf
    feed["v"][0, 0, 4, 1] = feed["kt"][1, 1, :, 4] = feed["v"][1, 1, 4, 0] = np.nan
    with np.errstate(invalid="ignore"):
        powers = np.exp(feed["q"] @ feed["kt"] + feed["mask"])
        weights = powers / powers.sum(-1, keepdims=True)
    expected = (np.nan_to_num(weights) if guarded else weights)[..., None] * feed["v"][:, :, None]
    proto = model(nodes, shapes, [value("y")], {"zero": np.float32(0)})
    np.testing.assert_allclose(run(proto, **feed)["y"], expected.sum(-2), atol=1e-5)
