"""GroupQueryAttention's newer forms. Its older ones are in test_microsoft_operators.py."""

import json

import numpy as np
import pytest
from support.single_node import SingleNode, noise

SLOTS = [
    *["query", "key", "value", "past_key", "past_value", "seqlens_k", "total", "cos", "sin"],
    *["position_ids", "bias", "sinks", "k_scale", "v_scale", "q_norm", "k_norm", "query_seqlens"],
]
TABLES = {"cos": noise(40, 8), "sin": noise(40, 8)}


def grouped(fresh, past, last, inputs=None, outputs="y keys values", **attributes):
    """Four query heads on two key heads of 16. `last` has an entry for each sequence."""
    batch = len(last)
    given = {
        "query": noise(batch, fresh, 64),
        **{name: noise(batch, fresh, 32) for name in ("key", "value")},
        **{name: noise(batch, 2, past, 16) for name in ("past_key", "past_value")},
        "seqlens_k": np.int32(last),
        "total": np.array(max(last) + 1, np.int32),
        **(inputs or {}),
    }
    arrays = [given.get(name) for name in SLOTS[: 1 + max(map(SLOTS.index, given))]]
    attributes |= {"num_heads": 4, "kv_num_heads": 2, "do_rotary": int("cos" in given)}
    return SingleNode("com.microsoft.GroupQueryAttention", arrays, attributes, outputs)


def sharing(fresh, past, last, **options):
    nothing = noise(len(last), 0, 32)
    return grouped(fresh, past, last, {"key": nothing, "value": nothing, **TABLES}, **options)


def quantized(bits, scales, fresh, past, last, **attributes):
    dtype, width = (np.int8, 16) if bits == 8 else (np.uint8, 8)
    shape = (len(last), 2, past, width)
    inputs = {
        **{name: np.int32(noise(*shape) * 127).astype(dtype) for name in SLOTS[3:5]},
        **{name: (noise(*scales) + 2) / 2**bits for name in ("k_scale", "v_scale")},
    }
    kind = "PER_TENSOR" if scales == [1] else "PER_CHANNEL"
    attributes |= {"k_quant_type": kind, "v_quant_type": kind, "kv_cache_bit_width": bits}
    return grouped(fresh, past, last, inputs | TABLES, **attributes)


def windowed(fresh, capacity, last, inputs=None):
    """Only the rows in use are specified, so a case that shows the cache must fill it."""
    return grouped(fresh, capacity, last, inputs, sliding_window_cache=1, local_window_size=4)


WITH_SCORES = "y keys values scores"
CASES = {
    "step on a shared cache": sharing(1, 9, [8, 4]),
    "chunk on a shared cache in a window": sharing(3, 9, [6], outputs="y", local_window_size=2),
    "prompt on a shared cache": sharing(14, 14, [13, 13], outputs="y"),
    "padded prompt in a window": grouped(5, 0, [4, 1], local_window_size=2),
    "scores": grouped(1, 9, [5, 3], {"bias": noise(1, 4, 1, 6)}, WITH_SCORES, qk_output=1),
    "capped scores of a prompt": grouped(14, 0, [13], None, WITH_SCORES, qk_output=1, softcap=0.5),
    "weights": grouped(3, 4, [6], {"sinks": noise(4)}, WITH_SCORES, qk_output=2),
    "int8 prompt": quantized(8, [1], 14, 0, [13]),
    "int8 step with a scale for each channel": quantized(8, [1, 2, 1, 16], 1, 6, [6, 6]),
    "int4 chunk": quantized(4, [1, 2, 1, 16], 3, 4, [6]),
    "int8 sliding step": quantized(8, [1], 1, 4, [9], sliding_window_cache=1, local_window_size=4),
    "sliding step": windowed(1, 4, [20, 4], TABLES),
    "sliding prompt longer than the cache": windowed(15, 6, [14], TABLES),
    "sliding chunk with a bias": windowed(5, 6, [11], {"bias": noise(1, 4, 5, 12)}),
}


@pytest.mark.parametrize("name", CASES)
def test_it_gives_what_onnxruntime_gives(name, run):
    CASES[name].expect_as_onnxruntime(run)


def outputs_of(run, single):
    model, feed = single.model()
    return run(model, **feed)


