#include "mi/cli/flags.h"

#include <algorithm>
#include <charconv>
#include <cmath>

namespace mi::cli {
namespace {

template <class Number>
Status read_number(std::string_view text, Number& value, std::string_view kind) {
  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value);
  if (error == std::errc::result_out_of_range) return usage_error("{} is out of range", text);
  if (error != std::errc() || stop != end || std::isnan(value)) {
    return usage_error("\"{}\" is not {}", text, kind);
  }
  return {};
}

bool is_among(std::string_view item, std::string_view list, char separator) {
  const std::vector<std::string_view> items = split(list, separator);
  return std::find(items.begin(), items.end(), item) != items.end();
}

}  // namespace

Status read_value(std::string_view text, std::string& value) {
  value = text;
  return {};
}

Status read_value(std::string_view text, int& value) {
  return read_number(text, value, "a whole number");
}

Status read_value(std::string_view text, int64_t& value) {
  return read_number(text, value, "a whole number");
}

Status read_value(std::string_view text, double& value) {
  return read_number(text, value, "a number");
}

Flags::Flags(std::string name, std::string summary)
    : name_(std::move(name)), summary_(std::move(summary)) {}

void Flags::positional(std::string name, std::string& target, std::string help) {
  optional_positional(std::move(name), target, std::move(help));
  flags_.back().required = true;
}

void Flags::optional_positional(std::string name, std::string& target, std::string help) {
  option(std::move(name), "", target, std::move(help));
}

void Flags::toggle(std::string names, bool& target, std::string help) {
  const auto read = [&target](std::string_view) {
    target = true;
    return Status();
  };
  custom(std::move(names), "", read, std::move(help));
}

void Flags::choice(std::string names, const std::string& choices, std::string& target,
                   std::string help) {
  const auto read = [&target, choices](std::string_view text) {
    if (is_among(text, choices, '|')) return read_value(text, target);
    return usage_error("\"{}\" is not one of {}", text, join(split(choices, '|')));
  };
  custom(std::move(names), choices, read, std::move(help));
}

void Flags::custom(std::string names, std::string placeholder,
                   std::function<Status(std::string_view text)> read, std::string help) {
  flags_.push_back(
      {std::move(names), std::move(placeholder), std::move(help), std::move(read), heading_});
}

Flags& Flags::subcommand(std::string name, std::string summary) {
  return subcommands_.emplace_back(std::move(name), std::move(summary));
}

bool Flags::given(std::string_view name) const {
  return std::any_of(flags_.begin(), flags_.end(), [&](const Flag& flag) {
    return flag.given && is_among(name, flag.names, ',');
  });
}

}  // namespace mi::cli
