"""Checks intermediate tensors from mi-run --dump against onnxruntime's."""

from pathlib import Path

import numpy as np
import onnx
import onnxruntime

from zoo import accuracy, tools


def choose_tensors(source: Path, count: int) -> list[str]:
    """Spread evenly over the graph's float tensors that are computed from its inputs."""
    graph = onnx.shape_inference.infer_shapes(onnx.load(source)).graph
    types = {value.name: value.type.tensor_type.elem_type for value in graph.value_info}
    computed = {value.name for value in graph.input}
    candidates = []
    for node in graph.node:
        if computed.intersection(node.input):
            computed.update(node.output)
            candidates += [
                name for name in node.output if types.get(name) == onnx.TensorProto.FLOAT
            ]
    return [candidates[int(i)] for i in np.linspace(0, len(candidates) - 1, count)]


def largest_error(source: Path, inputs: Path, count: int) -> float:
    names = choose_tensors(source, count)
    proto = onnx.load(source)
    proto.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    session = onnxruntime.InferenceSession(proto.SerializeToString())
    expected = dict(zip(names, session.run(names, dict(np.load(inputs))), strict=True))
    found = tools.run(source, inputs, *(f"--dump={name}" for name in names))
    return accuracy.largest_error({name: found[name] for name in names}, expected)
