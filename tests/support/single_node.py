"""Models of one node, and what onnxruntime makes of them."""

import functools
import os
import zlib
from dataclasses import dataclass, field

import numpy as np
import onnxruntime
from onnx import helper

from support import onnx_models


@dataclass
class SingleNode:
    """`op` may start with a domain. An input that is None is left out. `outputs` are names with
    spaces between them, of which "-" is left out."""

    op: str
    inputs: list
    attributes: dict = field(default_factory=dict)
    outputs: str = "y"
    opset: int = 22

    def model(self, constants=False):
        """Gives the model and its feed. With `constants`, that is only the first input."""
        domain, _, op = self.op.rpartition(".")
        names = ["" if x is None else f"x{i}" for i, x in enumerate(self.inputs)]
        arrays = {name: x for name, x in zip(names, self.inputs, strict=True) if name}
        feed = {"x0": arrays.pop("x0")} if constants else arrays
        outputs = ["" if name == "-" else name for name in self.outputs.split()]
        model = onnx_models.model(
            [onnx_models.node(op, names, outputs, domain=domain, **self.attributes)],
            [onnx_models.value(name, x.shape, x.dtype) for name, x in feed.items()],
            [helper.make_empty_tensor_value_info(name) for name in outputs if name],
            arrays if constants else None,
            self.opset,
        )
        return model, feed

    def by_onnxruntime(self):
        model, feed = self.model()
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4
        options.intra_op_num_threads = 1
        session = onnxruntime.InferenceSession(model.SerializeToString(), options)
        names = [output.name for output in model.graph.output]
        return dict(zip(names, session.run(None, feed), strict=True))

    def expect_as_onnxruntime(self, run):
        """Checks it unoptimised with every input given at run time, and optimised with weights."""
        expected = self.by_onnxruntime()
        for constants, flags in [(False, ["-O0"]), (True, [])]:
            model, feed = self.model(constants)
            actual = run(model, *flags, **feed)
            assert actual.keys() == expected.keys()
            for name, array in expected.items():
                np.testing.assert_allclose(
                    actual[name], array, rtol=1e-4, atol=1e-5, err_msg=name, strict=True
                )


def noise(*shape):
    """Differs between calls, and is the same in every run, whichever process has the test."""
    test = os.environ.get("PYTEST_CURRENT_TEST", "")
    return _generator_of(test).uniform(-1, 1, shape).astype(np.float32)


@functools.cache
def _generator_of(test):
    return np.random.default_rng(zlib.crc32(test.encode()))
