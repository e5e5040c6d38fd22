"""Measures what reduced precision gains and costs, and prints Markdown tables.

speed: bf16, int8 and int4 beside float32. accuracy: their cost on real inputs. quantized: models
from onnxruntime's quantiser, in both runtimes. The exit code is 1 if an error is past its bound.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from zoo import catalogue, tools
from zoo.compare import tables
from zoo.precision import accuracy, quantized, speed
from zoo.precision.workbench import Workbench

MEASURES = {"speed": speed.measure, "accuracy": accuracy.measure, "quantized": quantized.measure}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/compare precision", description=__doc__)
    add = parser.add_argument
    add("--measures", nargs="+", choices=MEASURES, default=list(MEASURES), help="default: all")
    catalogue.add_folder_argument(parser)
    add("--backend", default="auto", help="for speed and accuracy, such as avx2 (default: auto)")
    add("--threads", nargs="+", type=int, default=[1, 2], help="default: 1 2")
    add("--rounds", type=int, default=3, help="turns that each side gets (default: 3)")
    add("--seconds", type=float, default=0.3, help="the length of a turn (default: 0.3)")
    arguments = parser.parse_args()
    if min(arguments.rounds, arguments.seconds, *arguments.threads) <= 0:
        parser.error("--rounds, --seconds and --threads must be positive")
    if arguments.backend != "auto" and "quantized" in arguments.measures:
        parser.error("onnxruntime cannot be held to a backend; leave out the measure quantized")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    print(f"{tables.machine(['onnxruntime', 'openvino'])}; backend {arguments.backend}\n")
    with tempfile.TemporaryDirectory(dir=arguments.folder) as scratch:
        timing = (tuple(arguments.threads), arguments.rounds, arguments.seconds)
        bench = Workbench(arguments.folder, Path(scratch), arguments.backend, *timing)
        try:
            passed = [MEASURES[name](bench) for name in arguments.measures]
        except tools.ToolError as error:
            sys.exit(str(error))
    sys.exit(0 if all(passed) else 1)


if __name__ == "__main__":
    main()
