#pragma once

#include <chrono>
#include <string>
#include <string_view>

#include "mi/core/status.h"

namespace mi::cli {

enum class StandardStream { output = 1, error = 2 };

bool is_terminal(StandardStream stream);

/// Only on a terminal that is not "dumb", and not if NO_COLOR is set.
bool uses_color(StandardStream stream);

/// Writes to standard output at once, with no buffer between.
Status print(std::string_view text);

/// Fails as wrong usage if `path` is "-" and standard output is a terminal.
Status refuse_binary_on_terminal(const std::string& path);

/// A bar on standard error, which is wiped at the end. It shows only on a terminal, without -q,
/// and for work that takes long enough to notice.
class ProgressBar {
 public:
  explicit ProgressBar(std::string label);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  void update(int64_t done, int64_t total);

 private:
  std::string label_;
  bool enabled_;
  bool drawn_ = false;
  std::chrono::steady_clock::time_point last_change_;
};

}  // namespace mi::cli
