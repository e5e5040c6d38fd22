#include "arrays/operands.h"

#include <cstring>

#include "mi/core/convert.h"

namespace mi::cuda {

Result<Element> element_of(DataType dtype) {
  switch (dtype) {
    case DataType::float32: return Element::float32;
    case DataType::float16: return Element::float16;
    case DataType::bfloat16: return Element::bfloat16;
    case DataType::float64: return Element::float64;
    case DataType::boolean: return Element::boolean;
    case DataType::int2:
    case DataType::int4:
    case DataType::int8: return Element::int8;
    case DataType::uint2:
    case DataType::uint4:
    case DataType::uint8: return Element::uint8;
    case DataType::int16: return Element::int16;
    case DataType::uint16: return Element::uint16;
    case DataType::int32: return Element::int32;
    case DataType::uint32: return Element::uint32;
    case DataType::int64: return Element::int64;
    default: return unsupported("no kernel computes in {}", dtype);
  }
}

Result<Element> float32_or_integer(DataType dtype) {
  const bool is_part_of_byte = is_integer(dtype) && info_of(dtype).bits < 8;
  if (is_part_of_byte || (is_floating(dtype) && dtype != DataType::float32))
    return unsupported("its kernel does not take {}", dtype);
  return element_of(dtype);
}

Status expect_float32(const Node& node) {
  for (const auto* operands : {&node.inputs, &node.outputs}) {
    for (const Operand& operand : *operands) {
      if (operand && operand.dtype() != DataType::float32)
        return unsupported("its kernel does not take {}", operand.dtype());
    }
  }
  return {};
}

Result<int64_t> moved_bytes(const Operand& operand) {
  if (is_numeric(operand.dtype())) return size_of(operand.dtype());
  return unsupported("no kernel moves {}", operand.dtype());
}

Result<std::vector<int64_t>> known_integers(const Operand& input) {
  if (!input || input.size() == 0) return std::vector<int64_t>();
  if (input.contents() == nullptr) return unsupported("a setting is computed during the run");
  return elements_as<int64_t>(*input.contents());
}

int64_t axis_of(const Node& node, std::string_view attribute) {
  return positive_axis(node.attributes().integer(attribute), node.input(0).rank());
}

uint64_t pattern_of(const Tensor& value) {
  std::byte bytes[sizeof(uint64_t)];
  for (size_t i = 0; i < sizeof(bytes); ++i) {
    bytes[i] = value.data()[i % size_of(value.dtype())];
  }
  uint64_t pattern = 0;
  std::memcpy(&pattern, bytes, sizeof(pattern));
  return pattern;
}

FaultSlot index_fault(Step& step, const Node& node) {
  return step.fault(node, [](int64_t index, int64_t size) {
    return invalid("index {} is out of range for an axis of size {}", index, size);
  });
}

FaultSlot position_fault(Step& step, const Node& node) {
  return step.fault(node, [](int64_t position, int64_t rows) {
    return invalid("position {} is outside the {} rows of cos_cache", position, rows);
  });
}

}  // namespace mi::cuda
