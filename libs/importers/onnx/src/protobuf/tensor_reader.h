#pragma once

#include <onnx/onnx_pb.h>

#include "external_data.h"
#include "protobuf/wire.h"
#include "sparse_tensor.h"

namespace mi::onnx_import {

/// Parses the outline of `file` (see `wire.h`).
Status parse(const SharedBytes& file, MessageKind kind, google::protobuf::MessageLite& message);

/// Refuses a number that is no element type of ours.
Result<DataType> element_type(int64_t number);

/// Makes constants of the tensors in the outline of one file.
class TensorReader {
 public:
  TensorReader(const std::string& path, SharedBytes file)
      : path_(path), file_(std::move(file)), external_data_(path) {}

  Result<Constant> read(const onnx::TensorProto& proto);
  Result<SparseTensor> read(const onnx::SparseTensorProto& proto);

 private:
  std::string path_;
  SharedBytes file_;
  ExternalData external_data_;
};

}  // namespace mi::onnx_import
