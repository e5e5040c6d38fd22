#pragma once

#include <optional>

#include "mi/graph/graph.h"
#include "mi/kernels/formulas.h"

/// The attributes of an operator that applies an activation to its result.
#define MI_ACTIVATION_ATTRIBUTES                                                             \
  "activation: string = identity|relu|clip|leaky_relu|sigmoid|hard_sigmoid|silu|hard_swish|" \
  "gelu|gelu_tanh|tanh|erf|exp|sqrt; alpha: float = 0; beta: float = 0"

namespace mi {

/// Reads `MI_ACTIVATION_ATTRIBUTES`.
kernels::Unary fused_activation(const Attributes& attributes);

inline bool has_fused_activation(const Attributes& attributes) {
  return fused_activation(attributes).kind != kernels::Unary::Kind::identity;
}
void set_fused_activation(Attributes& attributes, kernels::Unary activation);

/// What an inferred node computes, if that is a float32 function of its first input that the
/// kernels have.
std::optional<kernels::Unary> activation_of(const Graph& graph, const Node& node);

}  // namespace mi
