#include "checksum.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "mi/core/cpu.h"

namespace mi::format {

uint64_t checksum_of(std::span<const std::byte> bytes) {
  static const bool has_avx2 = cpu_features().avx2;
  return has_avx2 ? checksum_with_avx2(bytes.data(), bytes.size())
                  : XXH3_64bits(bytes.data(), bytes.size());
}

}  // namespace mi::format
