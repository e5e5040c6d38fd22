#pragma once

#include <limits>
#include <string>
#include <vector>

#include "mi/core/registration.h"
#include "mi/importers/context.h"

namespace mi {

/// An ONNX node, without protobuf and with its names resolved.
struct OnnxNode {
  std::string name;
  /// Empty for the default domain.
  std::string domain;
  std::string op;
  /// The version of `domain` that the model asks for.
  int64_t opset = 0;
  /// One that is left out is an empty handle. A node with bodies has what they capture at the end.
  std::vector<ValueId> inputs;
  /// Values without a source. The importer must give one to each that is not left out.
  std::vector<ValueId> outputs;
  /// A type is a list of `DataType` numbers, from the outermost container to the elements.
  Attributes attributes;

  ValueId input(size_t slot) const { return slot < inputs.size() ? inputs[slot] : ValueId(); }
  ValueId output(size_t slot) const { return slot < outputs.size() ? outputs[slot] : ValueId(); }
  /// Leaves out the inputs between the last one and `slot`.
  void set_input(size_t slot, ValueId id);
};

/// How to import nodes that are not simply the registered operator of the same name.
struct OnnxOperator {
  std::string_view domain;
  /// One or more, with spaces between them.
  std::string_view names;
  /// It serves the opsets from `since` up to, not including, `before`.
  int64_t since = 1;
  int64_t before = std::numeric_limits<int64_t>::max();
  /// May change `node`, typically before it passes it on to `import_as_is`.
  Status (*import)(ImporterContext& context, OnnxNode& node);
};

/// The default importer. An operator of ONNX's own domains is registered under its bare name, and
/// any other as "domain.Name".
Status import_as_is(ImporterContext& context, OnnxNode& node);

/// The head of the list that `MI_REGISTER_ONNX_OPERATOR` adds to.
const Registration<OnnxOperator>*& onnx_operator_registry();

}  // namespace mi

/// Registers the `OnnxOperator` that the argument initialises.
#define MI_REGISTER_ONNX_OPERATOR(...) \
  MI_REGISTER(::mi::OnnxOperator, ::mi::onnx_operator_registry(), __VA_ARGS__)
