#include "mi/runtime/backend.h"

namespace mi {
namespace {

kernels::Matrix matrix_of(const float* elements, int64_t stride, bool transposed) {
  return {elements, stride, transposed ? kernels::Layout::transposed : kernels::Layout::plain};
}

class BuiltInRoutine final : public GemmRoutine {
 public:
  /// `panels` is undefined if B is read as it comes.
  BuiltInRoutine(const kernels::KernelSet& kernels, const GemmShape& shape, Tensor panels)
      : kernels_(kernels), shape_(shape), panels_(std::move(panels)) {}

  std::string_view name() const override { return panels_.defined() ? "packed gemm" : "gemm"; }

  Status run(const GemmOperands& operands, const kernels::Resources& resources) override {
    const Workspace::Scope scope(resources.workspace);
    const kernels::Matrix a = matrix_of(operands.a, shape_.a_stride(), shape_.transpose_a);
    const kernels::Matrix b =
        panels_.defined() ? kernels::Matrix{panels_.data<float>(), 0, kernels::Layout::panels}
                          : matrix_of(operands.b, shape_.b_stride(), shape_.transpose_b);
    kernels_.gemm({shape_.m, shape_.n, shape_.k, a, b, operands.c, shape_.n}, resources);
    return {};
  }

 private:
  const kernels::KernelSet& kernels_;
  GemmShape shape_;
  Tensor panels_;
};

}  // namespace

Result<GemmRoutines> Backend::gemm_routines(const GemmShape& shape, const float* constant_b) const {
  Tensor panels;
  if (constant_b != nullptr) {
    MI_ASSIGN(panels,
              Tensor::allocate(DataType::float32, {kernels::packed_size(shape.k, shape.n)}));
    kernels::pack_panels(matrix_of(constant_b, shape.b_stride(), shape.transpose_b), shape.k,
                         shape.n, panels.mutable_data<float>());
  }
  GemmRoutines routines;
  routines.push_back(std::make_unique<BuiltInRoutine>(kernels(), shape, std::move(panels)));
  return routines;
}

}  // namespace mi
