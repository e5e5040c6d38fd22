#pragma once

#include <string>

#include "mi/graph/order.h"
#include "mi/ops/infer.h"
#include "mi/passes/optimize.h"
#include "support/operator_case.h"

namespace mi::testing {

/// Builds a graph, and checks what `optimize` makes of it.
class Passes : public ::testing::Test {
 protected:
  /// An input with random contents, whose first axis is symbolic.
  ValueId input(const Shape& shape) {
    inputs_.push_back(random_floats(shape, ++seed_));
    Type type = Type::of(inputs_.back());
    type.shape->front() = Dim::symbol(fmt::format("batch{}", shape[0]));
    return graph_.add_input("x", type);
  }

  ValueId constant(const Tensor& tensor) { return graph_.add_constant("w", tensor); }
  ValueId weight(const Shape& shape) { return constant(random_floats(shape, ++seed_)); }
  ValueId scalar(float value) { return constant(Tensor::scalar(value)); }
  ValueId ints(const Ints& values) { return constant(Tensor::vector(values)); }

  ValueId op(const std::string& name, const std::vector<ValueId>& inputs,
             const Attributes& attributes = {}) {
    return add(graph_, name, inputs, attributes);
  }

  ValueId transpose(ValueId x, const Ints& permutation) {
    return op("Transpose", {x}, {{"perm", permutation}});
  }

  /// The operators of the optimised graph, in order. It must give what the original one does.
  std::string optimized(const std::vector<ValueId>& outputs) {
    must(graph_.set_outputs(outputs));
    expect_outputs(graph_, inputs_, must(run_reference(graph_, inputs_)), 3e-5);
    must(optimize(graph_));
    std::vector<std::string> operators;
    for (const NodeId id : must(topological_order(graph_))) {
      const Node& node = graph_.node(id);
      const std::string_view activation = node.attributes.text("activation");
      const bool is_plain = activation.empty() || activation == "identity";
      operators.push_back(is_plain ? node.op : fmt::format("{}:{}", node.op, activation));
    }
    return join(operators, " ");
  }

  Graph graph_;
  std::vector<Tensor> inputs_;

 private:
  unsigned seed_ = 0;
};

}  // namespace mi::testing
