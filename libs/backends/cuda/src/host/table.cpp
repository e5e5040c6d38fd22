#include "host/table.h"

#include <algorithm>
#include <map>

#include "lowering.h"

namespace mi::cuda {
namespace {

struct Table {
  std::multimap<std::string_view, const Lowering*> by_operator;
  std::vector<const Lowering*> fusions;
};

Table read_registry() {
  Table table;
  for (const auto* link = lowering_registry(); link != nullptr; link = link->next) {
    const Lowering& lowering = link->entry;
    if (lowering.match != nullptr) table.fusions.push_back(&lowering);
    for (std::string_view names = lowering.operators; !names.empty();) {
      const std::string_view name = names.substr(0, names.find(' '));
      table.by_operator.emplace(name, &lowering);
      names.remove_prefix(std::min(name.size() + 1, names.size()));
    }
  }
  return table;
}

const Table& table() {
  static const Table read = read_registry();
  return read;
}

}  // namespace

std::vector<device::Method> methods_for(Row row) {
  std::vector<device::Method> methods;
  for (const Lowering* fusion : table().fusions) {
    const size_t count = fusion->match(row);
    if (count > 0)
      methods.push_back(
          {count, fusion->lower, fusion->match, fusion->takes_caches, fusion->growth});
  }
  std::ranges::stable_sort(methods, std::greater(), &device::Method::count);
  const auto [first, end] = table().by_operator.equal_range(row.front().op->name);
  for (auto entry = first; entry != end; ++entry) {
    methods.push_back({1, entry->second->lower, nullptr, entry->second->takes_caches});
  }
  return methods;
}

bool has_lowering(const Operator& op) { return table().by_operator.contains(op.name); }

}  // namespace mi::cuda
