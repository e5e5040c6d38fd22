#include "streams/held_failures.h"

#include <cerrno>
#include <cstring>

namespace mi {
namespace {

Status temporary_file_failure() {
  return system_failure("cannot use a temporary file: {}", std::strerror(errno));
}

}  // namespace

Status HeldFailures::hold(std::span<const KeptField> kept) {
  if (count_++ == 0) fields_.assign(kept.begin(), kept.end());
  for (const KeptField& field : kept) {
    if (!file_) file_.reset(std::tmpfile());
    const size_t size = field.text.size();
    if (!file_ || std::fwrite(&size, sizeof size, 1, file_.get()) != 1 ||
        std::fwrite(field.text.data(), 1, size, file_.get()) != size) {
      return temporary_file_failure();
    }
  }
  return {};
}

Status HeldFailures::release(FunctionRef<Status(std::span<const KeptField>)> visit) {
  if (file_ && std::fseek(file_.get(), 0, SEEK_SET) != 0) return temporary_file_failure();
  for (; count_ > 0; --count_) {
    for (KeptField& field : fields_) {
      size_t size = 0;
      if (std::fread(&size, sizeof size, 1, file_.get()) != 1) return temporary_file_failure();
      field.text.resize(size);
      if (std::fread(field.text.data(), 1, size, file_.get()) != size) {
        return temporary_file_failure();
      }
    }
    MI_TRY(visit(fields_));
  }
  file_.reset();
  return {};
}

}  // namespace mi
