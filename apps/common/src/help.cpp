#include "parse.h"

namespace mi::cli {
namespace {

constexpr size_t help_column = 28;
constexpr size_t line_width = 100;

/// A term, and its explanation wrapped in a column beside it.
std::string entry(const std::string& term, std::string_view help) {
  std::string text;
  std::string line = "  " + term;
  const auto finish_line = [&] { text += std::exchange(line, {}) + "\n"; };
  if (line.size() + 2 > help_column) finish_line();
  for (const std::string_view word : split(help, ' ')) {
    if (line.size() + 1 + word.size() > line_width) finish_line();
    line.resize(std::max(line.size() + 1, help_column), ' ');
    line += word;
  }
  finish_line();
  return text;
}

std::string entries(const std::vector<Flag>& flags) {
  std::string text;
  std::string_view heading;
  for (const Flag& flag : flags) {
    if (flag.heading != heading) text += fmt::format("\n{}:\n", flag.heading);
    heading = flag.heading;
    std::string term = join(split(flag.names, ','));
    if (!flag.placeholder.empty()) term += " " + flag.placeholder;
    text += entry(term, flag.help);
  }
  return text;
}

}  // namespace

std::string help_text(const Flags& tool, const Flags& command) {
  const bool is_subcommand = &command != &tool;
  std::string text = "Usage: " + tool.name_;
  if (is_subcommand) text += " " + command.name_;
  if (!command.subcommands_.empty()) text += " COMMAND";
  for (const Flag& flag : command.flags_) {
    if (flag.is_positional()) text += flag.required ? " " + flag.names : " [" + flag.names + "]";
  }
  text += fmt::format(" [FLAG]...\n\n{}\n\n", command.summary_);

  for (const Flags& subcommand : command.subcommands_) {
    text += entry(subcommand.name_, subcommand.summary_);
    text += entries(subcommand.flags_) + "\n";
  }
  if (is_subcommand) text += entries(command.flags_);
  text += entries(tool.flags_);
  text += entry("-h, --help", "Show this help");
  text += entry("--version", "Show the version");

  std::vector<std::string> examples = command.examples_;
  for (const Flags& subcommand : command.subcommands_) {
    examples.insert(examples.end(), subcommand.examples_.begin(), subcommand.examples_.end());
  }
  if (examples.empty()) examples = tool.examples_;
  if (!examples.empty()) text += fmt::format("\nExamples:\n  {}\n", join(examples, "\n  "));
  return text;
}

}  // namespace mi::cli
