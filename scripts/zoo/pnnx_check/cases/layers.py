"""Calls of the layers of networks."""

import math
from typing import Any

import torch
from torch import Tensor

from zoo.pnnx_check.calls import Call, calls
from zoo.pnnx_check.cases.values import (
    BOTH,
    INF,
    NUMBERS,
    Calls,
    awkward,
    counts,
    labelled,
    plain,
    spoiled,
)


def normalizations() -> Calls:
    offset = labelled("offset", plain(2, 4, 3, 5) + 1000, 100)
    inputs = [*awkward(2, 4, 3, 5), offset, torch.ones(2, 4, 3, 5), plain(2, 4, 3, 5) * 1e-4]
    yield from calls("nn.LayerNorm nn.RMSNorm", inputs, normalized_shape=[(5,), (3, 5)], eps=1e-5)
    yield from calls("nn.LayerNorm", inputs[0], normalized_shape=(5,), bias=BOTH)
    yield from calls("nn.RMSNorm", inputs[-1], normalized_shape=(5,), elementwise_affine=BOTH)
    small = [inputs[-1], inputs[-1].double(), inputs[-1].half(), (inputs[0] * 300).half()]
    yield from calls("F.rms_norm F.layer_norm", small, normalized_shape=(5,), weight=None)
    yield from calls("F.layer_norm", inputs[0], normalized_shape=(5,), bias=plain(5), eps=0.1)
    yield from calls("nn.GroupNorm", inputs, num_groups=[1, 2, 4], num_channels=4, affine=BOTH)
    yield from calls(
        "F.group_norm", [plain(3, 4), inputs[0]], num_groups=2, weight=[None, plain(4)]
    )
    for rank in (1, 2, 3):
        yield from calls(
            f"nn.BatchNorm{rank}d nn.InstanceNorm{rank}d",
            inputs if rank == 2 else [plain(2, 4, *[3] * rank), plain(4, *[4] * rank)],
            num_features=4,
            affine=BOTH,
            track_running_stats=BOTH,
        )
    statistics = {"running_mean": plain(4), "running_var": plain(4).abs()}
    yield from calls("F.batch_norm", inputs[0], **statistics, bias=[None, plain(4)])
    yield from calls("F.batch_norm", inputs[0], **statistics, training=True)
    yield from calls("F.instance_norm", inputs[0], **statistics, use_input_stats=BOTH)
    yield from calls("F.instance_norm", inputs[0], **statistics)
    yield from calls("F.instance_norm", inputs, weight=plain(4), eps=0.1)
    names = "nn.LocalResponseNorm F.local_response_norm"
    yield from calls(names, [*inputs[:5], plain(2, 4, 3)], size=[1, 2, 3, 9], alpha=0.5, k=2.0)


def convolutions() -> Calls:
    for rank in (1, 2, 3):
        shape = (2, 4, *(7, 6, 5)[:rank])
        x = plain(*shape)
        conv, transposed = f"nn.Conv{rank}d", f"nn.ConvTranspose{rank}d"
        layer = {"in_channels": 4, "out_channels": 8}
        modes = ["zeros", "reflect", "replicate", "circular"]
        yield from calls(
            conv, x, **layer, kernel_size=[2, 3], padding=["same", "valid", 2], padding_mode=modes
        )
        yield from calls(conv, x, **layer, kernel_size=2, dilation=3, padding="same", bias=False)
        for names in (conv, transposed):
            yield from calls(
                names, [*awkward(*shape), x[0], x[:0]], **layer, kernel_size=3, padding=1
            )
            yield from calls(names, x, **layer, kernel_size=2, stride=3, dilation=2, groups=[2, 4])
        yield from calls(
            transposed, x, **layer, kernel_size=[1, 3], stride=2, padding=[0, 2], output_padding=1
        )
        names = f"F.conv{rank}d F.conv_transpose{rank}d"
        yield from calls(names, x, weight=plain(4, 4, *[2] * rank), bias=[None, plain(4)], stride=2)


def pools() -> Calls:
    for rank in (1, 2, 3):
        shape = (2, 2, *(7, 6, 5)[:rank])
        x = plain(*shape)
        inputs = [*awkward(*shape), x[0], counts(*shape)]
        maximum, average = f"F.max_pool{rank}d", f"F.avg_pool{rank}d"
        windows = {"kernel_size": [2, 3], "stride": [2, 3], "padding": [0, 1], "ceil_mode": BOTH}
        yield from calls(maximum, x, **windows, dilation=[1, 2])
        yield from calls(average, x, **windows, count_include_pad=BOTH)
        yield from calls(average, x, kernel_size=2, padding=1, divisor_override=[None, 3])
        yield from calls(maximum, x, kernel_size=2, return_indices=True)
        names = f"{maximum} {average} nn.MaxPool{rank}d nn.AvgPool{rank}d"
        yield from calls(names, inputs, kernel_size=3, stride=None, padding=1)
        yield from calls(names, x, kernel_size=8, stride=2, ceil_mode=True)
        names = f"F.adaptive_avg_pool{rank}d F.adaptive_max_pool{rank}d"
        yield from calls(names, inputs, output_size=[1, 3, 9])
        names = f"nn.AdaptiveAvgPool{rank}d nn.AdaptiveMaxPool{rank}d"
        yield from calls(names, x, output_size=[(7, 2, 1)[:rank], (None, 2, None)[:rank]])


