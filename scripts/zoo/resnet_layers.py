"""ResNet-50 as an ONNX graph, put together from timm's published weights without PyTorch."""

from typing import Any

import huggingface_hub
import onnx
import safetensors.numpy
from onnx import TensorProto, helper, numpy_helper

BLOCKS = (3, 4, 6, 3)


class Builder:
    def __init__(self) -> None:
        file = huggingface_hub.hf_hub_download("timm/resnet50.a1_in1k", "model.safetensors")
        self.weights = safetensors.numpy.load_file(file)
        self.nodes: list[onnx.NodeProto] = []

    def add(self, op: str, *inputs: str, **attributes: Any) -> str:
        name = f"{op}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, inputs, [name], name, **attributes))
        return name

    def convolve(self, x: str, layer: str, norm: str, stride: int = 1) -> str:
        pad = self.weights[f"{layer}.weight"].shape[-1] // 2
        x = self.add("Conv", x, f"{layer}.weight", strides=[stride] * 2, pads=[pad] * 4)
        parts = ("weight", "bias", "running_mean", "running_var")
        return self.add("BatchNormalization", x, *(f"{norm}.{part}" for part in parts))

    def bottleneck(self, x: str, name: str, stride: int) -> str:
        y = self.add("Relu", self.convolve(x, f"{name}.conv1", f"{name}.bn1"))
        y = self.add("Relu", self.convolve(y, f"{name}.conv2", f"{name}.bn2", stride))
        y = self.convolve(y, f"{name}.conv3", f"{name}.bn3")
        if f"{name}.downsample.0.weight" in self.weights:
            x = self.convolve(x, f"{name}.downsample.0", f"{name}.downsample.1", stride)
        return self.add("Relu", self.add("Add", y, x))


def build() -> onnx.ModelProto:
    net = Builder()
    x = net.add("Relu", net.convolve("image", "conv1", "bn1", stride=2))
    x = net.add("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for stage, blocks in enumerate(BLOCKS, 1):
        for block in range(blocks):
            x = net.bottleneck(x, f"layer{stage}.{block}", 2 if stage > 1 and block == 0 else 1)
    x = net.add("Flatten", net.add("GlobalAveragePool", x))
    net.nodes.append(helper.make_node("Gemm", [x, "fc.weight", "fc.bias"], ["logits"], transB=1))

    used = {name for node in net.nodes for name in node.input}
    graph = helper.make_graph(
        net.nodes,
        "resnet50",
        [
            helper.make_tensor_value_info(
                "image", TensorProto.FLOAT, ["batch", 3, "height", "width"]
            )
        ],
        [helper.make_tensor_value_info("logits", TensorProto.FLOAT, ["batch", 1000])],
        [numpy_helper.from_array(w, name) for name, w in net.weights.items() if name in used],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
