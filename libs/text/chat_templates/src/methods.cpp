// The methods of Python's strings and dicts, and the global functions.

#include <algorithm>
#include <ctime>

#include "builtins.h"
#include "mi/core/parse.h"
#include "mi/core/utf8.h"
#include "mi/io/excerpt.h"
#include "mi/text/characters.h"
#include "operators.h"
#include "printing.h"
#include "python_strings.h"

namespace mi::jinja {
namespace {

/// As in Jinja's sandbox.
constexpr size_t longest_range = 100'000;

template <LetterCase wanted>
Value recased_string(In value, With /*arguments*/) {
  return Value::string(in_case(value.as_string(), wanted));
}

template <Ends ends>
Value strip(In value, With arguments) {
  return Value::string(stripped(value.as_string(), ends, arguments[0]));
}

template <bool from_end>
Value split_up(In value, With arguments) {
  return Value::collection(
      Kind::list, split_text(value.as_string(), arguments[0], arguments.whole_or(1, -1), from_end));
}

template <bool at_end>
Value has_affix(In value, With arguments) {
  const std::string& text = value.as_string();
  const Values affixes =
      arguments[0].is(Kind::tuple) ? arguments[0].elements() : Values{arguments[0]};
  return Value::boolean(std::ranges::any_of(affixes, [&](In affix) {
    return at_end ? text.ends_with(affix.as_string()) : text.starts_with(affix.as_string());
  }));
}

template <bool at_end>
Value without_affix(In value, With arguments) {
  const std::string& affix = arguments[0].as_string();
  if (!has_affix<at_end>(value, arguments).is_true()) return value;
  return Value::string(
      value.text->substr(at_end ? 0 : affix.size(), value.text->size() - affix.size()));
}

template <bool from_end>
Value find(In value, With arguments) {
  const std::string_view text = value.as_string();
  const std::string& part = arguments[0].as_string();
  const size_t at = from_end ? text.rfind(part) : text.find(part);
  if (at == std::string_view::npos) return Value::whole(-1);
  return Value::whole(static_cast<int64_t>(count_characters(text.substr(0, at))));
}

Value count(In value, With arguments) {
  if (value.is_text()) {
    return Value::whole(std::ssize(split_text(value.as_string(), arguments[0], -1, false)) - 1);
  }
  if (!value.is_indexed()) value.mismatch("a list");
  return Value::whole(
      std::ranges::count_if(*value.items, [&](In item) { return are_equal(item, arguments[0]); }));
}

Value join_with(In separator, With arguments) {
  const Values parts = arguments[0].elements();
  std::string text;
  for (In part : parts) {
    if (&part != parts.data()) text += separator.as_string();
    text += part.as_string();
  }
  return Value::string(text);
}

/// The fields {}, {0} and {name}.
Value formatted(In value, With arguments) {
  const Value named = Value::dict(arguments.named);
  std::string_view rest = value.as_string();
  std::string text;
  for (size_t next = 0; !rest.empty();) {
    const bool is_doubled = rest.starts_with("{{") || rest.starts_with("}}");
    if (is_doubled || (rest[0] != '{' && rest[0] != '}')) {
      text += rest[0];
      rest.remove_prefix(is_doubled ? 2 : 1);
      continue;
    }
    const size_t end = rest.find('}');
    if (end == 0 || end == std::string_view::npos) fail("a brace of format has no partner");
    const std::string_view field = rest.substr(1, end - 1);
    const std::optional<size_t> index = field.empty() ? next++ : read_number<size_t>(field);
    const Value* const found =
        index && arguments.is_given(*index) ? &arguments[*index] : named.find(Value::string(field));
    if (found == nullptr) refuse("the field {} of format", excerpt(field));
    text += printed(*found);
    rest.remove_prefix(end + 1);
  }
  return Value::string(text);
}

template <size_t side>
Value column_of(In dict, With /*arguments*/) {
  Values column = pairs_of(dict);
  for (Value& pair : column) {
    pair = Value((*pair.items)[side]);
  }
  return Value::collection(Kind::view, std::move(column));
}

Value get(In dict, With arguments) {
  const Value* const found = dict.find(arguments[0]);
  if (found != nullptr) return *found;
  return arguments.is_given(1) ? arguments[1] : Value::none();
}

Value cycle(In loop, With arguments) {
  if (!loop.is(Kind::loop)) loop.mismatch("a loop");
  if (!arguments.is_given(0)) fail("cycle has no items");
  return arguments[loop.integer % arguments.positional.size()];
}

/// Some templates have such a call on a path that they never take.
Value forbidden(In /*value*/, With /*arguments*/) {
  fail("a template may not change a list or dict");
}

constexpr Builtin method_table[] = {
    {"append", "*", forbidden},
    {"capitalize", "", recased_string<LetterCase::capitalized>},
    {"count", "value", count},
    {"cycle", "*", cycle},
    {"endswith", "suffix", has_affix<true>},
    {"find", "sub", find<false>},
    {"format", "*", formatted},
    {"get", "key, default", get},
    {"items", "", [](In dict, With) { return Value::collection(Kind::view, pairs_of(dict)); }},
    {"join", "iterable", join_with},
    {"keys", "", column_of<0>},
    {"lower", "", recased_string<LetterCase::lower>},
    {"lstrip", "chars", strip<Ends::start>},
    {"pop", "*", forbidden},
    {"removeprefix", "prefix", without_affix<false>},
    {"removesuffix", "suffix", without_affix<true>},
    {"replace", "old, new, count",
     [](In value, With with) {
       return Value::string(replaced(value.as_string(), with[0].as_string(), with[1].as_string(),
                                     with.whole_or(2, -1)));
     }},
    {"rfind", "sub", find<true>},
    {"rsplit", "sep, maxsplit", split_up<true>},
    {"rstrip", "chars", strip<Ends::end>},
    {"split", "sep, maxsplit", split_up<false>},
    {"splitlines", "",
     [](In value, With) { return Value::collection(Kind::list, split_lines(value.as_string())); }},
    {"startswith", "prefix", has_affix<false>},
    // Templates call it on a date, which JSON does not have.
    {"strftime", "*", [](In value, With) -> Value { value.mismatch("a date"); }},
    {"strip", "chars", strip<Ends::both>},
    {"title", "", recased_string<LetterCase::title_method>},
    {"update", "*", forbidden},
    {"upper", "", recased_string<LetterCase::upper>},
    {"values", "", column_of<1>},
};

Value make_range(In /*nothing*/, With arguments) {
  const bool has_start = arguments.is_given(1);
  const int64_t stop = arguments[has_start ? 1 : 0].as_whole();
  const Value step = Value::whole(arguments.whole_or(2, 1));
  if (step.integer == 0) fail("the step of a range is zero");
  Values numbers;
  for (Value at = Value::whole(has_start ? arguments[0].as_whole() : 0);
       step.integer > 0 ? at.integer < stop : at.integer > stop; at = calculate("+", at, step)) {
    if (numbers.size() == longest_range) fail("a range is longer than {}", longest_range);
    numbers.push_back(at);
  }
  return Value::collection(Kind::range, std::move(numbers));
}

Value make_dict(In /*nothing*/, With arguments) {
  if (arguments.is_given(1)) fail("dict takes only one argument without a name");
  Values entries;
  for (In pair : arguments[0].is(Kind::dict) ? pairs_of(arguments[0]) : arguments[0].elements()) {
    const Values sides = pair.elements();
    if (sides.size() != 2) pair.mismatch("a key and its value");
    entries.insert(entries.end(), sides.begin(), sides.end());
  }
  entries.insert(entries.end(), arguments.named.begin(), arguments.named.end());
  return Value::dict(entries);
}

Value local_time(In /*nothing*/, With arguments) {
  const std::string& pattern = arguments[0].as_string();
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  localtime_r(&now, &parts);
  char text[1024];
  const std::string_view result(text, std::strftime(text, sizeof text, pattern.c_str(), &parts));
  // Python has its own meaning for these fields.
  const auto has = [&](std::string_view field) { return pattern.find(field) != std::string::npos; };
  if (has("%f") || has("%z") || has("%Z") || has("%:") || has({"\0", 1}) ||
      result.empty() != pattern.empty() || !text::is_utf8(result)) {
    refuse("the time format {}", excerpt(pattern));
  }
  return Value::string(result);
}

constexpr Builtin function_table[] = {
    {"dict", "*", make_dict},
    // The renderer makes a namespace of the dict.
    {"namespace", "*", make_dict},
    {"raise_exception", "message", [](In, With with) -> Value { fail("{}", printed(with[0])); }},
    {"range", "start, stop, step", make_range},
    {"strftime_now", "format", local_time},
};

}  // namespace

std::span<const Builtin> methods() { return method_table; }
std::span<const Builtin> functions() { return function_table; }

}  // namespace mi::jinja
