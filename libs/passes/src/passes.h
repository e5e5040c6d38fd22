#pragma once

#include "rewriter.h"

namespace mi::passes {

/// How many elements folding may bring a graph's constants to: twice what they have, as a tied
/// weight needs a second layout, and `allowance` more.
int64_t folding_limit(const Graph& graph, int64_t allowance);
/// Turns what depends only on constants into constants, but for nodes of one operator. Without a
/// `limit`, it is that of the graph as it is, with no allowance.
Status fold_constants(Graph& graph, std::string_view except = {},
                      std::optional<int64_t> limit = {});
/// Removes the nodes and constants that no output needs.
void remove_dead_code(Graph& graph);
/// Keeps one of each set of nodes that compute the same thing.
Status merge_twins(Graph& graph);
/// Makes one Linear and a Split of the projections with which an attention reads one input.
Status join_projections(Graph& graph);

/// Whether a Linear of these sizes is taken for a language model's last layer.
inline bool projects_onto_vocabulary(int64_t inputs, int64_t outputs) {
  constexpr int64_t least_vocabulary = 8192;
  return outputs >= least_vocabulary && outputs > 8 * inputs;
}

/// Removes operators that do nothing, and gives the rest one spelling.
Rules simplification_rules();
/// Recognises activations and normalisations that an exporter has spelled out.
Rules function_rules();
/// Turns products with constant matrices into Linear.
Rules linear_rules();
/// Folds padding, and constant scales and shifts of channels, into convolutions and Linear.
Rules weight_folding_rules();
/// Moves 1x1 convolutions to the smaller side of a Resize or an AveragePool.
Rules pointwise_order_rules();
/// Recognises rotary position embedding, whether it pairs neighbours or halves.
Rules rotation_rules();
/// Keeps the batch and the heads apart in products that have merged them.
Rules merged_head_rules();
/// Recognises attention, however its heads are split and its scores scaled.
Rules attention_rules();
/// Lets attention read queries, keys and values where they lie side by side.
Rules head_range_rules();
/// Wraps channels-last convolution and pooling in transposes, and pushes those down to cancel.
Rules layout_rules();
/// Moves residuals and activations into Linear, ConvNHWC and GroupNormalizationNHWC.
Rules epilogue_rules();
/// The last touches: packed weights, and views for transposes that move nothing.
Rules finishing_rules();

}  // namespace mi::passes
