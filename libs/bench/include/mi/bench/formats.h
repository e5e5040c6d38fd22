#pragma once

#include <string>

#include "mi/bench/results.h"

namespace mi::bench {

/// For people: the machine, aligned columns and, after several subjects, each backend's mean.
std::string format_table(const Results& results);
std::string format_markdown(const Results& results);

/// For programs: the same columns whatever was measured, with times in microseconds.
/// On a terminal, control characters in names are shown as escapes.
std::string format_csv(const Results& results, bool is_for_terminal = false);
/// In Google Benchmark's schema.
std::string format_json(const Results& results);

/// A bar chart, with a panel for each number of threads.
std::string format_svg(const Results& results);

struct EarlierTime {
  double seconds = 0;
  /// See `ModelDetails`. Empty if the file does not say.
  std::string workload;
};

/// By the name of the benchmark.
using Baseline = std::map<std::string, EarlierTime>;

/// Reads what `format_json` or Google Benchmark wrote.
Result<Baseline> parse_baseline(std::string_view json);

}  // namespace mi::bench
