"""Sizes at which an operator that did more work than its job needs could not finish."""

import json

import numpy as np
import pytest
from onnx import helper
from support.onnx_models import model, node, random_floats, save, value


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("ij,kl,jk->il", [(600, 600)] * 3),
        ("ai,bj,ck,ijk->abc", [(9, 100), (9, 100), (9, 100), (100, 100, 100)]),
        ("ij,jk,k->i", [(200_000, 1), (1, 200_000), (200_000,)]),
    ],
)
def test_einsum_needs_no_huge_product_whatever_the_order_of_its_operands(run, equation, shapes):
    feed = {f"x{i}": np.float64(random_floats(*shape, seed=i)) for i, shape in enumerate(shapes)}
    inputs = [value(name, x.shape, x.dtype) for name, x in feed.items()]
    proto = model([node("Einsum", list(feed), "y", equation=equation)], inputs, [value("y")])
    expected = np.einsum(equation, *feed.values(), optimize=True)
    np.testing.assert_allclose(run(proto, **feed)["y"], expected, atol=1e-8)


def test_einsum_of_random_equations_agrees_with_numpy(run):
    random = np.random.default_rng(0)
    sizes = dict(zip("abcdef", [2, 3, 1, 4, 2, 3], strict=True))
    nodes, feed, expected = [], {}, {}
    for case in range(60):
        count = random.integers(1, 7)
        terms = ["".join(random.choice(list(sizes), random.integers(4))) for _ in range(count)]
        kept = [label for label in sorted(set("".join(terms))) if random.random() < 0.4]
        equation = f"{','.join(terms)}->{''.join(random.permutation(kept))}"
        operands = {
            f"x{case}_{i}": random.integers(-3, 4, [sizes[label] for label in term])
            for i, term in enumerate(terms)
        }
        nodes.append(node("Einsum", list(operands), f"y{case}", equation=equation))
        expected[f"y{case}"] = np.einsum(equation, *operands.values())
        feed |= operands
    inputs = [value(name, x.shape, x.dtype) for name, x in feed.items()]
    for name, y in run(model(nodes, inputs, [value(name) for name in expected]), **feed).items():
        np.testing.assert_array_equal(y, expected[name], err_msg=name)


def test_a_vocabulary_is_not_read_again_for_each_shape(mi_run, tmp_path):
    words = [f"word {i}" for i in range(200_000)]
    numbers = list(range(len(words)))
    nodes = [
        node("LabelEncoder", "x", "a", keys_strings=words, values_int64s=numbers),
        node("CategoryMapper", "a", "b", cats_strings=words, cats_int64s=numbers[::-1]),
        node("LabelEncoder", "b", "y", keys_strings=words, values_int64s=numbers),
    ]
    proto = model(nodes, [value("x", ["n"], np.str_)], [helper.make_empty_tensor_value_info("y")])
    for each in proto.graph.node:
        each.domain = "ai.onnx.ml"
    proto.opset_import.append(helper.make_opsetid("ai.onnx.ml", 3))
    # More lengths than a session keeps plans for.
    lengths = [1 + i % 40 for i in range(8_000)]
    lines = "".join(json.dumps(["word 1"] * length) + "\n" for length in lengths)
    path = save(proto, tmp_path / "words.onnx")
    finished = mi_run(path, "--stream", "--format", "jsonl", stdin=lines, timeout=30)
    results = [json.loads(line)["y"] for line in finished.text.splitlines()]
    assert results == [[199_998] * length for length in lengths]
