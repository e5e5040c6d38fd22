#include "quantized/parameters.h"

#include <algorithm>

#include "mi/core/convert.h"

namespace mi {

void to_floats(const Tensor& tensor, int64_t first, std::span<float> floats) {
  // The general conversion takes two passes, and these two types carry all the real work.
  if (tensor.dtype() == DataType::uint8) {
    std::copy_n(tensor.data<uint8_t>() + first, floats.size(), floats.begin());
  } else if (tensor.dtype() == DataType::int8) {
    std::copy_n(tensor.data<int8_t>() + first, floats.size(), floats.begin());
  } else {
    convert(tensor.dtype(), tensor.data() + first * size_of(tensor.dtype()), DataType::float32,
            floats.data(), std::ssize(floats));
  }
}

Status check_parameter(const Inference& node, size_t slot, std::string_view name,
                       const Dim& count) {
  if (!node.has_input(slot)) return {};
  const Dim found = product(node.shape(slot));
  if (may_equal(found, 1) || may_equal(found, count)) return {};
  return invalid("{} must be one number{}, but has shape {}", name,
                 count == 1 ? "" : fmt::format(" or {}", count), node.shape(slot));
}

Status check_count(const Inference& node, size_t slot, std::string_view name, const Dim& count) {
  if (!node.has_input(slot) || may_equal(product(node.shape(slot)), count)) return {};
  return invalid("{} must have {} elements, but has shape {}", name, count, node.shape(slot));
}

Status check_numeric_inputs(const Inference& node) {
  for (size_t slot = 0; slot < node.input_count(); ++slot) {
    if (node.has_input(slot) && !is_numeric(node.dtype(slot))) {
      return invalid("input {} must be numbers, not {}", slot, node.dtype(slot));
    }
  }
  return {};
}

Status check_field_bits(int64_t bits) {
  if (bits == 2 || bits == 4 || bits == 8) return {};
  return unsupported("bits must be 2, 4 or 8, not {}", bits);
}

float parameter_value(const Tensor& parameter, int64_t index) {
  return parameter.defined() ? element_as<float>(parameter, parameter.size() == 1 ? 0 : index) : 0;
}

}  // namespace mi
