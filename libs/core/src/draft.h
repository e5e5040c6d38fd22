#pragma once

#include <cstddef>
#include <span>
#include <string>

#include "mi/core/descriptor.h"

// As in the C library, what fails here gives false and leaves the cause in `errno`.
namespace mi {

bool write_all(int descriptor, std::span<const std::byte> bytes);

/// A temporary file that holds an output until it is complete. Where the system allows it the file
/// has no name, so that even a kill leaves nothing behind.
class Draft {
 public:
  Draft() = default;
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft();

  /// Opens the draft where it can be renamed to `path`.
  bool open_beside(const std::string& path);
  /// Opens it in $TMPDIR, for this user alone.
  bool open_in_temporary_folder();

  bool is_open() const { return file_.is_open(); }
  int descriptor() const { return file_.number(); }

  bool copy_to(int descriptor) const;

  /// Makes the draft the contents of the regular file `path`. It is renamed into place if that
  /// changes nothing else of an older file, and is otherwise copied into that file.
  bool publish(const std::string& path);

 private:
  bool open_in(const std::string& folder, bool is_private);
  bool rename_to(const std::string& path);
  bool overwrite(const std::string& path) const;

  Descriptor file_;
  /// The name that the draft has, or gets just before it is renamed.
  std::string path_;
  bool has_name_ = false;
};

}  // namespace mi
