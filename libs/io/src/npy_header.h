#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "mi/core/tensor.h"

namespace mi {

/// What the start of a `.npy` file says of the elements that follow.
struct NpyHeader {
  DataType dtype = DataType::undefined;
  /// NumPy's letter for the type. Strings are 'U' (UTF-32) or 'S' (bytes), padded with zeros.
  char kind = 0;
  int64_t element_size = 0;
  bool big_endian = false;
  bool fortran_order = false;
  Shape shape;
  int64_t data_offset = 0;

  int64_t data_size() const { return shape.element_count() * element_size; }
};

/// Reads versions 1 to 3. Nothing if `bytes` end inside the header.
Result<std::optional<NpyHeader>> parse_npy_header(std::string_view bytes);

/// The header of a row-major array, padded so that the elements are 64-byte-aligned.
std::string format_npy_header(std::string_view descriptor, const Shape& shape,
                              int64_t least_size = 0);

/// Such as "<f4". Nothing for strings and for types that NumPy lacks.
std::optional<std::string> npy_descriptor(DataType dtype);

}  // namespace mi
