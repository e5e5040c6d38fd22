"""Checks that a model's products and convolutions really run on the vendor's backend."""

import json
import tempfile
from pathlib import Path

import onnx

from zoo import tools

VENDORS = ("onednn", "blas", "cublas")


def count_declined(source: Path, backend: str) -> int:
    """cublas takes no filter larger than 1x1."""
    if backend != "cublas":
        return 0
    graph = onnx.load(source, load_external_data=False).graph
    sizes = {weight.name: weight.dims for weight in graph.initializer}
    return sum(node.op_type == "Conv" and max(sizes[node.input[1]][2:]) > 1 for node in graph.node)


def backends_of_products(model: Path, inputs: Path, backend: str) -> list[str]:
    with tempfile.TemporaryDirectory() as scratch:
        trace = Path(scratch) / "trace.json"
        tools.run(model, inputs, "--backend", backend, "--trace", trace)
        events = json.loads(trace.read_text())["traceEvents"]
    return [
        event["args"]["backend"]
        for event in events
        if event.get("args", {}).get("flops", 0) > 0
        and event["cat"].startswith(("MatMul", "Gemm", "Linear", "Conv"))
    ]
