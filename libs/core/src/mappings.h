#pragma once

#include <sys/stat.h>

#include <cstddef>
#include <span>
#include <string>

// The list of mapped files, in which a `FileWatch` finds its own.
namespace mi {

/// `metadata` is from before the file was mapped.
void add_mapping(std::span<const std::byte> pages, const std::string& path,
                 const struct stat& metadata);

void remove_mapping(const void* start);

}  // namespace mi
