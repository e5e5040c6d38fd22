#include "quantized/reference.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "gemm/packed_index.h"
#include "mi/core/convert.h"
#include "mi/kernels/for_each_tap.h"
#include "mi/kernels/scalar_formulas.h"
#include "quantized/word_index.h"

namespace mi::kernels {
namespace {

uint8_t to_byte(Quantization how, float x) {
  const float byte = std::nearbyint(x / how.scale) + static_cast<float>(how.zero_point);
  return static_cast<uint8_t>(byte > 0 ? std::min(byte, 255.0F) : 0);
}

float to_real(Quantization how, uint8_t byte) {
  return static_cast<float>(byte - how.zero_point) * how.scale;
}

float widen(uint16_t bfloat16) { return std::bit_cast<float>(uint32_t{bfloat16} << 16); }

float finish(const Epilogue& epilogue, double sum, int64_t column, int64_t index) {
  if (epilogue.bias != nullptr) sum += epilogue.bias[column];
  if (epilogue.residual != nullptr) sum += epilogue.residual[index];
  return static_cast<float>(apply(epilogue.activation, sum));
}

/// Calls `visit(row, column)` for each output of a layer.
void for_each_output(const LayerShape& shape, ThreadPool& pool,
                     FunctionRef<void(int64_t, int64_t)> visit) {
  const int64_t columns = shape.filter.output_channels;
  pool.for_ranges(shape.batch * shape.window.output_pixels() * columns,
                  shape.filter.group_inputs() * shape.filter.taps, [&](int64_t begin, int64_t end) {
                    for (int64_t i = begin; i < end; ++i) {
                      visit(i / columns, i % columns);
                    }
                  });
}

/// The sum of `term(index of the input, index of the packed weight)` for one output.
template <int64_t per_word, class Term>
double sum_terms(const LayerShape& shape, int64_t row, int64_t column, const Term& term) {
  const Filter& filter = shape.filter;
  const int64_t inputs = filter.group_inputs();
  const int64_t first_input = column / filter.group_outputs() * inputs;
  const int64_t first_weight = first_word_index(filter, per_word, column);
  double sum = 0;
  for_each_tap(shape.window, row, [&](int64_t tap, int64_t source) {
    for (int64_t input = 0; input < inputs; ++input) {
      sum += term(source * filter.input_channels + first_input + input,
                  first_weight + word_offset<per_word>(inputs, input, tap));
    }
  });
  return sum;
}

Quantization covering(std::span<const float> x) {
  if (!std::ranges::all_of(x, [](float value) { return std::isfinite(value); })) return {NAN, 0};
  if (x.empty()) return {};
  const auto [low, high] = std::ranges::minmax(x);
  return Quantization::covering(low, high);
}

void store(const Int8Layer& layer, double sum, int64_t column, int64_t index) {
  if (layer.bias != nullptr) sum += layer.bias[column];
  if (layer.rounding) {
    sum = to_real(*layer.rounding, to_byte(*layer.rounding, static_cast<float>(sum)));
  }
  const auto& residual = layer.residual;
  if (residual.floats != nullptr) sum += residual.floats[index];
  if (residual.bytes != nullptr) sum += to_real(residual.quantization, residual.bytes[index]);
  const auto y = static_cast<float>(apply(layer.activation, sum));
  if (layer.output.floats != nullptr) layer.output.floats[index] = y;
  if (layer.output.bytes != nullptr)
    layer.output.bytes[index] = to_byte(layer.output.quantization, y);
}

class Reference final : public ReducedKernels {
 public:
  void run(const Bf16Layer& layer, const Resources& resources) const override {
    const Workspace::Scope scope(resources.workspace);
    const LayerShape& shape = layer.shape;
    const uint16_t* x = layer.rounded_input;
    if (x == nullptr) {
      const auto rounded = resources.workspace.take<uint16_t>(
          shape.batch * shape.window.input_pixels() * shape.filter.input_channels);
      convert(DataType::float32, layer.input, DataType::bfloat16, rounded.data(),
              std::ssize(rounded));
      x = rounded.data();
    }
    for_each_output(shape, resources.pool, [&](int64_t row, int64_t column) {
      const double sum = sum_terms<2>(shape, row, column, [&](int64_t input, int64_t weight) {
        return static_cast<double>(widen(x[input])) * widen(layer.weights[weight]);
      });
      const int64_t index = row * shape.filter.output_channels + column;
      layer.output[index] = finish(layer.epilogue, sum, column, index);
    });
  }

  void run(const Int8Layer& layer, const Resources& resources) const override {
    const Workspace::Scope scope(resources.workspace);
    const LayerShape& shape = layer.shape;
    const auto inputs = resources.workspace.take<Quantization>(shape.batch);
    const uint8_t* const x = quantize_input(layer, inputs, resources.workspace);
    const Int8Weights& weights = layer.weights;
    for_each_output(shape, resources.pool, [&](int64_t row, int64_t column) {
      const Quantization how = inputs[row / shape.window.output_pixels()];
      const int32_t zero_point = weights.zero_points != nullptr ? weights.zero_points[column] : 0;
      const double sum = sum_terms<4>(shape, row, column, [&](int64_t input, int64_t weight) {
        return (x[input] - how.zero_point) *
               (static_cast<double>(weights.packed[weight]) - zero_point);
      });
      store(layer, sum * (how.scale * weights.scales[column]), column,
            row * shape.filter.output_channels + column);
    });
  }

