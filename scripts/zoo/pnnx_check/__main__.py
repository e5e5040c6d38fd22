"""Checks the tools against PyTorch on networks that pnnx converted, at batch 1 and 8.

Each network is converted twice: for batch 1, to be resized by --shape, and with a symbolic batch.
The largest error may be 1e-4 of the largest output. The "sweep" then runs every operator by itself,
with awkward values and each of its arguments. The exit code is 1 if any answer is wrong.
"""

import argparse
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np

from zoo import accuracy, catalogue, tools
from zoo.pnnx_check import cases, convert, networks, sweep

ROUNDS = 5


def import_for(source: Path, inputs: Path, scratch: Path) -> Path:
    flags = tools.shape_flags({"in0": np.load(inputs)})
    return tools.import_model(source, scratch / f"{source.name}.mi", *flags)


def error(imported: Path, folder: Path, batch: int) -> float:
    found = tools.run(imported, folder / f"input.{batch}.npy").values()
    expected = np.load(folder / f"outputs.{batch}.npz").values()
    return max(accuracy.relative_error(*pair) for pair in zip(found, expected, strict=True))


def speed_report(imported: Path, from_onnx: Path, inputs: Path, seconds: float) -> str:
    rounds = [
        [tools.warm_milliseconds(model, inputs, 1, seconds) for model in (imported, from_onnx)]
        for _ in range(ROUNDS)
    ]
    pnnx_ms, onnx_ms = np.min(rounds, axis=0)
    return f"  {pnnx_ms:.2f} ms, {pnnx_ms / onnx_ms:.2f} of the time from ONNX"


def check(folder: Path, scratch: Path, seconds: float | None) -> bool:
    passed = True
    symbolic = tools.import_model(folder / "symbolic.pnnx.param", scratch / "symbolic.mi")
    for batch in convert.BATCHES:
        inputs = folder / f"input.{batch}.npy"
        fixed = import_for(folder / "fixed.pnnx.param", inputs, scratch)
        errors = [error(model, folder, batch) for model in (fixed, symbolic)]
        matches = max(errors) <= accuracy.TOLERANCE
        passed &= matches
        line = f"{'ok' if matches else 'FAIL':5}{folder.name:14}batch {batch}"
        line += f"  fixed {errors[0]:.1e}  symbolic {errors[1]:.1e}"
        if seconds and folder.name not in networks.SAMPLERS:
            from_onnx = import_for(folder / "model.onnx", inputs, scratch)
            line += speed_report(fixed, from_onnx, inputs, seconds)
        print(line, flush=True)
    return passed


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/check pnnx", description=__doc__)
    names = [*networks.NETWORKS, "sweep"]
    parser.add_argument("networks", nargs="*", metavar="NETWORK", help=f"of {' '.join(names)}")
    catalogue.add_folder_argument(parser)
    parser.add_argument(
        "--seconds", type=float, help="also time each beside its ONNX export, in turns this long"
    )
    parser.add_argument("--calls", default="", metavar="REGEX", help="sweep only these calls")
    parser.add_argument("-v", "--verbose", action="store_true", help="list the refused calls too")
    arguments = parser.parse_args()
    for name in set(arguments.networks) - set(names):
        parser.error(f"{name} is not one of {', '.join(names)}")

    warnings.simplefilter("ignore")
    passed = True
    for name in arguments.networks or names:
        if name == "sweep":
            passed &= sweep.sweep(cases.all_calls(), arguments.calls, arguments.verbose)
            continue
        folder = arguments.folder / "pnnx" / name
        if not folder.exists():
            convert.convert(name, folder)
        try:
            with tempfile.TemporaryDirectory() as scratch:
                passed &= check(folder, Path(scratch), arguments.seconds)
        except tools.ToolError as failure:
            print(f"FAIL {name:14}{failure}", flush=True)
            passed = False
    sys.exit(0 if passed else 1)


if __name__ == "__main__":
    main()
