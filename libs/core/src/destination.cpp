#include "destination.h"

#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <climits>

#include "mi/core/parse.h"

namespace mi {
namespace {

/// As in Linux. Opening what is still a link after so many reports the loop.
constexpr int most_links = 40;

bool is_in_proc(const std::string& folder) {
  struct statfs system = {};
  return statfs(folder.c_str(), &system) == 0 && system.f_type == PROC_SUPER_MAGIC;
}

bool lists_own_descriptors(const std::string& folder) {
  struct stat given = {};
  if (stat(folder.c_str(), &given) != 0) return false;
  for (const char* path : {"/proc/self/fd", "/proc/thread-self/fd"}) {
    struct stat own = {};
    if (stat(path, &own) == 0 && own.st_dev == given.st_dev && own.st_ino == given.st_ino) {
      return true;
    }
  }
  return false;
}

}  // namespace

Destination destination_of(const std::string& path) {
  if (path == "-") return {path, true, STDOUT_FILENO};
  std::string current = path;
  for (int links = 0; links < most_links; ++links) {
    std::string target(PATH_MAX, '\0');
    const ssize_t length = readlink(current.c_str(), target.data(), target.size());
    if (length <= 0) break;
    const std::string folder = folder_of(current);
    if (lists_own_descriptors(folder)) {
      return {current, true, read_number<int>(name_in_folder(current))};
    }
    if (is_in_proc(folder)) return {current, true};
    target.resize(length);
    current = target.starts_with('/') ? target : folder + target;
  }
  return {current};
}

std::string folder_of(const std::string& path) {
  const size_t slash = path.rfind('/');
  return slash == std::string::npos ? "./" : path.substr(0, slash + 1);
}

std::string name_in_folder(const std::string& path) { return path.substr(path.rfind('/') + 1); }

}  // namespace mi
