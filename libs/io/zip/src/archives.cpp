#include <sys/stat.h>
#include <unistd.h>
#include <zip.h>

#include <cerrno>
#include <cstring>
#include <mutex>

#include "mi/io/zip.h"

namespace mi::zip {
namespace {

using Archive = std::unique_ptr<zip_t, decltype(&zip_discard)>;
using Source = std::unique_ptr<zip_source_t, decltype(&zip_source_free)>;

Status out_of_memory() { return system_failure("out of memory for a ZIP archive"); }

Status damaged() { return invalid("it is not a ZIP archive, or is truncated or damaged"); }

Status read_failure(const zip_error_t* error) {
  switch (zip_error_code_zip(error)) {
    case ZIP_ER_MEMORY: return out_of_memory();
    case ZIP_ER_CRC: return invalid("its checksum does not match, so the archive is damaged");
    case ZIP_ER_NOPASSWD: return unsupported("it is encrypted");
    default: return damaged();
  }
}

Result<Archive> open_source(Source source, int flags) {
  if (!source) return out_of_memory();
  zip_error_t error = {};
  Archive archive(zip_open_from_source(source.get(), flags, &error), zip_discard);
  if (!archive) return read_failure(&error);
  [[maybe_unused]] const zip_source_t* const owned_by_archive = source.release();
  return archive;
}

class Reader final : public ZipArchive {
 public:
  Reader(Archive archive, std::shared_ptr<const void> owner)
      : owner_(std::move(owner)), archive_(std::move(archive)) {}

  Status list_members(uint64_t archive_size) {
    constexpr uint64_t best_deflate_ratio = 1032;
    for (int64_t index = 0; index < zip_get_num_entries(archive_.get(), 0); ++index) {
      zip_stat_t member;
      if (zip_stat_index(archive_.get(), index, ZIP_FL_ENC_RAW, &member) != 0) return damaged();
      if (member.comp_method != ZIP_CM_STORE && member.comp_method != ZIP_CM_DEFLATE) {
        return unsupported("ZIP compression method {} is not supported", member.comp_method);
      }
      if (member.size / best_deflate_ratio > archive_size) return damaged();
      members_.push_back({member.name, static_cast<int64_t>(member.size)});
    }
    return {};
  }

  const std::vector<Member>& members() const override { return members_; }

  Status read(size_t index, std::span<std::byte> contents) const override {
    const std::scoped_lock lock(mutex_);
    const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> member(
        zip_fopen_index(archive_.get(), index, 0), zip_fclose);
    if (!member) return read_failure(zip_get_error(archive_.get()));
    // The checksum is checked by the read that meets the end.
    char excess = 0;
    const bool is_whole =
        zip_fread(member.get(), contents.data(), contents.size()) == std::ssize(contents) &&
        zip_fread(member.get(), &excess, 1) == 0;
    return is_whole ? Status() : read_failure(zip_file_get_error(member.get()));
  }

 private:
  std::shared_ptr<const void> owner_;
  Archive archive_;
  std::vector<Member> members_;
  mutable std::mutex mutex_;
};

Result<std::shared_ptr<const ZipArchive>> read_source(zip_source_t* source, uint64_t size,
                                                      std::shared_ptr<const void> owner) {
  // An empty file counts as an empty archive.
  const int flags = size == 0 ? ZIP_TRUNCATE : ZIP_RDONLY;
  MI_ASSIGN(Archive archive, open_source({source, zip_source_free}, flags));
  auto reader = std::make_shared<Reader>(std::move(archive), std::move(owner));
  MI_TRY(reader->list_members(size));
  return reader;
}

Result<std::shared_ptr<const ZipArchive>> open(const SharedBytes& file) {
  if (file.bytes.empty()) return damaged();
  return read_source(zip_source_buffer_create(file.bytes.data(), file.bytes.size(), 0, nullptr),
                     file.bytes.size(), file.owner);
}

Result<std::shared_ptr<const ZipArchive>> open_file(const std::string& path) {
  struct stat file = {};
  if (access(path.c_str(), R_OK) != 0 || stat(path.c_str(), &file) != 0) {
    return invalid("cannot read {}: {}", path, std::strerror(errno));
  }
  return read_source(zip_source_file_create(path.c_str(), 0, -1, nullptr), file.st_size, nullptr)
      .context("{}", path);
}

bool add_member(zip_t* archive, const NewZipMember& member) {
  constexpr uint16_t first_of_january_1980 = 1 << 5 | 1;
  std::vector<zip_buffer_fragment_t> fragments;
  for (const std::string_view part : member.parts) {
    auto* const bytes = reinterpret_cast<uint8_t*>(const_cast<char*>(part.data()));
    if (!part.empty()) fragments.push_back({bytes, part.size()});
  }
  zip_source_t* const contents =
      zip_source_buffer_fragment(archive, fragments.data(), fragments.size(), 0);
  const int64_t index = zip_file_add(archive, member.name.c_str(), contents, ZIP_FL_OVERWRITE);
  if (index < 0) zip_source_free(contents);
  return index >= 0 && zip_set_file_compression(archive, index, ZIP_CM_STORE, 0) == 0 &&
         zip_file_set_dostime(archive, index, 0, first_of_january_1980, 0) == 0;
}

Result<std::string> contents_of(zip_source_t* source) {
  zip_stat_t facts;
  if (zip_source_stat(source, &facts) != 0 || zip_source_open(source) != 0) return out_of_memory();
  std::string bytes(facts.size, '\0');
  if (zip_source_read(source, bytes.data(), bytes.size()) != std::ssize(bytes)) {
    return out_of_memory();
  }
  return bytes;
}

Result<std::string> encode(std::span<const NewZipMember> members) {
  // libzip writes no archive at all in place of an empty one.
  if (members.empty()) return std::string("PK\5\6").append(18, '\0');
  const Source memory(zip_source_buffer_create(nullptr, 0, 0, nullptr), zip_source_free);
  if (!memory) return out_of_memory();
  zip_source_keep(memory.get());
  MI_ASSIGN(Archive archive, open_source({memory.get(), zip_source_free}, ZIP_TRUNCATE));
  const auto failure = [&] {
    if (zip_error_code_zip(zip_get_error(archive.get())) == ZIP_ER_MEMORY) return out_of_memory();
    return system_failure("cannot make a ZIP archive: {}", zip_strerror(archive.get()));
  };
  for (const NewZipMember& member : members) {
    if (!add_member(archive.get(), member)) return failure();
  }
  if (zip_close(archive.get()) != 0) return failure();
  [[maybe_unused]] const zip_t* const freed_by_closing = archive.release();
  return contents_of(memory.get());
}

}  // namespace
}  // namespace mi::zip

const mi::ZipModule* mi_zip_v1() {
  static constexpr mi::ZipModule module = {mi::zip::open, mi::zip::open_file, mi::zip::encode};
  return &module;
}