def paddings() -> Calls:
    modes = ["constant", "reflect", "replicate", "circular"]
    amounts = [(1, 2), (3, 0, 0, 2), (-1, 2), (2, -2), (-2, -1, 1, 1), (4, 4), (0, 0)]
    yield from calls("F.pad", [plain(2, 3, 4), counts(2, 3, 4)], pad=amounts, mode=modes)
    yield from calls("F.pad", [*NUMBERS, plain(0)], pad=(1, 1), value=[None, 2.7, -INF])
    for rank in (1, 2, 3):
        x = plain(2, *[3] * rank)
        names = " ".join(
            f"nn.{k}Pad{rank}d" for k in ("Zero", "Reflection", "Replication", "Circular")
        )
        yield from calls(names, x, padding=[1, (2, 0, 1, 2, 0, 1)[: 2 * rank]])
        yield from calls(f"nn.ConstantPad{rank}d", x, padding=[1, -1], value=1.5)


def resamplings() -> Calls:
    scales = [2.0, 3.0, 41.0, 1.0, 1.05, 0.7, 1.3, 2.04, 0.29, 4 / 3, 1 / 3, 5 / 6, 0.5]
    for x, linear in [
        (plain(1, 2, 100), ["linear"]),
        (plain(1, 2, 9, 12), ["bilinear", "bicubic"]),
        (plain(1, 1, 10, 150), ["bilinear"]),
        (plain(1, 1, 1, 3, 6), ["trilinear"]),
    ]:
        x = labelled("", x, 5)  # A coordinate is rounded to float32, and is up to 150.
        modes = ["nearest", "nearest-exact", *linear]
        yield from calls("F.interpolate", x, scale_factor=scales, mode=modes)
        yield from calls("F.interpolate", x, size=[1, 7, 9, 46, 82], mode=modes)
        yield from calls(
            "F.interpolate", x, scale_factor=1.3, mode=modes, recompute_scale_factor=True
        )
        yield from calls(
            "F.interpolate", x, scale_factor=scales[3:8], mode=linear, align_corners=True
        )
        yield from calls("F.interpolate", x, size=[1, 7], mode=linear, align_corners=True)
    for size in (2, 6, 14, 26):
        sizes = [41, 46, 47, 74, 82, 97]
        yield from calls("F.interpolate", plain(1, 1, size), size=sizes, mode=modes[:2])
    x = plain(1, 2, 4, 5)
    inputs = [*awkward(1, 2, 4, 5), counts(1, 2, 4, 5).byte(), x.half(), x.double()]
    modes = ["nearest", "bilinear", "bicubic", "area"]
    yield from calls("F.interpolate", inputs, scale_factor=(2.0, 1.5), mode=modes)
    yield from calls("F.interpolate", x, size=2, mode="bilinear", antialias=BOTH)
    names = "F.upsample F.upsample_nearest F.upsample_bilinear"
    names += " nn.Upsample nn.UpsamplingNearest2d nn.UpsamplingBilinear2d"
    yield from calls(names, x, scale_factor=[2.0, (1.05, 1.7)])
    yield from calls(names, x, size=(3, 8))

    places = torch.tensor([-1, 1, 0, 0.25, -0.5, 0.6, 1.2, -1.25, 3.3, -7.1])
    far = torch.tensor([0.1, 1e9, -1e30])
    for grid in [torch.cartesian_prod(each, each)[None, None] for each in (places, far)]:
        yield from calls(
            "F.grid_sample",
            [x[:1], x[:1, :, :1, :1]],
            grid=grid,
            mode=modes[:3],
            padding_mode=["zeros", "border", "reflection"][: 3 if grid.max() < 9 else 2],
            align_corners=BOTH,
        )
    yield from calls("F.grid_sample", plain(1, 2, 3, 4, 5), grid=plain(1, 2, 2, 2, 3), mode=modes)
    inputs = [plain(2, 36, 6, 6), plain(36, 6, 6), plain(2, 1, 36, 6, 6), counts(1, 36, 6, 6)]
    yield from calls("nn.PixelShuffle F.pixel_shuffle", inputs, upscale_factor=[1, 2, 3])
    yield from calls("nn.PixelUnshuffle F.pixel_unshuffle", inputs, downscale_factor=[1, 2, 3])
    yield from calls("nn.ChannelShuffle", inputs, groups=[1, 3])


