#pragma once

#include <sys/stat.h>

#include <cstddef>
#include <span>
#include <string>

// The list of mapped files, in which a `FileWatch` finds its own.
namespace mi {

/// `metadata` is from before the file was mapped. With `is_copy`, it has been read whole instead.
void add_mapping(std::span<const std::byte> pages, const std::string& path,
                 const struct stat& metadata, bool is_copy);

void remove_mapping(const void* start);

}  // namespace mi
