#pragma once

#include <functional>
#include <string>

#include "mi/core/file.h"
#include "mi/graph/graph.h"

namespace mi {

/// Whether the bytes start as a `.mi` file does.
bool is_model_file(std::span<const std::byte> bytes);

/// Writes a `.mi` file, whole or not at all, with one constant in memory at a time. The same graph
/// gives the same bytes. `progress`, if given, hears how many bytes of weights are written.
Status write_model_file(const Graph& graph, const std::string& path,
                        const std::function<void(int64_t done, int64_t total)>& progress = {});

/// Checks a `.mi` file's structure and bounds. The graph's constants are the file's own bytes,
/// which they keep alive, and are checked against their checksums when they are first loaded or
/// run. Only inputs and constants have types until the graph is inferred.
Result<Graph> read_model_file(const SharedBytes& file);

/// Checks every byte against its checksum., whether a run would read it or not.
Status verify_model_file(const SharedBytes& file);

}  // namespace mi
