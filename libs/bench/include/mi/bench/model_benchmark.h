#pragma once

#include <string>
#include <vector>

#include "mi/bench/benchmark.h"
#include "mi/driver/load_model.h"
#include "mi/io/text_decoder.h"

namespace mi::bench {

struct ModelRequest {
  std::string path;
  LoadOptions load;
  /// See `InputOptions::files`. The other inputs get random values.
  std::vector<std::string> input_files;
  Encoding encoding;
  /// "OUTPUT=INPUT" pairs. With any, a sequence of `steps` runs is timed and divided by `steps`, so
  /// that every backend sees the same growth of a cache.
  std::vector<std::string> states;
  int steps = 32;
  /// Whether to compare the first run's outputs with those of the reference kernels.
  bool check = true;
  bool allow_fallback = true;
};

/// Cold starts are measured in forked processes, so call it before this one has started a thread.
Result<Results> benchmark_model(const ModelRequest& request, const Settings& settings);

/// The float32 products of one run, convolutions of one group included, in order and with repeats.
/// It is an error if there are none.
Result<std::vector<GemmShape>> shapes_in_model(const ModelRequest& request,
                                               const Settings& settings);

}  // namespace mi::bench
