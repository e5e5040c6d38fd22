#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "mi/core/status.h"

namespace mi {

/// A file that appears whole or not at all: the bytes wait in a draft until `commit`, and without
/// it an older file stays as it was. A file that is replaced keeps its owner, permissions and
/// links. Pipes, devices and open descriptors, such as "-" and /dev/stdout, are written directly.
/// The file is declared as an output; see file_roles.h.
class OutputFile {
 public:
  static Result<OutputFile> create(const std::string& path);
  /// The same, but even what goes to a pipe waits in a draft, so that `rewrite` works.
  static Result<OutputFile> create_rewritable(const std::string& path);

  OutputFile(OutputFile&& other) noexcept;
  OutputFile& operator=(OutputFile&&) = delete;
  ~OutputFile();

  Status write(std::span<const std::byte> bytes);
  Status write(std::string_view text) { return write(std::as_bytes(std::span(text))); }
  /// Replaces bytes that were written before. Only for a file from `create_rewritable`.
  Status rewrite(int64_t offset, std::string_view bytes);

  Status commit();
  /// Instead of `commit`, keeps what was written under a new name and gives it: "y.partial.csv" for
  /// "y.csv", or "y.partial-2.csv" if that is taken. A pipe, device or descriptor gets the bytes
  /// itself, and the name is empty.
  Result<std::string> commit_partial();

 private:
  struct State;

  explicit OutputFile(std::unique_ptr<State> state);
  static Result<OutputFile> start(const std::string& path, bool always_drafts);

  std::unique_ptr<State> state_;
};

/// Writes a whole file through an `OutputFile`.
Status write_file(const std::string& path, std::string_view contents);

}  // namespace mi
