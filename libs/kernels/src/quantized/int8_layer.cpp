// With bytes a and weights w, and zero points za and zw, the sum of (a - za)(w - zw) is
//   sum(a w) - za sum(w) - zw sum(a - za).
// The micro-kernel gives the first term, and it or `rescale` takes off the others.

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "epilogue.h"
#include "mi/core/arithmetic.h"
#include "quantized/reduced_kernels.h"
#include "quantized/word_image.h"

namespace mi::kernels {
namespace {

/// Winograd's method is exact for sums that fit in 30 bits.
constexpr int64_t deepest_winograd = max_int8_depth / 2;

class Int8Run {
 public:
  Int8Run(const Routines& routines, const ReducedRoutines& reduced, const Int8Layer& layer,
          const Resources& resources)
      : routines_(routines),
        reduced_(reduced),
        layer_(layer),
        filter_(layer.shape.filter),
        resources_(resources),
        tiles_(layer.weights.are_small ? reduced.small_int8 : reduced.int8),
        image_(layer.shape, word_bytes, tiles_, resources),
        activation_(layer.activation),
        rows_(layer.shape.batch * layer.shape.window.output_pixels()) {}

  void run() {
    quantize_input();
    const std::span<const float> padding = this->padding(tiles_.tiles.parts);
    const std::span<const float> padding_in_parts = this->padding(2);
    spread_over_rows();
    // Winograd's method needs no windows, so they are made only when first wanted.
    std::optional<Product> direct;
    if (layer_.weights.zero_points != nullptr) sum_rows(direct.emplace(windows(padding)));
    const Rescaling rescaling = this->rescaling();
    const auto finish = [&](const Sums& sums) {
      reduced_.rescale(rescaling, sums);
      if (activation_.has_rest()) activate(sums);
    };
    if (filter_.taps * filter_.input_channels <= deepest_winograd &&
        image_.try_winograd(routines_, image_.as_convolution(layer_.weights.packed),
                            {.tiles = reduced_.int16,
                             .methods = {&reduced_.int16_winograd, 1},
                             .padding = padding_in_parts,
                             .finish = finish}))
      return;
    Product product = direct ? *direct : windows(padding);
    if (suits_tiles(rescaling)) {
      product.rescaling = &rescaling;
      product.c = layer_.output.floats;
      if (product.c != nullptr)
        product.epilogue = {nullptr, layer_.residual.floats, layer_.activation};
    } else {
      product.finish = finish;
    }
    multiply(routines_, product, resources_);
  }

 private:
  template <class T>
  std::span<T> take(int64_t count) const {
    return resources_.workspace.take<T>(count);
  }

  /// One for each output channel.
  template <class T>
  const T* zeros() const {
    const std::span<T> values = take<T>(filter_.output_channels);
    std::ranges::fill(values, 0);
    return values.data();
  }

  void quantize_input() {
    const float* const x = layer_.input.floats;
    const bool is_per_image = x != nullptr && layer_.scaling == Int8Layer::Scaling::each_image;
    inputs_ = take<Quantization>(is_per_image ? layer_.shape.batch : 1);
    inputs_[0] = layer_.input.quantization;
    if (x == nullptr) return image_.adopt(layer_.input.bytes);

    const int64_t channels = filter_.input_channels;
    const int64_t pixels =
        layer_.shape.window.input_pixels() * (is_per_image ? 1 : layer_.shape.batch);
    // The rows of a matrix are measured as they are encoded, while they are in L1.
    const bool measures_late = is_per_image && pixels == 1;
    if (layer_.scaling != Int8Layer::Scaling::given && !measures_late) measure(pixels * channels);
    image_.fill([&](int64_t first, int64_t count, float* words) {
      for (int64_t pixel = first, part = first / pixels; pixel < first + count; ++part) {
        const int64_t length = std::min((part + 1) * pixels, first + count) - pixel;
        if (measures_late) {
          const Range range = reduced_.range(x + pixel * channels, channels);
          inputs_[part] = Quantization::covering(range.low, range.high);
        }
        reduced_.quantize_rows(inputs_[part], {x + pixel * channels, length, channels, words});
        words += length * ceil_div(channels, word_bytes);
        pixel += length;
      }
    });
  }

