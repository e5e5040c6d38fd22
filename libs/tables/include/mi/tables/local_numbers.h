#pragma once

#include <span>
#include <string_view>

#include "mi/core/data_type.h"
#include "mi/core/status.h"

// Numbers as spreadsheets write them in any country: "1234.5", "1.234,5", "1 234,5".

namespace mi {

/// Whether `cell` is a number with either decimal mark.
bool is_local_number(std::string_view cell);

/// Whether `cell` is empty, or a word for a missing value, such as "NA" or "null".
bool is_missing_value(std::string_view cell);

/// What the points and commas of a number show. Each is '.', ',' or 0.
struct NumberMarks {
  /// The only decimal mark with which it is a number.
  char decimal = 0;
  /// The one mark of a number such as "1,234", which may have decimals or thousands.
  char unclear = 0;
};

/// Nothing for a cell that is no number.
NumberMarks marks_of_number(std::string_view cell);

/// See `parse_number`. `decimal_mark` is '.' or ',', and a number with the other one is an error.
Status parse_local_number(std::string_view cell, char decimal_mark, DataType dtype, void* element);

/// A quick start on the `columns` of a row with decimal points: it stops at the first cell that
/// needs `parse_local_number`, and returns how many it has read.
size_t parse_plain_floats(std::span<const std::string_view> cells, std::span<const size_t> columns,
                          float* values);

}  // namespace mi
