"""The models as PyTorch networks, at their real sizes or tiny for a rehearsal."""

from collections.abc import Callable
from typing import Any

import torch
import transformers
from torchvision import models as vision

from zoo.gpu.models import Kind, Model, Sizes
from zoo.networks import BATCH, TOKENS, CachedDecoder, Network, Wrapper, calibrated

TINY_TRANSFORMER = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2}
TINY_ENCODER = TINY_TRANSFORMER | {"num_attention_heads": 2}
TINY_LLAMA = TINY_TRANSFORMER | {
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "vocab_size": 256,
}

ENCODERS: dict[str, dict[str, Any]] = {
    "minilm": {"hidden_size": 384, "intermediate_size": 1536, "num_hidden_layers": 6},
    "bert_base": {},
}

# The shapes of SmolLM2-135M and of Llama 3.2 1B.
LLAMAS = {
    "llama_135m": {
        "hidden_size": 576,
        "intermediate_size": 1536,
        "num_hidden_layers": 30,
        "num_attention_heads": 9,
        "num_key_value_heads": 3,
        "vocab_size": 49152,
    },
    "llama_1b": {
        "hidden_size": 2048,
        "intermediate_size": 8192,
        "num_hidden_layers": 16,
        "num_attention_heads": 32,
        "num_key_value_heads": 8,
        "vocab_size": 128256,
    },
}

TINY_CNNS: dict[str, Callable[[], torch.nn.Module]] = {
    "resnet50": lambda: vision.ResNet(vision.resnet.Bottleneck, [1] * 4, 10, width_per_group=4),
    "mobilenet_v2": lambda: vision.MobileNetV2(10, 0.25, [[1, 32, 1, 2], [6, 64, 2, 2]]),
    "convnext_tiny": lambda: vision.ConvNeXt(
        [vision.convnext.CNBlockConfig(8, 16, 1), vision.convnext.CNBlockConfig(16, None, 1)]
    ),
}


def image_network(name: str, sizes: Sizes, tiny: bool) -> Network:
    if name == "vit_b16":
        shape = TINY_ENCODER if tiny else {}
        config = transformers.ViTConfig(image_size=sizes.pixels, num_labels=1000, **shape)
        vit = transformers.ViTForImageClassification(config)
        return Network(Wrapper(vit, ["pixel_values"]), {"image": BATCH}, ["y"])
    cnn = TINY_CNNS[name]() if tiny else vision.get_model(name)
    # With half of its units off, a random network doubles an error every few layers, which a
    # trained one does not. Rounding only its weights to bfloat16 would then spoil its answer.
    for layer in cnn.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            torch.nn.init.ones_(layer.bias)
    cnn = calibrated(cnn, torch.randn(8, 3, sizes.pixels, sizes.pixels))
    return Network(cnn, {"image": {0: "batch", 2: "height", 3: "width"}}, ["y"])


def text_network(name: str, tiny: bool) -> Network:
    config = transformers.BertConfig(**(TINY_ENCODER if tiny else ENCODERS[name]))
    inputs = ["input_ids", "attention_mask", "token_type_ids"]
    bert = transformers.BertModel(config, add_pooling_layer=False)
    return Network(Wrapper(bert, inputs), dict.fromkeys(inputs, TOKENS), ["y"])


def decoder_network(name: str, tiny: bool) -> Network:
    shape = TINY_LLAMA if tiny else LLAMAS[name]
    config = transformers.LlamaConfig(tie_word_embeddings=True, **shape)
    cache = [f"{i}.{part}" for i in range(config.num_hidden_layers) for part in ("key", "value")]
    step = {"input_ids": TOKENS, "attention_mask": {0: "batch", 1: "total"}, "position_ids": TOKENS}
    return Network(
        CachedDecoder(transformers.LlamaForCausalLM(config)),
        step | {f"past.{part}": {0: "batch", 2: "past"} for part in cache},
        ["y", *(f"present.{part}" for part in cache)],
    )


def build(model: Model, sizes: Sizes, tiny: bool) -> Network:
    """The weights are the same on every call."""
    torch.manual_seed(0)
    if model.kind is Kind.IMAGE:
        network = image_network(model.name, sizes, tiny)
    elif model.kind is Kind.TEXT:
        network = text_network(model.name, tiny)
    else:
        network = decoder_network(model.name, tiny)
    network.module.eval()
    return network


def tracing_inputs(model: Model, network: Network, sizes: Sizes) -> tuple[torch.Tensor, ...]:
    """No free size is 1, which the exporters would take for a constant."""
    if model.kind is not Kind.DECODER:
        return tuple(map(torch.from_numpy, model.example(sizes, 2).values()))
    batch, length, past = 2, 3, 5
    config = network.module.model.config
    part = (batch, config.num_key_value_heads, past, config.head_dim)
    return (
        torch.ones(batch, length, dtype=torch.int64),
        torch.ones(batch, past + length, dtype=torch.int64),
        torch.arange(past, past + length).repeat(batch, 1),
        *(torch.randn(part) for _ in range(2 * config.num_hidden_layers)),
    )


def first_output(result: Any) -> torch.Tensor:
    return result if isinstance(result, torch.Tensor) else result[0]
