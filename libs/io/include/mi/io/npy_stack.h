#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "mi/core/tensor.h"

namespace mi {

/// Makes one NumPy file of arrays that come one at a time. Item `k` of its first axis is array `k`,
/// less that array's own first axis if this has size 1.
class NpyStack {
 public:
  /// `empty` is what the file holds if no array comes.
  explicit NpyStack(Tensor empty) : empty_(std::move(empty)) {}

  /// Takes a whole NumPy file, and appends to `bytes` what the stack's file goes on with. An array
  /// whose type or shape is not that of the first is refused.
  Status add(std::string_view array, std::string& bytes);

  /// What must at last be written over the start of the file.
  Result<std::string> front() const;

 private:
  Shape stacked_shape(int64_t count) const;
  std::string header_for(int64_t count, size_t least_size) const;

  Tensor empty_;
  DataType dtype_ = DataType::undefined;
  Shape shape_;
  int64_t count_ = 0;
  std::string first_header_;
  size_t header_size_ = 0;
  /// Text waits here, because every element takes the room of the longest.
  std::vector<std::string> strings_;
};

}  // namespace mi
