"""One use of an operator, named as pnnx names it, and what PyTorch makes of it."""

import copy
import functools
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

NAMESPACES = {"F": F, "torch": torch, "Tensor": Tensor, "nn": nn}
# pnnx names these arguments, but PyTorch takes them only by position.
POSITIONAL = {"shape", "sizes", "dims", "split_size_or_sections", "equation"}
OPTIONS = ("function", "is_pointwise", "takes_list")


@dataclass
class Call:
    operator: str
    inputs: list[Tensor]
    settings: dict[str, Any]
    # Takes the inputs and the settings, where the operator's own function cannot.
    function: Callable[..., Any] | None = None
    weights: dict[str, Tensor] = field(default_factory=dict)
    # Whether each result comes from the same place in the first input alone.
    is_pointwise: bool = False
    # Whether the inputs are one operand in the file.
    takes_list: bool = False

    def __str__(self) -> str:
        def shown(value: Any) -> str:
            if not isinstance(value, Tensor):
                return str(value)
            return f"{getattr(value, 'label', '')}{list(value.shape)}{str(value.dtype)[6:]}"

        settings = [f"{key}={shown(value)}" for key, value in self.settings.items()]
        return f"{self.operator}({', '.join([*map(shown, self.inputs), *settings])})"

    @torch.no_grad()
    def results(self, in_float64: bool = False) -> list[Tensor]:
        copies = [each.clone() for each in self.inputs]
        if in_float64:
            copies = [each.double() if each.is_floating_point() else each for each in copies]
        settings = copy.deepcopy(self.settings)
        if self.function:
            result = self.function(*copies, **settings)
        elif self.operator.startswith("nn."):
            result = self.module()(*copies)
        else:
            by_position = [value for key, value in settings.items() if key in POSITIONAL]
            by_name = {key: value for key, value in settings.items() if key not in POSITIONAL}
            result = self.in_pytorch()(*copies, *by_position, **by_name)
        return [result] if isinstance(result, Tensor) else list(result)

    def in_pytorch(self) -> Any:
        namespace, name = self.operator.split(".")
        return getattr(NAMESPACES[namespace], name)

    def module(self) -> Any:
        """The layer, with random weights, which are kept."""
        layer = self.in_pytorch()(**self.settings).eval()
        for key, weight in layer.state_dict().items():
            if weight.is_floating_point():
                self.weights[key] = weight.uniform_(0.1 if key == "running_var" else -1, 1)
        return layer

    def size_of_terms(self) -> Any:
        """What a result's rounding error is in proportion to, besides the result."""
        if self.is_pointwise:
            return np.fmin(np.abs(self.inputs[0].double().numpy()), 1) / 20
        return max((getattr(each, "scale", 1) for each in self.inputs), default=1)


def calls(operators: str, *inputs: Any, **settings: Any) -> Iterator[Call]:
    """Every combination of these operators, inputs and settings. A list holds alternatives."""
    options = {key: settings.pop(key) for key in OPTIONS if key in settings}
    choices = [each if isinstance(each, list) else [each] for each in (*inputs, *settings.values())]
    for operator, *values in itertools.product(operators.split(), *choices):
        chosen = dict(zip(settings, values[len(inputs) :], strict=True))
        yield Call(operator, values[: len(inputs)], chosen, **options)


def evaluate(*inputs: Tensor, expr: str) -> Any:
    """A pnnx.Expression, whose functions are PyTorch's."""
    text = f"bitwise_{expr}" if expr.startswith(("and", "or", "xor")) else expr
    operands = {f"x{index}": each for index, each in enumerate(inputs)}
    return eval(text.replace("@", "x"), {**vars(torch), "max": torch.maximum}, operands)


expressions = functools.partial(calls, "pnnx.Expression", function=evaluate)
