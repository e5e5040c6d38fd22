#include "npy_header.h"

#include <cstring>

#include "mi/core/arithmetic.h"
#include "mi/core/parse.h"
#include "mi/io/excerpt.h"
#include "mi/io/npy.h"

namespace mi {
namespace {

struct NumpyType {
  std::string_view code;
  DataType dtype;
};

constexpr NumpyType numpy_types[] = {
    {"f2", DataType::float16}, {"f4", DataType::float32}, {"f8", DataType::float64},
    {"i1", DataType::int8},    {"i2", DataType::int16},   {"i4", DataType::int32},
    {"i8", DataType::int64},   {"u1", DataType::uint8},   {"u2", DataType::uint16},
    {"u4", DataType::uint32},  {"u8", DataType::uint64},  {"b1", DataType::boolean}};

constexpr int64_t longest_header = 1 << 20;
/// With `max_elements`, this keeps an array's size in bytes far from overflow.
constexpr int64_t longest_string = 1 << 20;

Status malformed() { return invalid("the NumPy header is malformed"); }

/// What follows `key` and its colon in the header, which is a Python dictionary.
std::string_view value_of(std::string_view dictionary, std::string_view key) {
  const size_t colon = dictionary.find(':', dictionary.find(key));
  return colon == std::string_view::npos ? "" : trim(dictionary.substr(colon + 1));
}

Status parse_string_type(std::string_view code, NpyHeader& header) {
  const int64_t length = read_number<int64_t>(code.substr(1)).value_or(0);
  if (length < 1) return malformed();
  if (length > longest_string) {
    return invalid("strings of {} characters are past the limit of {}", length, longest_string);
  }
  header.dtype = DataType::string;
  header.element_size = header.kind == 'U' ? 4 * length : length;
  return {};
}

Status parse_type(std::string_view value, NpyHeader& header) {
  if (value.starts_with('[')) {
    return unsupported("structured arrays are not supported; save each field as its own array");
  }
  const size_t close = value.empty() ? std::string_view::npos : value.find(value[0], 1);
  if (close == std::string_view::npos || close < 3) return malformed();
  const std::string_view descriptor = value.substr(1, close - 1);
  const bool has_order = descriptor.find_first_of("<>|=") == 0;
  const std::string_view code = descriptor.substr(has_order ? 1 : 0);
  header.big_endian = descriptor[0] == '>';
  header.kind = code[0];

  if (header.kind == 'U' || header.kind == 'S') return parse_string_type(code, header);
  if (header.kind == 'O') {
    return invalid("an object array holds pickled Python; save it with a numeric or string dtype");
  }
  for (const NumpyType& type : numpy_types) {
    if (type.code != code) continue;
    header.dtype = type.dtype;
    header.element_size = size_of(type.dtype);
    return {};
  }
  return unsupported("the NumPy type {} is not supported; convert the array with astype",
                     excerpt(descriptor));
}

Result<Shape> parse_shape(std::string_view value) {
  const size_t close = value.find(')');
  if (!value.starts_with('(') || close == std::string_view::npos) return malformed();
  std::string_view list = trim(value.substr(1, close - 1));
  if (list.ends_with(',')) list.remove_suffix(1);

  std::vector<int64_t> dims;
  for (std::string_view piece : split(list, ',')) {
    if (piece.ends_with('L')) piece.remove_suffix(1);  // As Python 2 wrote long integers.
    const std::optional<int64_t> size = read_number<int64_t>(piece);
    if (!size) return malformed();
    dims.push_back(*size);
  }
  return Shape::checked(dims);
}

}  // namespace

Result<std::optional<NpyHeader>> parse_npy_header(std::string_view bytes) {
  constexpr size_t length_offset = npy_magic.size() + 2;
  if (!npy_magic.starts_with(bytes.substr(0, npy_magic.size()))) {
    return invalid("not a NumPy array");
  }
  if (bytes.size() < length_offset + sizeof(uint32_t)) return std::optional<NpyHeader>();
  const int version = static_cast<uint8_t>(bytes[npy_magic.size()]);
  if (version < 1 || version > 3) {
    return unsupported("version {} of NumPy's format is not supported", version);
  }
  const size_t length_size = version == 1 ? 2 : 4;
  uint32_t length = 0;
  std::memcpy(&length, bytes.data() + length_offset, length_size);
  if (length > longest_header) return malformed();

  NpyHeader header;
  header.data_offset = length_offset + length_size + length;
  if (std::ssize(bytes) < header.data_offset) return std::optional<NpyHeader>();
  const std::string_view dictionary = bytes.substr(length_offset + length_size, length);
  MI_TRY(parse_type(value_of(dictionary, "descr"), header));
  MI_ASSIGN(header.shape, parse_shape(value_of(dictionary, "shape")));
  const std::string_view order = value_of(dictionary, "fortran_order");
  if (!order.starts_with("True") && !order.starts_with("False")) return malformed();
  header.fortran_order = order.starts_with("True");
  return header;
}

std::string format_npy_header(std::string_view descriptor, const Shape& shape, int64_t least_size) {
  constexpr int64_t prefix_size = npy_magic.size() + 4;
  std::string dictionary =
      fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': ({}{}), }}", descriptor,
                  join(shape), shape.rank() == 1 ? "," : "");
  const int64_t length =
      round_up(std::max(prefix_size + std::ssize(dictionary) + 1, least_size), 64) - prefix_size;
  dictionary.resize(length - 1, ' ');

  std::string header(npy_magic);
  header += {'\1', '\0', static_cast<char>(length & 0xFF), static_cast<char>(length >> 8)};
  return header + dictionary + '\n';
}

std::optional<std::string> npy_descriptor(DataType dtype) {
  for (const NumpyType& type : numpy_types) {
    if (type.dtype == dtype) return fmt::format("{}{}", size_of(dtype) == 1 ? '|' : '<', type.code);
  }
  return std::nullopt;
}

}  // namespace mi
