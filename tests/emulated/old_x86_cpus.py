"""The tools on emulated x86 CPUs that lack AVX2 or AVX-512. scripts/check old-x86 runs this."""

import json

import numpy as np
import onnxruntime
import pytest
from support.onnx_models import model, node, random_floats
from support.tools import Tool

# qemu's name for a CPU, with the built-in backends that it can run, the fastest last.
CPUS = {"Nehalem": ["cpu"], "Haswell": ["cpu", "avx2"]}


class EmulatedTool(Tool):
    def __init__(self, name, cpu):
        super().__init__(name)
        self.cpu = cpu

    def command(self, *arguments):
        # Without check=off, qemu warns of each feature of the CPU that it does not emulate.
        return ["qemu-x86_64", "-cpu", f"{self.cpu},check=off", *super().command(*arguments)]


def classifier():
    nodes = [
        node("Conv", "x filters bias", "features", pads=[1, 1, 1, 1]),
        node("Relu", "features", "rectified"),
        node("MaxPool", "rectified", "pooled", kernel_shape=[2, 2], strides=[2, 2]),
        node("Flatten", "pooled", "flat"),
        node("LayerNormalization", "flat scale", "normal"),
        node("Gemm", "normal weights", "scores", alpha=0.1),
        node("Softmax", "scores", "y"),
    ]
    shapes = {"filters": (20, 3, 3, 3), "bias": (20,), "scale": (320,), "weights": (320, 10)}
    weights = {name: random_floats(*shape) for name, shape in shapes.items()}
    return model(nodes, {"x": [2, 3, 8, 8]}, {"y": [2, 10]}, weights)


@pytest.mark.parametrize("cpu", CPUS)
def test_a_model_imports_and_gives_onnxruntimes_answer(cpu, save_model, tmp_path):
    source, x = save_model(classifier()), random_floats(2, 3, 8, 8)
    np.save(tmp_path / "x.npy", x)
    EmulatedTool("mi-import", cpu)(source, "-o", tmp_path / "model.mi")
    mi_run = EmulatedTool("mi-run", cpu)
    mi_run("model.mi", "-i", "x.npy", "-o", "y.npy", "--trace", "trace.json", cwd=tmp_path)

    (expected,) = onnxruntime.InferenceSession(source).run(None, {"x": x})
    np.testing.assert_allclose(np.load(tmp_path / "y.npy"), expected, atol=1e-5)
    steps = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert {step["args"]["backend"] for step in steps} == {CPUS[cpu][-1]}
    mi_run.refuses(source, "--random", "--backend", "avx512", code=4, saying="AVX-512")


@pytest.mark.parametrize("cpu", CPUS)
def test_only_the_kernels_that_the_cpu_can_run_are_offered(cpu):
    rows = [
        line.split("\t") for line in EmulatedTool("mi-inspect", cpu)("--backends").text.splitlines()
    ]
    assert [name for name, state, _ in rows[:4] if state == "available"] == CPUS[cpu]


@pytest.mark.parametrize("cpu", CPUS)
def test_the_benchmark_measures_a_peak_and_passes_its_check(cpu):
    flags = ["--shape", "9x33x17", "--backend", "auto", "--min-time", "0", "--format", "json"]
    (entry,) = json.loads(EmulatedTool("mi-bench", cpu)("gemm", *flags).text)["benchmarks"]
    assert entry["backend"] == CPUS[cpu][-1] and entry["share_of_peak"] > 0
