"""Calls of element-wise functions and reductions."""

import math
from typing import Any

import torch
from torch import Tensor

from zoo.pnnx_check.calls import calls, expressions
from zoo.pnnx_check.cases.values import (
    BOTH,
    DIVISORS,
    FLOATS,
    INF,
    NUMBERS,
    REALS,
    TENTH,
    TRUTHS,
    WHOLE,
    Calls,
    awkward,
    counts,
    labelled,
    plain,
)


def floored(x: Tensor, expr: str) -> Tensor:
    """pnnx writes this as a plain division."""
    return x.div(int(expr[7:-1]), rounding_mode="floor")


def arithmetic() -> Calls:
    names = "abs acos acosh asin asinh atan atanh ceil cos cosh erf exp expm1 floor log log10 log1p"
    names += " neg reciprocal round rsqrt sign sin sinh sqrt square tan tanh trunc"
    yield from expressions(
        NUMBERS, expr=[f"{name}(@0)" for name in names.split()], is_pointwise=True
    )
    pairs = [(each[:, None], each) for each in NUMBERS]
    pairs += [(WHOLE[:, None], DIVISORS), (WHOLE.int()[:, None], DIVISORS.int()[:-2])]
    pairs += [(WHOLE[:, None], REALS), (WHOLE.byte()[:, None], DIVISORS.char()[:8])]
    pairs += [(TRUTHS[:, None], DIVISORS), (REALS.half(), torch.tensor(0.3).double())]
    pairs += [(WHOLE.char(), torch.tensor(3)), (torch.tensor(3).int(), torch.tensor(0.3).half())]
    names = "add sub mul div floor_divide fmod remainder pow max minimum and or xor"
    logic = "torch.eq torch.ne torch.lt torch.le torch.gt torch.ge"
    for name in names.split():
        for pair in pairs:
            yield from expressions(*pair, expr=f"{name}(@0,@1)", is_pointwise=True)
        texts = [f"{name}(@0,{number})" for number in (7, -3, TENTH, 2.0, 0.5, 1e5, 0, 1)]
        yield from expressions([*NUMBERS[:4], WHOLE.byte()], expr=texts, is_pointwise=True)
    yield from expressions(torch.tensor(3).int(), expr=["mul(@0,2)", "mul(@0,0.5)"])
    yield from expressions(NUMBERS[:4], expr=["pow(2,@0)", "pow(@0,3)", "pow(@0,-1)", "pow(@0,-2)"])
    yield from expressions(WHOLE[:-1], expr=["div(@0,3)", "div(@0,-2)"], function=floored)
    yield from expressions(FLOATS[:2], expr="pow(@0,-0.5)", is_pointwise=True)
    texts = ["floor(div(@0,49.0))", "sub(add(@0,1e9),1e9)", "mul(mul(@0,1e37),1e-37)"]
    yield from expressions(torch.arange(-9, 99) * 49.0, expr=texts)
    yield from expressions(REALS, expr=["log(exp(@0))", "sqrt(square(@0))", "div(@0,@0)"])
    yield from calls(logic, NUMBERS, other=[0, -1, 0.3, 300, 2**24 + 1])
    logic += " torch.logical_and torch.logical_or torch.logical_xor"
    for pair in pairs:
        yield from calls(f"{logic} torch.bitwise_and torch.bitwise_or torch.bitwise_xor", *pair)
    yield from calls("torch.logical_not torch.bitwise_not", NUMBERS)
    for name in ("addcmul", "addcdiv"):
        function = getattr(torch, name)
        yield from calls(
            f"aten::{name}",
            *(REALS[:2, None, None], REALS[:, None], REALS, torch.tensor(0.5)),
            function=lambda *x, function=function: function(*x[:3], value=x[3]),
        )


def selections() -> Calls:
    yield from calls("torch.clamp", NUMBERS[:5], min=[None, -1, 0.5, 3], max=[None, 2, math.nan])
    yield from calls("torch.clamp", [REALS, REALS.long()], min=REALS[:, None], max=[None, REALS])
    for other in (REALS[:4], WHOLE[:4].int(), 0.1, 2):
        yield from calls(
            "torch.where", TRUTHS, input=[REALS[:4].half(), WHOLE[-4:], 0.1, 3], other=other
        )
    yield from calls("Tensor.masked_fill", [x[:4] for x in NUMBERS], mask=TRUTHS, value=[-INF, 2.7])
    dtypes = [torch.float32, torch.float16, torch.int64, torch.int32, torch.uint8, torch.bool]
    fitting = torch.tensor([0, 0.5, 1.5, 2.5, 100.9, 1e-30])
    yield from calls("Tensor.to", [fitting, WHOLE, TRUTHS], dtype=dtypes, copy=False)
    yield from calls("Tensor.to", REALS, dtype=[torch.bool, torch.float16, torch.float64])
    yield from calls("Tensor.type_as", -fitting, [WHOLE, TRUTHS])
    yield from calls("nn.Identity Tensor.contiguous Tensor.clone torch.clone", REALS)
    for rank in ("", "1d", "2d", "3d"):
        yield from calls(f"nn.Dropout{rank}", plain(2, 3, 4), p=0.5)
        yield from calls(f"F.dropout{rank}", plain(2, 3, 4), p=0.5, training=BOTH)
    dtypes = [None, torch.int64, torch.float64, torch.bool]
    yield from calls("torch.zeros torch.ones", size=[(2, 3), (0,), ()], dtype=dtypes)
    yield from calls("torch.full", size=(2,), fill_value=[3, 0.1, True, -INF], dtype=dtypes)
    yield from calls("torch.zeros_like torch.ones_like", [REALS, WHOLE], dtype=dtypes)
    yield from calls("torch.full_like", NUMBERS, fill_value=[2.7, 2**40], dtype=dtypes[:2])
    yield from calls("Tensor.new_zeros Tensor.new_ones", [REALS, WHOLE], size=(2, 1), dtype=dtypes)
    yield from calls("torch.arange", start=[0, -2.5], end=[3, 0.3], step=[1, 0.1], dtype=dtypes)
    yield from calls("torch.arange", start=[1000, 5], end=0, step=[-3, -0.7])


