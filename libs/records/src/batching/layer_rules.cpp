// The layers of neural networks.

#include "batching/rules.h"

namespace mi::batching {
namespace {

constexpr size_t residual_input = 3;

/// These inputs, and every output, have the batch as their first axis.
template <size_t... slots>
Answer first_axis_of(const Question& node) {
  return answer_if(((node.input == slots) || ...) && node.axis == 0, 0);
}

Answer linear(const Question& node) {
  return node.input == residual_input ? by_broadcasting(node) : before_last_axis(node);
}

/// Packed weights sum each row in one order, up to the size at which other methods may be chosen.
bool is_small_packed_product(const Question& node) {
  constexpr int64_t most_rows = 32;
  const std::optional<Dims>& shape = node.inputs[0]->joined.type.shape;
  return node.attributes.text("layout") != "plain" && node.has_rows(0) &&
         product(std::span(*shape).first(shape->size() - 1)).number() <= most_rows;
}

Answer convolution(const Question& node) {
  if (node.input == residual_input) return answer_if(by_broadcasting(node) == 0, 0);
  return first_axis_of<0>(node);
}

/// A scale that is found at run time may be one for the whole input.
template <Answer (*layer)(const Question&)>
Answer in_int8(const Question& node) {
  const bool shares_scale =
      node.attributes.text("scaling") == "tensor" && !node.attributes.has("input_scale");
  return shares_scale ? Answer() : layer(node);
}

/// MaxPool's indices count through the whole batch.
Answer pool(const Question& node) { return node.output == 0 ? first_axis_of<0>(node) : Answer(); }

Answer batch_normalization(const Question& node) {
  return node.attributes.flag("training_mode") ? Answer() : first_axis_of<0>(node);
}

Answer layer_normalization(const Question& node) {
  return answer_if(node.input == 0 && node.axis < node.own_axis(), node.axis);
}

Answer recurrent(const Question& node) {
  constexpr size_t lengths_input = 4;
  const bool is_sequence_or_state = node.input == 0 || node.input == 5 || node.input == 6;
  const bool is_batch_first = node.attributes.flag("layout");
  const int64_t batch_axis = node.input == lengths_input || is_batch_first ? 0 : 1;
  if (node.axis != batch_axis || (!is_sequence_or_state && node.input != lengths_input)) return {};
  return is_batch_first ? 0 : node.output == 0 ? 2 : 1;
}

/// A mask broadcasts to [batch, heads, queries, keys].
template <size_t... slots>
Answer attention(const Question& node) {
  return node.rank() == 4 ? answer_if(node.axis == 0, 0) : first_axis_of<slots...>(node);
}

Answer rotary_embedding(const Question& node) {
  return node.rank() > 2 ? answer_if(node.axis == 0, 0) : first_axis_of<3>(node);
}

Answer fused_rotation(const Question& node) {
  return node.axis < node.rank() - 1 ? by_broadcasting(node) : Answer();
}

constexpr Rule rules[] = {
    {"Linear", linear, is_small_packed_product},
    {"LinearBF16 LinearBlockwise", linear},
    {"LinearInt8", in_int8<linear>},
    {"com.microsoft.MatMulNBits com.microsoft.MatMulBnb4", before_last_axis},
    {"ConvNHWC ConvBF16", convolution},
    {"ConvInt8", in_int8<convolution>},
    {"Conv ConvInteger QLinearConv DepthwiseBytes ConvTranspose ConvTransposeNHWC "
     "CausalConvWithState InstanceNormalization GroupNormalization LRN DepthToSpace SpaceToDepth "
     "Col2Im STFT",
     first_axis_of<0>},
    {"GridSample", first_axis_of<0, 1>},
    {"DeformConv", first_axis_of<0, 2, 4>},
    {"MaxPool AveragePool LpPool MaxPoolNHWC MaxPoolBytes AveragePoolNHWC GlobalAveragePool "
     "GlobalMaxPool GlobalLpPool",
     pool},
    {"BatchNormalization", batch_normalization, always},
    {"LayerNormalization RMSNormalization", layer_normalization, always},
    {"RNN GRU LSTM", recurrent},
    {"FusedAttention", attention<0, 1, 2>},
    {"Attention", attention<0, 1, 2, 6>},
    {"com.microsoft.MultiHeadAttention", attention<0, 1, 2, 4>},
    {"RotaryEmbedding", rotary_embedding},
    {"com.microsoft.RotaryEmbedding",
     [](const Question& node) { return node.rank() > 1 ? first_axis_of<0, 1>(node) : Answer(); }},
    {"FusedRotation", fused_rotation},
};

}  // namespace

std::span<const Rule> layer_rules() { return rules; }

}  // namespace mi::batching
