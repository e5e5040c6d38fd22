// What a graph says about a state, before any session keeps it.
#pragma once

#include <optional>
#include <vector>

#include "mi/graph/graph.h"

namespace mi {

/// An output that becomes an input of the next run. Both are positions in the graph's lists.
struct StateLink {
  size_t output = 0;
  size_t input = 0;
};

/// Appends `link` to `links`, unless the input cannot take the output or is fed by one of them.
Status add_state_link(const Graph& graph, StateLink link, std::vector<StateLink>& links);

/// The axes of a state that may be longer after each run, in order. The others keep their size.
struct Growth {
  /// Those of which the graph shows that they grow, such as the length of a KV cache.
  std::vector<size_t> shown;
  /// Those of which it does not show whether they grow. Only a run can tell.
  std::vector<size_t> open;

  /// The first axis that is shown to grow, or else the last open one. An open first axis is not
  /// chosen, since it is more likely a batch under another name.
  std::optional<size_t> likeliest_axis() const;
};

/// Asks the operator that makes the output, and then compares the symbolic shapes of the input and
/// the output. Needs an inferred graph, and a link that `add_state_link` accepts.
Growth growth_of(const Graph& graph, StateLink link);

}  // namespace mi
