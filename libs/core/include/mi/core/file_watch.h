#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "mi/core/function_ref.h"
#include "mi/core/status.h"

namespace mi {

struct MappedFile;

/// Tells whether a mapped file has been written to, since its pages then show the new bytes. Check
/// after reading them: if the check passes, what was read is what was mapped.
///
/// While a file is watched, a page that it has lost reads as zeros and fails the check, where it
/// would have ended the process. For that, the first watch installs a handler for SIGBUS, which
/// passes every other fault on to the handler before it.
class FileWatch {
 public:
  /// Null unless `address` lies in a regular file from `map_file` or `map_file_range`, whose bytes
  /// must outlive the watch.
  static std::shared_ptr<FileWatch> of(const void* address);

  FileWatch(std::shared_ptr<MappedFile> file, std::span<const std::byte> copy);
  FileWatch(const FileWatch&) = delete;
  FileWatch& operator=(const FileWatch&) = delete;
  ~FileWatch();

  /// The same for all watches on one file.
  const void* identity() const { return file_.get(); }
  /// What messages call the file.
  std::string name() const;

  /// Fails, from then on, if the file's size or time of modification has changed. It costs at most
  /// one system call, and any thread may call it.
  Status check();
  /// The same, but if any of the file's times has changed, `has_same_contents` decides.
  Status check(FunctionRef<bool()> has_same_contents);

 private:
  bool is_due();
  bool matches_copy() const;
  Status failure();

  std::shared_ptr<MappedFile> file_;
  /// All of a small file, which was read and not mapped. Otherwise empty.
  std::span<const std::byte> copy_;
  std::atomic<std::chrono::steady_clock::time_point> next_look_ = {};
  /// Of the latest size and times at which the contents were found the same.
  std::atomic<uint64_t> accepted_stamp_;
  std::atomic<bool> has_failed_ = false;
};

}  // namespace mi
