#pragma once

#include <string_view>

namespace mi::report {

/// What a picture tells apart by colour and outline.
enum class Kind {
  product,
  elementwise,
  normalization,
  reduction,
  movement,
  control,
  other,
  unsupported,
  scope,
  input,
  output,
  cache,
};

struct Style {
  std::string_view name;
  std::string_view fill;
  /// Graphviz's attributes of these names.
  std::string_view shape;
  std::string_view style;
};

Kind kind_of_operator(std::string_view op);
const Style& style_of(Kind kind);

}  // namespace mi::report
