#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "mi/core/tensor.h"
#include "mi/core/thread_pool.h"

namespace mi {

/// Vouches for the weights of a file, which are used where they lie. Any thread may use it.
class WeightGuard {
 public:
  using Bytes = std::span<const std::byte>;

  virtual ~WeightGuard() = default;

  /// Checks these stretches of the weights against their checksums. Nothing is hashed twice.
  virtual Status check(std::span<const Bytes> stretches, ThreadPool& pool) = 0;

  /// Whether all that `check` has passed could be relied on up to now. It fails for good once
  /// damage has been found or the file has been overwritten.
  virtual Status intact() = 0;
};

/// A weight in a file, whose elements must not be trusted before its guard has checked them.
struct StoredWeight {
  Tensor unchecked;
  std::shared_ptr<WeightGuard> guard;

  WeightGuard::Bytes bytes() const {
    return {unchecked.data(), static_cast<size_t>(unchecked.byte_size())};
  }
};

}  // namespace mi
