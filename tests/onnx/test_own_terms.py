"""On every backend, a result is within 1e-4 of the sum of its own terms' absolute values."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from support import onnx_models
from support.backends import CUDA_ENVIRONMENT, needs_module
from support.onnx_models import node

BACKENDS = [
    "auto",
    "cpu",
    *(pytest.param(name, marks=needs_module(name)) for name in ("onednn", "blas", "cublas")),
]


def wild(random, *shape, finite=False):
    """Noise with zeros, unlike scales and sentinels, each on slices along some axis."""
    x = random.standard_normal(shape).astype(np.float32)

    def slices(share):
        axis = random.integers(-2, 0)
        return random.random(shape[axis : axis + 1 or None] + (1,) * (-axis - 1)) < share

    x *= np.where(slices(0.05), 10 ** random.uniform(-8, 8), 1)
    x *= ~slices(random.uniform(0, 0.15))
    for value in (-1e9, -9999) if finite else (-1e9, np.nan, np.inf):
        x.flat[random.integers(x.size, size=2)] = value
    return x


def convolve(x, w):
    windows = sliding_window_view(np.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)]), (3, 3), (2, 3))
    return np.einsum("nchwij,ocij->nohw", windows, w)


def multiply(x, w):
    return np.einsum("ik,kj->ij", x, w)


def expect_own_terms(found, layer, x, w, bound=1e-4):
    """Of a layer that a ReLU follows."""
    x, w = x.astype(np.float64), w.astype(np.float64)
    with np.errstate(invalid="ignore"):
        expected, sizes = np.maximum(layer(x, w), 0), layer(abs(x), abs(w))
    finite = np.isfinite(sizes)
    assert finite.any() and not finite.all()
    np.testing.assert_array_equal(found[~finite], expected[~finite])
    assert (abs(found[finite] - expected[finite]) <= bound * sizes[finite]).all()


@pytest.fixture
def run(mi_run, save_model, tmp_path):
    def run(nodes, x, weights, *flags, env=None):
        """`nodes` take x to y. If they are a file, it is the model."""
        if isinstance(nodes, list):
            nodes = save_model(onnx_models.model(nodes, {"x": x.shape}, {"y": None}, weights))
        np.save(tmp_path / "x.npy", x)
        files = ["-i", tmp_path / "x.npy", "-o", tmp_path / "y.npy"]
        mi_run(nodes, *files, *flags, env=CUDA_ENVIRONMENT | (env or {}))
        return np.load(tmp_path / "y.npy")

    return run


PRODUCT = [node("MatMul", "x w", "h"), node("Relu", "h", "y")]
CONVOLUTION = [node("Conv", "x w", "h", pads=[1] * 4), node("Relu", "h", "y")]


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("seed", range(3))
def test_wild_operands_reach_only_their_own_results(run, backend, seed):
    random = np.random.default_rng(seed)
    x, w = wild(random, 100, 530), wild(random, 530, 384, finite=True)
    expect_own_terms(run(PRODUCT, x, {"w": w}, "--backend", backend), multiply, x, w)
    x, w = wild(random, 1, 32, 18, 17), wild(random, 24, 32, 3, 3, finite=True)
    expect_own_terms(run(CONVOLUTION, x, {"w": w}, "--backend", backend), convolve, x, w)


@pytest.mark.parametrize(
    ("nodes", "layer", "x_shape", "w_shape"),
    [
        (PRODUCT, multiply, (100, 530), (530, 384)),
        (CONVOLUTION, convolve, (1, 64, 18, 17), (64, 64, 3, 3)),
    ],
)
def test_bfloat16_layers_keep_them_apart_too(
    run, mi_import, save_model, tmp_path, nodes, layer, x_shape, w_shape
):
    random = np.random.default_rng(0)
    x, w = wild(random, *x_shape), wild(random, *w_shape, finite=True)
    for operand in (x, w):
        operand.view(np.uint32)[...] &= 0xFFFF0000  # So that rounding them changes nothing.
    source = save_model(onnx_models.model(nodes, {"x": x.shape}, {"y": None}, {"w": w}))
    mi_import(source, "--precision", "bf16", "-o", tmp_path / "narrow.mi")
    expect_own_terms(run(tmp_path / "narrow.mi", x, {}), layer, x, w)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("level", ["-O0", "-O1"])
def test_a_long_sum_of_equal_terms_does_not_drift(run, backend, level):
    x, w = np.full((1, 200_000), 0.1, np.float32), np.full((200_000, 5), 0.7, np.float32)
    found = run(PRODUCT, x, {"w": w}, "--backend", backend, level)
    np.testing.assert_allclose(found, 14_000, rtol=1e-4)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("level", ["-O0", "-O1"])
def test_max_pooling_keeps_nan_and_minus_infinity(run, backend, level):
    x = onnx_models.random_floats(1, 3, 4, 4)
    x[0, 0, 1, 1], x[0, 1, :2, 2:] = np.nan, -np.inf
    pool = [node("MaxPool", "x", "y", kernel_shape=[2, 2], strides=[2, 2])]
    expected = x.reshape(1, 3, 2, 2, 2, 2).max((3, 5))
    np.testing.assert_array_equal(run(pool, x, {}, "--backend", backend, level), expected)


@needs_module("onednn")
@pytest.mark.parametrize(
    "setting",
    ["OMP_THREAD_LIMIT=1", "OMP_THREAD_LIMIT=3", "OMP_MAX_ACTIVE_LEVELS=0", "OMP_DYNAMIC=true"],
)
def test_onednn_does_all_the_work_on_the_threads_that_openmp_grants(run, setting):
    x, w = onnx_models.random_floats(200, 300), onnx_models.random_floats(300, 160, seed=1)
    flags = ["--backend", "onednn", "--threads", "8"]
    found = run(PRODUCT, x, {"w": w}, *flags, env=dict([setting.split("=")]))
    np.testing.assert_allclose(found, np.maximum(x.astype(np.float64) @ w, 0), atol=1e-4)


@pytest.mark.parametrize("rows", [1, 2, 5])
def test_an_outlier_whose_4_bit_weight_is_zero_leaves_its_neighbours_alone(run, rows):
    random = np.random.default_rng(rows)
    levels = random.integers(0, 16, (16, 64), np.uint8)
    levels[:, 7] = 8
    x = onnx_models.random_floats(rows, 64)
    x[-1, 7] = -1e9
    weights = {
        "w": (levels[:, ::2] | levels[:, 1::2] << 4).reshape(16, 2, 16),
        "scales": np.ones(32, np.float32),
    }
    sizes = {"K": 64, "N": 16, "bits": 4, "block_size": 32}
    layer = [node("MatMulNBits", "x w scales", "y", domain="com.microsoft", **sizes)]
    np.testing.assert_allclose(run(layer, x, weights), x @ (levels.T - 8.0), atol=1e-4)
