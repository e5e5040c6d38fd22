// Matrix products and attention, spelled as PyTorch's ONNX exporters spell them, so that the same
// passes fuse them.

#include <cmath>
#include <limits>

#include "registry.h"

namespace mi::pnnx {
namespace {

/// `weight` is [outputs, inputs], and `bias` may be empty.
ValueId project(Layer& layer, ValueId x, ValueId weight, ValueId bias) {
  weight = layer.cast(weight, layer.dtype(x));
  if (layer.rank(x) == 2) return layer.add("Gemm", {x, weight, bias}, {{"transB", 1}});
  const ValueId product = layer.add("MatMul", {x, layer.transpose(weight, {1, 0})});
  return bias ? layer.add("Add", {product, bias}) : product;
}

Values linear(Layer& layer) {
  layer.ignore({"in_features", "out_features"});
  const ValueId x = layer.input();
  const ValueId weight = layer.tensor("weight", 1);
  return {project(layer, x, weight, layer.bias(x))};
}
MI_REGISTER_PNNX_OPERATOR("nn.Linear F.linear", linear);

Values matmul(Layer& layer) { return {layer.add("MatMul", {layer.input(0), layer.input(1)})}; }
MI_REGISTER_PNNX_OPERATOR("torch.matmul torch.mm torch.bmm torch.mv", matmul);

ValueId scaled(Layer& layer, ValueId x, double factor) {
  return factor == 1 ? x : layer.add("Mul", {x, layer.scalar_like(factor, x)});
}

Values add_product(Layer& layer) {
  const ValueId addend = layer.input(0);
  const ValueId product = layer.add("MatMul", {layer.input(1), layer.input(2)});
  // A factor of zero drops its term, NaNs and all.
  const double alpha = layer.real("alpha", 1);
  const ValueId result =
      alpha == 0 ? layer.add("Expand", {layer.scalar_like(0, product), layer.shape_of(product)})
                 : scaled(layer, product, alpha);
  const double beta = layer.real("beta", 1);
  return {beta == 0 ? result : layer.add("Add", {result, scaled(layer, addend, beta)})};
}
MI_REGISTER_PNNX_OPERATOR("torch.addmm torch.baddbmm", add_product);

Values einsum(Layer& layer) {
  const std::string equation(layer.text("equation"));
  return {layer.add("Einsum", layer.remaining_inputs(), {{"equation", equation}})};
}
MI_REGISTER_PNNX_OPERATOR("torch.einsum", einsum);

/// A mask to add to the scores. A boolean one hides the positions where it equals `hides`.
ValueId additive_mask(Layer& layer, ValueId mask, bool hides, ValueId scores) {
  if (layer.dtype(mask) != DataType::boolean) return layer.cast(mask, layer.dtype(scores));
  const ValueId hidden = layer.scalar_like(-std::numeric_limits<double>::infinity(), scores);
  const ValueId shown = layer.scalar_like(0, scores);
  return layer.add("Where", {mask, hides ? hidden : shown, hides ? shown : hidden});
}

/// True where a query comes before a key.
ValueId future_positions(Layer& layer, ValueId query, ValueId key) {
  const ValueId rows = layer.unsqueeze(layer.count_to(layer.size_of(query, -2)), {1});
  return layer.add("Less", {rows, layer.count_to(layer.size_of(key, -2))});
}

/// Repeats each head of a key or value for the query heads that share it.
ValueId share_heads(Layer& layer, ValueId x, ValueId query) {
  const int64_t heads = layer.fixed_dim(query, -3);
  const int64_t own_heads = layer.fixed_dim(x, -3);
  if (own_heads == heads || own_heads == 0) return x;
  const ValueId all = layer.count_to(layer.constant(Tensor::scalar(heads)));
  const ValueId picks = layer.add("Div", {all, layer.list({heads / own_heads})});
  return layer.add("Gather", {x, picks}, {{"axis", -3}});
}

Values scaled_dot_product_attention(Layer& layer) {
  const ValueId query = layer.input(0);
  ValueId key = layer.input(1);
  ValueId value = layer.input(2);
  if (layer.real("dropout_p", 0) != 0) layer.fail(unsupported("it was traced with dropout"));
  if (layer.flag("enable_gqa", false)) {
    key = share_heads(layer, key, query);
    value = share_heads(layer, value, query);
  }

  const double scale =
      layer.has("scale") ? layer.real("scale") : 1 / std::sqrt(layer.fixed_dim(query, -1));
  ValueId scores = scaled(layer, layer.add("MatMul", {query, layer.swap_axes(key, -2, -1)}), scale);
  const ValueId given = layer.optional_tensor("attn_mask");
  ValueId mask = given ? additive_mask(layer, given, false, scores) : given;
  if (layer.flag("is_causal", false)) {
    const ValueId future = additive_mask(layer, future_positions(layer, query, key), true, scores);
    mask = mask ? layer.add("Add", {mask, future}) : future;
  }
  ValueId sees_nothing;
  if (given) {
    // A row that is hidden entirely gives zeros, where Softmax would give NaN.
    const ValueId highest = layer.add("ReduceMax", {mask, layer.list({-1})});
    sees_nothing = layer.add("IsInf", {highest}, {{"detect_positive", 0}});
    mask = layer.add("Where", {sees_nothing, layer.scalar_like(0, mask), mask});
  }
  if (mask) scores = layer.add("Add", {scores, mask});
  const ValueId result =
      layer.add("MatMul", {layer.add("Softmax", {scores}, {{"axis", -1}}), value});
  if (!given) return {result};
  const ValueId sees_keys = layer.cast(layer.add("Not", {sees_nothing}), layer.dtype(result));
  return {layer.add("Mul", {result, sees_keys})};
}
MI_REGISTER_PNNX_OPERATOR("F.scaled_dot_product_attention", scaled_dot_product_attention);

/// nn.MultiheadAttention. Inside it, sequences are [batch, length, features].
class MultiheadAttention {
 public:
  explicit MultiheadAttention(Layer& layer)
      : layer_(layer), heads_(layer.integer("num_heads")), width_(layer.integer("embed_dim")) {
    layer.ignore({"kdim", "vdim"});  // The weights have these sizes too.
    if (heads_ <= 0 || width_ % heads_ != 0) {
      layer.fail(invalid("{} features do not make {} heads", width_, heads_));
    }
    if (layer.flag("add_bias_kv", false) || layer.flag("add_zero_attn", false)) {
      layer.fail(unsupported("add_bias_kv and add_zero_attn are not supported"));
    }
  }

