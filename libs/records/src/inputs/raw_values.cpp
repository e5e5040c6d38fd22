#include "inputs/raw_values.h"

#include <algorithm>

#include "inputs/fitting.h"
#include "mi/core/convert.h"

namespace mi {
namespace {

Result<Shape> raw_shape(const Value& slot, int64_t free_size) {
  if (!is_numeric(element_type(slot.type))) {
    return invalid("\"{}\" is {}, which raw bytes cannot hold", slot.name, slot.type);
  }
  const auto is_free = [](const Dim& dim) { return !dim.is_number(); };
  if (!slot.type.shape || std::ranges::count_if(*slot.type.shape, is_free) > 1) {
    return invalid("raw bytes do not say their shape, and \"{}\" is {}; give it with --shape",
                   slot.name, slot.type);
  }
  std::vector<int64_t> dims;
  for (const Dim& dim : *slot.type.shape) {
    dims.push_back(is_free(dim) ? free_size : dim.number());
  }
  return Shape::checked(dims);
}

}  // namespace

Result<int64_t> raw_record_size(const Value& slot) {
  MI_ASSIGN(const Shape shape, raw_shape(slot, 1));
  return shape.element_count() * size_of(element_type(slot.type));
}

Result<Tensor> read_raw(const SharedBytes& bytes, const Value& slot) {
  const DataType dtype = element_type(slot.type);
  const int64_t size = std::ssize(bytes.bytes);
  MI_ASSIGN(const int64_t unit, raw_record_size(slot));
  MI_ASSIGN(const Shape shape, raw_shape(slot, unit == 0 ? 1 : std::max<int64_t>(size / unit, 1)));
  if (shape.element_count() * size_of(dtype) != size) {
    return invalid("its {} bytes do not make up \"{}\", which is {}", size, slot.name, slot.type);
  }
  // Not every byte is a value of the narrowest types.
  if (dtype == DataType::boolean || (is_integer(dtype) && info_of(dtype).bits < 8)) {
    return convert(Tensor::view(DataType::uint8, shape, bytes.bytes.data()), dtype);
  }
  const Tensor tensor = Tensor::view(dtype, shape, bytes.bytes.data(), bytes.owner);
  const bool aligned = reinterpret_cast<uintptr_t>(tensor.data()) % size_of(dtype) == 0;
  return aligned ? tensor : tensor.clone();
}

}  // namespace mi
