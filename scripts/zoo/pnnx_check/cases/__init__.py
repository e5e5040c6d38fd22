"""The calls of the sweep: every operator, with awkward values and each of its arguments."""

import torch

from zoo.pnnx_check.cases import functions, layers, movements
from zoo.pnnx_check.cases.values import Calls

GROUPS = [
    *(functions.arithmetic, functions.selections, functions.activations, functions.reductions),
    *(layers.normalizations, layers.convolutions, layers.pools, layers.paddings),
    *(layers.resamplings, layers.products, layers.attention, movements.shapes, movements.parts),
]


def all_calls() -> Calls:
    for group in GROUPS:
        torch.manual_seed(0)
        yield from group()
