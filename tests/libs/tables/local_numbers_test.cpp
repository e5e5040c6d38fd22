#include "mi/tables/local_numbers.h"

#include <cmath>

#include "support/status.h"

namespace mi::testing {
namespace {

TEST(LocalNumbers, OnlyThreeDigitsAfterOneMarkLeaveTheMarkOpen) {
  for (const char* cell : {"0.234", "1.5", "1234.567", "1,234.5", "1,234,567", "1.234e3"}) {
    EXPECT_EQ(marks_of_number(cell).decimal, '.') << cell;
  }
  EXPECT_EQ(marks_of_number("1.234.567").decimal, ',');
  EXPECT_EQ(marks_of_number("-1.234").unclear, '.');
  EXPECT_EQ(marks_of_number("1,234").unclear, ',');
  for (const char* cell : {"1.234", "12", "24.12.2026", "a.b"}) {
    EXPECT_EQ(marks_of_number(cell).decimal, 0) << cell;
  }
}

TEST(LocalNumbers, ANumberFollowsTheMarkOrIsAnError) {
  const auto read = [](char mark, std::string_view cell) {
    double value = NAN;
    return parse_local_number(cell, mark, DataType::float64, &value).ok() ? value : -1;
  };
  EXPECT_EQ(read(',', "1.234.567,5"), 1234567.5);
  EXPECT_EQ(read('.', "1'234.5"), 1234.5);
  EXPECT_EQ(read(',', "1.234"), 1234);
  EXPECT_EQ(read('.', "1.234"), 1.234);
  EXPECT_EQ(read('.', "1,234"), 1234);
  EXPECT_EQ(read('.', "2,5"), -1);
  for (const char* cell : {"0.234", "1,234.5", "1,2,3", "12 34", "24.12.2026", "1.23,4", ""}) {
    EXPECT_EQ(read(',', cell), -1) << cell;
  }
}

}  // namespace
}  // namespace mi::testing