  void run(const ByteDepthwise& layer, const Resources& resources) const override {
    convolve_through_floats(*this, reference_kernels(), layer, resources);
  }

  void run(const BlockwiseProduct& product, const Resources& resources) const override {
    const BlockwiseMatrix& b = product.b;
    const int64_t blocks = ceil_div(product.k, b.block_size);
    const int64_t words = blocks * b.block_size * b.bits / 32;
    const auto shape = LayerShape::of_product(product.m, product.n, product.k);
    for_each_output(shape, resources.pool, [&](int64_t row, int64_t column) {
      double sum = 0;
      for (int64_t k = 0; k < product.k; ++k) {
        const uint32_t word = b.words[panel_index(words, k * b.bits / 32, column)];
        const auto weight = static_cast<int>(word >> (k * b.bits % 32) & ((1U << b.bits) - 1));
        const int64_t block = panel_index(blocks, k / b.block_size, column);
        sum += static_cast<double>(product.a[row * product.k + k]) * b.scale(block) *
               (weight - b.zero_point(block));
      }
      const int64_t index = row * product.n + column;
      product.c[index] = finish(product.epilogue, sum, column, index);
    });
  }

  void run(const IntegerGemm& problem, const Resources& resources) const override {
    const int64_t depth = problem.depth;
    resources.pool.for_ranges(problem.m * problem.n, depth + 1, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        const int64_t row = i / problem.n;
        const int64_t column = i % problem.n;
        int64_t sum = 0;
        for (int64_t k = 0; k < depth; ++k) {
          const int64_t at = problem.b_is_packed ? 2 * panel_index(depth / 2, k / 2, column) + k % 2
                                                 : column * depth + k;
          sum += int64_t{problem.a[row * depth + k]} * problem.b[at];
        }
        problem.c[row * problem.c_stride + column] = static_cast<int32_t>(sum);
      }
    });
  }

  void quantize(Quantization how, const float* x, uint8_t* y, int64_t count) const override {
    std::transform(x, x + count, y, [=](float real) { return to_byte(how, real); });
  }

  void dequantize(Quantization how, const uint8_t* x, float* y, int64_t count) const override {
    std::transform(x, x + count, y, [=](uint8_t byte) { return to_real(how, byte); });
  }

 private:
  /// Gives the bytes, and sets the quantisation of each image.
  const uint8_t* quantize_input(const Int8Layer& layer, std::span<Quantization> images,
                                Workspace& workspace) const {
    std::ranges::fill(images, layer.input.quantization);
    if (layer.input.floats == nullptr) return layer.input.bytes;
    const int64_t size = layer.shape.window.input_pixels() * layer.shape.filter.input_channels;
    const std::span<const float> x(layer.input.floats, images.size() * size);
    if (layer.scaling == Int8Layer::Scaling::whole_input) std::ranges::fill(images, covering(x));
    uint8_t* const bytes = workspace.take<uint8_t>(std::ssize(x)).data();
    for (size_t i = 0; i < images.size(); ++i) {
      const std::span<const float> image = x.subspan(i * size, size);
      if (layer.scaling == Int8Layer::Scaling::each_image) images[i] = covering(image);
      quantize(images[i], image.data(), bytes + i * size, size);
    }
    return bytes;
  }
};

}  // namespace

Quantization Quantization::covering(float low, float high) {
  if (std::isnan(low) || std::isnan(high)) return {NAN, 0};
  low = std::min(low, 0.0F);
  high = std::max(high, 0.0F);
  float scale = (high - low) / 255;
  if (std::isinf(scale)) scale = high / 255 - low / 255;
  if (!std::isnormal(scale)) return {};
  return {scale, to_byte({scale, 0}, -low)};
}

void convolve_through_floats(const ReducedKernels& bytes, const KernelSet& floats,
                             const ByteDepthwise& layer, const Resources& resources) {
  const Workspace::Scope scope(resources.workspace);
  const auto& [input, output] = layer.images;
  const int64_t planes = layer.shape.batch * layer.shape.filter.input_channels;
  const auto x = resources.workspace.take<float>(planes * layer.shape.window.input_pixels());
  const auto y = resources.workspace.take<float>(planes * layer.shape.window.output_pixels());
  Convolution problem = layer.without_images();
  problem.input = x.data();
  problem.output = y.data();
  bytes.dequantize(input.quantization, input.bytes, x.data(), std::ssize(x));
  floats.convolve(problem, resources);
  bytes.quantize(output.quantization, y.data(), output.bytes, std::ssize(y));
}

const ReducedKernels& reduced_reference_kernels() {
  static const Reference kernels;
  return kernels;
}

}  // namespace mi::kernels
