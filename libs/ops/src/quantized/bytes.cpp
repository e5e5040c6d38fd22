// QuantizeLinear and DequantizeLinear in the one form that the int8 layers use, and tables from
// such bytes to others.

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "mi/ops/operator.h"
#include "mi/ops/quantization.h"

namespace mi {
namespace {

/// Spelled out, since a forward may not build a string.
struct Role {
  std::string_view name;
  std::string_view scale;
  std::string_view zero_point;
};

constexpr Role roles[] = {{"input", "input_scale", "input_zero_point"},
                          {"sum", "sum_scale", "sum_zero_point"},
                          {"residual", "residual_scale", "residual_zero_point"},
                          {"output", "output_scale", "output_zero_point"}};

const Role& role_named(std::string_view name) {
  return *std::ranges::find(roles, name, &Role::name);
}

Status infer_quantize_bytes(Inference& node) {
  MI_TRY(check_quantization(node.attributes(), "output"));
  return infer_same_shape(node);
}

Status quantize_to_bytes(Call& call) {
  const kernels::ReducedKernels& kernels = reduced_kernels(call.kernels());
  const kernels::Quantization how = *quantization_of(call.attributes(), "output");
  call.pool().for_ranges(call.input(0).size(), 1, [&](int64_t begin, int64_t end) {
    kernels.quantize(how, call.input(0).data<float>() + begin,
                     call.output(0).mutable_data<uint8_t>() + begin, end - begin);
  });
  return {};
}

MI_REGISTER_OPERATOR({
    .name = "QuantizeBytes",
    .signature = "(x: float32) -> (y: uint8)",
    .attributes = "output_scale: float; output_zero_point: int",
    .infer = infer_quantize_bytes,
    .forward = quantize_to_bytes,
    .traits = {.elementwise = true, .internal = true},
});

Status infer_dequantize_bytes(Inference& node) {
  MI_TRY(check_quantization(node.attributes(), "input"));
  return infer_same_shape(node);
}

Status dequantize_from_bytes(Call& call) {
  const kernels::ReducedKernels& kernels = reduced_kernels(call.kernels());
  const kernels::Quantization how = *quantization_of(call.attributes(), "input");
  call.pool().for_ranges(call.input(0).size(), 1, [&](int64_t begin, int64_t end) {
    kernels.dequantize(how, call.input(0).data<uint8_t>() + begin,
                       call.output(0).mutable_data<float>() + begin, end - begin);
  });
  return {};
}

MI_REGISTER_OPERATOR({
    .name = "DequantizeBytes",
    .signature = "(x: uint8) -> (y: float32)",
    .attributes = "input_scale: float; input_zero_point: int",
    .infer = infer_dequantize_bytes,
    .forward = dequantize_from_bytes,
    .traits = {.elementwise = true, .internal = true},
});

using ByteTable = std::array<uint8_t, 256>;

Status infer_lookup(Inference& node) {
  const std::span<const int64_t> table = node.attributes().integers("table");
  const auto is_byte = [](int64_t entry) { return entry >= 0 && entry <= 255; };
  if (table.size() != ByteTable().size() || !std::ranges::all_of(table, is_byte))
    return invalid("\"table\" must have 256 entries from 0 to 255");
  return infer_same_shape(node);
}

/// A word at a time, so that there are fewer loads and stores than bytes.
void look_up(const ByteTable& table, const uint8_t* x, uint8_t* y, int64_t count) {
  constexpr int bytes = sizeof(uint32_t);
  for (; count >= bytes; count -= bytes, x += bytes, y += bytes) {
    uint32_t word = 0;
#pragma GCC unroll 4
    for (int i = 0; i < bytes; ++i) {
      word |= uint32_t{table[x[i]]} << 8 * i;
    }
    std::memcpy(y, &word, bytes);
  }
  std::transform(x, x + count, y, [&](uint8_t byte) { return table[byte]; });
}

Status forward_lookup(Call& call) {
  ByteTable table;
  std::ranges::copy(call.attributes().integers("table"), table.begin());
  call.pool().for_ranges(call.input(0).size(), 1, [&](int64_t begin, int64_t end) {
    look_up(table, call.input(0).data<uint8_t>() + begin,
            call.output(0).mutable_data<uint8_t>() + begin, end - begin);
  });
  return {};
}

MI_REGISTER_OPERATOR({
    .name = "LookupBytes",
    .signature = "(x: uint8) -> (y: uint8)",
    .attributes = "table: ints",
    .infer = infer_lookup,
    .forward = forward_lookup,
    .traits = {.elementwise = true, .internal = true},
});

}  // namespace

std::optional<kernels::Quantization> quantization_of(const Attributes& attributes,
                                                     std::string_view role) {
  const Role& names = role_named(role);
  if (!attributes.has(names.scale)) return std::nullopt;
  return kernels::Quantization{attributes.real(names.scale),
                               static_cast<int32_t>(attributes.integer(names.zero_point))};
}

void set_quantization(Attributes& attributes, std::string_view role, kernels::Quantization how) {
  const Role& names = role_named(role);
  attributes.set(std::string(names.scale), how.scale);
  attributes.set(std::string(names.zero_point), int64_t{how.zero_point});
}

Status check_quantization(const Attributes& attributes, std::string_view role) {
  const Role& names = role_named(role);
  const float scale = attributes.real(names.scale);
  if (attributes.has(names.scale) && (!std::isnormal(scale) || scale < 0)) {
    return invalid("{} must be a positive number, not {}", names.scale, scale);
  }
  const int64_t zero_point = attributes.integer(names.zero_point);
  if (zero_point < 0 || zero_point > 255) {
    return invalid("{} must be from 0 to 255, not {}", names.zero_point, zero_point);
  }
  return {};
}

}  // namespace mi
