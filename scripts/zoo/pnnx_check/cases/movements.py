"""Calls that only move elements."""

from typing import Any

import torch
from torch import Tensor

from zoo.pnnx_check.calls import calls
from zoo.pnnx_check.cases.values import NO_END, Calls, counts, plain


def shapes() -> Calls:
    x = plain(2, 1, 6)
    inputs = [x, plain(2, 0, 6), plain(1), plain()]
    yield from calls(
        "Tensor.reshape Tensor.view", inputs, shape=[(-1,), (3, -1), (0, 5), (), (1, 1)]
    )
    yield from calls("Tensor.reshape_as Tensor.view_as", inputs, [plain(12), plain(3, 0), plain()])
    yield from calls("Tensor.expand_as", inputs, [plain(3, 2, 4, 6), plain(2, 0, 6)])
    yield from calls("Tensor.expand", inputs, sizes=[(-1, 3, -1), (2, -1, 0, 6), (4,)])
    yield from calls("torch.flatten", inputs, start_dim=[0, 1, -1], end_dim=[-1, 1])
    yield from calls(
        "Tensor.unflatten", inputs, dim=[-1, 2], sizes=[(2, -1), (1, 6)], function=unflatten
    )
    yield from calls("torch.squeeze", inputs)
    yield from calls("torch.squeeze", inputs, dim=[0, -2, (0, 1), ()])
    yield from calls("torch.unsqueeze", inputs, dim=[0, -1, -2, 3])
    yield from calls("Tensor.permute torch.permute", inputs, dims=[(2, 0, 1), (-1, -2, 0), ()])
    yield from calls("torch.transpose", inputs, dim0=[0, -1], dim1=[0, 1])
    yield from calls("torch.t", [plain(2, 3), *inputs])
    yield from calls("aten::mT", inputs, function=lambda x: x.mT)
    yield from calls("Tensor.repeat", inputs, sizes=[(2, 1, 3), (2, 1, 0, 1)])
    yield from calls("torch.tile", inputs, dims=[(2,), (2, 1, 2, 1)])
    yield from calls(
        "Tensor.size", x, dim=[0, -1], function=lambda x, dim: torch.tensor(x.size(dim))
    )
    yield from calls("aten::meshgrid", plain(2), plain(3), function=torch.meshgrid, takes_list=True)
    others = [x, counts(2, 1, 6), x.half(), x > 0, plain(0), plain(2, 0, 6)]
    for name in ("cat", "stack"):
        yield from calls(
            f"torch.{name}",
            [x, counts(2, 1, 6).char(), counts(2, 1, 6).byte()],
            [*others, counts(2, 1, 6).byte()],
            dim=[0, -2],
            function=lambda *parts, dim, name=name: getattr(torch, name)(parts, dim),
        )


def unflatten(x: Tensor, dim: int, sizes: tuple[int, ...]) -> Tensor:
    return x.unflatten(dim, sizes)


def slice_of(dim: int, start: int, end: int, step: int) -> tuple[Any, ...]:
    return (*[slice(None)] * (dim % 3), slice(start, end, step))


def assigned(x: Tensor, source: Tensor, **part: int) -> Tensor:
    x[slice_of(**part)] = source
    return x


def parts() -> Calls:
    x = plain(2, 5, 7)
    ranges = {"dim": [1, -1], "start": [0, -2, 9, -9], "end": [NO_END, -1, 0], "step": [1, 3]}
    yield from calls("Tensor.slice", x, **ranges, function=lambda x, **part: x[slice_of(**part)])
    yield from calls("Tensor.slice_copy", x, counts(1), **ranges, function=assigned)
    yield from calls("Tensor.copy", counts(2, 7), [plain(7) * 5, plain()], function=Tensor.copy_)
    yield from calls("torch.narrow", x, dim=[1, -1], start=[0, 2, -3, 5], length=[0, 2, 3])
    yield from calls("Tensor.select", x, dim=[0, -1], index=[0, -1])
    indices = [torch.tensor([1, 0, 1]), torch.tensor(1), counts(0), torch.tensor([1]).int()]
    yield from calls("torch.index_select", x, dim=[0, -1], index=indices)
    yield from calls("torch.gather", x, dim=[0, -1], index=[counts(1, 3, 2) % 2, counts(0, 1, 1)])
    yield from calls(
        "Tensor.index", x, expr="[None,[-1,2]]", function=lambda x, expr: x[:, [-1, 2]]
    )
    words = [counts(2, 3) % 5, torch.tensor(4), counts(0)]
    yield from calls(
        "nn.Embedding", words, num_embeddings=5, embedding_dim=3, padding_idx=[None, 4]
    )
    yield from calls("F.embedding", words, weight=plain(5, 3))
    yield from calls("F.embedding", words, weight=plain(5, 3), max_norm=0.1)
    yield from calls("torch.flip", [x, x[:, :0], plain()], dims=[(0,), (-1, 1), ()])
    for shifts, dims in [(1, 0), ((-8, 14), (1, -1)), ((1, 2), (1, 1)), (3, None)]:
        yield from calls("torch.roll", [x, x[:, :0]], shifts=shifts, dims=dims, function=torch.roll)
    inputs = [x, x[..., :0], x[..., :1]]
    yield from calls("torch.split", inputs, split_size_or_sections=[3, 9, (7,), (0, 2, 5)], dim=-1)
    yield from calls("torch.chunk", inputs, chunks=[1, 2, 4, 5, 9], dim=[1, -1])
    yield from calls("torch.tensor_split", inputs, sections=[1, 3, 9], dim=-1)
    yield from calls("torch.tensor_split", inputs, indices=[(2,), (5, 3), (-2, 9)], dim=-1)
    yield from calls("torch.unbind", inputs, dim=[0, -2])
