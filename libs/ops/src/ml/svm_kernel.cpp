#include "ml/svm_kernel.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "mi/core/arithmetic.h"
#include "mi/core/vectorized.h"
#include "mi/kernels/sum_order.h"
#include "ml/scores.h"

namespace mi {
namespace {

constexpr int64_t rows_per_task = 24;
static_assert(rows_per_task <= kernels::most_rows_summed_alike);
/// Distances are summed for so many vectors at a time, in registers.
constexpr int64_t strip = 32;
/// A whole power up to this one is multiplied out.
constexpr double highest_multiplied_degree = 16;

}  // namespace

Result<SvmKernel> SvmKernel::of(const Attributes& attributes, int64_t count, int64_t sums) {
  SvmKernel kernel;
  constexpr std::string_view types[] = {"LINEAR", "POLY", "RBF", "SIGMOID"};
  if (count > 0) {
    kernel.type_ =
        static_cast<Type>(std::ranges::find(types, attributes.text("kernel_type")) - types);
  }
  kernel.count_ = count > 0 ? count : sums;
  const char* name = count > 0 ? "support_vectors" : "coefficients";
  const std::span<const float> vectors = attributes.reals(name);
  if (vectors.empty() || std::ssize(vectors) % kernel.count_ != 0) {
    return invalid("the {} entries of {} are not {} vectors", vectors.size(), name, kernel.count_);
  }
  kernel.features_ = std::ssize(vectors) / kernel.count_;
  if (kernel.type_ == Type::polynomial || kernel.type_ == Type::sigmoid) {
    MI_ASSIGN(kernel.panels_,
              Tensor::allocate(DataType::float32,
                               {kernels::packed_size(kernel.features_, kernel.count_)}));
    kernels::pack_panels({vectors.data(), kernel.features_, kernels::Layout::transposed},
                         kernel.features_, kernel.count_, kernel.panels_.mutable_data<float>());
  } else {
    kernel.stride_ = kernel.is_linear() ? kernel.count_ : round_up(kernel.count_, strip);
    kernel.by_feature_.resize(kernel.features_ * kernel.stride_);
    for (int64_t i = 0; i < std::ssize(vectors); ++i) {
      kernel.by_feature_[i % kernel.features_ * kernel.stride_ + i / kernel.features_] = vectors[i];
    }
  }
  const std::span<const float> parameters = attributes.reals("kernel_params");
  if (parameters.size() == 3) {
    kernel.gamma_ = parameters[0];
    kernel.offset_ = parameters[1];
    kernel.degree_ = parameters[2];
  } else if (!parameters.empty()) {
    return invalid("kernel_params needs 3 entries, not {}", parameters.size());
  }
  return kernel;
}

void SvmKernel::fold(int64_t sums, FunctionRef<void(std::span<const double>, double*)> weigh) {
  std::vector<double> folded(features_ * sums);
  for (int64_t feature = 0; feature < features_; ++feature) {
    weigh(std::span(by_feature_).subspan(feature * stride_, count_), &folded[feature * sums]);
  }
  by_feature_ = std::move(folded);
  count_ = stride_ = sums;
}

Status SvmKernel::check_features(const Tensor& x) const {
  if (x.dim(-1) == features_) return {};
  return invalid("it takes {} features, but the input has {}", features_, x.dim(-1));
}

void SvmKernel::compare(
    const Call& call, FunctionRef<void(const Arithmetic&, int64_t, std::span<double>)> use) const {
  const Tensor& x = call.input(0);
  const auto compare_block = [&](int64_t task, const Arithmetic& math) {
    const int64_t first = task * rows_per_task;
    const int64_t rows = std::min(rows_per_task, count_rows(x) - first);
    const std::span<double> values(math.scratch<double>(rows * count_), rows * count_);
    const float* const block = x.data<float>() + first * features_;
    switch (type_) {
      case Type::linear: compare_linearly(math, block, rows, values.data()); break;
      case Type::radial: compare_distances(math, block, rows, values.data()); break;
      case Type::polynomial:
      case Type::sigmoid: compare_products(math, block, rows, values.data());
    }
    use(math, first, values);
  };
  Arithmetic(call).for_each_task(ceil_div(count_rows(x), rows_per_task),
                                 rows_per_task * count_ * features_, compare_block);
}

void SvmKernel::compare_linearly(const Arithmetic& math, const float* x, int64_t rows,
                                 double* values) const {
  auto* const table = math.scratch<double>(rows * features_);
  std::copy_n(x, rows * features_, table);
  math.multiply(GemmOf<double>{
      rows, count_, features_, {table, features_}, {by_feature_.data(), stride_}, values, count_});
}

// Not as a product, in which a feature that is large in both vectors would cancel the small ones.
void SvmKernel::compare_distances(const Arithmetic& math, const float* x, int64_t rows,
                                  double* values) const {
  vectorized([=, this] {
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t first = 0; first < count_; first += strip) {
        double sums[strip] = {};
        for (int64_t feature = 0; feature < features_; ++feature) {
          const double own = x[row * features_ + feature];
          const double* const others = &by_feature_[feature * stride_ + first];
#pragma GCC unroll 32
          for (int64_t i = 0; i < strip; ++i) {
            sums[i] += (own - others[i]) * (own - others[i]);
          }
        }
        std::copy_n(sums, std::min(strip, count_ - first), values + row * count_ + first);
      }
    }
  });
  vectorized_for(rows * count_, [values, scale = -gamma_](int64_t i) { values[i] *= scale; });
  math.exp(values, rows * count_);
}

// In float32, like any other product of float32 operands.
void SvmKernel::compare_products(const Arithmetic& math, const float* x, int64_t rows,
                                 double* values) const {
  const int64_t size = rows * count_;
  auto* const bases = math.scratch<float>(size);
  math.multiply(GemmOf<float>{rows,
                              count_,
                              features_,
                              {x, features_},
                              {panels_.data<float>(), 0, kernels::Layout::panels},
                              bases,
                              count_});
  vectorized_for(size,
                 [bases, scale = static_cast<float>(gamma_), shift = static_cast<float>(offset_)](
                     int64_t i) { bases[i] = scale * bases[i] + shift; });
  if (type_ == Type::sigmoid) math.tanh(bases, size);

  const double degree = type_ == Type::sigmoid ? 1 : degree_;
  if (degree == 1) return vectorized_for(size, [=](int64_t i) { values[i] = bases[i]; });
  if (degree < 1 || degree > highest_multiplied_degree || degree != std::floor(degree)) {
    std::transform(bases, bases + size, values,
                   [=](double base) { return std::pow(base, degree); });
    return;
  }
  // The usual degrees take one pass.
  vectorized_for(size, [=](int64_t i) {
    const double base = bases[i];
    values[i] = base * base * blend(degree >= 3, base, 1);
  });
  for (int power = 3; power < degree; ++power) {
    vectorized_for(size, [=](int64_t i) { values[i] *= bases[i]; });
  }
}

}  // namespace mi
