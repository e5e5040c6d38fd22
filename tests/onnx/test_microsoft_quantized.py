"""What onnxruntime's quantisers write for transformers, recurrent layers and embeddings."""

import numpy as np
import pytest
from onnx import TensorProto, helper
from support import onnx_models
from support.peer import assert_same, onnxruntime_outputs, single_node
from support.single_node import SingleNode, noise

INT4, UINT4, FLOAT8 = map(
    helper.tensor_dtype_to_np_dtype,
    [TensorProto.INT4, TensorProto.UINT4, TensorProto.FLOAT8E4M3FN],
)


def levels(dtype, *shape, limit=127):
    """Integers around the middle of the type."""
    middle = 0 if dtype in (np.int8, INT4) else limit + 1
    return np.int32(noise(*shape) * limit + middle).astype(dtype)


def scales(*shape):
    return np.asarray((noise(*shape) + 2) / 200)


def node(op, *inputs, outputs="y", **attributes):
    return SingleNode(f"com.microsoft.{op}", list(inputs), attributes, outputs)


def attention(dtype, per_column=False, mask=None, past=None, **attributes):
    columns = [48] if per_column else []
    return node(
        "QAttention",
        *[levels(np.uint8, 2, 5, 12), levels(dtype, 12, 48, limit=63), noise(48)],
        *[scales(), scales(*columns), mask, np.array(120, np.uint8)],
        *[np.asarray(levels(dtype, *columns, limit=63)), past],
        outputs="y" if past is None else "y present",
        num_heads=2,
        **attributes,
    )


def embedding(dtype, has_segments, mask):
    def group(make):
        return [make(i) if has_segments or i != 2 else None for i in range(5)]

    ids = np.int32([[1, 2, 3, 0], [6, 5, 0, 0]])
    shapes = [(7, 8), (5, 8), (2, 8), (8,), (8,)]
    return node(
        "QEmbedLayerNormalization",
        *[ids, ids % 2 if has_segments else None, *group(lambda i: levels(dtype, *shapes[i]))],
        np.int32(ids > 0) if mask else None,
        *group(lambda _: scales()),
        *group(lambda _: np.asarray(levels(dtype))),
        outputs="y lengths",
        epsilon=0.01,
    )


def lstm(dtype, directions, batch, per_column=False, optional=(None,) * 5, **attributes):
    """The weights leave room, so that onnxruntime's pairs of products do not saturate."""
    shape = (directions, 24) if per_column else (directions,)
    zero_point = np.full(shape, 0 if dtype == np.int8 else 60, dtype)
    return node(
        "DynamicQuantizeLSTM",
        noise(4, batch, 5),
        *[levels(dtype, directions, depth, 24, limit=63) for depth in (5, 6)],
        *[*optional, scales(*shape), zero_point, scales(*shape), zero_point],
        outputs="y h c",
        hidden_size=6,
        **attributes,
    )


