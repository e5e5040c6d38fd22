#include "mi/io/npy.h"

#include <algorithm>
#include <cstring>

#include "mi/core/convert.h"
#include "mi/io/unicode.h"
#include "npy_header.h"

namespace mi {
namespace {

/// Copies the elements to `destination`, row-major and little-endian.
void normalize(const NpyHeader& header, const std::byte* source, std::byte* destination) {
  const int64_t size = header.element_size;
  if (header.fortran_order) {
    const Shape strides = header.shape.strides();
    Shape index = Shape::filled(header.shape.rank(), 0);
    int64_t offset = 0;
    for (int64_t i = 0, count = header.shape.element_count(); i < count; ++i) {
      std::memcpy(destination + offset * size, source + i * size, size);
      for (int axis = 0; axis < index.rank(); ++axis) {
        offset += strides[axis];
        if (++index[axis] < header.shape[axis]) break;
        offset -= index[axis] * strides[axis];
        index[axis] = 0;
      }
    }
  } else {
    std::memcpy(destination, source, header.data_size());
  }
  if (!header.big_endian || header.kind == 'S') return;
  const int64_t word = header.kind == 'U' ? 4 : size;
  for (int64_t start = 0, end = header.data_size(); start < end; start += word) {
    std::reverse(destination + start, destination + start + word);
  }
}

Tensor decode_strings(const NpyHeader& header, const std::byte* source) {
  std::vector<char32_t> padded(header.data_size() / 4 + 1);
  normalize(header, source, reinterpret_cast<std::byte*>(padded.data()));
  std::vector<std::string> strings(header.shape.element_count());
  for (size_t i = 0; i < strings.size(); ++i) {
    const size_t start = i * header.element_size;
    if (header.kind == 'S') {
      strings[i].assign(reinterpret_cast<const char*>(padded.data()) + start, header.element_size);
    } else {
      for (const char32_t unit : std::span(padded).subspan(start / 4, header.element_size / 4)) {
        append_utf8(strings[i], unit);
      }
    }
    strings[i].erase(strings[i].find_last_not_of('\0') + 1);
  }
  return Tensor::of_strings(header.shape, std::move(strings));
}

Result<Tensor> decode(const NpyHeader& header, const std::byte* data,
                      const std::shared_ptr<const void>& owner) {
  if (header.dtype == DataType::string) return decode_strings(header, data);
  if (header.dtype == DataType::boolean) {
    // Any byte but 0 is true to NumPy, while a `bool` must be 0 or 1.
    NpyHeader as_bytes = header;
    as_bytes.dtype = DataType::uint8;
    MI_ASSIGN(const Tensor bytes, decode(as_bytes, data, owner));
    return convert(bytes, DataType::boolean);
  }
  const bool aligned = reinterpret_cast<uintptr_t>(data) % header.element_size == 0;
  if (aligned && !header.big_endian && !header.fortran_order) {
    return Tensor::view(header.dtype, header.shape, data, owner);
  }
  MI_ASSIGN(Tensor tensor, Tensor::allocate(header.dtype, header.shape));
  normalize(header, data, tensor.mutable_data());
  return tensor;
}

Result<EncodedNpy> encode_strings(const Tensor& tensor) {
  std::vector<std::u32string> decoded;
  int64_t width = 1;
  for (std::string_view text : tensor.values<std::string_view>()) {
    MI_TRY(check_utf8(text));
    std::u32string& characters = decoded.emplace_back();
    while (!text.empty()) {
      characters += take_code_point(text);
    }
    width = std::max(width, std::ssize(characters));
  }
  MI_ASSIGN(Tensor padded, Tensor::zeros(DataType::uint32, {tensor.size(), width}));
  for (int64_t i = 0; i < tensor.size(); ++i) {
    std::ranges::copy(decoded[i], padded.mutable_data<uint32_t>() + i * width);
  }
  return EncodedNpy{format_npy_header(fmt::format("<U{}", width), tensor.shape()), padded};
}

DataType nearest_numpy_type(DataType dtype) {
  if (npy_descriptor(dtype)) return dtype;
  if (is_floating(dtype)) return DataType::float32;
  return info_of(dtype).family == TypeFamily::signed_integer ? DataType::int8 : DataType::uint8;
}

}  // namespace

Result<int64_t> npy_length(std::string_view bytes) {
  MI_ASSIGN(const std::optional<NpyHeader> header, parse_npy_header(bytes));
  return header ? header->data_offset + header->data_size() : 0;
}

Result<std::vector<Tensor>> read_npy(const SharedBytes& file) {
  std::vector<Tensor> arrays;
  std::string_view rest = file.text();
  do {
    if (!arrays.empty() && rest[0] != npy_magic[0]) {
      return invalid("{} stray bytes follow the NumPy array", rest.size());
    }
    MI_ASSIGN(const std::optional<NpyHeader> header, parse_npy_header(rest));
    if (!header) return invalid("truncated: it ends inside the NumPy header");
    rest.remove_prefix(header->data_offset);
    if (std::ssize(rest) < header->data_size()) {
      return invalid("truncated: {} {} takes {} bytes, but only {} are there", header->dtype,
                     header->shape, header->data_size(), rest.size());
    }
    const auto* data = reinterpret_cast<const std::byte*>(rest.data());
    MI_ASSIGN(arrays.emplace_back(), decode(*header, data, file.owner));
    rest.remove_prefix(header->data_size());
  } while (!rest.empty());
  return arrays;
}

Result<EncodedNpy> encode_npy(const Tensor& tensor) {
  if (is_container(tensor.dtype())) {
    return unsupported("NumPy's formats cannot hold a {}; use --format jsonl or pb",
                       tensor.dtype());
  }
  if (tensor.dtype() == DataType::string) return encode_strings(tensor);
  MI_ASSIGN(const Tensor elements, convert(tensor, nearest_numpy_type(tensor.dtype())));
  return EncodedNpy{format_npy_header(*npy_descriptor(elements.dtype()), tensor.shape()), elements};
}

}  // namespace mi
