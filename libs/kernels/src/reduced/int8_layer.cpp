// With bytes a and weights w, and zero points za and zw, the sum of (a - za)(w - zw) is
//   sum(a w) - za sum(w) - zw sum(a - za).
// The micro-kernel gives the first term, and it or `rescale` takes off the others.

#include <algorithm>
#include <bit>
#include <cstring>

#include "blocking/epilogue.h"
#include "mi/core/arithmetic.h"
#include "reduced/vector_kernels.h"
#include "reduced/word_image.h"

namespace mi::kernels {
namespace {

template <class T>
T* moved(T* pointer, int64_t offset) {
  return pointer != nullptr ? pointer + offset : nullptr;
}

template <class Float, class Byte>
Reals<Float, Byte> moved(const Reals<Float, Byte>& reals, int64_t offset) {
  return {moved(reals.floats, offset), moved(reals.bytes, offset), reals.quantization};
}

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
    Product product = image_.times(layer_.weights.packed, padding());
    spread_over_rows();
    product.short_chains = short_chains(product.a);
    if (layer_.weights.zero_points != nullptr) sum_rows(product);
    bias_ = layer_.bias != nullptr ? layer_.bias : zeros(filter_.output_channels);
    const auto finish = [this](const Sums& sums) { rescale(sums); };
    if (scales_by_column()) {
      finish_in_registers(product);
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

  float* zeros(int64_t count) const {
    const std::span<float> values = take<float>(count);
    std::ranges::fill(values, 0.0F);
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

  std::span<const float> padding() const {
    const uint32_t ones = tiles_.tiles.parts == 1 ? 0x01010101 : 0x00010001;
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

  /// Whether the output is floats, and all that leads there from the sums is the same for each row.
  bool scales_by_column() const {
    return inputs_.size() == 1 && layer_.output.floats != nullptr && row_sums_ == nullptr &&
           !layer_.rounding && layer_.residual.bytes == nullptr;
  }

  /// Lets the micro-kernel scale the sums, and go on to the epilogue of float32.
  void finish_in_registers(Product& product) const {
    const int64_t channels = filter_.output_channels;
    const auto [scale, zero_point] = inputs_[0];
    float* const scales = take<float>(channels).data();
    routines_.binary(Binary::multiply, {layer_.weights.scales}, {&scale, true}, scales, channels);
    int32_t* const offsets = take<int32_t>(channels).data();
    const auto factor = static_cast<uint32_t>(zero_point - reduced_.byte_offset);
    std::transform(layer_.weights.sums, layer_.weights.sums + channels, offsets,
                   [=](int32_t sum) { return static_cast<int32_t>(sum * factor); });
    product.scales = scales;
    product.offsets = offsets;
    product.c = layer_.output.floats;
    product.epilogue = {bias_, layer_.residual.floats, layer_.activation};
  }

  void rescale(const Sums& sums) const {
    const int64_t column = sums.first_column;
    const int64_t stride = filter_.output_channels;
    const int64_t corner = sums.first_row * stride + column;
    const Int8Weights& weights = layer_.weights;
    const Reals<float, uint8_t> output = moved(layer_.output, corner);
    // An activation that is no clamp needs floats, which then take the place of the sums.
    const bool is_staged = activation_.has_rest() && output.bytes != nullptr;
    const Rescaling rescaling{
        .sums = sums.data,
        .sums_stride = sums.stride,
        .rows = sums.rows,
        .columns = sums.columns,
        .inputs = &inputs_[sums.first_row * input_step()],
        .input_step = input_step(),
        .byte_offset = reduced_.byte_offset,
        .row_sums = row_sums_ == nullptr
                        ? nullptr
                        : row_sums_ + column / filter_.group_outputs() * rows_ + sums.first_row,
        .weights = {.scales = weights.scales + column,
                    .sums = weights.sums + column,
                    .zero_points = moved(weights.zero_points, column)},
        .bias = bias_ + column,
        .rounding = layer_.rounding ? &*layer_.rounding : nullptr,
        .residual = moved(layer_.residual, corner),
        .residual_stride = stride,
        .low = activation_.low,
        .high = activation_.high,
        .output = is_staged ? Reals<float, uint8_t>{sums.data} : output,
        .output_stride = is_staged ? sums.stride : stride};
    reduced_.rescale(rescaling);
    if (!activation_.has_rest()) return;
    routines_.activate(activation_.rest, rescaling.output.floats, sums.rows, sums.columns,
                       rescaling.output_stride);
    for (int64_t row = 0; is_staged && row < sums.rows; ++row) {
      reduced_.quantize(output.quantization, sums.data + row * sums.stride,
                        output.bytes + row * stride, sums.columns);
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
  const float* bias_ = nullptr;
};

}  // namespace

void ReducedVectorKernels::run(const Int8Layer& layer, const Resources& resources) const {
  if (layer.shape.batch * layer.shape.window.output_pixels() == 0) return;
  const Workspace::Scope scope(resources.workspace);
  Int8Run(routines_, reduced_, layer, resources).run();
}

}  // namespace mi::kernels
