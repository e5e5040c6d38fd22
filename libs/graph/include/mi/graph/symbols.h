// Telling symbols apart, and replacing them.
#pragma once

#include <vector>

#include "mi/core/function_ref.h"
#include "mi/graph/dim.h"

namespace mi {

/// A symbol that is shown as `name`, and yet may have another size than the others of that name.
/// Instance 0 is `Dim::symbol(name)`. Any other number belongs to one symbol of a graph.
Dim symbol_instance(std::string name, uint32_t instance);
/// 0 for anything but a further instance of a name.
uint32_t instance_of(const Dim& symbol);

/// Orders bare symbols, for use as the keys of a map.
struct SymbolOrder {
  bool operator()(const Dim& a, const Dim& b) const;
};

/// Each of them once.
Dims symbols_in(const Dim& dim);

/// `dim` with each symbol replaced. Sizes that then cannot broadcast give an unknown.
Dim substituted(const Dim& dim, FunctionRef<Dim(const Dim& symbol)> replacement);

}  // namespace mi
