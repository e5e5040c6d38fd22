#include <algorithm>

#include "mi/ops/operator.h"

namespace mi {

const Registration<Operator>*& operator_registry() {
  static constinit const Registration<Operator>* head = nullptr;
  return head;
}

const Operator* find_operator(std::string_view name) {
  for (const auto* item = operator_registry(); item != nullptr; item = item->next) {
    if (item->entry.name == name) return &item->entry;
  }
  return nullptr;
}

const Traits& traits_of(std::string_view name) {
  static constexpr Traits none;
  const Operator* op = find_operator(name);
  return op != nullptr ? op->traits : none;
}

std::vector<const Operator*> all_operators() {
  std::vector<const Operator*> operators;
  for (const auto* item = operator_registry(); item != nullptr; item = item->next) {
    operators.push_back(&item->entry);
  }
  std::ranges::sort(operators, {}, &Operator::name);
  return operators;
}

}  // namespace mi
