#include "mi/report/graphviz.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>

#include "mi/core/descriptor.h"

namespace mi::report {
namespace {

/// As in a shell.
constexpr int not_found = 127;

/// Standard input, output and error. They are files in memory, so neither side can block the other.
using Streams = std::array<Descriptor, 3>;

Status cannot_run() { return system_failure("cannot run Graphviz: {}", std::strerror(errno)); }

[[noreturn]] void become_dot(const Streams& streams, const char* format_flag) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);  // A layout can take hours, which nobody would wait for.
  for (int number = 0; number < std::ssize(streams); ++number) {
    dup2(streams[number].number(), number);
  }
  execlp("dot", "dot", format_flag, nullptr);
  _exit(not_found);
}

Result<std::string> contents_of(const Descriptor& file) {
  std::string bytes(lseek(file.number(), 0, SEEK_END), '\0');
  if (pread(file.number(), bytes.data(), bytes.size(), 0) != std::ssize(bytes)) return cannot_run();
  return bytes;
}

}  // namespace

Result<Picture> draw_with_graphviz(std::string_view dot, const std::string& format) {
  Streams streams;
  for (Descriptor& stream : streams) {
    stream = Descriptor(memfd_create("graphviz", MFD_CLOEXEC));
    if (!stream.is_open()) return cannot_run();
  }
  const auto& [input, output, errors] = streams;
  if (pwrite(input.number(), dot.data(), dot.size(), 0) != std::ssize(dot)) return cannot_run();

  const std::string format_flag = "-T" + format;
  const pid_t child = fork();
  if (child == 0) become_dot(streams, format_flag.c_str());
  int ending = 0;
  if (child < 0 || waitpid(child, &ending, 0) < 0) return cannot_run();
  if (WIFEXITED(ending) && WEXITSTATUS(ending) == not_found) {
    return unsupported("a picture needs the program dot; install Graphviz, or write a .dot file");
  }

  MI_ASSIGN(std::string bytes, contents_of(output));
  MI_ASSIGN(const std::string messages, contents_of(errors));
  if (ending == 0 && !bytes.empty()) return Picture{std::move(bytes), std::string(trim(messages))};
  return system_failure("Graphviz could not draw it: {}",
                        WIFSIGNALED(ending) ? strsignal(WTERMSIG(ending)) : trim(messages));
}

}  // namespace mi::report