  /// Sets each of `inputs_` to cover its `size` floats.
  void measure(int64_t size) {
    constexpr int64_t piece_size = 8192;
    const int64_t pieces = ceil_div(size, piece_size);
    const std::span<Range> ranges = take<Range>(std::ssize(inputs_) * pieces);
    resources_.pool.for_ranges(
        std::ssize(ranges), std::min(size, piece_size), [&](int64_t begin, int64_t end) {
          for (int64_t i = begin; i < end; ++i) {
            const int64_t first = i % pieces * piece_size;
            ranges[i] = reduced_.range(layer_.input.floats + i / pieces * size + first,
                                       std::min(piece_size, size - first));
          }
        });
    for (int64_t part = 0; part < std::ssize(inputs_); ++part) {
      static_assert(sizeof(Range) == 2 * sizeof(float));
      const Range whole =
          reduced_.range(reinterpret_cast<const float*>(ranges.data() + part * pieces), 2 * pieces);
      inputs_[part] = Quantization::covering(whole.low, whole.high);
    }
  }

  Product windows(std::span<const float> padding) const {
    Product product = image_.times(layer_.weights.packed, padding);
    product.short_chains = short_chains(product.a);
    return product;
  }

  std::span<const float> padding(int parts) const {
    const uint32_t ones = parts == 1 ? 0x01010101 : 0x00010001;
    const std::span<float> words = take<float>(std::ssize(inputs_));
    std::ranges::transform(inputs_, words.begin(), [=](Quantization input) {
      return std::bit_cast<float>(input.zero_point * ones);
    });
    return words;
  }

  /// Leaves `inputs_` with one for all rows of the product, or one for each.
  void spread_over_rows() {
    const int64_t pixels = layer_.shape.window.output_pixels();
    if (inputs_.size() == 1 || pixels == 1) return;
    const std::span<Quantization> spread = take<Quantization>(rows_);
    for (int64_t image = 0; image < layer_.shape.batch; ++image) {
      std::fill_n(&spread[image * pixels], pixels, inputs_[image]);
    }
    inputs_ = spread;
  }

  int64_t input_step() const { return inputs_.size() > 1 ? 1 : 0; }

  /// Null where they cannot be used, or would be zero because the zero point alone is too large.
  const uint8_t* short_chains(const Rows& a) const {
    const auto is_small = [](Quantization input) { return input.zero_point < 32; };
    if (tiles_.short_chain == nullptr || filter_.groups > 1 ||
        a.depth % (4 * shortest_chain) != 0 || std::ranges::none_of(inputs_, is_small))
      return nullptr;
    uint8_t* const chains = take<uint8_t>(rows_).data();
    const int64_t words = std::ssize(a.run_offsets) * a.depth;
    resources_.pool.for_ranges(rows_, words, [&](int64_t begin, int64_t end) {
      RowCursor cursor(a, 0, begin);
      std::generate(chains + begin, chains + end,
                    [&] { return tiles_.short_chain(cursor.next(), a.run_offsets, a.depth); });
    });
    return chains;
  }

  /// The sums of the windows are their product with a column of ones.
  void sum_rows(Product product) {
    const Filter column{filter_.group_inputs(), 1, 1, filter_.taps};
    const int64_t depth = column.input_channels * column.taps;
    const std::span<int8_t> ones = take<int8_t>(depth);
    std::ranges::fill(ones, 1);
    int8_t* const packed =
        take<int8_t>(word_panels_shape(column, word_bytes).element_count()).data();
    pack_words(column, ones.data(), packed);

    const std::span<BatchOffsets> groups = take<BatchOffsets>(filter_.groups);
    for (int64_t group = 0; group < filter_.groups; ++group) {
      groups[group] = {.a = product.batch[group].a, .c = group};
    }
    row_sums_ = take<int32_t>(filter_.groups * rows_).data();
    const auto finish = [&](const Sums& sums) {
      for (int64_t i = 0; i < sums.rows; ++i) {
        const int64_t row = sums.first_row + i;
        int32_t sum = 0;
        std::memcpy(&sum, sums.data + i * sums.stride, sizeof sum);
        const int32_t zero_point = inputs_[row * input_step()].zero_point - reduced_.byte_offset;
        row_sums_[sums.first_column * rows_ + row] = sum - static_cast<int32_t>(depth) * zero_point;
      }
    };
    product.n = 1;
    product.b.data = reinterpret_cast<const float*>(packed);
    product.batch = groups;
    product.finish = finish;
    multiply(routines_, product, resources_);
  }

  /// Whether the micro-kernel can rescale its own sums.
  bool suits_tiles(const Rescaling& r) const {
    if (r.row_sums != nullptr) return false;
    if (r.output_floats != nullptr) return !r.rounds && r.residual_bytes == nullptr;
    const auto are_below = [&](const float* by_channel, float limit) {
      const Range range = reduced_.range(by_channel, filter_.output_channels);
      return range.high < limit && range.low > -limit;
    };
    // Sums are below 2^30, so these limits keep every step within 32-bit integers.
    return tiles_.tiles.give_bytes && r.output_bytes != nullptr && r.inputs == nullptr &&
           r.residual_floats == nullptr && r.group_columns % routines_.tuning.lanes == 0 &&
           are_below(r.scales, 0.5F) && are_below(r.biases, 0x1p30F) &&
           std::abs(r.rounding.scale) + std::abs(r.residual_step) < 0x1p22F;
  }

