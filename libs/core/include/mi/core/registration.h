#pragma once

#include "mi/core/status.h"

namespace mi {

/// Puts a constant entry on a list while its library loads, without allocating. The list's head is
/// a `constinit` pointer in the library that owns the registry.
template <class Entry>
struct Registration {
  Registration(const Registration*& head, const Entry& added) : entry(added), next(head) {
    head = this;
  }

  const Entry& entry;
  const Registration* next;
};

}  // namespace mi

/// Puts the constant of that type, which the last arguments initialise, on the list at `head`.
#define MI_REGISTER(type, head, ...) \
  MI_REGISTER_AS(MI_CONCAT(mi_entry_, __COUNTER__), type, head, __VA_ARGS__)
#define MI_REGISTER_AS(name, type, head, ...) \
  static constexpr type name = __VA_ARGS__;   \
  static const ::mi::Registration<type> MI_CONCAT(name, _listed)(head, name)