def products() -> Calls:
    inputs = [*awkward(3, 4), plain(4), plain(2, 3, 4), plain(0, 4)]
    yield from calls("nn.Linear", inputs, in_features=4, out_features=5, bias=BOTH)
    yield from calls("F.linear", inputs, weight=[plain(5, 4), plain(4)], bias=[None, plain()])
    yield from calls("torch.matmul", inputs, [plain(4), plain(4, 2), plain(5, 1, 4, 2)])
    yield from calls("torch.mm", [counts(3, 4) * 2**40, counts(3, 0)], [counts(4, 2), counts(0, 2)])
    yield from calls("torch.mv", inputs, plain(4))
    yield from calls("torch.bmm", plain(2, 3, 4), plain(2, 4, 1))
    factors = {"alpha": [1, 0, -2.5], "beta": [1, 0, 0.5]}
    yield from calls("torch.addmm", [spoiled(math.nan, 2)], awkward(3, 4), plain(4, 2), **factors)
    yield from calls("torch.baddbmm", counts(3, 1), counts(2, 3, 4), counts(2, 4, 2), **factors)
    equations = ["ij,jk", "ij,kj->kji", "ii,ij->j", "...j,...j->...", "Ba,aA", "ij,kl->"]
    yield from calls(
        "torch.einsum",
        [plain(3, 3), plain(1, 3), spoiled(INF, 3, 3)],
        plain(3, 3),
        equation=equations,
        function=lambda *operands, equation: torch.einsum(equation, *operands),
    )


def attention() -> Calls:
    name = "F.scaled_dot_product_attention"
    query, key, value = plain(2, 4, 3, 8), plain(2, 4, 5, 8), plain(2, 4, 5, 6)
    shown = torch.tensor([[1, 0, 1, 1, 0], [0] * 5, [1] * 5]).bool()
    masks = [None, shown, plain(2, 1, 1, 5), shown.float().log(), spoiled(math.nan, 3, 5)]
    queries = [query, spoiled(math.nan, *query.shape)]
    yield from calls(name, queries, key, value, attn_mask=masks, scale=[None, 0.0, -2.0])
    yield from calls(name, [query, plain(2, 4, 7, 8)], key, value, is_causal=True)
    yield from calls(name, query, key[:, :2], value[:, :2], enable_gqa=True, dropout_p=[0.0, 0.5])
    yield from calls(name, query[0, 0], key[0, 0], value[0, 0])

    for tensors, picks in [
        ([plain(2, 3, 4)], (0, 0, 0)),
        ([plain(3, 4)], (0, 0, 0)),
        ([plain(3, 3, 4), plain(3, 3, 4), plain(3, 3, 4)], (0, 1, 2)),
        ([plain(3, 3, 4), plain(3, 5, 4)], (0, 1, 1)),
        *(([plain(3, 3, 4), plain(3, 3, 4)], each) for each in [(0, 1, 1), (0, 0, 1), (0, 1, 0)]),
    ]:
        for first in BOTH:
            yield multihead(tensors, picks, batch_first=first, bias=first)
    x = plain(2, 3, 4)
    yield multihead([x, plain(2, 3, 6)], (0, 0, 1), batch_first=True, vdim=6)
    yield multihead([x, plain(2, 3, 6)], (0, 1, 1), batch_first=True, kdim=6, vdim=6)
    yield multihead([x], (0, 0, 0), {"average_attn_weights": False})
    yield multihead([x], (0, 0, 0), add_zero_attn=True)
    yield multihead([x], (0, 0, 0), add_bias_kv=True)
    for x in (plain(2, 3, 4), plain(3, 3, 4)):
        for mask in (plain(3, 3), torch.eye(3).bool(), plain(2 * len(x), 3, 3)):
            yield multihead([x], (0, 0, 0), {"attn_mask": mask}, batch_first=True)
        yield multihead([x], (0, 0, 0), {"key_padding_mask": plain(len(x), 3)}, batch_first=True)
        yield multihead([x], (0, 0, 0), {"key_padding_mask": plain(3, len(x))})
    yield multihead([plain(3, 4)], (0, 0, 0), {"key_padding_mask": plain(3)})


def multihead(
    tensors: list[Tensor], picks: tuple[int, ...], options: Any = None, **settings: Any
) -> Call:
    """pnnx lists a tensor once however often it is given, and calls any mask "attn_mask"."""
    options = options or {}
    layer = Call("nn.MultiheadAttention", [], {"embed_dim": 4, "num_heads": 2, **settings})
    module = layer.module()
    masks = [value for key, value in options.items() if key.endswith("mask")]
    return Call(
        layer.operator,
        tensors,
        layer.settings | ({"attn_mask": masks[0]} if masks else {}),
        lambda *inputs, **_: module(*(inputs[pick] for pick in picks), **options),
        layer.weights,
    )
