"""Jobs of a size at which a cost that grew with its square, or a deep recursion, could not end."""

import json
import resource

import numpy as np
import pytest
from graph_text import parsed
from pitfalls import floats, ints
from support.onnx_models import random_floats

LOOP = "Loop<body = b (int64 i, bool c, s) => (bool d, t) {{ d = Identity(c) {} }}>(n, , {})"


def small_stack():
    resource.setrlimit(resource.RLIMIT_STACK, (256 << 10, 256 << 10))


def test_a_row_of_scales_folds_without_recursion(mi_run, save_model, tmp_path):
    count = 3000
    steps = " ".join(f"v{k + 1} = {'Div' if k % 2 else 'Mul'}(v{k}, s)" for k in range(count))
    x, w = random_floats(1, 512), random_floats(512, 64, seed=1)
    nodes = f"v0 = MatMul(x, w) {steps} y = Mul(v{count}, s)"
    np.save(tmp_path / "x.npy", x)
    path = save_model(parsed("float[1,512] x", nodes, w=w, s=floats(3)))
    mi_run(path, "-i", tmp_path / "x.npy", "-o", tmp_path / "y.npy", preexec_fn=small_stack)
    np.testing.assert_allclose(np.load(tmp_path / "y.npy"), x @ w * 3, atol=1e-3)


def test_a_long_chain_of_growing_values_reuses_its_memory(mi_run, save_model, tmp_path):
    steps = " ".join(f"v{k + 1} = Pad(v{k}, more)" for k in range(5000))
    model = parsed("float[1] v0", f"{steps} y = ReduceSum(v5000)", more=ints([0, 16]))
    found = mi_run(
        save_model(model), "-i", "-", "--threads", 1, "--max-memory", "400M", stdin="[3]"
    )
    assert json.loads(found.text) == {"y": [3]}


def test_a_loop_reads_a_long_sequence(run):
    x = np.arange(300_000, dtype=np.int64)
    body = "a = SequenceAt(parts, i) t = Add(s, a)"
    nodes = f"parts = SplitToSequence<keepdims=0>(x) y = {LOOP.format(body, 'zero')}"
    assert run(parsed("int64[m] x", nodes, n=ints(len(x)), zero=ints(0)), x=x)["y"] == x.sum()


EDITS = {
    "append": ("t = SequenceInsert(s, i)", lambda s, i: [*s, i]),
    "prepend": ("t = SequenceInsert(s, i, zero)", lambda s, i: [i, *s]),
    "queue": ("u = SequenceInsert(s, i) t = SequenceErase(u, zero)", lambda s, i: [*s[1:], i]),
    "stack": ("u = SequenceErase(s) t = SequenceInsert(u, i)", lambda s, i: [*s[:-1], i]),
    "middle": ("t = SequenceInsert(s, i, one)", lambda s, i: [s[0], i, *s[1:]]),
    "forked": (
        "u = SequenceInsert(s, i) v = SequenceInsert(s, one) a = SequenceAt(u, last) "
        "t = SequenceInsert(v, a)",
        lambda s, i: [*s, 1, i],
    ),
}


@pytest.mark.parametrize("edit", EDITS)
def test_sequences_that_share_memory_keep_their_own_members(run, edit):
    body, step = EDITS[edit]
    nodes = f"parts = SplitToSequence<keepdims=0>(x) all = {LOOP.format(body, 'parts')} "
    nodes += "y = ConcatFromSequence<axis=0, new_axis=1>(all)"
    model = parsed("int64[3] x", nodes, n=ints(40), zero=ints(0), one=ints(1), last=ints(-1))
    expected = [7, 8, 9]
    for i in range(40):
        expected = step(expected, i)
    assert run(model, x=ints([7, 8, 9]))["y"].tolist() == expected


def test_a_loop_edits_the_ends_of_a_long_sequence(run):
    nodes = (
        f"parts = SplitToSequence<keepdims=0>(x) all = {LOOP.format(EDITS['queue'][0], 'parts')} "
    )
    nodes += "y = SequenceAt(all, zero)"
    x = np.arange(500_000, dtype=np.int64)
    assert run(parsed("int64[m] x", nodes, n=ints(100_000), zero=ints(0)), x=x)["y"] == 100_000


SWELLING = {
    "fills": "v{k} = ConstantOfShape<value = float[1] {{{k}}}>(size)",
    "copies": "k{k} = Constant<value_float = {k}.5>() v{k} = Add(w, k{k})",
    "scaled_layers": "k{k} = Constant<value_float = {k}.5>() m{k} = MatMul(x, w) "
    "v{k} = Mul(m{k}, k{k})",
}


@pytest.mark.parametrize("nodes", SWELLING)
def test_folding_does_not_swell_a_small_model(mi_import, save_model, tmp_path, nodes):
    text = " ".join(SWELLING[nodes].format(k=k) for k in range(100))
    outputs = " ".join(f"v{k}" for k in range(100))
    weights = {"size": ints([60_000]), "w": random_floats(200, 200)}
    mi_import(save_model(parsed("float[1,200] x", text, outputs, **weights)))
    assert (tmp_path / "model.mi").stat().st_size < 2 << 20
