"""Models from ONNX's text syntax."""

import numpy as np
from onnx import helper, numpy_helper, parser


def parsed(inputs, nodes, outputs="y", opset=18, **weights):
    """The outputs, whose names are separated by spaces, have no declared types."""
    opsets = f'"": {opset}, "com.microsoft": 1'
    model = parser.parse_model(
        f"<ir_version: 10, opset_import: [{opsets}]> test ({inputs}) => () {{ {nodes} }}"
    )
    model.graph.output.extend(map(helper.make_empty_tensor_value_info, outputs.split()))
    model.graph.initializer.extend(
        numpy_helper.from_array(np.asarray(values), name) for name, values in weights.items()
    )
    return model