  Values convert() {
    const ValueId mask = layer_.optional_tensor("attn_mask");
    const ValueId padding = layer_.optional_tensor("key_padding_mask");
    Values inputs = layer_.remaining_inputs();
    if (inputs.empty() || inputs.size() > 3) {
      layer_.fail(unsupported("it has {} inputs besides its masks", inputs.size()));
    }
    if (!layer_.ok()) return {};
    const bool is_batched = layer_.rank(inputs[0]) == 3;
    const bool swaps = !layer_.flag("batch_first", false) && is_batched;
    length_axis_ = is_batched && !swaps ? 1 : 0;
    if (inputs.size() == 2) check_key_is_value();
    for (ValueId& input : inputs) {
      if (layer_.rank(input) != (is_batched ? 3 : 2)) {
        layer_.fail(
            unsupported("pnnx does not tell two masks apart; join them into one attn_mask"));
      }
      if (!is_batched) input = layer_.unsqueeze(input, {0});
      if (swaps) input = layer_.swap_axes(input, 0, 1);
    }
    inputs.resize(3, ValueId(inputs.back()));

    const ValueId query = layer_.transpose(heads(inputs[0], 0), {0, 2, 1, 3});
    const ValueId key = layer_.transpose(heads(inputs[1], 1), {0, 2, 3, 1});
    const ValueId value = layer_.transpose(heads(inputs[2], 2), {0, 2, 1, 3});
    const double scale = 1 / std::sqrt(width_ / heads_);
    const ValueId scores = scaled(layer_, layer_.add("MatMul", {query, key}), scale);
    const ValueId weights = layer_.add("Softmax", {masked(scores, mask, padding)}, {{"axis", -1}});

    Values outputs = {merge_heads(layer_.add("MatMul", {weights, value}))};
    if (swaps) outputs[0] = layer_.swap_axes(outputs[0], 0, 1);
    if (layer_.is_wanted(1)) outputs.push_back(as_returned(weights, is_batched));
    for (ValueId& output : outputs) {
      if (!is_batched) output = layer_.squeeze(output, {0});
    }
    return outputs;
  }

 private:
  Dims declared(size_t input) {
    return layer_.operand(input).declared.value_or(layer_.dims(layer_.input(input)));
  }

