#include "protobuf/tensor_reader.h"

#include <cstring>

#include "mi/core/convert.h"
#include "raw_data.h"

namespace mi::onnx_import {
namespace {

template <class Sizes>
Result<Shape> shape_of(const Sizes& sizes) {
  return Shape::checked(std::vector<int64_t>(sizes.begin(), sizes.end()));
}

/// The low `width` bytes of each number.
template <class Numbers>
SharedBytes raw_of(const Numbers& numbers, int64_t width) {
  const auto raw = std::make_shared<std::vector<std::byte>>(numbers.size() * width);
  for (int i = 0; i < numbers.size(); ++i) {
    std::memcpy(raw->data() + i * width, numbers.data() + i, width);
  }
  return {*raw, raw};
}

/// The typed field that holds `dtype`, as raw data.
SharedBytes raw_of_typed_field(const onnx::TensorProto& proto, DataType dtype) {
  const int64_t width = size_of(dtype);
  switch (dtype) {
    case DataType::float32: return raw_of(proto.float_data(), width);
    case DataType::float64: return raw_of(proto.double_data(), width);
    case DataType::int64: return raw_of(proto.int64_data(), width);
    case DataType::uint32:
    case DataType::uint64: return raw_of(proto.uint64_data(), width);
    default: return raw_of(proto.int32_data(), width);
  }
}

Result<Constant> read_strings(const onnx::TensorProto& proto, const Shape& shape) {
  if (proto.string_data_size() != shape.element_count()) {
    return invalid("string {} has {} elements, but {} are stored", shape, shape.element_count(),
                   proto.string_data_size());
  }
  return Constant(
      Tensor::of_strings(shape, {proto.string_data().begin(), proto.string_data().end()}));
}

/// The row-major position of each value. `indices` holds those, or one row of coordinates for each.
Result<std::vector<int64_t>> sparse_positions(const Tensor& indices, int64_t count,
                                              const Shape& shape) {
  const Shape bounds = indices.rank() == 1 ? Shape{shape.element_count()} : shape;
  const bool fits =
      indices.shape() == Shape{count} || indices.shape() == Shape{count, shape.rank()};
  if (!is_integer(indices.dtype()) || !fits) {
    return invalid("{} cannot index {} values in the shape {}", describe(indices), count, shape);
  }
  const std::vector<int64_t> coordinates = elements_as<int64_t>(indices);
  std::vector<int64_t> positions(count);
  for (size_t i = 0; i < coordinates.size(); ++i) {
    const int64_t bound = bounds[i % bounds.rank()];
    if (coordinates[i] < 0 || coordinates[i] >= bound) {
      return invalid("the sparse index {} is outside the shape {}", coordinates[i], shape);
    }
    int64_t& position = positions[i / bounds.rank()];
    position = position * bound + coordinates[i];
  }
  return positions;
}

}  // namespace

Status parse(const SharedBytes& file, MessageKind kind, google::protobuf::MessageLite& message) {
  MI_ASSIGN(const std::string outline, outline_of(file, kind));
  if (outline.size() <= INT32_MAX && message.ParseFromString(outline)) return {};
  return invalid("it is damaged or of another format");
}

Result<DataType> element_type(int64_t number) {
  const std::optional<DataType> dtype = data_type_numbered(number);
  if (dtype && *dtype != DataType::undefined && !is_container(*dtype)) return *dtype;
  if (number <= 0) return invalid("it has no element type");
  if (number == onnx::TensorProto::COMPLEX64 || number == onnx::TensorProto::COMPLEX128) {
    return unsupported("complex numbers are not supported");
  }
  return unsupported("the element type numbered {} is not supported", number);
}

Result<Constant> TensorReader::read(const onnx::TensorProto& proto) {
  MI_ASSIGN(const DataType dtype, element_type(proto.data_type()));
  MI_ASSIGN(const Shape shape, shape_of(proto.dims()));
  if (proto.has_segment()) return unsupported("a tensor in segments is not supported");
  if (dtype == DataType::string) return read_strings(proto, shape);

  if (proto.data_location() == onnx::TensorProto::EXTERNAL) {
    std::map<std::string, std::string> entries;
    for (const auto& entry : proto.external_data()) {
      entries[entry.key()] = entry.value();
    }
    return external_data_.constant(dtype, shape, std::move(entries));
  }

  SharedBytes raw;
  if (proto.has_raw_data()) {
    MI_ASSIGN(raw, locate(file_, proto.raw_data()));
  }
  const bool is_large_and_in_file = std::ssize(raw.bytes) >= min_bytes_in_place;
  if (raw.bytes.empty()) raw = raw_of_typed_field(proto, dtype);
  if (std::ssize(raw.bytes) != raw_size(dtype, shape)) {
    return invalid("{} {} takes {} bytes, but {} are stored", dtype, shape, raw_size(dtype, shape),
                   raw.bytes.size());
  }
  // Pages of the whole file's mapping would stay in memory, once touched, until the import ends.
  if (is_large_and_in_file && can_be_reopened(path_, file_.bytes.size())) {
    return constant_in_file(dtype, shape, path_, raw.bytes.data() - file_.bytes.data());
  }
  return Constant(dtype, shape, [=] { return from_raw(dtype, shape, raw); });
}

Result<SparseTensor> TensorReader::read(const onnx::SparseTensorProto& proto) {
  MI_ASSIGN(const Shape shape, shape_of(proto.dims()));
  MI_ASSIGN(const Constant stored_values, read(proto.values()));
  MI_ASSIGN(const Tensor values, stored_values.load());
  std::vector<int64_t> positions;
  if (values.size() > 0) {
    MI_ASSIGN(const Constant stored_indices, read(proto.indices()));
    MI_ASSIGN(const Tensor indices, stored_indices.load());
    MI_ASSIGN(positions, sparse_positions(indices, values.size(), shape));
  }
  return SparseTensor{shape, values.reshaped({values.size()}), Tensor::vector(positions)};
}

}  // namespace mi::onnx_import
