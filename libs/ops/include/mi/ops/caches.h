// A cache is a state that a session keeps with room to spare along one axis, so that a run adds to
// it and copies nothing. With those gaps it is no `Tensor`, and only a few operators can use it.
#pragma once

#include <optional>
#include <vector>

#include "mi/graph/graph.h"
#include "mi/ops/call.h"

namespace mi {

/// The axis along which `present` is `past` with more appended, if its producer's traits say so.
std::optional<int64_t> appended_axis(const Graph& graph, ValueId past, ValueId present);

/// The same, but only if every node that uses either value can work on a cache.
std::optional<int64_t> cache_axis(const Graph& graph, ValueId past, ValueId present);

/// What a step that uses caches has as `Operands::prepared`: for each input, null or the storage
/// of the cache, whose shape includes the room. The operands themselves have only shapes.
using CacheStorage = std::vector<Tensor*>;

/// Null for an ordinary input. An output that extends this input has the same storage.
inline Tensor* cache_storage(const Call& call, size_t input) {
  if (call.operands().prepared == nullptr || !call.has_input(input)) return nullptr;
  return call.prepared<CacheStorage>()[input];
}

}  // namespace mi
