// Windows and filter banks, made from a few numbers.

#include <algorithm>
#include <cmath>
#include <numbers>

#include "elementwise/elementary.h"
#include "mi/core/convert.h"
#include "mi/ops/operator.h"
#include "signal/lengths.h"

namespace mi {
namespace {

Status set_numeric_shape(Inference& node, Dims shape) {
  const auto dtype = static_cast<DataType>(node.attributes().integer("output_datatype"));
  if (!is_numeric(dtype)) return invalid("output_datatype cannot be {}", dtype);
  node.set_shape(0, std::move(shape));
  return {};
}

void store(std::span<const double> values, Tensor& y) {
  convert(DataType::float64, values.data(), y.dtype(), y.mutable_data(), y.size());
}

Status infer_window(Inference& node) {
  MI_ASSIGN(const Dim size, length_input(node, 0, "size", 0));
  return set_numeric_shape(node, {size});
}

/// a0 - a1 cos(angle) + a2 cos(2 angle), over one turn.
Status cosine_window(Call& call, double a0, double a1, double a2) {
  const std::span<double> window = call.scratch<double>(call.output(0).size());
  const size_t period = window.size() - (call.attributes().flag("periodic") ? 0 : 1);
  for (size_t i = 0; i < window.size(); ++i) {
    window[i] = 2 * std::numbers::pi * static_cast<double>(i) /
                static_cast<double>(std::max<size_t>(period, 1));
  }
  apply(Elementary::cos, window.data(), window.data(), std::ssize(window));
  for (double& value : window) {
    // A symmetric window of one sample is its own peak.
    value = period == 0 ? 1 : a0 - a1 * value + a2 * (2 * value * value - 1);
  }
  store(window, call.output(0));
  return {};
}

constexpr Operator window_operator(std::string_view name, Status (*forward)(Call&)) {
  return {
      .name = name,
      .signature = "(size: int64) -> (window: @output_datatype)",
      .attributes = "output_datatype: type = float32; periodic: int = 1",
      .infer = infer_window,
      .forward = forward,
  };
}

Status hann(Call& call) { return cosine_window(call, 0.5, 0.5, 0); }
Status hamming(Call& call) { return cosine_window(call, 25.0 / 46, 21.0 / 46, 0); }
Status blackman(Call& call) { return cosine_window(call, 0.42, 0.5, 0.08); }

MI_REGISTER_OPERATOR(window_operator("HannWindow", hann));
MI_REGISTER_OPERATOR(window_operator("HammingWindow", hamming));
MI_REGISTER_OPERATOR(window_operator("BlackmanWindow", blackman));

Status infer_mel_weights(Inference& node) {
  MI_ASSIGN(const Dim bands, length_input(node, 0, "num_mel_bins", 0));
  MI_ASSIGN(const Dim length, length_input(node, 1, "dft_length", 1));
  MI_TRY(check_single(node, 2, "sample_rate"));
  MI_TRY(check_single(node, 3, "lower_edge_hertz"));
  MI_TRY(check_single(node, 4, "upper_edge_hertz"));
  return set_numeric_shape(node, {floor_div(length, Dim(2)) + 1, bands});
}

double mel_of(double hertz) { return 2595 * std::log10(1 + hertz / 700); }
double hertz_of(double mel) { return 700 * (std::pow(10, mel / 2595) - 1); }

/// Each band is a triangle between the bins of its neighbours' peaks.
Status mel_weights(Call& call) {
  Tensor& y = call.output(0);
  const int64_t bands = y.dim(1);
  const auto length = element_as<double>(call.input(1));
  const auto rate = element_as<double>(call.input(2));
  const auto lower = element_as<double>(call.input(3));
  const auto upper = element_as<double>(call.input(4));
  const bool fits = rate > 0 && lower >= 0 && lower <= upper && upper <= rate / 2;
  if (!fits) {
    return invalid("edges at {} and {} Hz do not fit a sample rate of {}", lower, upper, rate);
  }
  // ONNX divides by the number of corners, not of gaps, so the last one falls short of the edge.
  const double step = (mel_of(upper) - mel_of(lower)) / static_cast<double>(bands + 2);
  const auto corner = [&](int64_t index) {
    const double hertz = hertz_of(mel_of(lower) + step * static_cast<double>(index));
    return std::clamp<int64_t>(static_cast<int64_t>((length + 1) * hertz / rate), 0, y.dim(0) - 1);
  };

  const std::span<double> weights = call.scratch<double>(y.size());
  std::ranges::fill(weights, 0.0);
  for (int64_t band = 0; band < bands; ++band) {
    const int64_t left = corner(band);
    const int64_t peak = corner(band + 1);
    const int64_t right = corner(band + 2);
    for (int64_t bin = left; bin < right; ++bin) {
      const int64_t foot = bin < peak ? left : right;
      weights[bin * bands + band] =
          static_cast<double>(bin - foot) / static_cast<double>(peak - foot);
    }
    weights[peak * bands + band] = 1;
  }
  store(weights, y);
  return {};
}

MI_REGISTER_OPERATOR({
    .name = "MelWeightMatrix",
    .signature = "(num_mel_bins: int64, dft_length: int64, sample_rate: int64, "
                 "lower_edge_hertz: float64, upper_edge_hertz: float64) -> (y: @output_datatype)",
    .attributes = "output_datatype: type = float32",
    .infer = infer_mel_weights,
    .forward = mel_weights,
});

}  // namespace
}  // namespace mi
