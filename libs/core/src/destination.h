#pragma once

#include <optional>
#include <string>

namespace mi {

/// Where a path to be written leads, once its symbolic links are followed.
struct Destination {
  /// It need not exist.
  std::string path;
  /// Whether `path` is a link to a file that a process holds open, as /dev/stdout leads to one.
  bool is_open_file = false;
  /// The descriptor, if that process is this one.
  std::optional<int> descriptor;
};

/// "-" is standard output.
Destination destination_of(const std::string& path);

/// What messages call the file that is written to `path`.
inline std::string output_name(const std::string& path) {
  return path == "-" ? "standard output" : path;
}

/// The folder that `path` lies in, with a slash at its end.
std::string folder_of(const std::string& path);

/// What follows the folder in `path`.
std::string name_in_folder(const std::string& path);

}  // namespace mi
