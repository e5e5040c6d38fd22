#include "mi/tables/csv.h"

#include "support/status.h"

namespace mi::testing {
namespace {

std::vector<std::string> cells_of(std::string_view row, char separator) {
  CsvRow split;
  must(split.split(row, separator));
  return {split.cells().begin(), split.cells().end()};
}

/// In a table whose records end with 1.
size_t row_length(std::string_view text, bool complete) {
  const auto is_record = [](std::string_view line) { return line.ends_with('1'); };
  return csv_row_length(text, ',', complete, is_record);
}

TEST(Csv, ARowEndsAtALineBreakOutsideQuotes) {
  EXPECT_EQ(row_length("a,\"b\n\"\"\"\r\nc", false), 10);
  EXPECT_EQ(row_length("\"a\nb\",1\nc", false), 8);
  EXPECT_EQ(row_length("5\" disk\n6\" disk\n", false), 8);
  EXPECT_EQ(row_length("a,\"b\nc", false), 0);
  EXPECT_EQ(row_length("a,b", true), 3);
}

TEST(Csv, AStrayQuoteEndsWithItsLine) {
  for (const char* text : {"\"a,2\nb,1\n\",1\n", "\"a,1\n\",1\n", "\"a,1\n\"b\",2\n"}) {
    EXPECT_EQ(row_length(text, false), 5) << text;
  }
  EXPECT_EQ(row_length("\"a,1\nb,1\n", true), 5);
  EXPECT_EQ(row_length("\"a,1\n1\n1\n1\n1\n1\n1\n1\n1\n1\n", false), 5);
}

TEST(Csv, OnlyAFormulaGetsAnApostrophe) {
  const auto written = [](std::string_view text) {
    std::string cell;
    append_csv_text(cell, text, ',');
    return cell;
  };
  for (const char* text : {"+15550100", "+1 555 0100", "-.5", "-1e-3", "-5%", "-", "K\xF6ln"}) {
    EXPECT_EQ(written(text), text);
  }
  for (const std::string text : {"=1", "@a", "+1+1", "-A1", "-inf", "-1e1(2)"}) {
    EXPECT_EQ(written(text), "'" + text);
  }
  EXPECT_EQ(written(" =\"a\""), R"("' =""a""")");
  EXPECT_EQ(written("a\t=1"), "\"a\t=1\"");
}

TEST(Csv, CellsLoseTheirQuotesAndPadding) {
  EXPECT_EQ(cells_of(" a ;\"b;\"\"\" ;;\r\n", ';'),
            (std::vector<std::string>{"a", "b;\"", "", ""}));
  EXPECT_EQ(cells_of("  1   2 \n", ' '), (std::vector<std::string>{"1", "2"}));
}

TEST(Csv, PlainRowsSplitAtAnyLength) {
  std::vector<std::string> cells;
  for (int count = 1; count < 60; ++count) {
    cells.emplace_back(count % 7, 'x');
    ASSERT_EQ(cells_of(join(cells, "\t"), '\t'), cells);
  }
}

}  // namespace
}  // namespace mi::testing
