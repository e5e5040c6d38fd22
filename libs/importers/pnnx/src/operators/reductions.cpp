#include <cmath>

#include "arithmetic.h"
#include "registry.h"

namespace mi::pnnx {
namespace {

/// Every axis, if the layer names none.
Integers axes_of(Layer& layer, ValueId x) {
  if (layer.function() == "normalize" && layer.written("dim").empty() && !layer.has("dim"))
    return {1};
  return layer.has("dim") ? layer.integers("dim") : range_of(0, layer.rank(x));
}

ValueId reduce(Layer& layer, std::string_view op, ValueId x, bool keep) {
  return layer.add(op, {x, layer.list(axes_of(layer, x))}, {{"keepdims", keep ? 1 : 0}});
}

ValueId reduce(Layer& layer, std::string_view op, ValueId x) {
  return reduce(layer, op, x, layer.flag("keepdim", false));
}

/// Integers and booleans are added up as int64.
ValueId accumulated_input(Layer& layer) {
  const DataType dtype = layer.dtype(layer.input());
  return layer.cast(layer.input(),
                    layer.element_type(is_floating(dtype) ? dtype : DataType::int64));
}

Values accumulate(Layer& layer) {
  std::string_view op = "ReduceSum";
  if (layer.function() == "mean") op = "ReduceMean";
  if (layer.function() == "prod") op = "ReduceProd";
  return {reduce(layer, op, accumulated_input(layer))};
}
MI_REGISTER_PNNX_OPERATOR("torch.sum torch.mean torch.prod", accumulate);

Values log_sum_exp(Layer& layer) {
  return {reduce(layer, "ReduceLogSumExp", as_floating(layer, layer.input()))};
}
MI_REGISTER_PNNX_OPERATOR("torch.logsumexp", log_sum_exp);

Values cumsum(Layer& layer) {
  const ValueId axis = layer.constant(Tensor::scalar(layer.integer("dim")));
  return {layer.add("CumSum", {accumulated_input(layer), axis})};
}
MI_REGISTER_PNNX_OPERATOR("torch.cumsum", cumsum);

Values position_of_extreme(Layer& layer) {
  const ValueId x = layer.input();
  const std::string_view op = layer.function().ends_with("max") ? "ArgMax" : "ArgMin";
  const bool keep = layer.flag("keepdim", false);
  if (layer.has("dim")) {
    return {layer.add(op, {x}, {{"axis", layer.integer("dim")}, {"keepdims", keep ? 1 : 0}})};
  }
  const ValueId position = layer.add(op, {layer.reshape(x, {-1})});
  return {layer.reshape(position, Integers(keep ? layer.rank(x) : 0, 1))};
}
MI_REGISTER_PNNX_OPERATOR("torch.argmax torch.argmin", position_of_extreme);

Values extreme(Layer& layer) {
  const bool is_max = layer.function().ends_with("max");
  if (layer.line().inputs.size() == 2 && !layer.has("dim")) {
    return {apply_function(layer, is_max ? "max" : "min", layer.remaining_inputs())};
  }
  const ValueId values = reduce(layer, is_max ? "ReduceMax" : "ReduceMin", layer.input());
  if (!layer.is_wanted(1)) return {values};
  return {values, position_of_extreme(layer)[0]};
}
MI_REGISTER_PNNX_OPERATOR("torch.max torch.min torch.amax torch.amin", extreme);

Values topk(Layer& layer) {
  return layer.add_with_outputs(2, "TopK", {layer.input(), layer.sizes("k")},
                                {{"axis", layer.integer("dim", -1)},
                                 {"largest", layer.flag("largest", true) ? 1 : 0},
                                 {"sorted", layer.flag("sorted", true) ? 1 : 0}});
}
MI_REGISTER_PNNX_OPERATOR("torch.topk", topk);

/// In float64, as in PyTorch, so that no square overflows or vanishes.
Values variance(Layer& layer) {
  const ValueId x = layer.cast(layer.input(), DataType::float64);
  const ValueId centred = layer.add("Sub", {x, reduce(layer, "ReduceMean", x, true)});
  const ValueId sizes = layer.add("Gather", {layer.shape_of(x), layer.list(axes_of(layer, x))});
  const ValueId count =
      layer.cast(layer.add("ReduceProd", {sizes}, {{"keepdims", 0}}), layer.dtype(x));
  // pnnx writes a correction of 2 as unbiased=2.
  const ValueId correction = layer.weight(layer.has("correction") ? "correction" : "unbiased", x);
  const ValueId freedom =
      layer.add("Sub", {count, correction ? correction : layer.scalar_like(1, x)});
  ValueId result =
      layer.add("Div", {reduce(layer, "ReduceSumSquare", centred), layer.add("Relu", {freedom})});
  if (layer.function() == "std") result = layer.add("Sqrt", {result});
  return {layer.cast(result, layer.dtype(layer.input()))};
}
MI_REGISTER_PNNX_OPERATOR("torch.var torch.std", variance);

ValueId vector_norm(Layer& layer, ValueId x, bool keep) {
  const double power = layer.text("p", "fro") == "fro" ? 2 : layer.real("p");
  if (power == 1) return reduce(layer, "ReduceL1", x, keep);
  if (power == 2) return reduce(layer, "ReduceL2", x, keep);
  if (power == 0) return layer.fail(unsupported("p=0 is not supported"));
  const ValueId size = layer.add("Abs", {x});
  if (std::isinf(power)) return reduce(layer, power > 0 ? "ReduceMax" : "ReduceMin", size, keep);
  const ValueId powers = layer.add("Pow", {size, layer.scalar_like(power, x)});
  return layer.add("Pow",
                   {reduce(layer, "ReduceSum", powers, keep), layer.scalar_like(1 / power, x)});
}

Values norm(Layer& layer) {
  const ValueId x = layer.cast(layer.input(), layer.element_type(layer.dtype(layer.input())));
  return {vector_norm(layer, x, layer.flag("keepdim", false))};
}
MI_REGISTER_PNNX_OPERATOR("torch.norm", norm);

Values normalize(Layer& layer) {
  const ValueId x = layer.input();
  const ValueId smallest = layer.scalar_like(layer.real("eps", 1e-12), x);
  return {layer.add("Div", {x, layer.add("Clip", {vector_norm(layer, x, true), smallest})})};
}
MI_REGISTER_PNNX_OPERATOR("F.normalize", normalize);

}  // namespace
}  // namespace mi::pnnx
