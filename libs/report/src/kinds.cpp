#include "kinds.h"

#include "mi/ops/operator.h"

namespace mi::report {
namespace {

/// In the order of `Kind`. The colours are pale, so that black text reads well on them.
constexpr Style styles[] = {
    {"matrix product", "#b9d7f5", "box", "filled"},
    {"element-wise", "#c9ebc3", "box", "filled,rounded"},
    {"normalisation", "#fbe9a7", "box", "filled,rounded"},
    {"pooling or reduction", "#fbd0a8", "box", "filled"},
    {"movement", "#e6e6e6", "box", "filled,rounded"},
    {"control flow", "#ddcbf2", "component", "filled"},
    {"other", "#c4e8e6", "box", "filled"},
    {"unsupported", "#f7b1b1", "octagon", "filled"},
    {"scope", "#d5def0", "box3d", "filled"},
    {"input", "#ffffff", "ellipse", "filled"},
    {"output", "#ffffff", "ellipse", "filled,bold"},
    {"cache", "#ffffff", "cylinder", "filled"},
};

struct Family {
  Kind kind;
  /// An operator belongs to the first family of whose words its name contains one.
  std::string_view words;
};

constexpr Family families[] = {
    {Kind::other, "Quantize"},
    {Kind::product, "Conv MatMul Gemm Linear Attention Einsum LSTM GRU RNN"},
    {Kind::normalization, "Norm Softmax LRN"},
    {Kind::reduction, "Pool Reduce ArgM TopK"},
    {Kind::movement, "Shape Size Gather Scatter Transpose Concat Split Slice Pad Expand Range"},
};

}  // namespace

Kind kind_of_operator(std::string_view op) {
  const Operator* definition = find_operator(op);
  if (definition == nullptr) return Kind::unsupported;
  if (definition->attributes.find(": graph") != std::string_view::npos) return Kind::control;
  if (definition->traits.elementwise) return Kind::elementwise;
  if (definition->traits.view || definition->traits.rearranges) return Kind::movement;
  for (const Family& family : families) {
    for (const std::string_view word : split(family.words, ' ')) {
      if (op.find(word) != std::string_view::npos) return family.kind;
    }
  }
  return Kind::other;
}

const Style& style_of(Kind kind) { return styles[static_cast<int>(kind)]; }

}  // namespace mi::report
