#include "sparse_tensor.h"

#include <cstring>

#include "opsets/rewriter.h"

namespace mi::onnx_import {
namespace {

Result<Tensor> made_dense(const SparseTensor& sparse) {
  const auto& [shape, values, positions] = sparse;
  MI_ASSIGN(Tensor dense, Tensor::zeros(values.dtype(), shape));
  const int64_t width = size_of(values.dtype());
  for (int64_t i = 0; i < positions.size(); ++i) {
    std::memcpy(dense.mutable_data() + positions.data<int64_t>()[i] * width,
                values.data() + i * width, width);
  }
  // Strings are views, which a clone replaces by copies.
  return values.dtype() == DataType::string ? dense.clone() : dense;
}

}  // namespace

Status import_sparse(ImporterContext& context, OnnxNode& node, const SparseTensor& sparse) {
  // Pruned weights are denser than this, and so are packed like any others.
  constexpr int64_t most_elements_per_value = 256;
  const DataType dtype = sparse.values.dtype();
  const int64_t count = sparse.shape.element_count();
  if (count <= most_elements_per_value * (sparse.values.size() + 1)) {
    const Constant constant(dtype, sparse.shape, [=] { return made_dense(sparse); });
    return context.graph().set_constant(node.output(0), constant);
  }

  Rewriter rewriter(context, node);
  MI_ASSIGN(const Tensor zero, Tensor::zeros(dtype, {}));
  const ValueId zeros = rewriter.step(
      "Expand", {rewriter.constant("zero", zero), rewriter.integers("count", {count})});
  const ValueId flat =
      rewriter.step("ScatterElements", {zeros, rewriter.constant("positions", sparse.positions),
                                        rewriter.constant("values", sparse.values)});
  const Integers shape(sparse.shape.begin(), sparse.shape.end());
  return rewriter.finish_as("Reshape", {flat, rewriter.integers("shape", shape)});
}

}  // namespace mi::onnx_import
