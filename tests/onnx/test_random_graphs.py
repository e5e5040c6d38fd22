"""The quick run of the random graphs. scripts/check random-graphs is the long one."""

import numpy as np
import pytest
from random_graphs import checks
from random_graphs.generator import generate
from zoo import tools

SEEDS = range(120)


@pytest.fixture(scope="module")
def backends():
    return tools.available_backends()


@pytest.mark.parametrize("seed", SEEDS)
def test_optimising_changes_no_answer_and_onnxruntime_agrees(seed, backends, tmp_path):
    case = generate(seed)
    assert not checks.differences(case, tmp_path, backends, ["onnxruntime"]), checks.describe(case)


def test_a_seed_always_gives_the_same_graph():
    assert generate(7).model == generate(7).model
    assert generate(7).model != generate(8).model


def test_the_graphs_hold_what_the_passes_look_for():
    found = {node.op_type for seed in SEEDS for node in generate(seed).model.graph.node}
    wanted = "Conv ConvTranspose BatchNormalization Pad MaxPool AveragePool Concat Resize MatMul"
    wanted += " Gemm Transpose Reshape Shape Erf Tanh Sqrt Softmax LayerNormalization Split"
    assert set(wanted.split()) <= found


@pytest.mark.parametrize("wrong", [[1, 2.001], [1, np.nan], [[1, 2]]])
def test_a_small_error_a_nan_and_another_shape_are_differences(wrong):
    assert checks.difference({"y": np.array(wrong)}, {"y": np.array([1.0, 2.0])})
