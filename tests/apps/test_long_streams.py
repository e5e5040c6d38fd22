"""A stream's memory stays flat. MI_RECORDS=1000000 makes this the full-length check."""

import os
import subprocess

import numpy as np
from support.onnx_models import model, node, random_floats
from support.tools import peak_kilobytes

RECORDS = int(os.environ.get("MI_RECORDS", 30_000))


def test_records_of_ever_changing_shapes_hold_memory_flat(mi_run, save_model):
    nodes = [
        node("Concat", "a b c", "rows", axis=0),
        node("Unsqueeze", "rows last", "column"),
        node("MatMul", "column w", "wide"),
        node("NonZero", "wide", "places"),
        node("Shape", "places", "y"),
    ]
    weights = {"last": [1], "w": random_floats(1, 2)}
    path = save_model(model(nodes, {name: [f"{name}_size"] for name in "abc"}, {"y": [2]}, weights))
    lists = [str([1] * (length + 1)).replace(" ", "") for length in range(100)]
    # No combination of three lengths comes twice, and long and short ones are mixed from the start.
    lengths = np.unravel_index(np.random.default_rng(0).permutation(100**3)[:RECORDS], [100] * 3)

    command = mi_run.command(path, "--stream", "--threads", 2, "-o", os.devnull)
    peaks = []
    with subprocess.Popen(command, stdin=subprocess.PIPE, text=True) as process:
        for number, (a, b, c) in enumerate(zip(*lengths, strict=True), 1):
            process.stdin.write(f'{{"a":{lists[a]},"b":{lists[b]},"c":{lists[c]}}}\n')
            if number % (RECORDS // 5) == 0:
                peaks.append(peak_kilobytes(process))
    print(f"peak memory after each fifth of {RECORDS} records, in kB: {peaks}")
    assert process.returncode == 0
    assert peaks[-1] - peaks[0] < 2000
