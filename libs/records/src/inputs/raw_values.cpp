#include "inputs/raw_values.h"

#include <algorithm>

#include "inputs/fitting.h"
#include "mi/core/convert.h"

namespace mi {
namespace {

Result<Shape> raw_shape(const Value& port, int64_t free_size) {
  if (!is_numeric(element_type(port.type))) {
    return invalid("\"{}\" is {}, which raw bytes cannot hold", port.name, port.type);
  }
  const auto is_free = [](const Dim& dim) { return !dim.is_number(); };
  if (!port.type.shape || std::ranges::count_if(*port.type.shape, is_free) > 1) {
    return invalid("raw bytes do not say their shape, and \"{}\" is {}; give it with --shape",
                   port.name, port.type);
  }
  std::vector<int64_t> dims;
  for (const Dim& dim : *port.type.shape) {
    dims.push_back(is_free(dim) ? free_size : dim.number());
  }
  return Shape::checked(dims);
}

}  // namespace

Result<int64_t> raw_record_size(const Value& port) {
  MI_ASSIGN(const Shape shape, raw_shape(port, 1));
  return shape.element_count() * size_of(element_type(port.type));
}

Result<Tensor> read_raw(const SharedBytes& bytes, const Value& port) {
  const DataType dtype = element_type(port.type);
  const int64_t size = std::ssize(bytes.bytes);
  MI_ASSIGN(const int64_t unit, raw_record_size(port));
  MI_ASSIGN(const Shape shape, raw_shape(port, unit == 0 ? 1 : std::max<int64_t>(size / unit, 1)));
  if (shape.element_count() * size_of(dtype) != size) {
    return invalid("its {} bytes do not make up \"{}\", which is {}", size, port.name, port.type);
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