def activations() -> Calls:
    def each(names: str, **settings: Any) -> Calls:
        return calls(names, [*FLOATS, WHOLE], is_pointwise=True, **settings)

    names = "ReLU ReLU6 SELU SiLU Sigmoid Softsign Tanh Tanhshrink Mish Hardswish Hardsigmoid"
    for name in [*names.split(), "LogSigmoid"]:
        yield from each(f"nn.{name} F.{name.lower()}")
    yield from each("nn.ELU F.elu nn.CELU F.celu", alpha=[1.0, 0.3, -2.0])
    yield from each("nn.LeakyReLU F.leaky_relu", negative_slope=[0.01, 0.0, -1.0, 3.0])
    yield from each("nn.Hardshrink F.hardshrink nn.Softshrink F.softshrink", lambd=[0.5, 0.0, -1.0])
    yield from each("nn.Hardtanh F.hardtanh", min_val=[-1.5, -INF], max_val=[2.5, INF])
    # At minus infinity, PyTorch has NaN for a limit of zero.
    bounded = [each.clamp(min=torch.finfo(each.dtype).min) for each in FLOATS]
    yield from calls("nn.GELU F.gelu", bounded, approximate=["none", "tanh"], is_pointwise=True)
    yield from each("nn.Softplus F.softplus", beta=[1.0, 0.5, -2.0], threshold=[20.0, 1.0, 1000.0])
    yield from each("nn.Threshold F.threshold", threshold=[0.5, -1.5], value=-3.0)
    yield from calls("nn.PReLU", [REALS.view(2, 3, 7), REALS[:3], REALS[1]], num_parameters=[1, 3])
    yield from calls("F.prelu", REALS.view(2, 3, 7), weight=torch.tensor([0.0, -1, 3]))
    yield from calls("nn.GLU F.glu", [REALS.view(2, 21), plain(4, 6)], dim=[0, -1])
    inputs = [*awkward(2, 3, 4), plain(2, 3, 4) * 1e4, torch.full((2, 1, 1), -INF), plain(2, 0, 3)]
    yield from calls("F.softmax F.softmin F.log_softmax", inputs, dim=[0, -1])
    yield from calls("F.softmax", [counts(2, 3), plain()], dim=0, dtype=[None, torch.float64])
    yield from calls("nn.Softmax nn.Softmin nn.LogSoftmax", plain(2, 3, 4), dim=[1, None])
    yield from calls("nn.Softmax2d", [plain(2, 3, 4), plain(2, 3, 4, 5)])


def reductions() -> Calls:
    inputs = [*awkward(2, 3, 4), counts(2, 3, 4), counts(2, 3, 4).byte(), counts(2, 3, 4) > 0]
    inputs += [plain(2, 0, 3), plain(1, 1, 1), plain(2, 3, 4).half(), plain()]
    inputs += [labelled("huge", plain(2, 3, 4) * 1e25, 1e25)]
    inputs += [labelled("tiny", plain(2, 3, 4) * 1e-25, 1e-25)]
    names = "torch.sum torch.mean torch.amax torch.amin torch.logsumexp torch.var torch.std"
    yield from calls(f"{names} torch.norm", inputs, dim=[(1,), (-1, 0)], keepdim=False)
    yield from calls(f"{names} torch.norm", plain(2, 3, 4), dim=[None, (), 1], keepdim=BOTH)
    names = "torch.prod torch.max torch.min torch.argmax torch.argmin"
    yield from calls(f"{names} torch.sum torch.mean torch.var torch.norm", inputs)
    yield from calls(names, inputs, dim=[1, -1], keepdim=True)
    yield from calls("torch.argmax torch.argmin", inputs, dim=[None, 0], keepdim=BOTH)
    yield from calls("torch.max torch.min", REALS[:, None], [REALS, WHOLE])
    yield from calls("torch.cumsum", inputs, dim=[1, -1])
    dtypes = [torch.float64, torch.int32, torch.bool]
    names = "torch.sum torch.mean torch.prod torch.cumsum"
    yield from calls(names, [plain(2, 5) * 3, counts(2, 5)], dim=1, dtype=dtypes)
    yield from calls("torch.var torch.std", plain(3, 4), dim=0, correction=[0, 2, 3, 5, 0.5, None])
    yield from calls("torch.var torch.std", [plain(3, 4), plain(1, 2)], dim=0, unbiased=BOTH)
    powers = [1, 2, 3, 0.5, 0, -1, INF, -INF]
    yield from calls("torch.norm", inputs[:6], p=[*powers, "fro"], dim=1, keepdim=True)
    yield from calls("torch.norm", plain(3, 4), p=powers, dim=[None, (0, 1)])
    yield from calls(
        "F.normalize", [*inputs, torch.zeros(2, 3)], p=[2.0, 1.0, INF], dim=1, eps=1e-3
    )
    yield from calls("F.normalize", plain(2, 3, 4))
    distinct = [plain(3, 6), torch.randperm(18).view(3, 6), REALS[:4].repeat(3, 1)]
    yield from calls("torch.topk", distinct, k=[0, 1, 3], dim=-1, largest=BOTH, sorted=True)
