// On x86-64 this file is compiled with AVX2, so it must use no inline function that others share.
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "checksum.h"

namespace mi::format {

uint64_t checksum_with_avx2(const void* data, size_t size) { return XXH3_64bits(data, size); }

}  // namespace mi::format
