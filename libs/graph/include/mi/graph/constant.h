#pragma once

#include <functional>
#include <memory>

#include "mi/core/tensor.h"

namespace mi {

struct StoredWeight;

/// An immutable tensor that need not be in memory. A lazy one is read or computed each time it is
/// loaded, so that a large model streams through folding, packing and writing a tensor at a time.
class Constant {
 public:
  using Loader = std::function<Result<Tensor>()>;

  /// `tensor` must own its elements, or borrow ones that outlive every copy of the constant.
  Constant(const Tensor& tensor);

  /// `loader` must give a tensor of this type and shape.
  Constant(DataType dtype, const Shape& shape, Loader loader);

  /// A weight that lies in a file. `loader` gives it once its guard has checked it.
  Constant(const StoredWeight& weight, Loader loader);

  DataType dtype() const;
  const Shape& shape() const;
  int64_t byte_size() const { return shape().element_count() * size_of(dtype()); }

  Result<Tensor> load() const;

  /// For a reader that checks only the parts that it needs. Null for any other kind of constant.
  const StoredWeight* stored() const;

  /// The same for copies of one constant, which a writer can therefore store once.
  const void* identity() const { return source_.get(); }

 private:
  struct Source;

  std::shared_ptr<const Source> source_;
};

}  // namespace mi
