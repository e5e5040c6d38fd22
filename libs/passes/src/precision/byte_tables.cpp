// A quantiser rounds after every node of an activation such as SiLU or GELU. From bytes to bytes,
// all those nodes together are a table of 256 entries.
#include <numeric>

#include "mi/core/convert.h"
#include "mi/ops/execute.h"
#include "precision/precision_passes.h"

namespace mi::passes {
namespace {

/// Works out element-wise nodes for every byte that their one source may hold.
class Tabulation {
 public:
  explicit Tabulation(const Graph& graph) : graph_(graph) {}

  ValueId source() const { return source_; }

  /// Undefined if the node depends on anything but scalars and one tensor of bytes.
  Tensor of_node(const Node& node) {
    if (--nodes_left_ < 0) return {};
    std::vector<Tensor> inputs;
    for (const ValueId input : node.inputs) {
      inputs.push_back(input ? of_value(input) : Tensor());
      if (input && !inputs.back().defined()) return {};
    }
    const auto outputs = evaluate(*find_operator(node.op), node.attributes, inputs, 1);
    return outputs.ok() ? outputs->front() : Tensor();
  }

 private:
  Tensor of_value(ValueId id) {
    const Value& value = graph_.value(id);
    if (is_constant(value)) return value.data.size() == 1 ? value.data : Tensor();
    const Node& node = graph_.producer(id);
    const Operator* const op = find_operator(node.op);
    const bool is_formula = op != nullptr && op->traits.elementwise && !op->traits.impure &&
                            node.outputs.size() == 1 && is_rewritable(graph_, node);
    const bool is_bytes = value.type.dtype == DataType::uint8;
    if (is_formula && (!is_bytes || node.op == "LookupBytes")) return of_node(node);
    if (!is_bytes || (source_ && source_ != id)) return {};
    source_ = id;
    std::vector<uint8_t> bytes(256);
    std::iota(bytes.begin(), bytes.end(), 0);
    return Tensor::vector(bytes);
  }

  const Graph& graph_;
  ValueId source_;
  int nodes_left_ = 32;
};

bool tabulate(Rewriter& rewriter, const Match& match) {
  Tabulation tabulation(rewriter.graph());
  const Tensor table = tabulation.of_node(match.root());
  const ValueId source = tabulation.source();
  return table.defined() && source && same_shape(rewriter.graph().value(source), match.result()) &&
         rewriter.replace("LookupBytes", {source}, {{"table", elements_as<int64_t>(table)}});
}

}  // namespace

Rules byte_table_rules() {
  static constexpr Rule rules[] = {{"QuantizeBytes(x)", tabulate}};
  return rules;
}

}  // namespace mi::passes
