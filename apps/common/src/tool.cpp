#include "mi/cli/tool.h"

#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <new>

#include "memory_limit.h"
#include "mi/cli/log.h"
#include "mi/cli/terminal.h"
#include "mi/core/descriptor.h"
#include "mi/core/file_roles.h"
#include "mi/core/version.h"
#include "parse.h"

namespace mi::cli {
namespace {

/// For where nothing may be allocated.
constinit const char* tool_name = "";

/// Safe in a signal handler, and when memory has run out.
void report_without_allocating(std::string_view message) {
  for (const std::string_view piece : {std::string_view(tool_name), {": "}, message, {"\n"}}) {
    if (write(STDERR_FILENO, piece.data(), piece.size()) < 0) return;
  }
}

/// Otherwise the next file to be opened would stand in for a closed stream.
void block_closed_streams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0) block_descriptor(stream);
  }
}

void set_up_signals() {
  // A parent that ignores SIGPIPE would otherwise turn a closed pipe into an error message.
  std::signal(SIGPIPE, SIG_DFL);
  // A limit on file size then fails the write, which cleans up after itself.
  std::signal(SIGXFSZ, SIG_IGN);
  // A parent that ignores SIGCHLD would keep a tool from learning how its own children end.
  std::signal(SIGCHLD, SIG_DFL);
  std::signal(SIGBUS, [](int) {
    report_without_allocating("a file was cut short or became unreadable while it was in use");
    _exit(static_cast<int>(ErrorCode::system));
  });
}

/// While it lives, a call of `exit` gives the code for a failure of the system. OpenMP exits with 1
/// when it cannot start a thread, which a script would take for a difference that was found.
class ExitGuard {
 public:
  ExitGuard() {
    is_active = true;
    std::atexit([] {
      if (!is_active) return;
      report_without_allocating("a library gave up, most likely for want of memory or threads");
      _exit(static_cast<int>(ErrorCode::system));
    });
  }
  ExitGuard(const ExitGuard&) = delete;
  ExitGuard& operator=(const ExitGuard&) = delete;
  ~ExitGuard() { is_active = false; }

 private:
  static inline bool is_active = false;
};

Result<Outcome> parse_and_work(Flags& flags, int argc, const char* const* argv,
                               FunctionRef<Result<Outcome>()> work) {
  bool verbose = false;
  bool quiet = false;
  if (flags.has_headings()) flags.heading("General");
  flags.custom("--max-memory", "SIZE", limit_memory,
               "Fail rather than allocate more than this, such as 512M or 2G");
  flags.toggle("-v,--verbose", verbose, "Log each stage to standard error");
  flags.toggle("-q,--quiet", quiet, "Log only errors");
  configure_log(flags.name(), LogLevel::note);
  MI_ASSIGN(const Request request, parse(flags, argc, argv));
  if (verbose) configure_log(flags.name(), LogLevel::detail);
  if (quiet) configure_log(flags.name(), LogLevel::error);

  if (request.kind == Request::Kind::work) return work();
  MI_TRY(print(request.kind == Request::Kind::help
                   ? help_text(flags, *request.command)
                   : fmt::format("{} {}\n", flags.name(), version())));
  return Outcome::done;
}

}  // namespace

int run_tool(Flags& flags, int argc, const char* const* argv, FunctionRef<Result<Outcome>()> work) {
  tool_name = flags.name().c_str();
  block_closed_streams();
  keep_file_roles_apart();
  set_up_signals();
  // OpenBLAS would start its threads as it loads, and hang if they get no memory. Its backend
  // starts those that it needs.
  setenv("OPENBLAS_NUM_THREADS", "1", /*replace=*/1);
  const ExitGuard exit_guard;
  try {
    const Result<Outcome> outcome = parse_and_work(flags, argc, argv, work);
    if (outcome.ok()) return static_cast<int>(*outcome);
    log(LogLevel::error, outcome.status().message());
    return static_cast<int>(outcome.status().code());
  } catch (const std::bad_alloc&) {
    report_without_allocating("out of memory");
  } catch (const std::exception& error) {
    log(LogLevel::error, error.what());
  }
  return static_cast<int>(ErrorCode::system);
}

}  // namespace mi::cli
