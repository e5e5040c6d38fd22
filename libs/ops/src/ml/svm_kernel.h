#pragma once

#include <span>
#include <vector>

#include "mi/ops/arithmetic.h"

namespace mi {

/// A machine's support vectors and the function that compares a row with them.
class SvmKernel {
 public:
  /// With a `count` of zero the model is linear: its `sums` rows of coefficients are the vectors.
  static Result<SvmKernel> of(const Attributes& attributes, int64_t count, int64_t sums);

  int64_t count() const { return count_; }

  bool is_linear() const { return type_ == Type::linear; }

  /// For a linear kernel. Its values become `sums` weighted sums of those that it had, which spares
  /// the products with every vector. `weigh` computes them from one row of values.
  void fold(int64_t sums, FunctionRef<void(std::span<const double> values, double* sums)> weigh);

  Status check_features(const Tensor& x) const;

  /// Calls `use` on the pool for blocks of the rows of input 0. `values` has a row for each of
  /// them, with a value for each vector. A value does not depend on the other rows.
  void compare(
      const Call& call,
      FunctionRef<void(const Arithmetic& math, int64_t first_row, std::span<double> values)> use)
      const;

 private:
  enum class Type { linear, polynomial, radial, sigmoid };

  // Each gives the values of some rows, for one or two of the types.
  void compare_linearly(const Arithmetic& math, const float* x, int64_t rows, double* values) const;
  void compare_distances(const Arithmetic& math, const float* x, int64_t rows,
                         double* values) const;
  void compare_products(const Arithmetic& math, const float* x, int64_t rows, double* values) const;

  Type type_ = Type::linear;
  int64_t count_ = 0;
  int64_t features_ = 0;
  /// [feature][vector], with zeros after the last vector up to `stride_`.
  std::vector<double> by_feature_;
  int64_t stride_ = 0;
  /// In its place for `compare_products`.
  Tensor panels_;
  double gamma_ = 0;
  double offset_ = 0;
  double degree_ = 0;
};

}  // namespace mi