  const float* times(const float* by_channel, float factor) const {
    if (factor == 1) return by_channel;
    float* const products = take<float>(filter_.output_channels).data();
    routines_.binary(Binary::multiply, {by_channel}, {&factor, true}, products,
                     filter_.output_channels);
    return products;
  }

  const int32_t* offsets() const {
    const int32_t* const sums = layer_.weights.sums;
    if (inputs_.size() > 1) return sums;
    const auto factor = static_cast<uint32_t>(inputs_[0].zero_point - reduced_.byte_offset);
    if (factor == 0) return nullptr;
    int32_t* const products = take<int32_t>(filter_.output_channels).data();
    std::transform(sums, sums + filter_.output_channels, products,
                   [=](int32_t sum) { return static_cast<int32_t>(sum * factor); });
    return products;
  }

  Rescaling rescaling() const {
    // An activation that is no clamp needs floats.
    uint8_t* const bytes = activation_.has_rest() ? nullptr : layer_.output.bytes;
    const Quantization output = bytes != nullptr ? layer_.output.quantization : Quantization();
    const Quantization rounding = layer_.rounding.value_or(output);
    const Quantization residual =
        layer_.residual.bytes != nullptr ? layer_.residual.quantization : Quantization();
    const float per_step = 1 / output.scale;
    const float per_first_step = 1 / rounding.scale;
    const auto byte_zero = static_cast<float>(-output.zero_point);
    const auto bound = [&](float real) {
      return bytes == nullptr ? real : std::clamp(real / output.scale, byte_zero, byte_zero + 255);
    };
    const bool is_by_row = inputs_.size() > 1;
    return {.rows = rows_,
            .stride = filter_.output_channels,
            .offsets = offsets(),
            .scales = times(layer_.weights.scales,
                            is_by_row ? per_first_step : inputs_[0].scale * per_first_step),
            .biases = layer_.bias != nullptr ? times(layer_.bias, per_first_step) : zeros<float>(),
            .inputs = is_by_row ? inputs_.data() : nullptr,
            .byte_offset = reduced_.byte_offset,
            .row_sums = row_sums_,
            .group_columns = filter_.group_outputs(),
            .weight_zero_points = layer_.weights.zero_points,
            .rounds = layer_.rounding.has_value(),
            .rounding = {layer_.rounding ? rounding.scale * per_step : 1, rounding.zero_point},
            .residual_floats = layer_.residual.floats,
            .residual_bytes = layer_.residual.bytes,
            .residual_step = residual.scale * per_step,
            .residual_of_byte_zero =
                residual.scale * per_step * static_cast<float>(-residual.zero_point),
            .low = bound(activation_.low),
            .high = bound(activation_.high),
            .clamps_bytes =
                bound(activation_.low) > byte_zero || bound(activation_.high) < byte_zero + 254.75F,
            .output_floats = layer_.output.floats,
            .output_bytes = bytes,
            .output_zero_point = output.zero_point};
  }

  /// After `rescale`, which has left floats in the output or else in the place of the sums.
  void activate(const Sums& sums) const {
    const int64_t stride = filter_.output_channels;
    const int64_t corner = sums.first_row * stride + sums.first_column;
    const auto& [floats, bytes, quantization] = layer_.output;
    if (bytes == nullptr)
      return routines_.activate(activation_.rest, floats + corner, sums.rows, sums.columns, stride);
    routines_.activate(activation_.rest, sums.data, sums.rows, sums.columns, sums.stride);
    for (int64_t row = 0; row < sums.rows; ++row) {
      reduced_.quantize(quantization, sums.data + row * sums.stride, bytes + corner + row * stride,
                        sums.columns);
    }
  }

  const Routines& routines_;
  const ReducedRoutines& reduced_;
  const Int8Layer& layer_;
  const Filter& filter_;
  const Resources& resources_;
  const WordTiles& tiles_;
  WordImage image_;
  const SplitActivation activation_;
  const int64_t rows_;
  std::span<Quantization> inputs_;
  /// By group and row.
  int32_t* row_sums_ = nullptr;
};

}  // namespace

void ReducedVectorKernels::run(const Int8Layer& layer, const Resources& resources) const {
  if (layer.shape.batch * layer.shape.window.output_pixels() == 0) return;
  const Workspace::Scope scope(resources.workspace);
  Int8Run(routines_, reduced_, layer, resources).run();
}

}  // namespace mi::kernels
