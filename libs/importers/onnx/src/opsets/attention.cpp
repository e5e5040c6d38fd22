#include "opsets/rewriter.h"

namespace mi::onnx_import {
namespace {

/// A mask of one column broadcast over the keys, before a short mask came to be padded.
Status import_attention(ImporterContext& context, OnnxNode& node) {
  if (node.input(3)) node.attributes.set("broadcast_mask", int64_t{1});
  return import_as_is(context, node);
}

MI_REGISTER_ONNX_OPERATOR({.names = "Attention", .before = 24, .import = import_attention});

}  // namespace
}  // namespace mi::onnx_import
