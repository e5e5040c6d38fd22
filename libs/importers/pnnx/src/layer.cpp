#include "layer.h"

#include <algorithm>

#include "mi/core/convert.h"

namespace mi::pnnx {
namespace {

constexpr std::pair<std::string_view, DataType> torch_types[] = {
    {"torch.float", DataType::float32}, {"torch.double", DataType::float64},
    {"torch.half", DataType::float16},  {"torch.bfloat16", DataType::bfloat16},
    {"torch.long", DataType::int64},    {"torch.int", DataType::int32},
    {"torch.short", DataType::int16},   {"torch.int8", DataType::int8},
    {"torch.uint8", DataType::uint8},   {"torch.bool", DataType::boolean},
};

constexpr std::string_view operand_roles[] = {"input", "other", "query", "key", "value"};

}  // namespace

Layer::Layer(ImporterContext& context, const Line& line, const ByName<Operand>& operands,
             ByName<ValueId> weights)
    : Builder(context, line.name),
      line_(line),
      operands_(operands),
      weights_(std::move(weights)),
      is_taken_(line.inputs.size()) {
  ignore({"inplace", "memory_format"});
}

bool Layer::is_wanted(size_t output) const {
  return output < line_.outputs.size() && operands_.at(line_.outputs[output]).is_read;
}

const std::optional<Dims>& Layer::declared_output(size_t index) const {
  return operands_.at(line_.outputs[index]).declared;
}

DataType Layer::declared_dtype() const { return operands_.at(line_.outputs[0]).declared_dtype; }

const Operand& Layer::operand(size_t index) {
  static const Operand missing = {.values = {ValueId()}};
  if (index >= line_.inputs.size()) {
    fail(invalid("it needs at least {} inputs, but has {}", index + 1, line_.inputs.size()));
    return missing;
  }
  is_taken_[index] = true;
  return operands_.at(line_.inputs[index]);
}

ValueId Layer::input(size_t index) {
  const Operand& found = operand(index);
  if (!found.is_tuple) return found.values[0];
  return fail(unsupported("input {} is a tuple, not a tensor", index));
}

Values Layer::remaining_inputs() {
  Values found;
  for (size_t index = 0; index < is_taken_.size(); ++index) {
    const auto is_argument = [&](const auto& role) {
      return role.second == line_.inputs[index] && !asked_.contains(role.first) &&
             std::ranges::count(operand_roles, role.first) == 0;
    };
    if (is_taken_[index] || std::ranges::any_of(line_.roles, is_argument)) continue;
    found.push_back(input(index));
  }
  return found;
}

std::optional<std::string_view> Layer::parameter(std::string_view key) {
  asked_.insert(key);
  if (line_.roles.contains(key)) {
    const Operand& given = operands_.at(line_.roles.at(key));
    if (given.is_tuple) fail(unsupported("\"{}\" is a tuple", key));
    if (given.is_string()) return given.text;
  }
  if (!line_.parameters.contains(key) || written(key) == "None") return std::nullopt;
  return written(key);
}

ValueId Layer::given_tensor(std::string_view key) {
  const bool is_first_time = asked_.insert(key).second;
  if (weights_.contains(key)) return weights_.at(key);
  if (!line_.roles.contains(key)) return {};

  // One operand may fill several slots, each under another role.
  const std::string_view name = line_.roles.at(key);
  for (size_t index = is_taken_.size(); is_first_time && index-- > 0;) {
    if (line_.inputs[index] == name && !is_taken_[index]) return input(index);
  }
  return operands_.at(name).is_tuple ? ValueId() : operands_.at(name).values[0];
}

void Layer::fail_as_missing(std::string_view key) { fail(invalid("it has no \"{}\"", key)); }

void Layer::fail_as_not(std::string_view key, std::string_view kind) {
  fail(invalid("\"{}\" must be {}, but is {}", key, kind, quoted(parameter(key).value_or("not"))));
}

std::string_view Layer::written(std::string_view key) const {
  const auto found = line_.parameters.find(key);
  return found == line_.parameters.end() ? "" : found->second;
}

bool Layer::has(std::string_view key) {
  const Operand* given = line_.roles.contains(key) ? &operands_.at(line_.roles.at(key)) : nullptr;
  const bool is_written =
      line_.parameters.contains(key) && written(key) != "None" && !list_items(written(key)).empty();
  // A string has no value, but it is not None.
  const bool is_given =
      given != nullptr && (given->is_tuple || given->values[0] || given->is_string());
  if (is_written || is_given || weights_.contains(key)) return true;
  given_tensor(key);
  return false;
}

ValueId Layer::literal(std::string_view text) {
  if (text == "True" || text == "False") return number(Tensor::scalar(text == "True"));
  if (const auto whole = parse_integer(text)) return number(Tensor::scalar(*whole));
  if (const auto real = parse_real(text)) return number(Tensor::scalar(*real));
  return {};
}

ValueId Layer::optional_tensor(std::string_view key) {
  if (const ValueId given = given_tensor(key)) return given;
  const auto text = parameter(key);
  const ValueId scalar = text ? literal(*text) : ValueId();
  if (text && !scalar) fail_as_not(key, "a number");
  return scalar;
}

ValueId Layer::tensor(std::string_view key) {
  if (!has(key)) fail_as_missing(key);
  return optional_tensor(key);
}

ValueId Layer::tensor(std::string_view key, size_t position) {
  return has(key) || position >= line_.inputs.size() ? tensor(key) : input(position);
}

ValueId Layer::weight(std::string_view key, ValueId like) {
  const ValueId given = optional_tensor(key);
  return given ? cast(given, dtype(like)) : given;
}

ValueId Layer::bias(ValueId like) {
  if (given_tensor("bias")) return weight("bias", like);
  if (flag("bias", false)) fail(invalid("it has bias=True, but no @bias"));
  return {};
}

ValueId Layer::sizes(std::string_view key) {
  ValueId given = given_tensor(key);
  if (!given && !parameter(key) && line_.inputs.size() == 2 && !is_taken_[1]) given = input(1);
  if (!given) return list(integers(key));
  return cast(rank(given) == 0 ? unsqueeze(given, {0}) : given, DataType::int64);
}

bool Layer::flag(std::string_view key, bool fallback) {
  const std::string_view word = text(key, fallback ? "True" : "False");
  if (word != "True" && word != "False") fail_as_not(key, "True or False");
  return word == "True";
}

std::string_view Layer::text(std::string_view key, std::optional<std::string_view> fallback) {
  if (given_tensor(key)) fail(unsupported("\"{}\" must be known at import", key));
  if (const auto word = parameter(key)) return *word;
  if (!fallback) fail_as_missing(key);
  return fallback.value_or("");
}

int64_t Layer::integer(std::string_view key, std::optional<int64_t> fallback) {
  return per_axis(key, 1, fallback)[0];
}

double Layer::real(std::string_view key, std::optional<double> fallback) {
  if (fallback && !has(key)) return *fallback;
  const std::vector<double> numbers = reals(key);
  if (numbers.size() != 1) fail_as_not(key, "one number");
  return ok() ? numbers[0] : 1;
}

Integers Layer::integers(std::string_view key) {
  if (const ValueId given = given_tensor(key)) {
    const std::optional<Dims> elements = known_elements(given);
    if (const auto numbers = elements ? numbers_of(*elements) : std::nullopt) return *numbers;
  }
  Integers numbers;
  for (const std::string_view item : list_items(text(key))) {
    const std::optional<int64_t> number = parse_integer(item);
    if (!number) fail_as_not(key, "whole numbers");
    numbers.push_back(number.value_or(0));
  }
  return numbers;
}

std::vector<double> Layer::reals(std::string_view key) {
  if (const Tensor& known = value(given_tensor(key)).data; known.defined()) {
    return elements_as<double>(known);
  }
  std::vector<double> numbers;
  for (const std::string_view item : list_items(text(key))) {
    const std::optional<double> number = parse_real(item);
    if (!number) fail_as_not(key, "numeric");
    numbers.push_back(number.value_or(0));
  }
  return numbers;
}

Integers Layer::per_axis(std::string_view key, int64_t count, std::optional<int64_t> fallback) {
  Integers numbers = fallback && !has(key) ? Integers{*fallback} : integers(key);
  if (numbers.size() == 1) numbers.assign(count, int64_t{numbers[0]});
  if (std::ssize(numbers) != count) {
    fail_as_not(key, count == 1 ? "one number" : fmt::format("{} numbers", count));
  }
  // Past this, a number is no size or index, and sums of a few of them could overflow.
  for (int64_t& number : numbers) {
    number = std::clamp(number, -max_elements, max_elements);
  }
  return ok() ? numbers : Integers(count, 1);
}

DataType Layer::element_type(DataType fallback) {
  if (!has("dtype")) return declared_dtype() == DataType::undefined ? fallback : declared_dtype();
  for (const auto& [name, dtype] : torch_types) {
    if (text("dtype") == name) return dtype;
  }
  fail(unsupported("dtype {} is not supported", quoted(text("dtype"))));
  return fallback;
}

void Layer::refuse_leftovers() {
  const auto refuse = [&](const auto& arguments) {
    for (const auto& argument : arguments) {
      if (asked_.contains(argument.first)) continue;
      fail(unsupported("the argument {} is not supported", quoted(argument.first)));
    }
  };
  refuse(line_.parameters);
  refuse(weights_);
  if (const auto left = std::ranges::count(is_taken_, false); left > 0) {
    fail(unsupported("{} of its {} inputs have no known meaning", left, is_taken_.size()));
  }
}

}  // namespace mi::pnnx
