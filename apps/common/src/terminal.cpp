#include "mi/cli/terminal.h"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "mi/cli/log.h"
#include "mi/core/file.h"
#include "mi/core/output_file.h"

namespace mi::cli {
namespace {

std::string_view environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

bool obeys_escapes(StandardStream stream) {
  return is_terminal(stream) && environment("TERM") != "dumb";
}

void redraw_line(const std::string& text) { std::fputs(("\r" + text + "\x1b[K").c_str(), stderr); }

}  // namespace

bool is_terminal(StandardStream stream) { return isatty(static_cast<int>(stream)) != 0; }

bool uses_color(StandardStream stream) {
  return obeys_escapes(stream) && environment("NO_COLOR").empty();
}

Status print(std::string_view text) { return write_file("-", text); }

Status refuse_binary_on_terminal(const std::string& path) {
  if (path != "-" || !is_terminal(StandardStream::output)) return {};
  return usage_error(
      "binary output would garble the terminal; redirect it, or name a file with -o");
}

ProgressBar::ProgressBar(std::string label)
    : label_(std::move(label)),
      enabled_(obeys_escapes(StandardStream::error) && is_logged(LogLevel::note)),
      last_change_(std::chrono::steady_clock::now()) {}

ProgressBar::~ProgressBar() {
  if (drawn_) redraw_line("");
}

void ProgressBar::update(int64_t done, int64_t total) {
  constexpr std::chrono::milliseconds interval(100);
  constexpr int width = 30;
  if (!enabled_ || total <= 0) return;
  const auto now = std::chrono::steady_clock::now();
  if (now - last_change_ < interval) return;
  last_change_ = now;
  drawn_ = true;
  const double share = std::clamp(static_cast<double>(done) / total, 0.0, 1.0);
  const std::string bar(static_cast<size_t>(share * width), '#');
  redraw_line(fmt::format("{} [{:<{}}] {:3.0f}%", label_, bar, width, share * 100));
}

}  // namespace mi::cli