  /// pnnx lists a tensor once, however often it is given. One is all three. Of two, the second is
  /// both key and value only if it cannot be just one of them, beside the query as the other.
  void check_key_is_value() {
    const Dims first = declared(0);
    const Dims second = declared(1);
    if (first.size() != second.size() || first.size() < 2) return;
    const bool has_other_length = !is_declared_alike(first[length_axis_], second[length_axis_]) ||
                                  !may_equal(layer_.dim(layer_.input(0), length_axis_),
                                             layer_.dim(layer_.input(1), length_axis_));
    if (has_other_length ||
        (layer_.integer("kdim", width_) != width_ && layer_.integer("vdim", width_) != width_)) {
      return;
    }
    layer_.fail(unsupported(
        "pnnx lists only two of its query, key and value, and the shapes do not tell which was "
        "given twice; pass a copy, such as value.clone()"));
  }

  /// pnnx drops average_attn_weights, so the declared rank tells whether the heads are averaged.
  ValueId as_returned(ValueId weights, bool is_batched) {
    const std::optional<Dims>& shape = layer_.declared_output(1);
    if (!shape) return layer_.fail(unsupported("the file has no shape for its attention weights"));
    if (shape->size() == (is_batched ? 4 : 3)) return weights;
    return layer_.add("ReduceMean", {weights, layer_.list({1})}, {{"keepdims", 0}});
  }

  ValueId bias(std::string_view key, ValueId x) {
    const bool is_expected = layer_.flag("bias", false);
    return is_expected ? layer_.cast(layer_.tensor(key), layer_.dtype(x)) : layer_.weight(key, x);
  }

  /// Projects the query, key or value (`part` 0, 1 or 2) to [batch, length, heads, features].
  ValueId heads(ValueId x, int64_t part) {
    constexpr std::string_view own_weights[] = {"q_proj_weight", "k_proj_weight", "v_proj_weight"};
    const auto third_of = [&](ValueId all) {
      return all ? layer_.slice(all, 0, part * width_, (part + 1) * width_) : all;
    };
    const ValueId weight = layer_.has(own_weights[part])
                               ? layer_.tensor(own_weights[part])
                               : third_of(layer_.tensor("in_proj_weight"));
    const ValueId projected = project(layer_, x, weight, third_of(bias("in_proj_bias", x)));
    return layer_.reshape(projected, {0, 0, heads_, width_ / heads_});
  }

  /// pnnx also gives the role "attn_mask" to a padding mask, which has a row for each sample and
  /// not for each query. The sizes in the file decide, or else those of this import.
  bool is_padding_mask(ValueId mask, ValueId scores) {
    const Dims query = declared(0);
    if (layer_.rank(mask) != 2 || query.size() != 3) return layer_.rank(mask) == 1;
    const Dims written = declared(layer_.line().inputs.size() - 1);
    const Dim rows = layer_.dim(mask, 0);
    const Dim& written_rows = written.empty() ? rows : written[0];
    bool per_sample = is_declared_alike(written_rows, query[1 - length_axis_]);
    bool per_query = is_declared_alike(written_rows, query[length_axis_]);
    if (per_sample == per_query) {
      per_sample = rows == layer_.dim(scores, 0);
      per_query = rows == layer_.dim(scores, 2);
    }
    if (per_sample == per_query && rows != 1) {
      layer_.fail(unsupported(
          "pnnx writes attn_mask and key_padding_mask alike, and the shapes do not tell which this "
          "is; give pnnx examples with one batch size, which is not their length"));
    }
    return per_sample;
  }

  ValueId masked(ValueId scores, ValueId mask, ValueId padding) {
    if (mask && !padding && is_padding_mask(mask, scores)) std::swap(mask, padding);
    if (mask && layer_.rank(mask) == 3) {
      const ValueId shape = layer_.concat({layer_.list({-1, heads_}), layer_.shape_of(mask, 1)}, 0);
      mask = layer_.dim(mask, 0) == 1 ? mask : layer_.add("Reshape", {mask, shape});
    }
    if (padding) padding = layer_.unsqueeze(padding, {-3, -2});
    for (const ValueId each : {mask, padding}) {
      if (each) scores = layer_.add("Add", {scores, additive_mask(layer_, each, true, scores)});
    }
    return scores;
  }

  ValueId merge_heads(ValueId x) {
    const ValueId merged = layer_.reshape(layer_.transpose(x, {0, 2, 1, 3}), {0, 0, width_});
    const ValueId weight = layer_.tensor("out_proj.weight");
    return project(layer_, merged, weight, bias("out_proj.bias", x));
  }

  Layer& layer_;
  int64_t heads_;
  int64_t width_;
  /// Of the inputs as they are given.
  size_t length_axis_ = 0;
};

Values multihead_attention(Layer& layer) { return MultiheadAttention(layer).convert(); }
MI_REGISTER_PNNX_OPERATOR("nn.MultiheadAttention", multihead_attention);

}  // namespace
}  // namespace mi::pnnx
