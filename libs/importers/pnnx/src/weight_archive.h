#pragma once

#include <map>
#include <string>

#include "mi/graph/constant.h"
#include "mi/graph/type.h"
#include "mi/io/zip.h"

namespace mi::pnnx {

/// The .pnnx.bin file beside a .pnnx.param file: a ZIP archive with a member for each weight. It is
/// opened when the first weight is asked for, so a model without weights needs none.
class WeightArchive {
 public:
  explicit WeightArchive(std::string param_path) : param_path_(std::move(param_path)) {}

  /// A lazy constant, which checks its checksum as it loads. `type` must be concrete.
  Result<Constant> weight(const std::string& name, const Type& type);

 private:
  Status open();

  std::string param_path_;
  std::string path_;
  std::shared_ptr<const ZipArchive> archive_;
  std::map<std::string, size_t> indices_;
};

}  // namespace mi::pnnx
