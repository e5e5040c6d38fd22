"""Float32 weights that float16 or bfloat16 holds exactly are stored in 16 bits."""

import numpy as np
import pytest
from support.backends import CUDA_ENVIRONMENT, needs_module
from support.onnx_models import model, node, random_floats, value
from support.runs import load_arrays, npy_bytes

FLOATS = random_floats(2003, 41)
TABLES = {
    "float16": FLOATS.astype(np.float16).astype(np.float32),
    "bfloat16": (FLOATS.view(np.uint32) & 0xFFFF0000).view(np.float32),
}
IDS = np.int64([5, 2002, 16])


def language_model(table):
    nodes = [node("Gather", "table ids", "rows"), node("MatMul", "rows head", "y")]
    weights = {"table": table, "head": table.T}
    return model(nodes, [value("ids", ["length"], np.int64)], {"y": None}, weights)


@pytest.fixture
def imported(mi_import, save_model, tmp_path):
    def make(table):
        mi_import(save_model(language_model(table)), "-o", tmp_path / "model.mi")
        return tmp_path / "model.mi"

    return make


@pytest.fixture
def logits(mi_run):
    def run(path, *flags, ids=IDS):
        given = {"stdin": npy_bytes(ids), "env": CUDA_ENVIRONMENT}
        return load_arrays(mi_run(path, "-i", "-", "--format", "npy", *flags, **given).stdout)[0]

    return run


@pytest.mark.parametrize("table", TABLES.values(), ids=TABLES)
def test_the_file_is_half_as_large_and_gives_the_same_bits(imported, logits, table):
    path = imported(table)
    assert path.stat().st_size < 0.55 * table.nbytes
    np.testing.assert_array_equal(logits(path), logits(path.with_suffix(".onnx")))


@pytest.mark.parametrize("table", TABLES.values(), ids=TABLES)
@pytest.mark.parametrize(
    "backend",
    ["auto", "cpu", *(pytest.param(b, marks=needs_module(b)) for b in ("onednn", "blas", "cuda"))],
)
def test_every_backend_gives_the_answer(imported, logits, table, backend):
    ids = np.arange(70)
    flags = ["--backend", backend, *(["--no-fallback"] if backend == "cuda" else [])]
    expected = np.float64(table[ids]) @ table.T
    np.testing.assert_allclose(logits(imported(table), *flags, ids=ids), expected, atol=2e-5)


@pytest.mark.parametrize("odd", [1 + 2**-11, 1e-9 * np.pi, 65537])
def test_one_inexact_weight_keeps_float32(imported, odd):
    table = TABLES["float16"].copy()
    table[-1, -1] = odd
    assert imported(table).stat().st_size > table.nbytes


@pytest.mark.parametrize("precision", ["bf16", "int8", "int4"])
def test_such_a_file_is_quantised_as_its_source_is(imported, logits, mi_import, precision):
    path = imported(TABLES["float16"])
    results = []
    for source in (path, path.with_suffix(".onnx")):
        reduced = path.with_name("reduced.mi")
        assert mi_import(source, "--precision", precision, "-q", "-o", reduced).stderr == ""
        results.append(logits(reduced))
    np.testing.assert_array_equal(*results)
    assert not np.array_equal(results[0], logits(path))
