#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "mi/core/status.h"

namespace mi {

/// Read-only bytes, and what keeps them alive.
struct SharedBytes {
  std::span<const std::byte> bytes;
  std::shared_ptr<const void> owner;

  std::string_view text() const {
    return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
  }
};

/// All of a file, 64-byte-aligned: mapped if it is a large regular file, or else read to its end.
/// "-" is standard input. Errors name the file.
Result<SharedBytes> map_file(const std::string& path);

/// `length` bytes of a regular file from `offset`. They leave memory with their last owner.
Result<SharedBytes> map_file_range(const std::string& path, int64_t offset, int64_t length);

}  // namespace mi
