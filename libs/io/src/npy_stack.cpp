#include "mi/io/npy_stack.h"

#include "mi/io/npy.h"
#include "npy_header.h"

namespace mi {

Shape NpyStack::stacked_shape(int64_t count) const {
  Shape shape = {count};
  for (int axis = shape_.rank() > 0 && shape_[0] == 1 ? 1 : 0; axis < shape_.rank(); ++axis) {
    shape.push_back(shape_[axis]);
  }
  return shape;
}

std::string NpyStack::header_for(int64_t count, size_t least_size) const {
  return format_npy_header(*npy_descriptor(dtype_), stacked_shape(count), least_size);
}

Status NpyStack::add(std::string_view array, std::string& bytes) {
  if (first_header_.empty() || !array.starts_with(first_header_)) {
    MI_ASSIGN(const std::vector<Tensor> read, read_npy({std::as_bytes(std::span(array))}));
    const Tensor& tensor = read.front();
    if (count_ == 0) {
      if (tensor.rank() == max_rank) return invalid("it has {} axes", max_rank);
      dtype_ = tensor.dtype();
      shape_ = tensor.shape();
    }
    if (tensor.dtype() != dtype_ || tensor.shape() != shape_) {
      return invalid("it gives {} and the first gave {} {}", describe(tensor), dtype_, shape_);
    }
    if (dtype_ == DataType::string) {
      const std::span<const std::string_view> texts = tensor.values<std::string_view>();
      strings_.insert(strings_.end(), texts.begin(), texts.end());
      ++count_;
      return {};
    }
    first_header_ = array.substr(0, array.size() - tensor.byte_size());
  }
  if (count_++ == 0) {
    header_size_ = header_for(INT64_MAX, 0).size();
    bytes.append(header_size_, ' ');
  }
  bytes += array.substr(first_header_.size());
  return {};
}

Result<std::string> NpyStack::front() const {
  if (header_size_ > 0) return header_for(count_, header_size_);
  MI_ASSIGN(const EncodedNpy whole,
            encode_npy(count_ == 0 ? empty_ : Tensor::of_strings(stacked_shape(count_), strings_)));
  return std::string(whole.header).append(whole.data());
}

}  // namespace mi
