#pragma once

#include <map>
#include <string>
#include <vector>

#include "mi/importers/context.h"

namespace mi::pnnx {

using Values = std::vector<ValueId>;
using Integers = std::vector<int64_t>;

/// Adds the nodes that stand for one PNNX operator.
///
/// One operator often takes a dozen nodes, so failures are not returned call by call. The first one
/// is kept for `status`; after it, nothing is added and every call gives a harmless blank.
class Builder {
 public:
  Builder(ImporterContext& context, std::string_view owner) : context_(context), owner_(owner) {}

  const Status& status() const { return status_; }
  bool ok() const { return status_.ok(); }

  /// Keeps `error` if it is the first. Gives an empty handle, for the caller to return.
  ValueId fail(const Status& error);

  // What is known of a value.

  const Value& value(ValueId id) const { return context_.value(id); }
  DataType dtype(ValueId id) const { return value(id).type.dtype; }
  Dims dims(ValueId id);
  int64_t rank(ValueId id) { return std::ssize(dims(id)); }
  Dim dim(ValueId id, int64_t axis);
  /// A size that must be a number.
  int64_t fixed_dim(ValueId id, int64_t axis);
  /// An axis of a tensor of this rank, counted from the front.
  int64_t axis_in(int64_t rank, int64_t axis);
  /// The elements of a small integer tensor, as numbers or symbols, if they are known.
  std::optional<Dims> known_elements(ValueId id) const;

  // Constants.

  ValueId constant(const Tensor& tensor);
  ValueId scalar(double number, DataType dtype);
  ValueId scalar_like(double number, ValueId like) { return scalar(number, dtype(like)); }
  /// A Python number: a bool, an int64, or a float32 that keeps all its digits when it is cast.
  ValueId number(const Tensor& exact);
  bool is_number(ValueId id) const { return numbers_.contains(id); }
  ValueId list(const Integers& numbers) { return constant(Tensor::vector(numbers)); }

  // Nodes.

  ValueId add(std::string_view op, const Values& inputs, Attributes attributes = {});
  Values add_with_outputs(size_t count, std::string_view op, const Values& inputs,
                          Attributes attributes = {});

  /// `x` itself if it has that type.
  ValueId cast(ValueId x, DataType dtype);
  ValueId reshape(ValueId x, const Integers& shape) { return add("Reshape", {x, list(shape)}); }
  ValueId squeeze(ValueId x, const Integers& axes) { return add("Squeeze", {x, list(axes)}); }
  ValueId unsqueeze(ValueId x, const Integers& axes) { return add("Unsqueeze", {x, list(axes)}); }
  ValueId transpose(ValueId x, const Integers& order);
  ValueId swap_axes(ValueId x, int64_t first, int64_t second);
  ValueId concat(const Values& parts, int64_t axis);
  ValueId slice(ValueId x, int64_t axis, int64_t start, int64_t end);
  /// The sizes of the axes from `first` up to, not including, `last`.
  ValueId shape_of(ValueId x, int64_t first = 0, int64_t last = max_rank);
  /// The size of one axis, as a scalar.
  ValueId size_of(ValueId x, int64_t axis);
  /// The scalars from 0 up to, not including, `count`.
  ValueId count_to(ValueId count);

 private:
  ImporterContext& context_;
  std::string_view owner_;
  Status status_;
  std::map<ValueId, Tensor> numbers_;
};

/// The numbers from `first` up to, not including, `last`.
Integers range_of(int64_t first, int64_t last);

}  // namespace mi::pnnx
