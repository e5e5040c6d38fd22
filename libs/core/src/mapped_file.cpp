#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "mappings.h"
#include "mi/core/file.h"
#include "mi/core/file_roles.h"
#include "mi/core/memory.h"
#include "mi/core/names.h"

namespace mi {
namespace {

/// A file up to this size is read sooner than it is mapped, and a copy cannot change.
constexpr int64_t largest_copy = 1 << 20;

/// An open file and what `fstat` says of it.
class InputFile {
 public:
  explicit InputFile(const std::string& path)
      : path_(path),
        name_(input_name(path)),
        descriptor_(path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC)) {
    const bool is_open = descriptor_ >= 0 && fstat(descriptor_, &metadata_) == 0;
    status_ = is_open ? declare_input(descriptor_, name_) : failure();
  }
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;
  ~InputFile() {
    if (descriptor_ >= 0) close(descriptor_);
  }

  const Status& status() const { return status_; }
  int64_t size() const { return metadata_.st_size; }

  /// Standard input may be a file that has been partly read already.
  bool is_mappable() const {
    return S_ISREG(metadata_.st_mode) && size() > 0 && lseek(descriptor_, 0, SEEK_CUR) == 0;
  }

  Result<SharedBytes> map(int64_t offset, int64_t length) const {
    if (length == 0) return SharedBytes{};
    const int64_t slack = offset % sysconf(_SC_PAGESIZE);
    const size_t mapped = length + slack;
    void* start = mmap(nullptr, mapped, PROT_READ, MAP_PRIVATE, descriptor_, offset - slack);
    if (start == MAP_FAILED) return failure();  // NOLINT(performance-no-int-to-ptr)
    // What is not in the page cache yet is then read into huge pages, where the system has them.
    if (offset == 0) madvise(start, mapped, MADV_HUGEPAGE);
    const std::shared_ptr<void> owner(start, [mapped](void* address) {
      remove_mapping(address);
      munmap(address, mapped);
    });
    const std::span pages(static_cast<const std::byte*>(start), mapped);
    add_mapping(pages, path_, metadata_, /*is_copy=*/false);
    return SharedBytes{pages.subspan(slack), owner};
  }

  Result<SharedBytes> copy() const {
    const std::shared_ptr<std::byte> memory = allocate_aligned(size());
    if (!memory) return out_of_memory();
    const ssize_t count = pread(descriptor_, memory.get(), size(), 0);
    if (count < 0) return failure();
    const std::shared_ptr<void> owner(memory.get(),
                                      [memory](void* address) { remove_mapping(address); });
    const std::span<const std::byte> bytes(memory.get(), count);
    add_mapping(bytes, path_, metadata_, /*is_copy=*/true);
    return SharedBytes{bytes, owner};
  }

  Result<SharedBytes> read_to_end() const {
    std::shared_ptr<std::byte> memory;
    int64_t capacity = 0;
    int64_t filled = 0;
    while (true) {
      if (filled == capacity) {
        capacity = std::max<int64_t>(2 * capacity, 1 << 16);
        const std::shared_ptr<std::byte> larger = allocate_aligned(capacity);
        if (!larger) return out_of_memory();
        if (filled > 0) std::memcpy(larger.get(), memory.get(), filled);
        memory = larger;
      }
      const ssize_t count = read(descriptor_, memory.get() + filled, capacity - filled);
      if (count == 0) return SharedBytes{{memory.get(), static_cast<size_t>(filled)}, memory};
      if (count < 0 && errno != EINTR) return failure();
      if (count > 0) filled += count;
    }
  }

 private:
  Status out_of_memory() const { return system_failure("out of memory reading {}", name_); }

  Status failure() const {
    if (errno == ENOMEM) return out_of_memory();
    return invalid("cannot read {}: {}", name_, std::strerror(errno));
  }

  std::string path_;
  std::string name_;
  int descriptor_;
  struct stat metadata_ = {};
  Status status_;
};

}  // namespace

Result<SharedBytes> map_file(const std::string& path) {
  const InputFile file(path);
  MI_TRY(file.status());
  if (!file.is_mappable()) return file.read_to_end();
  return file.size() <= largest_copy ? file.copy() : file.map(0, file.size());
}

Result<SharedBytes> map_file_range(const std::string& path, int64_t offset, int64_t length) {
  const InputFile file(path);
  MI_TRY(file.status());
  if (offset < 0 || length < 0 || offset > file.size() || length > file.size() - offset) {
    return invalid("{} is truncated: it has {} bytes, but {} are needed from offset {}", path,
                   file.size(), length, offset);
  }
  return file.map(offset, length);
}

}  // namespace mi
