#include "mi/io/npz.h"

#include "mi/core/memory.h"
#include "mi/io/excerpt.h"
#include "mi/io/npy.h"
#include "mi/io/zip.h"

namespace mi {
namespace {

constexpr std::string_view extension = ".npy";

Result<Tensor> read_member(const ZipArchive& archive, size_t index) {
  const size_t size = archive.members()[index].size;
  const std::shared_ptr<std::byte> memory = allocate_aligned(size);
  if (!memory) return system_failure("out of memory for {} bytes", size);
  MI_TRY(archive.read(index, {memory.get(), size}));
  MI_ASSIGN(const std::vector<Tensor> arrays, read_npy({{memory.get(), size}, memory}));
  if (arrays.size() != 1) return invalid("it holds {} arrays, not one", arrays.size());
  return arrays[0];
}

}  // namespace

bool is_npz(std::string_view bytes) {
  return bytes.starts_with("PK\3\4") || bytes.starts_with("PK\5\6");
}

Result<std::vector<NamedTensor>> read_npz(const SharedBytes& file) {
  MI_ASSIGN(const std::shared_ptr<const ZipArchive> archive, open_zip(file));
  std::vector<NamedTensor> arrays;
  for (const ZipArchive::Member& member : archive->members()) {
    std::string name = member.name;
    MI_ASSIGN(Tensor array,
              read_member(*archive, arrays.size()).context("member {}", excerpt(name)));
    if (name.ends_with(extension)) name.resize(name.size() - extension.size());
    arrays.push_back({std::move(name), std::move(array)});
  }
  return arrays;
}

Result<std::string> encode_npz(std::span<const NamedTensor> arrays) {
  std::vector<EncodedNpy> files(arrays.size());
  std::vector<NewZipMember> members;
  for (const NamedTensor& array : arrays) {
    const std::string name = array.name + std::string(extension);
    if (name.size() > UINT16_MAX || name.find('\0') != std::string::npos) {
      return invalid("the name {} is too long for an archive, or has a NUL", excerpt(array.name));
    }
    EncodedNpy& npy = files[members.size()];
    MI_ASSIGN(npy, encode_npy(array.tensor).context("\"{}\"", array.name));
    members.push_back({name, {npy.header, npy.data()}});
  }
  return encode_zip(members);
}

}  // namespace mi
