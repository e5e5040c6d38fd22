#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace mi::format {

/// XXH3, with the widest vectors that pay on this CPU.
uint64_t checksum_of(std::span<const std::byte> bytes);

/// Needs AVX2.
uint64_t checksum_with_avx2(const void* data, size_t size);

}  // namespace mi::format
