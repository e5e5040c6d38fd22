#include "mi/cli/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/ansicolor_sink.h>

#include "mi/cli/terminal.h"
#include "mi/core/names.h"

namespace mi::cli {
namespace {

constinit LogLevel threshold = LogLevel::note;

std::string& tool_name() {
  static std::string name;
  return name;
}

spdlog::logger make_logger() {
  const auto mode =
      uses_color(StandardStream::error) ? spdlog::color_mode::always : spdlog::color_mode::never;
  spdlog::logger logger(tool_name(),
                        std::make_shared<spdlog::sinks::ansicolor_stderr_sink_mt>(mode));
  logger.set_level(spdlog::level::debug);
  logger.set_pattern("%^%n:%$ %v");
  return logger;
}

spdlog::level::level_enum spdlog_level(LogLevel level) {
  switch (level) {
    case LogLevel::error: return spdlog::level::err;
    case LogLevel::warning: return spdlog::level::warn;
    case LogLevel::note: return spdlog::level::info;
    default: return spdlog::level::debug;
  }
}

}  // namespace

void configure_log(std::string tool, LogLevel most_verbose) {
  tool_name() = std::move(tool);
  threshold = most_verbose;
}

bool is_logged(LogLevel level) { return level <= threshold; }

void log(LogLevel level, std::string_view message) {
  if (!is_logged(level)) return;
  // Made on first use: most runs log nothing.
  static spdlog::logger logger = make_logger();
  const std::string line = (level == LogLevel::warning ? "warning: " : "") + printable(message);
  logger.log(spdlog_level(level), spdlog::string_view_t(line));
}

}  // namespace mi::cli
