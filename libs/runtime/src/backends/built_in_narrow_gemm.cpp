#include <numeric>

#include "mi/kernels/reduced.h"
#include "mi/runtime/backend.h"

namespace mi {
namespace {

using kernels::LayerShape;

/// A plain k by n matrix, as a filter has it: column by column.
template <class T>
std::vector<T> columns_of(const void* matrix, int64_t k, int64_t n) {
  std::vector<T> columns(k * n);
  for (int64_t row = 0; row < k; ++row) {
    for (int64_t column = 0; column < n; ++column) {
      columns[column * k + row] = static_cast<const T*>(matrix)[row * n + column];
    }
  }
  return columns;
}

class NarrowRoutine final : public GemmRoutine {
 public:
  NarrowRoutine(const kernels::KernelSet& kernels, const GemmShape& shape,
                const NarrowOperands& operands)
      : kernels_(reduced_kernels(kernels)),
        shape_(LayerShape::of_product(shape.m, shape.n, shape.k)),
        operands_(operands) {}

  Status pack() {
    const auto [k, n, groups, taps] = shape_.filter;
    if (operands_.precision == Precision::bf16) {
      MI_ASSIGN(words_, Tensor::allocate(DataType::bfloat16, word_panels_shape(shape_.filter, 2)));
      pack_words(shape_.filter, columns_of<uint16_t>(operands_.b, k, n).data(),
                 words_.mutable_data<uint16_t>());
      return {};
    }
    if (k > kernels::max_int8_depth) return unsupported("K is at most {}", kernels::max_int8_depth);
    const std::vector<int8_t> columns = columns_of<int8_t>(operands_.b, k, n);
    MI_ASSIGN(words_, Tensor::allocate(DataType::int8, word_panels_shape(shape_.filter, 4)));
    pack_words(shape_.filter, columns.data(), words_.mutable_data<int8_t>());
    scales_.assign(n, 1);
    for (auto column = columns.begin(); column != columns.end(); column += k) {
      sums_.push_back(std::accumulate(column, column + k, 0));
    }
    return {};
  }

  std::string_view name() const override { return "packed gemm"; }

  Status run(const GemmOperands& operands, const kernels::Resources& resources) override {
    if (operands_.precision == Precision::bf16) {
      kernels_.run(kernels::Bf16Layer{.shape = shape_,
                                      .rounded_input = static_cast<const uint16_t*>(operands_.a),
                                      .weights = words_.data<uint16_t>(),
                                      .output = operands.c},
                   resources);
      return {};
    }
    kernels_.run(kernels::Int8Layer{.shape = shape_,
                                    .input = {.bytes = static_cast<const uint8_t*>(operands_.a)},
                                    .weights = {words_.data<int8_t>(), scales_.data(), sums_.data(),
                                                nullptr, true},
                                    .output = {.floats = operands.c}},
                 resources);
    return {};
  }

 private:
  const kernels::ReducedKernels& kernels_;
  LayerShape shape_;
  NarrowOperands operands_;
  Tensor words_;
  std::vector<float> scales_;
  std::vector<int32_t> sums_;
};

}  // namespace

Result<GemmRoutines> Backend::narrow_gemm_routines(const GemmShape& shape,
                                                   const NarrowOperands& operands) const {
  // A vendor's backend must not pass the built-in kernels off as its own.
  if (name() != kernels().name()) {
    return unsupported("it has no {} product here", to_string(operands.precision));
  }
  auto routine = std::make_unique<NarrowRoutine>(kernels(), shape, operands);
  MI_TRY(routine->pack());
  GemmRoutines routines;
  routines.push_back(std::move(routine));
  return routines;
}

}  // namespace mi
