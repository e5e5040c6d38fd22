#include "mi/core/output_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "destination.h"
#include "draft.h"
#include "mi/core/file_roles.h"

namespace mi {
namespace {

Status written(bool succeeded, const std::string& path) {
  if (succeeded) return {};
  return system_failure("cannot write {}: {}", output_name(path), std::strerror(errno));
}

Descriptor open_stream(const Destination& destination) {
  if (!destination.descriptor) {
    const int mode = destination.is_open_file ? O_WRONLY | O_APPEND : O_WRONLY;
    return Descriptor(open(destination.path.c_str(), mode | O_NOCTTY | O_CLOEXEC));
  }
  // One that would close on exec was not handed to this process, but opened by it.
  const int number = *destination.descriptor;
  const bool is_given = number <= STDERR_FILENO || fcntl(number, F_GETFD) == 0;
  return Descriptor::duplicate(is_given ? number : -1);
}

bool open_draft(Draft& draft, const std::string& path, bool exists) {
  if (!exists) return draft.open_beside(path);
  if (faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS) != 0) return false;
  // A file may be writable in a folder that is not.
  return draft.open_beside(path) || (errno != ENOSPC && draft.open_in_temporary_folder());
}

std::string partial_path(const std::string& path, int attempt) {
  const size_t dot = name_in_folder(path).rfind('.');
  const size_t extension = dot == std::string::npos || dot == 0 ? path.size() : path.rfind('.');
  return fmt::format("{}.partial{}{}", path.substr(0, extension),
                     attempt == 1 ? "" : fmt::format("-{}", attempt), path.substr(extension));
}

}  // namespace

struct OutputFile::State {
  /// As it was given.
  std::string path;
  Destination destination;
  /// Open for a pipe, device or descriptor.
  Descriptor stream;
  Draft draft;
  WritingScope writing;
};

Result<OutputFile> OutputFile::create(const std::string& path) { return start(path, false); }

Result<OutputFile> OutputFile::create_rewritable(const std::string& path) {
  return start(path, true);
}

Result<OutputFile> OutputFile::start(const std::string& path, bool always_drafts) {
  MI_TRY(declare_output(path));
  auto state = std::make_unique<State>();
  state->path = path;
  const Destination& destination = state->destination = destination_of(path);

  struct stat older = {};
  const bool exists = lstat(destination.path.c_str(), &older) == 0;
  if (destination.is_open_file || (exists && !S_ISREG(older.st_mode))) {
    state->stream = open_stream(destination);
    MI_TRY(written(state->stream.is_open(), path));
    if (always_drafts) MI_TRY(written(state->draft.open_in_temporary_folder(), "a temporary file"));
  } else {
    MI_TRY(written(
        (exists || errno == ENOENT) && open_draft(state->draft, destination.path, exists), path));
  }
  return OutputFile(std::move(state));
}

OutputFile::OutputFile(std::unique_ptr<State> state) : state_(std::move(state)) {}

OutputFile::OutputFile(OutputFile&& other) noexcept = default;

OutputFile::~OutputFile() = default;

Status OutputFile::write(std::span<const std::byte> bytes) {
  const Draft& draft = state_->draft;
  return written(write_all(draft.is_open() ? draft.descriptor() : state_->stream.number(), bytes),
                 state_->path);
}

Status OutputFile::rewrite(int64_t offset, std::string_view bytes) {
  const ssize_t count = pwrite(state_->draft.descriptor(), bytes.data(), bytes.size(), offset);
  return written(count == std::ssize(bytes), state_->path);
}

Status OutputFile::commit() {
  auto& [path, destination, stream, draft, writing] = *state_;
  if (!draft.is_open()) return {};
  MI_TRY(declare_output(path));  // It may have been read since it was created.
  return written(
      stream.is_open() ? draft.copy_to(stream.number()) : draft.publish(destination.path), path);
}

Result<std::string> OutputFile::commit_partial() {
  if (state_->stream.is_open()) {
    MI_TRY(commit());
    return std::string();
  }
  // What is partial is no easier to read than the older file.
  struct stat older = {};
  const mode_t mode = stat(state_->path.c_str(), &older) == 0 ? older.st_mode & 0666 : 0666;
  for (int attempt = 1;; ++attempt) {
    std::string path = partial_path(state_->path, attempt);
    const Descriptor claim(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
    if (!claim.is_open() && errno == EEXIST) continue;
    MI_TRY(written(claim.is_open(), path));
    const Status status = written(state_->draft.publish(path), path);
    if (status.ok()) return path;
    unlink(path.c_str());
    return status;
  }
}

Status write_file(const std::string& path, std::string_view contents) {
  MI_ASSIGN(OutputFile file, OutputFile::create(path));
  MI_TRY(file.write(contents));
  return file.commit();
}

}  // namespace mi