def bnb4(rows, k, n, quant_type):
    weights, absmax = levels(np.uint8, (k * n + 1) // 2), noise((k * n + 15) // 16)
    attributes = {"K": k, "N": n, "block_size": 16, "quant_type": quant_type}
    return node("MatMulBnb4", noise(*rows, k), weights, absmax, **attributes)


CASES = {
    "attention": attention(np.uint8),
    "attention by column with lengths": attention(np.int8, True, np.int32([5, 2]), scale=0.2),
    "attention with a cache": attention(np.int8, past=noise(2, 2, 2, 3, 8), unidirectional=1),
    "embedding": embedding(np.uint8, has_segments=False, mask=False),
    "embedding with segments and a mask": embedding(np.int8, has_segments=True, mask=True),
    "lstm": lstm(np.uint8, 1, 1),
    "lstm backwards with coupled gates": lstm(np.int8, 1, 1, direction="reverse", input_forget=1),
    "lstm with everything": lstm(
        *[np.int8, 2, 1, True],
        [noise(2, 48), np.int32([3]), noise(2, 1, 6), noise(2, 1, 6), noise(2, 18)],
        direction="bidirectional",
    ),
    "lstm on a batch": lstm(np.int8, 1, 3),
    "fp4 with blocks across rows": bnb4([2, 3], 21, 5, 0),
    "nf4 of one row": bnb4([1], 64, 40, 1),
    "reordered 4-bit weights": node(
        "MatMulNBits",
        *[noise(3, 32), levels(np.uint8, 5, 2, 8), scales(10), None],
        np.int32(np.arange(32) % 2),
        K=32,
        N=5,
        block_size=16,
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_it_gives_what_onnxruntime_gives(name, run):
    CASES[name].expect_as_onnxruntime(run)


def test_a_nan_reaches_the_results_of_a_quantised_lstm(run):
    single = lstm(np.int8, 1, 1)
    single.inputs[0][1, 0, 2] = np.nan
    model, feed = single.model()
    assert np.isnan(run(model, **feed)["h"]).all()


def test_reordered_weights_take_the_zero_points_of_their_groups(run):
    """onnxruntime leaves them out."""
    inputs = [np.eye(32, dtype=np.float32), np.full((1, 2, 8), 0x99, np.uint8), np.float32([1, 10])]
    inputs += [np.uint8([0x21]), np.int32([0, 1] * 16)]
    model, feed = node("MatMulNBits", *inputs, K=32, N=1, block_size=16).model(constants=True)
    assert run(model, **feed)["y"].ravel().tolist() == [9 - 1, (9 - 2) * 10] * 16


def test_bitsandbytes_weights_may_be_used_without_transposing(run):
    single = bnb4([21], 21, 5, 1)
    single.inputs[0] = np.eye(21, dtype=np.float32)
    weights = single.by_onnxruntime()["y"]
    single.inputs[0], single.attributes["transB"] = noise(2, 5), 0
    model, feed = single.model()
    np.testing.assert_allclose(run(model, **feed)["y"], feed["x0"] @ weights.T, atol=1e-6)


def gathering(table, scale, zero_points=None, **attributes):
    inputs = [table, np.array([[2, -1], [0, 99]]), scale, zero_points]
    attributes = {"domain": "com.microsoft", "constant": [0, 2, 3], "block_size": 16, **attributes}
    return single_node("GatherBlockQuantized", inputs, **attributes)


def nibbles(dtype, *shape):
    return levels(dtype, *shape, limit=7)


GATHERS = {
    "4 bits in bytes": gathering(levels(np.uint8, 5, 24), scales(5, 3)),
    "zero points in bytes": gathering(
        levels(np.uint8, 5, 24), scales(5, 3), levels(np.uint8, 5, 2)
    ),
    "2 bits": gathering(levels(np.uint8, 3, 2, 8), scales(3, 2, 2), bits=2, quantize_axis=-1),
    "8 bits": gathering(levels(np.uint8, 5, 20), scales(5, 2), levels(np.uint8, 5, 2), bits=8),
    "int4": gathering(nibbles(INT4, 5, 40), scales(5, 3)),
    "uint4": gathering(nibbles(UINT4, 5, 40), scales(5, 3)),
    "int4 of an odd width": gathering(nibbles(INT4, 5, 19), scales(5, 2), nibbles(INT4, 5, 2)),
    "blocks down the columns": gathering(
        nibbles(UINT4, 20, 6), scales(2, 6), nibbles(UINT4, 2, 6), quantize_axis=0
    ),
    "columns": gathering(nibbles(INT4, 3, 20), scales(3, 2), nibbles(INT4, 3, 2), gather_axis=1),
    "float16 scales": gathering(levels(np.uint8, 5, 16), np.float16(scales(5, 2))),
    "float8 with one scale": gathering(noise(5, 9).astype(FLOAT8), scales(1, 1), block_size=0),
}


@pytest.mark.parametrize("name", GATHERS)
def test_a_gather_from_a_quantised_table_gives_what_onnxruntime_gives(name, run):
    model, feed = GATHERS[name]
    assert_same(run(model, **feed).values(), onnxruntime_outputs(model, feed))


@pytest.mark.parametrize("dtype", [INT4, UINT4])
def test_a_4_bit_table_takes_half_a_byte_for_each_number(mi_import, tmp_path, dtype):
    model, _ = gathering(nibbles(dtype, 512, 1024), scales(512, 8), block_size=128)
    written = mi_import(onnx_models.save(model, tmp_path / "table.onnx"), "-o", "-").stdout
    assert len(written) < 0.6 * 512 * 1024
