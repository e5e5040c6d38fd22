"""Runs single lines of PNNX against PyTorch. Each must give PyTorch's answer, or be refused.

A case is a call such as `F.elu(x, alpha=2)`. It is made in PyTorch, and written as the line that
pnnx would write for it, once with the example's sizes and once with its input's sizes left open.
"""

import os
import re
import subprocess
import tempfile
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from zoo import tools
from zoo.pnnx_check.calls import Call

TYPE_NAMES = {"float": "f", "int": "i", "uint": "u"}
DTYPE_NAMES = {
    torch.float32: "float",
    torch.float64: "double",
    torch.float16: "half",
    torch.int64: "long",
    torch.int32: "int",
}
REFUSALS = (3, 4)
# By the size of a float. Settings are float32, which limits what float64 can reach.
PRECISIONS = {2: 2e-3, 4: 2e-5, 8: 1e-6}


class Verdict(NamedTuple):
    kind: str  # "right", "refused" or "WRONG"
    operator: str
    text: str


def type_of(tensor: Tensor, is_open: bool = False) -> str:
    kind = re.sub(r"torch\.([a-z]+)", lambda m: TYPE_NAMES.get(m[1], m[1]), str(tensor.dtype))
    return f"({','.join('?' if is_open else str(size) for size in tensor.shape)}){kind}"


def spelled(value: Any) -> str:
    if isinstance(value, tuple | list):
        return f"({','.join(map(spelled, value))})"
    if isinstance(value, float):
        return str(np.float32(value))
    return f"torch.{DTYPE_NAMES[value]}" if value in DTYPE_NAMES else str(value)


def write_model(folder: Path, call: Call, results: list[Tensor], is_open: bool) -> None:
    """Writes m.pnnx.param, m.pnnx.bin and inputs.npz."""
    roles = {key: value for key, value in call.settings.items() if isinstance(value, Tensor)}
    inputs = [*call.inputs, *roles.values()]
    sources = [f"x{index}" for index in range(len(inputs))]
    targets = [f"y{index}" for index in range(len(results))]
    listed = ["list"] if call.takes_list else sources
    words = [call.operator, "op", str(len(listed)), str(len(targets)), *listed, *targets]
    words += [f"{key}={spelled(value)}" for key, value in call.settings.items() if key not in roles]
    words += [f"@{key}={type_of(weight)}" for key, weight in call.weights.items()]
    words += [
        f"${key}={name}" for key, name in zip(roles, sources[len(call.inputs) :], strict=True)
    ]
    words += [
        f"#{name}={type_of(result, is_open)}"
        for name, result in zip(targets, results, strict=True)
        if result.ndim > 0
    ]
    lines = [
        f"pnnx.Input {name} 0 1 {name} #{name}={type_of(x, is_open and x.shape == inputs[0].shape)}"
        for name, x in zip(sources, inputs, strict=True)
    ]
    if call.takes_list:
        lines.append(f"prim::ListConstruct all {len(sources)} 1 {' '.join(sources)} list")
    lines += [" ".join(words), f"pnnx.Output out {len(targets)} 0 {' '.join(targets)}"]
    header = ["7767517", f"{len(lines)} {sum(int(line.split()[3]) for line in lines)}"]
    (folder / "m.pnnx.param").write_text("\n".join([*header, *lines, ""]))
    with zipfile.ZipFile(folder / "m.pnnx.bin", "w") as archive:
        for key, weight in call.weights.items():
            archive.writestr(f"op.{key}", weight.numpy().tobytes())
    np.savez(folder / "inputs.npz", *(tensor.numpy() for tensor in inputs))


def is_close(found: np.ndarray, expected: np.ndarray, call: Call) -> np.ndarray:
    """Integers must be equal, and floats within rounding, with the same NaNs and infinities."""
    if found.dtype.kind != "f":
        return found == expected
    precision = PRECISIONS[found.itemsize]
    slack = precision * call.size_of_terms() + np.finfo(found.dtype).tiny
    return np.isclose(found, expected, precision, slack, equal_nan=True)


def difference(found: np.ndarray, expected: np.ndarray, call: Call) -> str | None:
    if (found.dtype, found.shape) != (expected.dtype, expected.shape):
        return f"{found.dtype} {found.shape} for {expected.dtype} {expected.shape}"
    is_right = is_close(found, expected, call)
    if call.is_pointwise and not is_right.all():
        # Where a step of PyTorch's overflows, its answer in float64 is right too.
        wide = call.results(in_float64=True)[0].numpy()
        is_right |= ~np.isfinite(expected) & is_close(found, wide.astype(found.dtype), call)
    if is_right.all():
        return None
    places = np.flatnonzero(~is_right)[:4]
    return f"{found.ravel()[places]} for {expected.ravel()[places]} at {places}"


def verdict(call: Call, results: list[Tensor], is_open: bool) -> Verdict:
    """Fixed sizes go through the rewrites, and open ones do not."""
    with tempfile.TemporaryDirectory() as scratch, np.errstate(all="ignore"):
        folder = Path(scratch)
        write_model(folder, call, results, is_open)
        flags = ["-o", "y.npz", "-O0" if is_open else "-O1", "--threads=1"]
        flags += ["-i", "inputs.npz"] if call.inputs else []
        command = tools.command("mi-run", "m.pnnx.param", *flags)
        run = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
        name = f"{call}: {'open' if is_open else 'fixed'} sizes"
        if run.returncode != 0:
            kind = "refused" if run.returncode in REFUSALS else "WRONG"
            return Verdict(kind, call.operator, f"{name}: {' '.join(run.stderr.split())}")
        pairs = zip(np.load(folder / "y.npz").values(), results, strict=True)
        faults = "; ".join(filter(None, (difference(x, y.numpy(), call) for x, y in pairs)))
        return Verdict("WRONG" if faults else "right", call.operator, f"{name}: {faults}")


def verdicts(calls: Iterable[Call]) -> Iterator[Verdict]:
    """A call that PyTorch itself refuses has none."""
    with ThreadPoolExecutor(2 * (os.cpu_count() or 1)) as pool:
        running = []
        for call in calls:
            try:
                results = call.results()
            except (RuntimeError, ValueError, IndexError, TypeError, AssertionError):
                continue
            running += [pool.submit(verdict, call, results, each) for each in (False, True)]
        yield from (each.result() for each in running)


def unswept_operators(swept: set[str]) -> set[str]:
    lines = tools.call("mi-inspect", "--ops").splitlines()
    names = {line.split()[0] for line in lines if "PNNX" in line}
    return {name for name in names - swept if not name.startswith(("pnnx.", "prim::"))}


def sweep(calls: Iterable[Call], pattern: str, is_verbose: bool) -> bool:
    """Whether no call whose text holds `pattern` is wrong, and every operator has a right one."""
    counts: Counter[str] = Counter()
    swept = set()
    for kind, operator, text in verdicts(each for each in calls if re.search(pattern, str(each))):
        counts[kind] += 1
        if kind == "right":
            swept.add(operator)
        elif kind == "WRONG" or is_verbose:
            print(kind, text, flush=True)
    missing = set() if pattern else unswept_operators(swept)
    if missing:
        print(f"no right answer from {', '.join(sorted(missing))}")
    passed = not counts["WRONG"] and not missing
    summary = ", ".join(f"{count} {kind}" for kind, count in sorted(counts.items()))
    print(f"{'ok' if passed else 'FAIL':5}{'sweep':14}{summary}", flush=True)
    return passed
