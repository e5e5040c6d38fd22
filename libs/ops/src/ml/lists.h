#pragma once

#include <initializer_list>
#include <unordered_map>

#include "mi/ops/operator.h"

namespace mi {

// The operators of ai.onnx.ml hold their tables in attributes, with one name for each element type.

using Names = std::initializer_list<std::string_view>;

/// One of those attributes. Its type and size cost nothing, as a shape rule needs: that runs again
/// for each shape.
class List {
 public:
  /// The first of the attributes that is there and not empty. Of size zero if there is none.
  List(const Attributes& attributes, Names names);

  /// The same, but one of them must be there.
  static Result<List> of(const Attributes& attributes, Names names);

  DataType dtype() const { return dtype_; }
  int64_t size() const { return size_; }

  /// A tensor of one axis that owns its elements. Undefined if the size is zero.
  Tensor copy() const;

 private:
  const Attribute* attribute_ = nullptr;
  DataType dtype_ = DataType::undefined;
  int64_t size_ = 0;
};

/// Copies one element between tensors of one type.
void copy_element(const Tensor& source, int64_t from, Tensor& destination, int64_t to);

/// Refuses to look up strings among numbers, or the other way round.
Status check_key_type(DataType sought, DataType keys);

/// Finds strings or numbers in a list. Numbers are compared in the list's type, where NaN equals
/// NaN. Of equal keys the last one counts.
class KeyIndex {
 public:
  static constexpr int64_t absent = -1;

  explicit KeyIndex(Tensor keys);

  const Tensor& keys() const { return keys_; }

  /// The position of one element of `sought`, whose type has passed `check_key_type`.
  int64_t find(const Tensor& sought, int64_t element) const;

  /// The same for all of its elements, on the pool. The result is in scratch memory.
  std::span<const int64_t> find_all(Call& call, const Tensor& sought) const;

 private:
  int64_t code_of(const Tensor& numbers, int64_t element) const;
  int64_t position_of(int64_t code) const;

  Tensor keys_;
  std::unordered_map<std::string_view, int64_t> strings_;
  std::unordered_map<int64_t, int64_t> numbers_;
  /// Categories are mostly numbered from zero. This has the position for each such low code, and
  /// `numbers_` those of the rest.
  std::vector<int64_t> low_codes_;
};

/// One element, for a message.
std::string describe_element(const Tensor& tensor, int64_t element);

}  // namespace mi
