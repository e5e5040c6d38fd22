#pragma once

#include <new>
#include <stdexcept>

#include "mi/core/status.h"

namespace mi {

/// Calls a rule or a forward, and turns what the standard library throws inside it into an error.
template <class Function>
Status guarded(const Function& function) {
  try {
    return function();
  } catch (const std::bad_alloc&) {
    return system_failure("out of memory");
  } catch (const std::length_error&) {
    return invalid("a size is too large");
  } catch (const std::exception&) {
    return invalid("an input has too few or too many axes or elements");
  }
}

}  // namespace mi
