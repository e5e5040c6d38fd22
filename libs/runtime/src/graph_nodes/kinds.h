#pragma once

#include <span>

#include "mi/runtime/plan.h"

namespace mi {

/// The operators behind the nodes of nodes.h. Files hold these names.
namespace node_kinds {
inline constexpr char copy[] = "mi.Copy";
inline constexpr char copy_to[] = "mi.CopyTo";
inline constexpr char copy_from[] = "mi.CopyFrom";
inline constexpr char fill[] = "mi.Fill";
inline constexpr char callback[] = "mi.HostCallback";
inline constexpr char record[] = "mi.RecordEvent";
inline constexpr char wait[] = "mi.WaitEvent";
inline constexpr char empty[] = "mi.Empty";
inline constexpr char allocate[] = "mi.Allocate";
inline constexpr char free[] = "mi.Free";
inline constexpr char child[] = "mi.ChildGraph";
}  // namespace node_kinds

StepKind step_kind_of(std::string_view op);

/// Adds an ordering edge from the node that records an event to each one that waits for it.
Status link_events(Graph& graph);

/// Refuses a value that is used after the node that frees it.
Status check_frees(const Graph& graph, std::span<const NodeId> order);

}  // namespace mi
