#include <algorithm>
#include <cmath>

#include "builtins.h"
#include "mi/core/parse.h"
#include "mi/io/excerpt.h"
#include "operators.h"
#include "printing.h"
#include "python_strings.h"

namespace mi::jinja {
namespace {

/// The subject of a filter that works on text. On markup, Jinja would give markup.
std::string text_of(In value) { return value.is_text() ? value.as_string() : printed(value); }

template <LetterCase wanted>
Value recased(In value, With /*arguments*/) {
  return Value::string(in_case(text_of(value), wanted));
}

/// Follows a path such as "function.name". None and undefined lead to `value` itself.
Value follow(Value value, In path) {
  if (path.is(Kind::none) || path.is(Kind::undefined)) return value;
  if (!path.is_text()) return item_of(value, path);
  for (In part : split_text(path.as_string(), Value::string("."), -1, false)) {
    const std::optional<uint32_t> index = read_number<uint32_t>(*part.text);
    value = item_of(value, index ? Value::whole(*index) : part);
  }
  return value;
}

Values keys_of(Values items, In path, In is_case_sensitive) {
  for (Value& item : items) {
    item = follow(item, path);
    if (item.is_text() && !is_case_sensitive.is_true()) item = recased<LetterCase::lower>(item, {});
  }
  return items;
}

/// The arguments from `first` on, for the filter or test that the one before them names.
Arguments passed_on(With arguments, size_t first) {
  Arguments rest = arguments;
  rest.positional.erase(rest.positional.begin(),
                        rest.positional.begin() + std::min(first, rest.positional.size()));
  return rest;
}

Value with_default(In value, With arguments) {
  const bool is_missing = value.is(Kind::undefined) || (arguments[1].is_true() && !value.is_true());
  if (!is_missing) return value;
  return arguments.is_given(0) ? arguments[0] : Value::string("");
}

Value escaped(In value, With /*arguments*/) {
  return value.is(Kind::markup) ? value : Value::string(html_escaped(printed(value)), Kind::markup);
}

Value length_of(In value, With /*arguments*/) { return Value::whole(value.length()); }

template <bool is_first>
Value at_end(In value, With /*arguments*/) {
  if (!is_first && value.is(Kind::generator)) value.mismatch("something with a last item");
  const Values items = value.elements();
  if (items.empty()) return Value::undefined("the item of an empty sequence");
  return is_first ? items.front() : items.back();
}

Value joined(In value, With arguments) {
  const std::string separator = printed(arguments[0]);
  const Values items = value.elements();
  std::string text;
  for (In item : items) {
    if (&item != items.data()) append(text, separator);
    text += printed(follow(item, arguments[1]));
  }
  return Value::string(text);
}

Value mapped(In value, With arguments) {
  Values items = value.is_true() ? value.elements() : Values();
  if (arguments.is_given(0)) {
    if (arguments[0].as_string() == "map") refuse("mapping the filter map");
    const Builtin& filter = builtin_named(Family::filter, arguments[0].as_string());
    for (Value& item : items) {
      item = filter.call(item, passed_on(arguments, 1));
    }
  } else {
    constexpr std::string_view parameters[] = {"attribute", "default"};
    Arguments bound = arguments;
    bound.bind("map", parameters);
    if (!bound.is_given(0)) fail("map needs a filter or an attribute");
    for (Value& item : items) {
      item = follow(item, bound[0]);
      if (item.is(Kind::undefined) && bound.has(1)) item = bound[1];
    }
  }
  return Value::collection(Kind::generator, std::move(items));
}

Value selected(In value, With arguments, bool has_path, bool wanted) {
  const size_t test = has_path ? 1 : 0;
  Values items = value.is_true() ? value.elements() : Values();
  std::erase_if(items, [&](In item) {
    Value verdict = has_path ? follow(item, arguments[0]) : item;
    if (arguments.is_given(test)) {
      verdict = builtin_named(Family::test, arguments[test].as_string())
                    .call(verdict, passed_on(arguments, test + 1));
    }
    return verdict.is_true() != wanted;
  });
  return Value::collection(Kind::generator, std::move(items));
}

Value sorted(In value, With arguments) {
  if (printed(arguments[2]).find(',') != std::string::npos) refuse("sorting by several attributes");
  const Values items = value.elements();
  const Values keys = keys_of(items, arguments[2], arguments[1]);
  return Value::collection(Kind::list, sorted_by(items, keys, arguments[0].is_true()));
}

Value sorted_pairs(In value, With arguments) {
  const Values pairs = pairs_of(value);
  const bool by_value = arguments.has(1) && arguments[1].as_string() == "value";
  const Values keys = keys_of(pairs, Value::whole(by_value ? 1 : 0), arguments[0]);
  return Value::collection(Kind::list, sorted_by(pairs, keys, arguments[2].is_true()));
}

template <bool is_largest>
Value extreme(In value, With arguments) {
  const Values items = value.elements();
  if (items.empty()) return Value::undefined("the item of an empty sequence");
  return sorted_by(items, keys_of(items, arguments[1], arguments[0]), is_largest)[0];
}

Value distinct(In value, With arguments) {
  const Values items = value.elements();
  const Values keys = keys_of(items, arguments[1], arguments[0]);
  Values kept;
  for (size_t i = 0; i < items.size(); ++i) {
    const auto is_same = [&](In key) { return are_equal(key, keys[i]); };
    if (std::ranges::none_of(std::span(keys).first(i), is_same)) kept.push_back(items[i]);
  }
  return Value::collection(Kind::generator, std::move(kept));
}

Value reversed(In value, With /*arguments*/) {
  if (value.is_text()) return slice_of(value, Value::none(), Value::none(), Value::whole(-1));
  Values items = value.elements();
  std::ranges::reverse(items);
  return Value::collection(value.is(Kind::generator) ? Kind::list : Kind::generator, items);
}

Value summed(In value, With arguments) {
  Value sum = arguments.is_given(1) ? arguments[1] : Value::whole(0);
  for (In item : value.elements()) {
    sum = calculate("+", sum, follow(item, arguments[0]));
    // Python's releases differ in how they round.
    if (sum.is(Kind::real)) refuse("a sum of floats");
  }
  return sum;
}

/// A number, or the one that a string spells. None if there is no such number.
Value number_in(In value) {
  if (value.is(Kind::undefined)) value.mismatch("a number");
  if (!value.is_text()) return value.is_number() ? value : Value::none();
  const std::string_view text = stripped(value.as_string(), Ends::both);
  if (const auto whole = read_number<int64_t>(text)) return Value::whole(*whole);
  if (const auto real = read_number<double>(text)) return Value::fraction(*real);
  // Python reads more spellings, such as +1, 1_000 and the digits of other scripts.
  const auto may_be_digit = [](char byte) {
    return (byte & 0x80) != 0 || (byte >= '0' && byte <= '9');
  };
  if (std::ranges::any_of(text, may_be_digit)) refuse("reading {} as a number", excerpt(text));
  return Value::none();
}

Value as_integer(In value, With arguments) {
  const Value number = number_in(value);
  if (number.is(Kind::none)) return arguments.is_given(0) ? arguments[0] : Value::whole(0);
  if (number.is_whole()) return Value::whole(number.integer);
  if (!(std::abs(number.real) < 0x1p63)) refuse("{} as an integer", number.real);
  return Value::whole(static_cast<int64_t>(number.real));
}

Value as_float(In value, With arguments) {
  const Value number = number_in(value);
  if (number.is(Kind::none)) return arguments.is_given(0) ? arguments[0] : Value::fraction(0);
  return Value::fraction(number.as_real());
}

/// A string, or a number of spaces.
std::string indentation(In width) {
  return (width.is_text() ? width : calculate("*", Value::string(" "), width)).as_string();
}

Value indented(In value, With arguments) {
  const std::string indent = indentation(arguments.is_given(0) ? arguments[0] : Value::whole(4));
  const Values lines = split_lines(value.as_string() + "\n");
  std::string text;
  for (In line : lines) {
    const bool is_first = &line == lines.data();
    if (!is_first) text += '\n';
    if (is_first ? arguments[1].is_true() : line.is_true() || arguments[2].is_true()) {
      append(text, indent);
    }
    text += *line.text;
  }
  return Value::string(text);
}

/// Transformers' own, which leaves HTML alone and keeps the order of keys.
Value to_json(In value, With arguments) {
  JsonStyle style{.is_ascii = arguments[0].is_true(), .sorts_keys = arguments[3].is_true()};
  if (arguments.has(1)) {
    style.indent = indentation(arguments[1]);
    style.after_item.pop_back();  // No space ends a line.
  }
  if (arguments.has(2)) {
    style.after_item = item_of(arguments[2], Value::whole(0)).as_string();
    style.after_key = item_of(arguments[2], Value::whole(1)).as_string();
  }
  return Value::string(as_json(value, style));
}

constexpr Builtin filter_table[] = {
    {"abs", "",
     [](In value, With) {
       return calculate("*", value, Value::whole(std::signbit(value.as_real()) ? -1 : 1));
     }},
    {"capitalize", "", recased<LetterCase::capitalized>},
    {"count", "", length_of},
    {"d", "default_value, boolean", with_default},
    {"default", "default_value, boolean", with_default},
    {"dictsort", "case_sensitive, by, reverse", sorted_pairs},
    {"e", "", escaped},
    {"escape", "", escaped},
    {"first", "", at_end<true>},
    {"float", "default", as_float},
    {"indent", "width, first, blank", indented},
    {"int", "default", as_integer},
    {"items", "",
     [](In value, With) {
       return Value::collection(Kind::generator,
                                value.is(Kind::undefined) ? Values() : pairs_of(value));
     }},
    {"join", "d, attribute", joined},
    {"last", "", at_end<false>},
    {"length", "", length_of},
    {"list", "", [](In value, With) { return Value::collection(Kind::list, value.elements()); }},
    {"lower", "", recased<LetterCase::lower>},
    {"map", "*", mapped},
    {"max", "case_sensitive, attribute", extreme<true>},
    {"min", "case_sensitive, attribute", extreme<false>},
    {"reject", "*", [](In value, With with) { return selected(value, with, false, false); }},
    {"rejectattr", "*", [](In value, With with) { return selected(value, with, true, false); }},
    {"replace", "old, new, count",
     [](In value, With with) {
       return Value::string(
           replaced(printed(value), printed(with[0]), printed(with[1]), with.whole_or(2, -1)));
     }},
    {"reverse", "", reversed},
    {"safe", "", [](In value, With) { return Value::string(printed(value), Kind::markup); }},
    {"select", "*", [](In value, With with) { return selected(value, with, false, true); }},
    {"selectattr", "*", [](In value, With with) { return selected(value, with, true, true); }},
    {"sort", "reverse, case_sensitive, attribute", sorted},
    {"string", "",
     [](In value, With) { return value.is_text() ? value : Value::string(printed(value)); }},
    {"sum", "attribute, start", summed},
    {"title", "", recased<LetterCase::title_filter>},
    {"tojson", "ensure_ascii, indent, separators, sort_keys", to_json},
    {"trim", "chars",
     [](In value, With with) {
       return Value::string(stripped(printed(value), Ends::both, with[0]),
                            value.is(Kind::markup) ? Kind::markup : Kind::string);
     }},
    {"unique", "case_sensitive, attribute", distinct},
    {"upper", "", recased<LetterCase::upper>},
};

}  // namespace

std::span<const Builtin> filters() { return filter_table; }

}  // namespace mi::jinja
