// The com.microsoft operators that onnxruntime's quantiser emits, mostly in ONNX's own operators.

#include <algorithm>
#include <numeric>

#include "mi/core/arithmetic.h"
#include "microsoft/spelling.h"
#include "raw_data.h"

namespace mi::onnx_import {
namespace {

Status import_standard(ImporterContext& context, OnnxNode& node) {
  node.domain.clear();
  return import_as_is(context, node);
}

MI_REGISTER_ONNX_OPERATOR({.domain = microsoft_domain,
                           .names = "QuantizeLinear DequantizeLinear",
                           .import = import_standard});

/// A rewriter for nodes that have a tensor, its scale and its zero point in neighbouring slots.
class QuantizedRewriter : public Rewriter {
 public:
  QuantizedRewriter(ImporterContext& context, OnnxNode& node)
      : Rewriter(context, node), node_(node) {}

  ValueId dequantized(size_t slot) {
    return step("DequantizeLinear",
                {node_.input(slot), node_.input(slot + 1), node_.input(slot + 2)});
  }

  /// A step that takes over the node's remaining attributes.
  ValueId main_step(std::string_view op, const std::vector<ValueId>& inputs) {
    return step(op, inputs, std::exchange(node_.attributes, {}));
  }

  /// Without a zero point to say so, the result has the type of input 0.
  Status finish_quantized(ValueId real, size_t scale_slot) {
    if (!node_.input(scale_slot + 1)) {
      node_.attributes.set("output_dtype", static_cast<int64_t>(input(0).type.dtype));
    }
    return finish_as("QuantizeLinear",
                     {real, node_.input(scale_slot), node_.input(scale_slot + 1)});
  }

  /// `sums` times `scale`, in float32.
  ValueId scaled(ValueId sums, ValueId scale) {
    return step("Mul", {as_float(*this, sums), scale});
  }

