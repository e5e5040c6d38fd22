#include <algorithm>
#include <random>

#include "mi/core/convert.h"
#include "mi/ops/operator.h"
#include "mi/ops/run_state.h"
#include "shape/symbolic.h"

namespace mi {
namespace {

Status infer_dropout(Inference& node) {
  MI_TRY(check_single(node, 1, "ratio"));
  MI_TRY(check_single(node, 2, "training_mode"));
  node.set_shape(1, node.shape(0));
  return infer_same_shape(node);
}

/// Uniform in [0, 1), from 53 bits. NumPy draws the same, so a seed's first mask is ONNX's.
double draw(std::mt19937& generator) {
  const auto high = static_cast<double>(generator() >> 5);
  const auto low = static_cast<double>(generator() >> 6);
  return (high * 0x1p26 + low) * 0x1p-53;
}

std::mt19937 generator_for(const Call& call) {
  if (!call.attributes().has("seed")) return std::mt19937(std::random_device()());
  const auto seed = static_cast<uint32_t>(call.attributes().integer("seed"));
  const uint64_t count = run_state(call).count_call();
  if (count == 0) return std::mt19937(seed);
  std::seed_seq later{uint64_t{seed}, count, count >> 32};
  return std::mt19937(later);
}

Status drop_at_random(Call& call, double ratio, bool* mask) {
  std::mt19937 generator = generator_for(call);
  return dispatch<float, double>(call.input(0).dtype(), [&]<class T>(T) {
    const std::span<const T> x = call.input(0).values<T>();
    T* y = call.output(0).mutable_data<T>();
    const auto scale = static_cast<T>(1 / (1 - ratio));
    for (size_t i = 0; i < x.size(); ++i) {
      const bool kept = draw(generator) >= ratio;
      y[i] = x[i] * (kept ? scale : 0);
      if (mask != nullptr) mask[i] = kept;
    }
    return Status();
  });
}

Status forward_dropout(Call& call) {
  bool* mask = call.has_output(1) ? call.output(1).mutable_data<bool>() : nullptr;
  if (call.has_input(2) && element_as<int64_t>(call.input(2)) != 0) {
    const double ratio = call.has_input(1) ? element_as<double>(call.input(1)) : 0.5;
    if (ratio >= 0 && ratio < 1) return drop_at_random(call, ratio, mask);
    return invalid("the ratio is {}, but must be at least 0 and less than 1", ratio);
  }
  if (mask != nullptr) std::fill_n(mask, call.output(1).size(), true);
  return copy_first_input(call);
}

/// In training, it draws random numbers.
batching::Answer dropout_batch_axis(const batching::Question& node) {
  const auto trains = node.numbers(2);
  return trains && (trains->empty() || trains->front() == 0) ? batching::any_axis(node)
                                                             : batching::Answer();
}

MI_REGISTER_OPERATOR({
    .name = "Dropout",
    .signature = "(x: T, ratio: U?, training_mode: bool?) -> (y: T, mask: bool?)",
    .types = "T: float32 float64; U: float32 float64",
    .attributes = "seed: int?",
    .infer = infer_dropout,
    .forward = forward_dropout,
    .traits = {.overwrites = 0,
               .impure = true,
               .batch = {.axis = dropout_batch_axis, .keeps_bits = batching::always}},
});

}  // namespace
}  // namespace mi
