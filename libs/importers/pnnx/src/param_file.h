#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "mi/graph/type.h"

// The text of a .pnnx.param file. Every view points into that text.

namespace mi::pnnx {

template <class T>
using ByName = std::map<std::string_view, T>;

/// One operator, as the file has it.
struct Line {
  int64_t number = 0;
  std::string_view type;
  std::string_view name;
  std::vector<std::string_view> inputs;
  std::vector<std::string_view> outputs;
  /// `key=value`. What a value means depends on the operator, so it stays text until it is read.
  ByName<std::string_view> parameters;
  /// `@key=(128,32)f32`. Every size is a number.
  ByName<Type> weights;
  /// `$role=operand`, by role.
  ByName<std::string_view> roles;
};

struct ParamFile {
  /// Each operand is defined once, before it is used.
  std::vector<Line> lines;
  /// `#operand=(1,?)f32`. An operand need not have one.
  ByName<Type> declared;
};

/// Errors name the line.
Result<ParamFile> parse_param_file(std::string_view text);

/// Whether two declared sizes can be the same one. An open size differed between pnnx's examples,
/// and a number did not.
bool is_declared_alike(const Dim& a, const Dim& b);

/// Nothing unless all of `text` is such a number.
std::optional<int64_t> parse_integer(std::string_view text);
std::optional<double> parse_real(std::string_view text);

/// The items of "(1,2)" or "[1,2]". Any other text is a list of itself.
std::vector<std::string_view> list_items(std::string_view text);

/// Text from the file, quoted, and cut short or cleaned where it would spoil a message.
std::string quoted(std::string_view text);

}  // namespace mi::pnnx