 private:
  OnnxNode& node_;
};

/// "QLinearAdd" gives "Add".
std::string real_operator(const OnnxNode& node) {
  return node.op.substr(std::string_view("QLinear").size());
}

Status import_unary(ImporterContext& context, OnnxNode& node) {
  QuantizedRewriter rewriter(context, node);
  const ValueId y = rewriter.main_step(real_operator(node), {rewriter.dequantized(0)});
  return rewriter.finish_quantized(y, 3);
}

MI_REGISTER_ONNX_OPERATOR({.domain = microsoft_domain,
                           .names = "QLinearSigmoid QLinearLeakyRelu",
                           .import = import_unary});

Status import_binary(ImporterContext& context, OnnxNode& node) {
  QuantizedRewriter rewriter(context, node);
  const ValueId y =
      rewriter.main_step(real_operator(node), {rewriter.dequantized(0), rewriter.dequantized(3)});
  return rewriter.finish_quantized(y, 6);
}

MI_REGISTER_ONNX_OPERATOR({.domain = microsoft_domain,
                           .names = "QLinearAdd QLinearMul",
                           .import = import_binary});

Status import_where(ImporterContext& context, OnnxNode& node) {
  QuantizedRewriter rewriter(context, node);
  const ValueId y = rewriter.main_step(
      "Where", {node.input(0), rewriter.dequantized(1), rewriter.dequantized(4)});
  return rewriter.finish_quantized(y, 7);
}

MI_REGISTER_ONNX_OPERATOR({.domain = microsoft_domain,
                           .names = "QLinearWhere",
                           .import = import_where});

Status import_qlinear_concat(ImporterContext& context, OnnxNode& node) {
  QuantizedRewriter rewriter(context, node);
  std::vector<ValueId> parts;
  for (size_t slot = 2; slot < node.inputs.size(); slot += 3) {
    parts.push_back(rewriter.dequantized(slot));
  }
  return rewriter.finish_quantized(rewriter.main_step("Concat", parts), 0);
}

MI_REGISTER_ONNX_OPERATOR({.domain = microsoft_domain,
                           .names = "QLinearConcat",
                           .import = import_qlinear_concat});

Status import_pool(ImporterContext& context, OnnxNode& node) {
  QuantizedRewriter rewriter(context, node);
  if (rewriter.take<int64_t>("channels_last").value_or(0) == 0) return import_unary(context, node);
  const int64_t rank = rewriter.rank(0).value_or(0);
  if (rank < 3) return unsupported("channels_last needs an input that is known to be images");
  Integers to_first(rank);
  std::iota(to_first.begin(), to_first.end(), 0);
  Integers to_last = to_first;
  std::rotate(to_first.begin() + 1, to_first.end() - 1, to_first.end());
  std::rotate(to_last.begin() + 1, to_last.begin() + 2, to_last.end());
  const ValueId x = rewriter.step("Transpose", {rewriter.dequantized(0)}, {{"perm", to_first}});
  const ValueId y = rewriter.main_step(real_operator(node), {x});
  return rewriter.finish_quantized(rewriter.step("Transpose", {y}, {{"perm", to_last}}), 3);
}

MI_REGISTER_ONNX_OPERATOR({.domain = microsoft_domain,
                           .names = "QLinearAveragePool QLinearGlobalAveragePool",
                           .import = import_pool});

/// "opset" says which version of Softmax it was made from.
Status import_qlinear_softmax(ImporterContext& context, OnnxNode& node) {
  QuantizedRewriter rewriter(context, node);
  const auto opset = rewriter.take_required<int64_t>("opset");
  const Attributes axis = {{"axis", rewriter.take<int64_t>("axis").value_or(-1)}};
  const ValueId x = rewriter.dequantized(0);
  if (opset >= 13) return rewriter.finish_quantized(rewriter.step("Softmax", {x}, axis), 3);
  const ValueId rows = rewriter.step("Softmax", {rewriter.step("Flatten", {x}, axis)});
  const ValueId y =
      rewriter.step("Reshape", {rows, rewriter.step("Shape", {x})}, {{"allowzero", int64_t{1}}});
  return rewriter.finish_quantized(y, 3);
}

MI_REGISTER_ONNX_OPERATOR({.domain = microsoft_domain,
                           .names = "QLinearSoftmax",
                           .import = import_qlinear_softmax});

/// (A, its scale and zero point, B likewise, an int32 bias, the output's scale and zero point).
Status import_qgemm(ImporterContext& context, OnnxNode& node) {
  QuantizedRewriter rewriter(context, node);
  const auto operand = [&](size_t slot, std::string_view flag) {
    const bool is_transposed = rewriter.take<int64_t>(flag).value_or(0) != 0;
    return is_transposed ? rewriter.step("Transpose", {node.input(slot)}) : node.input(slot);
  };
  ValueId sums = rewriter.step(
      "MatMulInteger", {operand(0, "transA"), operand(3, "transB"), node.input(2), node.input(5)});
  if (node.input(6)) sums = rewriter.step("Add", {sums, node.input(6)});

  const ValueId alpha =
      rewriter.constant("alpha", Tensor::scalar(rewriter.take<float>("alpha").value_or(1)));
  const ValueId scale =
      rewriter.step("Mul", {rewriter.step("Mul", {alpha, node.input(1)}), node.input(4)});
  if (!node.input(7)) return rewriter.finish_as("Mul", {as_float(rewriter, sums), scale});
  // The scales are combined first, so that each sum is rounded once.
  const ValueId y = rewriter.scaled(sums, rewriter.step("Div", {scale, node.input(7)}));
  node.set_input(7, rewriter.constant("one", Tensor::scalar(1.0F)));
  return rewriter.finish_quantized(y, 7);
}

MI_REGISTER_ONNX_OPERATOR({.domain = microsoft_domain, .names = "QGemm", .import = import_qgemm});

/// (A, B, their scales, their zero points, a bias). The result has the type of the scales.
Status import_product_to_float(ImporterContext& context, OnnxNode& node) {
  QuantizedRewriter rewriter(context, node);
  const ValueId sums =
      rewriter.step("MatMulInteger", {node.input(0), node.input(1), node.input(4), node.input(5)});
  const ValueId scale =
      rewriter.step("Mul", {as_float(rewriter, node.input(2)), as_float(rewriter, node.input(3))});
  ValueId y = rewriter.scaled(sums, scale);
  if (node.input(6)) y = rewriter.step("Add", {y, as_float(rewriter, node.input(6))});
  return finish_like_input(rewriter, node, y, 3);
}

MI_REGISTER_ONNX_OPERATOR({.domain = microsoft_domain,
                           .names = "MatMulIntegerToFloat",
                           .import = import_product_to_float});

/// (A, B, B's scale and zero point, a bias).
Status import_dynamic_product(ImporterContext& context, OnnxNode& node) {
  std::vector<ValueId> a;
  for (const char* role : {"quantized", "scale", "zero_point"}) {
    a.push_back(context.graph().add_value(fmt::format("{}/{}", node.name, role)));
  }
  MI_TRY(context.add_node(node.name + "/quantize", "DynamicQuantizeLinear", {node.input(0)}, a));
  node.inputs = {a[0], node.input(1), a[1], node.input(2), a[2], node.input(3), node.input(4)};
  return import_product_to_float(context, node);
}

MI_REGISTER_ONNX_OPERATOR({.domain = microsoft_domain,
                           .names = "DynamicQuantizeMatMul",
                           .import = import_dynamic_product});

/// A table of 4-bit numbers would take a byte for each, so it is packed along its last axis.
Status import_gather(ImporterContext& context, OnnxNode& node) {
  Rewriter rewriter(context, node);
  const std::optional<Constant> table = rewriter.input(0).constant;
  const std::optional<Constant> scales = rewriter.input(2).constant;
  if (!table || !scales || !is_integer(table->dtype()) || info_of(table->dtype()).bits != 4 ||
      table->shape().rank() == 0 || table->shape()[-1] % 2 != 0)
    return rewriter.finish();

  const bool is_signed = table->dtype() == DataType::int4;
  const DataType dtype = is_signed ? DataType::int8 : DataType::uint8;
  Shape shape = table->shape();
  shape[-1] /= 2;
  const Constant packed(dtype, shape, [=]() -> Result<Tensor> {
    MI_ASSIGN(const Tensor numbers, table->load());
    const auto bytes = std::make_shared<std::string>(to_raw(numbers));
    return Tensor::view(dtype, shape, bytes->data(), bytes);
  });
  node.inputs[0] = context.graph().add_constant(rewriter.input(0).name + "/packed", packed);
  node.attributes.set("bits", int64_t{4});
  // The default zero point of uint4 is 0, but that of uint8 is 8.
  if (!is_signed && !node.input(3) && scales->shape().rank() > 0) {
    Shape blocks = scales->shape();
    blocks[-1] = ceil_div(blocks[-1], 2);
    MI_ASSIGN(const Tensor zeros, Tensor::zeros(dtype, blocks));
    node.set_input(3, rewriter.constant("zero_points", zeros));
  }
  return rewriter.finish();
}

MI_REGISTER_ONNX_OPERATOR({.domain = microsoft_domain,
                           .names = "GatherBlockQuantized",
                           .import = import_gather});

}  // namespace
}  // namespace mi::onnx_import
