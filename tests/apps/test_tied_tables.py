"""An embedding table that is also the last layer's weight is stored once."""

import json

import numpy as np
import pytest
from support import tiny_decoders as tiny
from support.backends import CUDA_ENVIRONMENT, needs_module
from support.layered_models import operators
from support.onnx_models import model, node, random_floats, value
from support.runs import load_arrays, npy_bytes

# Neither size fills its last panel or word. bfloat16 and float16 hold these numbers exactly.
TABLE = np.round(random_floats(8201, 33) * 16) / 16
IDS = np.int64([[5, 8200, -2], [0, 16, 5]])


def language_model(projection=TABLE.T, dtype=np.float32, indices=np.int64):
    """Its logits are scaled, as Gemma's are."""
    nodes = [
        node("Gather", "table ids", "rows"),
        node("MatMul", "rows projection", "scores", "head"),
        node("Mul", "scores half", "logits"),
        node("Concat", "rows logits", "joined", axis=-1),
        node("Cast", "joined", "y", to=1),
    ]
    weights = {"table": dtype(TABLE), "projection": dtype(projection), "half": dtype(0.5)}
    return model(nodes, [value("ids", ["batch", "length"], indices)], {"y": None}, weights)


@pytest.fixture
def imported(mi_import, save_model, tmp_path):
    def make(proto, *flags):
        mi_import(save_model(proto), "-o", tmp_path / "model.mi", *flags)
        return tmp_path / "model.mi"

    return make


@pytest.fixture
def check(mi_run):
    def run(path, *flags, projection=TABLE.T, **how):
        finished = mi_run(path, "-i", "-", "--format", "npy", *flags, stdin=npy_bytes(IDS), **how)
        rows, logits = np.split(*load_arrays(finished.stdout), [TABLE.shape[1]], axis=-1)
        np.testing.assert_array_equal(rows, TABLE[IDS])
        np.testing.assert_array_equal(logits, TABLE[IDS] @ projection / 2)

    return run


@pytest.mark.parametrize("precision", ["f32", "bf16"])
@pytest.mark.parametrize(
    "backend",
    ["auto", "cpu", *(pytest.param(b, marks=needs_module(b)) for b in ("onednn", "blas", "cuda"))],
)
def test_every_backend_reads_the_table_from_the_layer(imported, check, backend, precision):
    path = imported(language_model(), "--precision", precision)
    assert path.stat().st_size < 0.55 * TABLE.nbytes
    flags = ["--no-fallback"] if backend == "cuda" else []
    check(path, "--backend", backend, *flags, env=CUDA_ENVIRONMENT)


def test_int32_indices_work_and_one_out_of_range_is_refused(imported, check, mi_run):
    path = imported(language_model(indices=np.int32))
    check(path)
    mi_run.refuses(path, "-i", "-", stdin="[[8201]]", code=3, saying="8201")


def test_a_float16_table_is_shared_too(imported, mi_inspect):
    nodes = [node("Gather", "table ids", "rows"), node("Gemm", "rows table", "y", transB=1)]
    outputs = [value("y", None, np.float16)]
    proto = model(nodes, [value("ids", [2], np.int64)], outputs, {"table": np.float16(TABLE)})
    assert operators(mi_inspect, imported(proto))["GatherPanels"] == 1


def test_a_table_that_differs_in_one_element_stays_apart(imported, check):
    projection = TABLE.T.copy()
    projection[-1, -1] += 1
    path = imported(language_model(projection))
    assert path.stat().st_size > 1.5 * TABLE.nbytes  # The layer's weights take 16 bits each.
    check(path, projection=projection)


def test_a_layer_that_is_kept_in_float32_still_shares_its_weight(imported, check):
    path = imported(language_model(), "--precision", "int4", "--keep-f32", "head")
    assert path.stat().st_size < 0.55 * TABLE.nbytes
    check(path)


def test_the_table_counts_once_and_gives_random_indices_their_range(imported, mi_inspect, mi_run):
    path = imported(language_model())
    assert json.loads(mi_inspect(path, "--json").text)["parameters"] == TABLE.size
    flags = ["--random", "--dim", "length=20", "--format", "npy"]
    ((y,),) = load_arrays(mi_run(path, *flags).stdout)
    assert len(np.unique(y, axis=0)) > 15


def test_damage_to_the_shared_weight_stops_a_run(imported, mi_run):
    path = imported(language_model())
    contents = bytearray(path.read_bytes())
    panel = (TABLE[4000:4016].T.view(np.uint32) >> 16).astype(np.uint16)
    contents[contents.index(panel.tobytes())] ^= 1
    path.write_bytes(contents)
    mi_run.refuses(path, "-i", "-", stdin="[[7]]", code=3, saying="damaged")


def test_an_encoder_shares_the_weight_of_its_decoders_last_layer(mi_import, mi_run, tmp_path):
    weights = tiny.random_weights()
    weights["head"] = weights["embedding"].T.copy()
    path = tmp_path / "model.mi"
    mi_import(tiny.write_folder(tmp_path / "model", "seq2seq_merged", weights), "-o", path)
    contents = path.read_bytes()
    assert contents.count(weights["embedding"][:16].T.tobytes()) == 1
    assert weights["embedding"].tobytes() not in contents
    found = mi_run(path, "--text", "abc", "--max-tokens", 6, "--format", "jsonl").text
    assert json.loads(found)["tokens"] == tiny.greedy_tokens(weights, [tiny.START], 6, [*b"abc"])
