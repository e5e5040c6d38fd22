"""A seeded node draws new numbers each time that it runs, and the same series in each process."""

import json

import numpy as np
import pytest
from graph_text import parsed
from pitfalls import floats, ints

DRAWS = {
    "uniform": "RandomUniformLike<seed=3.0>(x)",
    "normal": "RandomNormalLike<seed=3.0>(x)",
    "bernoulli": "Bernoulli<seed=3.0>(x)",
    "multinomial": "Multinomial<seed=3.0, sample_size=64>(x)",
    "dropout": "Dropout<seed=3>(x, half, go)",
}
WEIGHTS = {"half": floats(0.5), "go": np.array(True), "n": ints(5)}


@pytest.mark.parametrize("draw", DRAWS)
def test_each_iteration_draws_anew(run, draw):
    body = f"b (int64 i, bool c) => (bool d, s) {{ d = Identity(c) s = {DRAWS[draw]} }}"
    model = parsed("float[1,64] x", f"y = Loop<body = {body}>(n, go)", **WEIGHTS)
    first, again = (run(model, x=np.full((1, 64), 0.5, np.float32))["y"] for _ in range(2))
    assert len({row.tobytes() for row in first}) == 5
    np.testing.assert_array_equal(first, again)


@pytest.mark.parametrize("draw", DRAWS)
def test_each_record_draws_anew_whatever_its_shape(mi_run, save_model, draw):
    path = save_model(parsed("float[1,width] x", f"y = {DRAWS[draw]}", **WEIGHTS))
    records = "".join(json.dumps([[0.5] * width]) + "\n" for width in (64, 65, 64, 66, 64))
    text = mi_run(path, "--stream", "--threads", 1, stdin=records).text
    assert len({str(json.loads(line)["y"][0][:64]) for line in text.splitlines()}) == 5
    assert mi_run(path, "--stream", "--threads", 1, stdin=records).text == text


def test_threads_batches_and_shards_change_no_draw(mi_run, save_model):
    branch = "{0} () => ({0}_y) {{ {0}_y = " + DRAWS["uniform"] + " }}"
    nodes = f"y = If<then_branch = {branch.format('a')}, else_branch = {branch.format('b')}>(go)"
    for text in nodes, f"y = {DRAWS['uniform']}":
        path = save_model(parsed("float[batch,4] x", text, **WEIGHTS))

        def lines(*flags, path=path):
            return mi_run(path, "--stream", *flags, stdin="[1,2,3,4]\n" * 200).text.splitlines()

        alone = lines("--threads", 1)
        assert len(set(alone)) == 200
        assert lines("--threads", 2) == lines("--batch", 8) == alone
        assert sorted(lines("--shard", "0/2") + lines("--shard", "1/2")) == sorted(alone)
