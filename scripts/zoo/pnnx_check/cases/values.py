"""Awkward inputs."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor

from zoo.pnnx_check.calls import Call

Calls = Iterator[Call]
INF = math.inf
BOTH = [False, True]
NO_END = 2**31 - 1
TENTH = torch.tensor(0.1).item()  # The same number in float32 and float64.

SIZES = [1e-30, 1e-10, 1e-5, 0.01, 0.3, 0.5, 1, 1.5, 2.5, 3, 6, 7, 19, 30, 88, 100, 1e4, 1e9, 3e38]
REALS = torch.tensor([0, math.nan, INF, -INF, *SIZES, *(-size for size in SIZES)])
WHOLE = torch.tensor([0, 1, -1, 2, -2, 3, 7, -7, 100, -128, 2**24 + 1, 2**53 + 1, -(2**63)])
DIVISORS = WHOLE[1:]
TRUTHS = torch.tensor([False, True, True, False])
FLOATS = [REALS, REALS.double(), REALS.half()]
NUMBERS = [*FLOATS, WHOLE, WHOLE.int(), WHOLE.char(), WHOLE.byte(), TRUTHS]


def labelled(label: str, tensor: Tensor, scale: float = 1) -> Tensor:
    """`scale` is the size of the terms that a result may be a sum of."""
    tensor.label, tensor.scale = label, scale
    return tensor


def plain(*shape: int) -> Tensor:
    return torch.randn(shape)


def counts(*shape: int) -> Tensor:
    return torch.randint(-9, 9, shape)


def spoiled(value: float, *shape: int) -> Tensor:
    tensor = plain(*shape)
    tensor.view(-1)[[tensor.numel() // 3, -1]] = value
    return labelled(str(value), tensor)


def awkward(*shape: int) -> list[Tensor]:
    return [
        plain(*shape),
        labelled("ties", counts(*shape).float().sign()),
        labelled("negative", -plain(*shape).abs() - 1),
        *(spoiled(value, *shape) for value in (math.nan, INF, -INF)),
    ]
