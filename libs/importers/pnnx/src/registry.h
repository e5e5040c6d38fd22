#pragma once

#include <string>
#include <vector>

#include "layer.h"
#include "mi/core/registration.h"

namespace mi::pnnx {

/// Adds the nodes for a layer, and gives its outputs. Those that nothing reads may be left off.
using Converter = Values (*)(Layer& layer);

struct PnnxOperator {
  /// One or more, with spaces between them. "nn.Conv*d" stands for 1, 2 and 3 dimensions.
  std::string_view names;
  Converter convert;
};

/// Every converter, by the name of its operator.
const std::map<std::string, Converter, std::less<>>& converters();

/// The head of the list that `MI_REGISTER_PNNX_OPERATOR` adds to.
const Registration<PnnxOperator>*& registry();

}  // namespace mi::pnnx

/// Registers a converter for the named operators.
#define MI_REGISTER_PNNX_OPERATOR(...) \
  MI_REGISTER(::mi::pnnx::PnnxOperator, ::mi::pnnx::registry(), {__VA_ARGS__})