@pytest.mark.parametrize("slides", [False, True])
def test_padded_chunks_agree_with_onnxruntime_in_the_rows_that_count(run, slides):
    last, lengths = [7, 2, 4], [4, 0, 1]
    inputs = {"query_seqlens": np.int32(lengths), **TABLES}
    single = windowed(4, 5, last, inputs) if slides else grouped(4, 9, last, inputs)
    actual, expected = outputs_of(run, single), single.by_onnxruntime()
    for b, rows in enumerate([4, 3, 5] if slides else [8, 3, 5]):
        for name, part in [("y", np.s_[b, : lengths[b]]), ("keys", np.s_[b, :, :rows])]:
            np.testing.assert_allclose(actual[name][part], expected[name][part], atol=1e-5)


def test_a_sliding_cache_may_start_empty(run):
    single = windowed(6, 4, [5], TABLES)
    expected = single.by_onnxruntime()
    single.inputs[3:5] = [noise(1, 2, 0, 16)] * 2
    for name, actual in outputs_of(run, single).items():
        np.testing.assert_allclose(actual, expected[name], atol=1e-5)


def test_a_session_keeps_a_sliding_cache_from_step_to_step(mi_run, save_model):
    """Nine steps of one token give what a prompt of nine gives."""
    prompt = windowed(9, 4, [8], TABLES)
    model, feed = windowed(1, 4, [0], TABLES).model()
    for cache in model.graph.input[3:5]:
        cache.type.tensor_type.shape.dim[2].dim_param = "rows"
    lines = ""
    for step in range(9):
        fresh = {f"x{slot}": prompt.inputs[slot][:, [step]] for slot in range(3)}
        record = fresh | {"x5": np.int32([step]), "x6": np.int32(step + 1)}
        record |= {name: feed[name] for name in ("x7", "x8")}
        lines += json.dumps({name: x.tolist() for name, x in record.items()}) + "\n"
    flags = ["--stream", "--format", "jsonl", "--state", "keys=x3", "--state", "values=x4"]
    results = mi_run(save_model(model), *flags, stdin=lines).text.splitlines()
    steps = [np.ravel(json.loads(line)["y"]) for line in results]
    np.testing.assert_allclose(steps, prompt.by_onnxruntime()["y"][0], atol=1e-5)


def test_queries_and_keys_are_normalised_before_they_turn(run):
    """onnxruntime has the norms only on GPUs, so it is given their results."""
    weights = [noise(16), noise(16)]
    inputs = {"q_norm": weights[0], "k_norm": weights[1], **TABLES}
    single = grouped(3, 2, [4], inputs, qk_norm_epsilon=0.5, k_norm_epsilon=0.1)
    actual = outputs_of(run, single)
    for slot, epsilon in enumerate([0.5, 0.1]):
        x = single.inputs[slot].reshape(-1, 16)
        x = x / np.sqrt((x * x).mean(-1, keepdims=True) + epsilon) * weights[slot]
        single.inputs[slot] = x.reshape(1, 3, -1)
    del single.inputs[9:]
    for name, expected in single.by_onnxruntime().items():
        np.testing.assert_allclose(actual[name], expected, atol=1e-5)


@pytest.mark.parametrize("shape", [(1, 1, 1, 14), (1, 4, 14, 1), (14,)])
def test_a_bias_broadcasts(run, shape):
    single = grouped(14, 0, [13], {"bias": noise(*shape)})
    actual = outputs_of(run, single)["y"]
    single.inputs[10] = np.broadcast_to(single.inputs[10], (1, 4, 14, 14)).copy()
    np.testing.assert_allclose(actual, single.by_onnxruntime()["y"], atol=1e-5)


@pytest.mark.parametrize(
    ("single", "saying"),
    [
        (grouped(1, 1, [1], k_quant_type="PER_TENSOR"), "the past cache is not quantised"),
        (grouped(1, 1, [1], sliding_window_cache=1), "needs a local_window_size"),
        (grouped(1, 1, [1], {"q_norm": noise(16)}), "must be given together"),
        (grouped(1, 1, [1], {"key": noise(1, 2, 32)}), "the key must have shape"),
    ],
)
def test_options_that_contradict_each_other_are_refused(refuses, single, saying):
    refuses(single.model()[0], code=3, saying=saying)
