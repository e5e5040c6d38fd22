#pragma once

#include <span>
#include <string>
#include <vector>

#include "mi/graph/graph.h"
#include "mi/io/difference.h"

namespace mi {

/// Reads files as `bind_inputs` does, but for the graph's outputs and without converting. An output
/// that no file covers is left undefined.
Result<std::vector<Tensor>> read_expected(const Graph& graph,
                                          const std::vector<std::string>& files);

/// One line for each output that differs from a defined one of `expected`.
std::vector<std::string> find_differences(const Graph& graph, std::span<const Tensor> outputs,
                                          std::span<const Tensor> expected,
                                          const Tolerance& tolerance);

/// The files of one run in ONNX's test layout: input_0.pb, ... and output_0.pb, ...
struct TestSet {
  std::string folder;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
};

/// The set that `folder` is, or those in its test_data_set_0, test_data_set_1, ...
Result<std::vector<TestSet>> find_test_sets(const std::string& folder);

}  // namespace mi
