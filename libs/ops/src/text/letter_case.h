#pragma once

#include <string>
#include <string_view>

#include "mi/core/status.h"

namespace mi {

enum class Case { lower, upper };

/// Must have passed before `with_case` is called.
Status check_case_tables();

/// Changes each character by Unicode's one-to-one mapping, whatever the process's locale. Bytes
/// that are not UTF-8 stay as they are.
std::string with_case(std::string_view text, Case wanted);

}  // namespace mi
