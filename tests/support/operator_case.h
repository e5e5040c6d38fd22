#pragma once

#include <string>
#include <vector>

#include "mi/graph/graph.h"
#include "support/status.h"
#include "support/tensors.h"

namespace mi::testing {

using Ints = std::vector<int64_t>;

/// An input that is left out, or an output that is not checked.
inline const Tensor none;

/// One node. An input or output that is left out is `Tensor()`.
struct OperatorCase {
  std::string op;
  Attributes attributes;
  std::vector<Tensor> inputs;
  std::vector<Tensor> outputs;
  double tolerance = 1e-5;
};

/// Runs a graph as it is, optimised, and reloaded from a file, twice each on every backend that
/// the machine has, and expects `outputs` every time.
void expect_outputs(const Graph& graph, const std::vector<Tensor>& inputs,
                    const std::vector<Tensor>& outputs, double tolerance = 1e-5);

/// The same for one node: with all inputs given at run time, and with all but the first constant
/// and the first of symbolic shape.
void expect_outputs(const OperatorCase& test);

/// Expects the node to fail, at inference or when it runs, with `text` in its message. It has as
/// many outputs as the case, or one.
void expect_refusal(const OperatorCase& test, ErrorCode code, std::string_view text);

/// The outputs of a graph as it is, on the reference kernels.
Result<std::vector<Tensor>> run_reference(const Graph& graph, const std::vector<Tensor>& inputs);

/// Adds a node with one new output, which it returns.
ValueId add(Graph& graph, const std::string& op, const std::vector<ValueId>& inputs,
            const Attributes& attributes = {});

}  // namespace mi::testing
