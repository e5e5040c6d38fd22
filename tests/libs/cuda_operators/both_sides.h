#pragma once

#include <cmath>

#include "mi/core/precision.h"
#include "support/graph_builder.h"

namespace mi::testing {

using Ints = std::vector<int64_t>;

/// Builds one small graph after another, and expects the GPU, with every node on the device, to
/// give what the reference kernels give.
class BothSides : public ::testing::Test {
 protected:
  /// An input of the graph, which each run is given.
  ValueId given(const Tensor& contents);
  /// An input whose elements are uniform in [-scale, scale), converted to the type.
  ValueId noise(const Shape& shape, DataType dtype = DataType::float32, float scale = 1);
  /// An input that neither int8 nor bfloat16 rounds: each record spans the range of a byte.
  ValueId whole_numbers(const Shape& shape);
  ValueId weight(const Shape& shape) { return b_.random_weight(shape); }
  ValueId constant(const Tensor& contents) { return b_.weight("", contents); }
  ValueId ints(const Ints& values);

  ValueId op(const std::string& name, const std::vector<ValueId>& inputs,
             const Attributes& attributes = {}) {
    return b_.op(name, inputs, attributes);
  }
  std::vector<ValueId> op_with_outputs(size_t count, const std::string& name,
                                       const std::vector<ValueId>& inputs,
                                       const Attributes& attributes = {});

  // Each of these ends the graph. Those that give a number give that of the GPU's launches.

  int check(const std::vector<ValueId>& outputs, double tolerance = 1e-5);
  int check(ValueId output, double tolerance = 1e-5) {
    return check(std::vector{output}, tolerance);
  }
  /// Only the GPU's graph is optimised. It must then have a node of `fused_operator`.
  int check_optimized(ValueId output, std::string_view fused_operator, double tolerance = 1e-5);
  /// Both graphs are optimised and get narrow weights, for a node of `layer`.
  int check_in(Precision precision, ValueId output, std::string_view layer);
  /// Expects the run to fail on both sides, with the same message.
  void check_failure(ValueId output);

  std::string backend_ = "cuda";

 private:
  struct Case {
    Graph graph;
    std::vector<Tensor> inputs;
  };

  Case finish(const std::vector<ValueId>& outputs);
  int compare(const Case& test, Graph for_gpu, double tolerance) const;

  GraphBuilder b_;
  std::vector<Tensor> inputs_;
  unsigned seed_ = 0;
};

}  // namespace mi::testing
