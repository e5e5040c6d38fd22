#pragma once

#include <span>
#include <string>
#include <vector>

#include "mi/runtime/session.h"
#include "mi/runtime/state_link.h"

namespace mi {

/// Reads "OUTPUT=INPUT" pairs. A "*" on each side pairs all the outputs that match with their
/// inputs, as in "present.*=past_key_values.*".
Result<std::vector<StateLink>> parse_state_links(const Graph& graph,
                                                 std::span<const std::string> pairs);

Status add_states(Session& session, std::span<const StateLink> links);

/// The outputs of the session's latest run, with a copy of each of these states in its place.
Result<std::vector<Tensor>> with_states(const Session& session, std::span<const StateLink> links,
                                        std::span<const Tensor> outputs);

/// The value of a state before the first run: zeros. An axis that grows from run to run, as in a
/// key-value cache, starts empty, and any other free axis has size 1. `graph` must be inferred.
/// Where it does not show which axis grows, that is told from the state's rank.
Result<Tensor> initial_state(const Graph& graph, StateLink link);

/// Gives such a value to each state that is undefined in `inputs`, which are otherwise those of the
/// first run. A batch axis follows them, and a trial run finds any growth that the graph hides.
Status fill_initial_states(const Engine& engine, std::span<const StateLink> links,
                           std::vector<Tensor>& inputs);

}  // namespace mi
