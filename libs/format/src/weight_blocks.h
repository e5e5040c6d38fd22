#pragma once

#include <memory>
#include <vector>

#include "mi/graph/stored_weight.h"
#include "sections.h"

// The weights section is cut into blocks with a checksum each, so that a run checks only what it
// reads, and on all its threads.
namespace mi::format {

/// Small enough that looking up a row of an embedding reads little else.
inline constexpr int64_t block_size = 16 << 10;

/// The size of the section of checksums, for weights of this size.
uint64_t block_checksums_size(uint64_t weights_size);

/// Makes the section of checksums from the weights section, as that goes by.
class BlockChecksums {
 public:
  void add(std::span<const std::byte> bytes);
  std::span<const std::byte> finish();

 private:
  std::vector<uint64_t> checksums_;
  std::vector<std::byte> unfinished_block_;
};

/// The guard of a file's weights. If the file has no checksums of blocks, all of its weights are
/// one block.
Result<std::shared_ptr<WeightGuard>> guard_weights(const SharedBytes& file,
                                                   const SectionReader& sections);

}  // namespace mi::format
