#include "mi/passes/optimize.h"

#include "mi/graph/defaults.h"
#include "mi/graph/provenance.h"
#include "mi/ops/accuracy.h"
#include "mi/ops/implied_sizes.h"
#include "mi/ops/infer.h"
#include "mi/passes/tied_tables.h"
#include "passes.h"
#include "precision/precision_passes.h"

namespace mi {
namespace {

using namespace passes;

/// A body has its own copy, under the same name, of each outer weight that it reads.
Status preserve_outer_weights(Graph& body, const Graph& outer) {
  for (const ValueId id : body.values()) {
    const Value& value = body.value(id);
    if (value.constant && outer.value(outer.find_value(value.name)).preserved) {
      MI_TRY(body.preserve(id));
    }
  }
  return {};
}

/// `allowance` is that of `folding_limit`.
Status rewrite(Graph& graph, int64_t allowance);

/// Folding is lazy, so a node that fails on its constants shows only when the result is loaded.
Status optimize_and_load(Graph& body) {
  MI_TRY(rewrite(body, max_tracked_elements));
  for (const ValueId id : body.values()) {
    const Value& value = body.value(id);
    if (value.constant && !value.data.defined()) MI_TRY(value.constant->load());
  }
  return {};
}

Status optimize_bodies(Graph& graph) {
  for (const NodeId id : graph.nodes()) {
    const Node& node = graph.node(id);
    if (node.preserved || !has_bodies(node.attributes)) continue;
    Attributes attributes = node.attributes;
    for (const auto& [name, attribute] : node.attributes) {
      const Body* body = std::get_if<Body>(&attribute);
      if (body == nullptr) continue;
      Graph optimized = (*body)->clone();
      MI_TRY(preserve_outer_weights(optimized, graph));
      const Status status = optimize_and_load(optimized);
      // A body that is bound to fail stays as it is, since no run may ever enter it.
      if (status.code() == ErrorCode::invalid) continue;
      MI_TRY(status.context("{}: {}", describe(node), name));
      attributes.set(name, std::make_shared<const Graph>(std::move(optimized)));
    }
    MI_TRY(graph.set_attributes(id, std::move(attributes)));
  }
  return {};
}

Status clean_up(Graph& graph, int64_t limit) {
  MI_TRY(fold_constants(graph, {}, limit));
  remove_dead_code(graph);
  MI_TRY(apply_rules(graph, {simplification_rules()}));
  return merge_twins(graph);
}

Status rewrite(Graph& graph, int64_t allowance) {
  const int64_t limit = folding_limit(graph, allowance);
  MI_TRY(settle_input_sizes(graph));
  MI_TRY(keep_accuracy(graph));
  mark_as_rewritten(graph);
  MI_TRY(optimize_bodies(graph));
  MI_TRY(recognise_quantized_layers(graph));
  MI_TRY(clean_up(graph, limit));

  // Functions go first, while their constants still stand apart from the weights.
  MI_TRY(apply_rules(graph, {simplification_rules(), function_rules()}));
  MI_TRY(apply_rules(graph, {simplification_rules(), linear_rules(), weight_folding_rules()}));
  MI_TRY(apply_rules(graph, {rotation_rules(), pointwise_order_rules()}));
  MI_TRY(apply_rules(graph, {simplification_rules(), merged_head_rules()}));
  MI_TRY(apply_rules(graph, {attention_rules()}));
  MI_TRY(clean_up(graph, limit));

  MI_TRY(apply_rules(graph, {simplification_rules(), layout_rules()}));
  MI_TRY(clean_up(graph, limit));

  // With the transposes gone, more operators have become neighbours.
  MI_TRY(apply_rules(graph, {function_rules(), weight_folding_rules()}));
  MI_TRY(apply_rules(graph, {epilogue_rules(), quantized_epilogue_rules()}));
  MI_TRY(apply_rules(graph, {byte_table_rules()}));
  MI_TRY(join_projections(graph));
  MI_TRY(apply_rules(graph, {head_range_rules()}));
  MI_TRY(apply_rules(graph, {finishing_rules()}));
  MI_TRY(clean_up(graph, limit));
  share_tied_tables(graph, graph);
  return {};
}

}  // namespace

Status optimize(Graph& graph) {
  // No rewrite may rely on the contents of an input's default.
  MI_TRY(open_defaults(graph));
  MI_TRY(rewrite(graph, 1 << 17));
  return close_defaults(graph);
}

}  // namespace mi
