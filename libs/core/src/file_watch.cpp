#include "mi/core/file_watch.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <map>
#include <mutex>
#include <tuple>
#include <vector>

#include "mappings.h"
#include "mi/core/descriptor.h"
#include "mi/core/names.h"

namespace mi {

/// One state of a file, which all its mappings share.
struct MappedFile {
  std::string path;
  struct stat metadata;
  bool is_copy;
  /// Open only once it is watched, as a process may have more files mapped than it may have open.
  Descriptor descriptor;
  std::atomic<int> watches = 0;
  std::atomic<bool> has_lost_pages = false;
};

namespace {

uint64_t nanoseconds(const timespec& time) {
  return static_cast<uint64_t>(time.tv_sec) * 1'000'000'000 + time.tv_nsec;
}

/// Changes with a file's contents, but also with its links and permissions.
uint64_t stamp_of(const struct stat& file) {
  return nanoseconds(file.st_ctim) + 3 * nanoseconds(file.st_mtim) + file.st_size;
}

using FileKey = std::tuple<dev_t, ino_t, uint64_t, bool>;

FileKey key_of(const struct stat& file, bool is_copy) {
  return {file.st_dev, file.st_ino, stamp_of(file), is_copy};
}

struct Mapping {
  std::span<const std::byte> pages;
  std::shared_ptr<MappedFile> file;
};

struct Mappings {
  /// The handler of SIGBUS may take it, because no mapped page is read while it is held.
  std::mutex mutex;
  std::map<const void*, Mapping, std::greater<>> by_start;
  std::map<FileKey, std::weak_ptr<MappedFile>> files;

  const Mapping* find(const void* address) const {
    const auto found = by_start.lower_bound(address);
    if (found == by_start.end()) return nullptr;
    const std::span<const std::byte> pages = found->second.pages;
    return std::less<const void*>()(address, pages.data() + pages.size()) ? &found->second
                                                                          : nullptr;
  }
};

/// Never destroyed, because a static object may hold a mapping.
Mappings& mappings() {
  static auto* const all = new Mappings;
  return *all;
}

bool replace_with_zeros(const void* address) {
  const std::scoped_lock lock(mappings().mutex);
  const Mapping* const mapping = mappings().find(address);
  if (mapping == nullptr || mapping->file->watches == 0) return false;
  mapping->file->has_lost_pages = true;
  void* const start = const_cast<std::byte*>(mapping->pages.data());
  return mmap(start, mapping->pages.size(), PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
              0) == start;
}

struct sigaction former_action;

void on_bus_error(int signal, siginfo_t* details, void* context) {
  if (details->si_code == BUS_ADRERR && replace_with_zeros(details->si_addr)) return;
  if ((former_action.sa_flags & SA_SIGINFO) != 0) {
    former_action.sa_sigaction(signal, details, context);
  } else {
    sigaction(signal, &former_action, nullptr);
    std::raise(signal);
  }
}

void handle_bus_errors() {
  struct sigaction action = {};
  action.sa_flags = SA_SIGINFO;
  action.sa_sigaction = on_bus_error;
  sigaction(SIGBUS, &action, &former_action);
}

/// Nothing if another file has taken its name by now, in which case no path leads a writer to it.
Descriptor open_again(const MappedFile& file) {
  Descriptor descriptor =
      file.path == "-" ? Descriptor::duplicate(STDIN_FILENO)
                       : Descriptor(open(file.path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  struct stat now = {};
  const bool is_same = fstat(descriptor.number(), &now) == 0 &&
                       now.st_dev == file.metadata.st_dev && now.st_ino == file.metadata.st_ino;
  return is_same ? std::move(descriptor) : Descriptor();
}

struct stat current_metadata(const MappedFile& file) {
  struct stat now = {};
  return fstat(file.descriptor.number(), &now) == 0 ? now : file.metadata;
}

}  // namespace

void add_mapping(std::span<const std::byte> pages, const std::string& path,
                 const struct stat& metadata, bool is_copy) {
  const std::scoped_lock lock(mappings().mutex);
  std::weak_ptr<MappedFile>& known = mappings().files[key_of(metadata, is_copy)];
  std::shared_ptr<MappedFile> file = known.lock();
  if (!file) known = file = std::shared_ptr<MappedFile>(new MappedFile{path, metadata, is_copy});
  mappings().by_start[pages.data()] = {pages, std::move(file)};
}

void remove_mapping(const void* start) {
  const std::scoped_lock lock(mappings().mutex);
  const auto mapping = mappings().by_start.extract(start);
  if (!mapping) return;
  const std::shared_ptr<MappedFile>& file = mapping.mapped().file;
  if (file.use_count() == 1) mappings().files.erase(key_of(file->metadata, file->is_copy));
}

std::shared_ptr<FileWatch> FileWatch::of(const void* address) {
  static std::once_flag once;
  const std::scoped_lock lock(mappings().mutex);
  const Mapping* const mapping = mappings().find(address);
  if (mapping == nullptr) return nullptr;
  MappedFile& file = *mapping->file;
  if (!file.is_copy) std::call_once(once, handle_bus_errors);
  if (file.watches == 0 && !file.descriptor.is_open()) file.descriptor = open_again(file);
  return std::make_shared<FileWatch>(
      mapping->file, mapping->pages.first(file.is_copy ? mapping->pages.size() : 0));
}

FileWatch::FileWatch(std::shared_ptr<MappedFile> file, std::span<const std::byte> copy)
    : file_(std::move(file)), copy_(copy), accepted_stamp_(stamp_of(file_->metadata)) {
  ++file_->watches;
}

FileWatch::~FileWatch() { --file_->watches; }

std::string FileWatch::name() const { return input_name(file_->path); }

Status FileWatch::check() {
  return check([this] {
    return nanoseconds(current_metadata(*file_).st_mtim) == nanoseconds(file_->metadata.st_mtim);
  });
}

Status FileWatch::check(FunctionRef<bool()> has_same_contents) {
  if (has_failed_ || file_->has_lost_pages) return failure();
  if (!is_due()) return {};
  const struct stat now = current_metadata(*file_);
  if (stamp_of(now) == accepted_stamp_) return {};
  // A write sets the times as it starts. This seek waits for the end of one that is under way.
  const off_t position = lseek(file_->descriptor.number(), 0, SEEK_CUR);
  lseek(file_->descriptor.number(), 0, SEEK_DATA);
  lseek(file_->descriptor.number(), position, SEEK_SET);
  const bool is_same = now.st_size == file_->metadata.st_size &&
                       (copy_.empty() ? has_same_contents() : matches_copy());
  if (!is_same || file_->has_lost_pages) return failure();
  accepted_stamp_ = stamp_of(now);
  return {};
}

/// A copy stays right whatever happens to its file, and may serve runs that take less time than a
/// system call. So its file is not looked at in every one of them.
bool FileWatch::is_due() {
  constexpr std::chrono::microseconds interval(20);
  if (copy_.empty()) return true;
  const auto now = std::chrono::steady_clock::now();
  if (now < next_look_.load(std::memory_order_relaxed)) return false;
  next_look_.store(now + interval, std::memory_order_relaxed);
  return true;
}

bool FileWatch::matches_copy() const {
  std::vector<std::byte> now(copy_.size());
  return pread(file_->descriptor.number(), now.data(), now.size(), 0) == std::ssize(now) &&
         std::ranges::equal(now, copy_);
}

Status FileWatch::failure() {
  has_failed_ = true;
  return system_failure(
      "{} was overwritten, cut short or lost while it was in use; load it again, and replace a "
      "model with mv or mi-import, not cp",
      name());
}

}  // namespace mi
