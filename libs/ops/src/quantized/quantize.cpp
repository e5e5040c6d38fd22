// Between real numbers and their quantised form: real = (quantised - zero_point) * scale.

#include <algorithm>

#include "mi/core/arithmetic.h"
#include "mi/core/convert.h"
#include "mi/core/vectorized.h"
#include "mi/ops/arithmetic.h"
#include "mi/ops/operator.h"
#include "quantized/dynamic_product.h"
#include "quantized/parameters.h"
#include "quantized/rounding.h"

namespace mi {
namespace {

constexpr int64_t chunk_size = 512;

/// A stretch of a tensor as floats, with the scale and zero point of each element.
struct Chunk {
  int64_t first = 0;
  int64_t count = 0;
  float values[chunk_size];
  float scales[chunk_size];
  float zero_points[chunk_size];
};

/// Which scale serves which element. The tensor is seen as [outer, length, inner] around its axis.
struct Granularity {
  int64_t length = 1;
  int64_t inner = 1;
  /// Zero for one scale at each position along the axis.
  int64_t block = 0;

  /// Elements that share a scale, or whose scales follow each other.
  struct Run {
    int64_t count;
    int64_t first_scale;
    bool shared;
  };

  Run run_at(int64_t element) const {
    const int64_t offset = element % inner;
    const int64_t position = element / inner % length;
    if (block == 0) {
      return inner == 1 ? Run{length - position, position, false}
                        : Run{inner - offset, position, true};
    }
    const int64_t row = element / inner / length * ceil_div(length, block) + position / block;
    return inner == 1 ? Run{std::min(block - position % block, length - position), row, true}
                      : Run{inner - offset, row * inner + offset, false};
  }
};

Granularity granularity_of(const Call& call) {
  const Tensor& x = call.input(0);
  if (call.input(1).size() == 1) return {.inner = x.size()};
  const int64_t axis = positive_axis(call.attributes().integer("axis"), x.rank());
  return {x.dim(axis), x.shape().product(axis + 1, x.rank()),
          call.attributes().integer("block_size")};
}

/// Gives each element of the chunk its scale, and its zero point unless there are none.
void spread_parameters(const Granularity& granularity, const float* scales,
                       const float* zero_points, Chunk& chunk) {
  for (int64_t done = 0; done < chunk.count;) {
    const Granularity::Run run = granularity.run_at(chunk.first + done);
    const int64_t count = std::min(run.count, chunk.count - done);
    const auto spread = [&](const float* from, float* to) {
      if (run.shared) {
        vectorized_for(
            count, [to = to + done, value = from[run.first_scale]](int64_t i) { to[i] = value; });
      } else {
        std::copy_n(from + run.first_scale, count, to + done);
      }
    };
    spread(scales, chunk.scales);
    if (zero_points != nullptr) spread(zero_points, chunk.zero_points);
    done += count;
  }
}

/// Hands out the input in chunks, on the pool.
void for_each_chunk(Call& call, FunctionRef<void(Chunk&)> body) {
  const Tensor& x = call.input(0);
  const Granularity granularity = granularity_of(call);
  const float* scales = input_as<float>(call, 1);
  const float* zero_points = input_as<float>(call, 2);
  call.pool().for_ranges(ceil_div(x.size(), chunk_size), chunk_size,
                         [&](int64_t begin, int64_t end) {
                           Chunk chunk;
                           std::ranges::fill(chunk.zero_points, 0.0F);
                           for (int64_t index = begin; index < end; ++index) {
                             chunk.first = index * chunk_size;
                             chunk.count = std::min(chunk_size, x.size() - chunk.first);
                             to_floats(x, chunk.first, std::span(chunk.values, chunk.count));
                             if (index == begin || call.input(1).size() > 1)
                               spread_parameters(granularity, scales, zero_points, chunk);
                             body(chunk);
                           }
                         });
}

void store(const Chunk& chunk, Tensor& y, ConversionRules rules = {}) {
  convert(DataType::float32, chunk.values, y.dtype(),
          y.mutable_data() + chunk.first * size_of(y.dtype()), chunk.count, rules);
}

Status check_scales(Inference& node) {
  MI_TRY(check_numeric_inputs(node));
  const Dims& scale = node.shape(1);
  if (node.has_input(2) && !may_equal(product(scale), product(node.shape(2)))) {
    return invalid("the scale has shape {}, but the zero point {}", scale, node.shape(2));
  }
  const int64_t block = node.attributes().integer("block_size");
  if (block < 0 || block > max_elements) return invalid("block_size cannot be {}", block);
  if (may_equal(product(scale), 1)) return {};

  MI_ASSIGN(const int64_t axis, checked_axis(node.attributes().integer("axis"), node.rank(0)));
  Dims expected = block == 0 ? Dims{node.dim(0, axis)} : node.shape(0);
  if (block > 0) expected[axis] = ceil_div(expected[axis], Dim(block));
  if (may_equal(scale, expected)) return {};
  return invalid("for an input of shape {} the scale must be one number or of shape {}, not {}",
                 node.shape(0), expected, scale);
}

/// The type that an attribute numbers, or `fallback` for zero.
Result<DataType> chosen_type(const Attributes& attributes, std::string_view name,
                             DataType fallback) {
  if (attributes.integer(name) == 0) return fallback;
  const std::optional<DataType> dtype = data_type_numbered(attributes.integer(name));
  if (!dtype) return invalid("{} is {}, which is no data type", name, attributes.integer(name));
  return *dtype;
}

Status infer_quantize(Inference& node) {
  const DataType implied = node.has_input(2) ? node.dtype(2) : DataType::uint8;
  MI_ASSIGN(const DataType dtype, chosen_type(node.attributes(), "output_dtype", implied));
  if (node.has_input(2) && dtype != implied) {
    return invalid("output_dtype is {}, but the zero point is {}", dtype, implied);
  }
  if (!(is_integer(dtype) || is_floating(dtype)) || info_of(dtype).bits > 16) {
    return unsupported("cannot quantise to {}", dtype);
  }
  MI_ASSIGN(const DataType precision,
            chosen_type(node.attributes(), "precision", DataType::float32));
  if (!widens_to(precision, DataType::float32))
    return unsupported("cannot divide in {}", precision);
  node.set_type(0, {dtype, node.shape(0)});
  return check_scales(node);
}

/// Rounds floats to the nearest that a 16-bit type holds. Other types leave them as they are.
void round_to(DataType precision, float* values, int64_t count) {
  if (precision != DataType::float16 && precision != DataType::bfloat16) return;
  uint16_t narrow[chunk_size];
  convert(DataType::float32, values, precision, narrow, count);
  convert(precision, narrow, DataType::float32, values, count);
}

void store_quantized(Chunk& chunk, Tensor& y, ConversionRules rules) {
  const int64_t count = chunk.count;
  if (is_floating(y.dtype())) {
    for (int64_t i = 0; i < count; ++i) {
      chunk.values[i] += chunk.zero_points[i];
    }
    return store(chunk, y, rules);
  }
  const IntegerRange range(y.dtype());
  const auto round_into = [&]<class Bits>(Bits* stored) {
    vectorized_for(count, [range, stored, &chunk](int64_t i) {
      stored[i] = static_cast<Bits>(range.quantize(chunk.values[i], chunk.zero_points[i]));
    });
  };
  if (size_of(y.dtype()) == 1) {
    round_into(y.mutable_data<uint8_t>() + chunk.first);
  } else {
    round_into(y.mutable_data<uint16_t>() + chunk.first);
  }
}

/// Whether it takes float32 to bytes with one scale, as it nearly always does.
bool is_plain_quantization(Call& call, DataType precision) {
  const DataType to = call.output(0).dtype();
  return call.input(0).dtype() == DataType::float32 && precision == DataType::float32 &&
         call.input(1).size() == 1 && is_integer(to) && size_of(to) == 1;
}

void quantize_plainly(Call& call) {
  const std::span<const float> x = call.input(0).values<float>();
  Tensor& y = call.output(0);
  const float scale = parameter_value(call.input(1));
  const float zero_point = parameter_value(call.input(2));
  call.pool().for_ranges(std::ssize(x), 1, [&](int64_t begin, int64_t end) {
    quantize_to_bytes(x.subspan(begin, end - begin), scale, zero_point, IntegerRange(y.dtype()),
                      y.mutable_data<uint8_t>() + begin);
  });
}

Status quantize(Call& call) {
  MI_ASSIGN(const DataType precision,
            chosen_type(call.attributes(), "precision", call.input(1).dtype()));
  if (is_plain_quantization(call, precision)) {
    quantize_plainly(call);
    return {};
  }
  const ConversionRules rules{.saturate = call.attributes().flag("saturate")};
  for_each_chunk(call, [&](Chunk& chunk) {
    round_to(precision, chunk.values, chunk.count);
    round_to(precision, chunk.scales, chunk.count);
    call.kernels().binary(kernels::Binary::divide, {chunk.values}, {chunk.scales}, chunk.values,
                          chunk.count);
    round_to(precision, chunk.values, chunk.count);
    store_quantized(chunk, call.output(0), rules);
  });
  return {};
}

MI_REGISTER_OPERATOR({
    .name = "QuantizeLinear",
    .signature = "(x: X, scale: S, zero_point: Q?) -> (y: any)",
    .types = "X: tensor; S: tensor; Q: tensor",
    .attributes = "axis: int = 1; block_size: int = 0; output_dtype: int = 0; precision: int = 0; "
                  "saturate: int = 1",
    .infer = infer_quantize,
    .forward = quantize,
    .traits = {.batch = {.axis = batching::any_axis, .keeps_bits = batching::always}},
});

Status infer_dequantize(Inference& node) {
  const DataType implied = size_of(node.dtype(1)) > 1 ? node.dtype(1) : DataType::float32;
  MI_ASSIGN(const DataType dtype, chosen_type(node.attributes(), "output_dtype", implied));
  if (!widens_to(dtype, DataType::float32)) return unsupported("cannot dequantise to {}", dtype);
  node.set_type(0, {dtype, node.shape(0)});
  return check_scales(node);
}

Status dequantize(Call& call) {
  for_each_chunk(call, [&](Chunk& chunk) {
    vectorized_for(chunk.count, [&chunk](int64_t i) {
      chunk.values[i] = (chunk.values[i] - chunk.zero_points[i]) * chunk.scales[i];
    });
    store(chunk, call.output(0));
  });
  return {};
}

MI_REGISTER_OPERATOR({
    .name = "DequantizeLinear",
    .signature = "(x: Q, scale: S, zero_point: Q?) -> (y: any)",
    .types = "Q: tensor; S: tensor",
    .attributes = "axis: int = 1; block_size: int = 0; output_dtype: int = 0",
    .infer = infer_dequantize,
    .forward = dequantize,
    .traits = {.batch = {.axis = batching::any_axis, .keeps_bits = batching::always}},
});

Status infer_dynamic_quantize(Inference& node) {
  node.set_shape(1, {});
  node.set_shape(2, {});
  return infer_same_shape(node);
}

Status quantize_dynamically(Call& call) {
  const std::span<const float> x = call.input(0).values<float>();
  const DynamicQuantizer quantizer(call.kernels(), x);
  if (call.has_output(1)) *call.output(1).mutable_data<float>() = quantizer.scale();
  if (call.has_output(2)) *call.output(2).mutable_data<uint8_t>() = quantizer.zero_point();

  auto* y = call.output(0).mutable_data<uint8_t>();
  call.pool().for_ranges(std::ssize(x), 1, [&](int64_t begin, int64_t end) {
    quantizer.quantize(x.subspan(begin, end - begin), y + begin);
  });
  return {};
}

MI_REGISTER_OPERATOR({
    .name = "DynamicQuantizeLinear",
    .signature = "(x: float32) -> (y: uint8, scale: float32?, zero_point: uint8?)",
    .infer = infer_dynamic_quantize,
    .forward = quantize_dynamically,
});

}  // namespace
}  // namespace mi
