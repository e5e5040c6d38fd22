#pragma once

#include <algorithm>
#include <memory>

#include "mi/core/memory.h"
#include "mi/core/status.h"

namespace mi {

/// Memory that only grows, and forgets its contents when it does.
class GrowingMemory {
 public:
  Result<std::byte*> at_least(int64_t bytes) {
    if (bytes <= size_ && memory_) return memory_.get();
    // Sizes that creep up, as a decoder's do, should not allocate at every step.
    const int64_t size = std::max(bytes, size_ + size_ / 2);
    memory_ = nullptr;
    memory_ = allocate_aligned(size);
    size_ = memory_ ? size : 0;
    if (!memory_) return system_failure("out of memory: {} bytes are needed", bytes);
    return memory_.get();
  }

  std::byte* data() const { return memory_.get(); }
  int64_t size() const { return size_; }

 private:
  std::shared_ptr<std::byte> memory_;
  int64_t size_ = 0;
};

}  // namespace mi
