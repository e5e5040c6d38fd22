#pragma once

#include <map>
#include <string>

#include "mi/graph/constant.h"

namespace mi::onnx_import {

/// A constant that maps its raw data, at `offset` of a regular file, each time it is loaded.
Constant constant_in_file(DataType dtype, const Shape& shape, const std::string& path,
                          int64_t offset);

/// Whether `path` is a regular file of `size` bytes, and so can be mapped again.
bool can_be_reopened(const std::string& path, size_t size);

/// The files beside a model that hold its weights.
///
/// A model must not be able to read other files of its user. So a data file, once symbolic links
/// are followed, lies under a folder that holds the model or a link on the way to it. In a Hugging
/// Face cache, model and data are links into the repository's `blobs`. Large files there are links
/// again, into a store that all repositories share, and that store counts too.
class ExternalData {
 public:
  explicit ExternalData(std::string model_path) : model_path_(std::move(model_path)) {}

  /// `entries` are the tensor's `external_data`. That its range of the file exists is checked now.
  Result<Constant> constant(DataType dtype, const Shape& shape,
                            std::map<std::string, std::string> entries);

 private:
  struct DataFile {
    std::string path;
    int64_t size = 0;
  };

  Result<DataFile> open(const std::string& location) const;

  std::string model_path_;
  std::map<std::string, Result<DataFile>> files_;
};

}  // namespace mi::onnx_import
