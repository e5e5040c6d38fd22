#pragma once

#include "mi/importers/onnx_operator.h"

namespace mi::onnx_import {

struct SparseTensor {
  Shape shape;
  /// Both have one axis. The positions are row-major, and inside the shape.
  Tensor values;
  Tensor positions;
};

/// Gives a Constant node's output its contents. A tensor that would be far larger dense than it is
/// stored becomes nodes that expand it when the model runs.
Status import_sparse(ImporterContext& context, OnnxNode& node, const SparseTensor& sparse);

}  // namespace mi::onnx_import
