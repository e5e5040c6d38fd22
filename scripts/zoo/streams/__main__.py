"""Times whole mi-run --stream processes beside Python scripts, and beside mi-bench's rate."""

import argparse
import os
import shlex
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper
from PIL import Image
from sklearn.datasets import load_sample_images

from zoo import catalogue, examples, tools

HERE = Path(__file__).parent
FEATURES = 20


@dataclass
class Measurement:
    seconds: float
    megabytes: float
    output: Path


class Bench:
    def __init__(self, arguments: argparse.Namespace, scratch: Path) -> None:
        self.arguments = arguments
        self.scratch = scratch
        self.threads: int = arguments.threads

    def measure(self, name: str, command: list[str], feed: str, repeats: int = 0) -> Measurement:
        """The fastest of a few runs of `command`. The shell text `feed` ends in a pipe or is a
        redirection of standard input."""
        output, memory = self.scratch / f"{name}.out", self.scratch / "memory"
        timed = shlex.join(["/usr/bin/time", "-f", "%M", "-o", str(memory), *command])
        times = []
        for _ in range(repeats or self.arguments.repeats):
            with output.open("wb") as sink:
                start = time.perf_counter()
                subprocess.run(f"{feed} {timed}", shell=True, stdout=sink, check=True)
                times.append(time.perf_counter() - start)
        return Measurement(min(times), int(memory.read_text()) * 1024 / 1e6, output)

    def ours(self, model: Path, *flags: object) -> list[str]:
        return tools.command("mi-run", model, "--stream", "--threads", self.threads, *flags)

    def rival(self, script: str, model: Path) -> list[str]:
        return [sys.executable, str(HERE / script), str(model), str(self.threads)]

    def imported(self, source: Path, *flags: object) -> Path:
        return tools.import_model(source, self.scratch / f"{source.stem}.mi", *flags)


def report(title: str, ours: Measurement, theirs: Measurement) -> None:
    print(
        f"{title}: {ours.seconds:.2f} s in {ours.megabytes:.0f} MB; "
        f"Python {theirs.seconds:.2f} s in {theirs.megabytes:.0f} MB; "
        f"{theirs.seconds / ours.seconds:.2f} times as fast"
    )


def save_mlp(path: Path) -> Path:
    """20 features, hidden layers of 64 and 32, and one probability."""
    nodes, weights, previous = [], [], "features"
    for layer, shape in enumerate([(FEATURES, 64), (64, 32), (32, 1)]):
        weight, bias, total = f"w{layer}", f"b{layer}", f"sum{layer}"
        weights += [
            numpy_helper.from_array(examples.normal(*shape) / shape[0] ** 0.5, weight),
            numpy_helper.from_array(examples.normal(shape[1]), bias),
        ]
        nodes.append(helper.make_node("Gemm", [previous, weight, bias], [total]))
        op, previous = ("Sigmoid", "score") if shape[1] == 1 else ("Relu", f"hidden{layer}")
        nodes.append(helper.make_node(op, [total], [previous]))
    given, result = (
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["batch", width])
        for name, width in [("features", FEATURES), ("score", 1)]
    )
    graph = helper.make_graph(nodes, "churn", [given], [result], weights)
    opsets = [helper.make_opsetid("", 17)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=10), path)
    return path


def compare_table(bench: Bench) -> None:
    source = save_mlp(bench.scratch / "mlp.onnx")
    rows = "".join(
        ",".join(f"{value:.4f}" for value in row) + "\n"
        for row in examples.normal(50_000, FEATURES)
    )
    table = bench.scratch / "rows.csv"
    table.write_text(",".join(f"features_{i}" for i in range(FEATURES)) + "\n" + rows * 20)

    model = bench.imported(source)
    theirs = bench.measure("theirs", bench.rival("pandas_rival.py", source), f"< {table}")
    for flags in [[], ["--batch", "1"]]:
        ours = bench.measure("ours", bench.ours(model, "--format", "csv", *flags), f"< {table}")
        scores = [np.loadtxt(each.output, skiprows=1) for each in (ours, theirs)]
        np.testing.assert_allclose(scores[0], scores[1], atol=1e-5)
        report(" ".join(["1,000,000 CSV rows", *flags]), ours, theirs)
    tenfold = f"cat {f'{table} ' * 10} |"
    longer = bench.measure("longer", bench.ours(model, "--format", "csv"), tenfold, repeats=1)
    print(f"10,000,000 CSV rows: {longer.seconds:.2f} s in {longer.megabytes:.0f} MB")


def compare_photos(bench: Bench) -> None:
    """The photos are crops of the two that come with scikit-learn, at ImageNet's usual size."""
    originals = [Image.fromarray(each) for each in load_sample_images().images]
    paths = [bench.scratch / f"{i}.jpg" for i in range(bench.arguments.photos)]
    for i, path in enumerate(paths):
        left, top = i % 140, i % 52
        originals[i % 2].crop((left, top, left + 500, top + 375)).save(path, quality=90)
    listing = bench.scratch / "paths"
    listing.write_text("".join(f"{path}\n" for path in paths))

    source = catalogue.MODELS["resnet18"].provide(bench.arguments.folder)
    model = bench.imported(source, "--preprocess", "imagenet")
    flags = ["--input-format", "paths", "--top", "1", "--format", "csv", "--no-header"]
    ours = bench.measure("ours", bench.ours(model, *flags), f"< {listing}")
    theirs = bench.measure("theirs", bench.rival("pillow_rival.py", source), f"< {listing}")
    report(f"{len(paths)} JPEGs of 500x375 through ResNet-18", ours, theirs)
    classes = [np.loadtxt(each.output, delimiter=",", usecols=1) for each in (ours, theirs)]
    print(f"    the same class for {np.count_nonzero(classes[0] == classes[1])} of them")


def compare_arrays(bench: Bench) -> None:
    in_file, copies = 100, 15
    entry = catalogue.MODELS["mobilenet_v2"]
    model = bench.imported(entry.provide(bench.arguments.folder))
    arrays = bench.scratch / "arrays.npy"
    with arrays.open("wb") as file:
        for image in examples.normal(in_file, 1, 3, 224, 224):
            np.save(file, image)

    inputs = entry.input_file(bench.arguments.folder)
    warm_rate = 1000 / tools.warm_milliseconds(model, inputs, bench.threads, 2)
    ours = bench.measure("ours", bench.ours(model, "-o", "-"), f"cat {f'{arrays} ' * copies} |")
    rate = in_file * copies / ours.seconds
    print(
        f"{in_file * copies} piped .npy arrays through MobileNetV2: {rate:.0f} a second, "
        f"{rate / warm_rate:.0%} of mi-bench's {warm_rate:.0f}"
    )


COMPARISONS = {"table": compare_table, "photos": compare_photos, "arrays": compare_arrays}


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/compare streams", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=COMPARISONS, default=list(COMPARISONS))
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--repeats", type=int, default=3, help="the fastest run counts")
    parser.add_argument("--photos", type=int, default=500)
    catalogue.add_folder_argument(parser)
    arguments = parser.parse_args()
    for name in arguments.only:
        with tempfile.TemporaryDirectory() as scratch:
            COMPARISONS[name](Bench(arguments, Path(scratch)))


if __name__ == "__main__":
    main()
