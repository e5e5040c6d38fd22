#pragma once

#include <functional>
#include <list>
#include <optional>
#include <string>
#include <vector>

#include "mi/core/status.h"

namespace mi::cli {

// Each reads the whole of `text`, or fails as wrong usage.
Status read_value(std::string_view text, std::string& value);
Status read_value(std::string_view text, int& value);
Status read_value(std::string_view text, int64_t& value);
Status read_value(std::string_view text, double& value);

template <class T>
Status read_value(std::string_view text, std::optional<T>& value) {
  return read_value(text, value.emplace());
}

template <class T>
Status read_value(std::string_view text, std::vector<T>& values) {
  return read_value(text, values.emplace_back());
}

struct Flag {
  /// "-o,--output", or "MODEL" for an argument that is told by its position.
  std::string names;
  /// What the help calls its value. Empty if it takes none.
  std::string placeholder;
  std::string help;
  /// Called each time that the flag is given.
  std::function<Status(std::string_view text)> read;
  /// The group that the help lists it in. Empty for none.
  std::string heading;
  bool required = false;
  bool given = false;

  bool is_positional() const { return !names.starts_with('-'); }
};

/// The flags of a tool, or of one of its subcommands. Each stores into a variable of the caller's,
/// whose value beforehand is the default. Help lists them in the order of declaration.
class Flags {
 public:
  Flags(std::string name, std::string summary);

  /// The help lists the flags that are declared from now on under this heading.
  void heading(std::string text) { heading_ = std::move(text); }
  bool has_headings() const { return !heading_.empty(); }

  void positional(std::string name, std::string& target, std::string help);
  void optional_positional(std::string name, std::string& target, std::string help);

  /// A flag without a value, which sets `target`.
  void toggle(std::string names, bool& target, std::string help);

  /// A flag with a value. A vector gathers every use; otherwise the last one counts.
  template <class T>
  void option(std::string names, std::string placeholder, T& target, std::string help) {
    const auto read = [&target](std::string_view text) { return read_value(text, target); };
    custom(std::move(names), std::move(placeholder), read, std::move(help));
  }

  /// The same for a number that may not be below `least`.
  template <class T, class Number>
  void at_least(std::string names, std::string placeholder, T& target, Number least,
                std::string help) {
    const auto read = [&target, least](std::string_view text) -> Status {
      double number = 0;
      MI_TRY(read_value(text, target));
      MI_TRY(read_value(text, number));
      return number < least ? usage_error("must be at least {}, not {}", least, text) : Status();
    };
    custom(std::move(names), std::move(placeholder), read, std::move(help));
  }

  /// A flag whose value is a list with commas, each use of which adds to `target`.
  template <class T>
  void list(std::string names, std::string placeholder, std::vector<T>& target, std::string help) {
    const auto read = [&target](std::string_view text) -> Status {
      if (trim(text).empty()) return usage_error("the list is empty");
      for (const std::string_view item : split(text, ',')) {
        MI_TRY(read_value(item, target));
      }
      return {};
    };
    custom(std::move(names), std::move(placeholder), read, std::move(help));
  }

  /// A flag whose value is one of `choices`, which are written "table|csv|json".
  void choice(std::string names, const std::string& choices, std::string& target, std::string help);

  /// A flag that `read` handles. An error from it gets the flag's name in front.
  void custom(std::string names, std::string placeholder,
              std::function<Status(std::string_view text)> read, std::string help);

  /// If there are any subcommands, the user must name one.
  Flags& subcommand(std::string name, std::string summary);

  /// Adds a command line to the end of the help.
  void example(std::string command) { examples_.push_back(std::move(command)); }

  // After parsing.

  /// Whether the user gave the flag that has this among its names.
  bool given(std::string_view name) const;
  /// Whether the user named this subcommand.
  bool chosen() const { return chosen_; }

  const std::string& name() const { return name_; }

 private:
  friend class Parser;
  friend std::string help_text(const Flags& tool, const Flags& command);

  std::string name_;
  std::string summary_;
  std::string heading_;
  std::vector<Flag> flags_;
  std::list<Flags> subcommands_;
  std::vector<std::string> examples_;
  bool chosen_ = false;
};

}  // namespace mi::cli
