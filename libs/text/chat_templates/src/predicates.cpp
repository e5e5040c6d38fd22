// Jinja's tests, as in `x is defined`.

#include "builtins.h"
#include "operators.h"

namespace mi::jinja {
namespace {

template <Kind... kinds>
Value is_of(In value, With /*arguments*/) {
  return Value::boolean((value.is(kinds) || ...));
}

template <char... symbol>
Value compares(In value, With arguments) {
  if (!arguments.is_given(0)) fail("a test has nothing to compare with");
  return Value::boolean(compare(std::string{symbol...}, value, arguments[0]));
}

Value leaves(In value, In divisor, int64_t rest) {
  return Value::boolean(calculate("%", value, divisor).integer == rest);
}

Value is_same(In value, In other) {
  if (!other.is(Kind::none) && !other.is(Kind::boolean)) {
    refuse("sameas with anything but true, false or none");
  }
  return Value::boolean(value.kind == other.kind && value.integer == other.integer);
}

using enum Kind;

constexpr Builtin predicate_table[] = {
    {"defined", "", [](In value, With) { return Value::boolean(!value.is(undefined)); }},
    {"undefined", "", is_of<undefined>},
    {"none", "", is_of<none>},
    {"boolean", "", is_of<boolean>},
    {"integer", "", is_of<integer>},
    {"float", "", is_of<real>},
    {"number", "", is_of<boolean, integer, real>},
    {"string", "", is_of<string, markup>},
    {"mapping", "", is_of<dict>},
    {"sequence", "", is_of<undefined, string, markup, list, tuple, range, dict>},
    {"iterable", "",
     is_of<undefined, string, markup, list, tuple, range, dict, view, generator, loop>},
    {"callable", "", is_of<undefined, loop, macro, function>},
    {"true", "", [](In value, With) { return is_same(value, Value::boolean(true)); }},
    {"false", "", [](In value, With) { return is_same(value, Value::boolean(false)); }},
    {"sameas", "other", [](In value, With with) { return is_same(value, with[0]); }},
    {"even", "", [](In value, With) { return leaves(value, Value::whole(2), 0); }},
    {"odd", "", [](In value, With) { return leaves(value, Value::whole(2), 1); }},
    {"divisibleby", "num", [](In value, With with) { return leaves(value, with[0], 0); }},
    {"in", "seq", compares<'i', 'n'>},
    {"==", "other", compares<'=', '='>},
    {"eq", "other", compares<'=', '='>},
    {"equalto", "other", compares<'=', '='>},
    {"!=", "other", compares<'!', '='>},
    {"ne", "other", compares<'!', '='>},
    {"<", "other", compares<'<'>},
    {"lt", "other", compares<'<'>},
    {"lessthan", "other", compares<'<'>},
    {"<=", "other", compares<'<', '='>},
    {"le", "other", compares<'<', '='>},
    {">", "other", compares<'>'>},
    {"gt", "other", compares<'>'>},
    {"greaterthan", "other", compares<'>'>},
    {">=", "other", compares<'>', '='>},
    {"ge", "other", compares<'>', '='>},
};

}  // namespace

std::span<const Builtin> tests() { return predicate_table; }

}  // namespace mi::jinja
