#pragma once

#include <bit>
#include <optional>

#include "mi/core/shape.h"
#include "mi/kernels/integer_gemm.h"
#include "mi/kernels/kernel_set.h"

// Layers whose weights are narrower than float32. They lie in the same panels as floats do, with
// one four-byte word in the place of each float. A word holds the weights of neighbouring inputs.

namespace mi::kernels {

inline constexpr int64_t word_bytes = 4;

/// The sizes of a convolution of channels-last images. A matrix product is a batch of rows, each an
/// image of one pixel. No size of the filter is zero.
struct LayerShape {
  int64_t batch = 1;
  Window window;
  Filter filter;

  static LayerShape of_product(int64_t m, int64_t n, int64_t k) { return {m, {}, {k, n}}; }
};

/// Whether the filter can be packed into words: no word may span two groups.
inline bool fits_words(const Filter& filter) {
  return filter.groups == 1 || filter.group_inputs() % word_bytes == 0;
}

/// [panel][word][16][per_word]. Each group has panels of its own, and each tap words of its own.
Shape word_panels_shape(const Filter& filter, int64_t per_word);

// These pack ONNX's [output channel][input channel of the group][tap], and pad with zeros.
void pack_words(const Filter& filter, const uint16_t* bfloat16_weights, uint16_t* packed);
void pack_words(const Filter& filter, const int8_t* weights, int8_t* packed);

/// Inputs are rounded to bfloat16 like the weights, and sums are float32.
struct Bf16Layer {
  LayerShape shape;
  const float* input = nullptr;
  /// Takes the place of `input`, if it is not null.
  const uint16_t* rounded_input = nullptr;
  const uint16_t* weights = nullptr;
  float* output = nullptr;
  Epilogue epilogue;
};

/// real = (byte - zero_point) * scale, for bytes from 0 to 255.
struct Quantization {
  float scale = 1;
  int32_t zero_point = 0;

  /// The finest one that holds the range and zero, as DynamicQuantizeLinear chooses it.
  static Quantization covering(float low, float high);

  bool operator==(const Quantization&) const = default;
};

/// Real numbers, held either as floats or as bytes.
template <class Float, class Byte>
struct Reals {
  Float* floats = nullptr;
  Byte* bytes = nullptr;
  Quantization quantization;
};

/// The deepest product whose sums surely fit in 32 bits.
inline constexpr int64_t max_int8_depth = 1 << 15;
/// Two products of a byte and a weight of at most this size fit in 16 bits.
inline constexpr int small_weight_limit = 64;

/// real = (weight - zero_point) * scale, with a scale and a zero point for each output channel.
struct Int8Weights {
  const int8_t* packed = nullptr;
  const float* scales = nullptr;
  /// Of each channel's weights, as they are stored.
  const int32_t* sums = nullptr;
  /// Null if all are zero.
  const int32_t* zero_points = nullptr;
  /// Whether none is larger than `small_weight_limit`.
  bool are_small = false;
};

/// output = activation(rounded(input * weights + bias) + residual), with exact integer sums.
struct Int8Layer {
  /// How a float input becomes bytes: by its `quantization`, or by one that covers its values. In
  /// the latter case, a value that is not finite makes NaN of all that shares its scale.
  enum class Scaling { given, whole_input, each_image };

  LayerShape shape;
  Reals<const float, const uint8_t> input;
  Scaling scaling = Scaling::given;
  Int8Weights weights;
  const float* bias = nullptr;
  /// If there is one, the sums are moved to the nearest numbers that it can hold.
  std::optional<Quantization> rounding;
  /// May be neither floats nor bytes, and may be the output.
  Reals<const float, const uint8_t> residual;
  Unary activation;
  Reals<float, uint8_t> output;
};

struct ByteImages {
  Reals<const float, const uint8_t> input;
  Reals<float, uint8_t> output;
};

/// A depthwise convolution from bytes to bytes. It has too few products for each output to gain
/// from integer sums, so its weights and sums are float32.
struct ByteDepthwise {
  Convolution without_images() const {
    return {shape.batch,
            shape.window,
            shape.filter,
            nullptr,
            weights,
            nullptr,
            {bias, nullptr, activation}};
  }

  LayerShape shape;
  ByteImages images;
  const float* weights = nullptr;
  const float* bias = nullptr;
  Unary activation;
};

/// A k by n matrix of unsigned integers: real = (integer - zero_point) * scale, with a scale and a
/// zero point for each block of rows in each column. The last block is stored whole.
struct BlockwiseMatrix {
  /// 4 or 8. A word's first row is in its lowest bits.
  int bits = 4;
  /// A multiple of 8.
  int64_t block_size = 32;
  /// [panel][word][16]
  const uint32_t* words = nullptr;
  /// These three are [panel][block][16].
  const float* scales = nullptr;
  /// Null if all are `1 << (bits - 1)`.
  const uint8_t* zero_points = nullptr;
  /// Takes the place of `scales`, if it is not null.
  const uint16_t* bfloat16_scales = nullptr;

  float scale(int64_t index) const {
    if (bfloat16_scales == nullptr) return scales[index];
    return std::bit_cast<float>(uint32_t{bfloat16_scales[index]} << 16U);
  }

  int zero_point(int64_t index) const {
    return zero_points != nullptr ? zero_points[index] : 1 << (bits - 1);
  }
};

/// C = epilogue(A B) in float32, for dense A and C. `k` is not zero.
struct BlockwiseProduct {
  int64_t m = 0;
  int64_t n = 0;
  int64_t k = 0;
  const float* a = nullptr;
  BlockwiseMatrix b;
  float* c = nullptr;
  Epilogue epilogue;
};

/// The companion of a `KernelSet`, with the same promises.
class ReducedKernels {
 public:
  virtual ~ReducedKernels() = default;

  // These share their work between threads, and may throw std::bad_alloc.

  virtual void run(const Bf16Layer& layer, const Resources& resources) const = 0;
  virtual void run(const Int8Layer& layer, const Resources& resources) const = 0;
  virtual void run(const ByteDepthwise& layer, const Resources& resources) const = 0;
  virtual void run(const BlockwiseProduct& product, const Resources& resources) const = 0;
  virtual void run(const IntegerGemm& problem, const Resources& resources) const = 0;

  // These run on the calling thread.

  /// Ties go to even, and NaN to byte 0.
  virtual void quantize(Quantization how, const float* x, uint8_t* y, int64_t count) const = 0;
  virtual void dequantize(Quantization how, const uint8_t* x, float* y, int64_t count) const = 0;
};

/// Those of the same instruction set, with whichever dot-product instructions the CPU adds to it.
const ReducedKernels& reduced_kernels(const KernelSet& set);

}  // namespace mi::kernels
