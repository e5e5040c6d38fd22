#pragma once

#include <string>
#include <vector>

#include "mi/core/file.h"
#include "mi/graph/ports.h"
#include "mi/io/file_format.h"
#include "mi/records/inputs.h"

namespace mi {

/// A tensor as a file has it, and the name of that file for messages.
struct FileValue {
  Tensor tensor;
  std::string source;
};

/// Refuses a list of columns for the only input file, if that has none.
Status check_takes_columns(FileFormat format, const InputOptions& options);

/// Reads one file: a tensor for each port, undefined for those that it says nothing of. What has no
/// name fills the ports from the first on. `options.files` is not looked at.
Result<std::vector<Tensor>> read_value_file(const std::string& path, const Ports& ports,
                                            const InputOptions& options);

/// Reads `options.files` into the ports, which are of this `kind`: "input" or "output".
Result<std::vector<FileValue>> read_value_files(const Ports& ports, std::string_view kind,
                                                const InputOptions& options);

}  // namespace mi
