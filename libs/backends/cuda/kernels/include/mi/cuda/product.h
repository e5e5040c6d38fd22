// Matrix products, and convolutions as implicit GEMM. Every array has under 2^31 elements.
#pragma once

#include <algorithm>

#include "mi/cuda/launcher.h"
#include "mi/cuda/walk.h"
#include "mi/kernels/convolution.h"

namespace mi::cuda {

/// real = (byte - zero_point) * scale. A scale of zero means that there are no bytes.
struct ByteScale {
  float scale = 0;
  int32_t zero_point = 0;
};

/// C = activation(alpha A B + bias + residual). A has a row for each output pixel of each image,
/// and a column for each tap and channel. A plain matrix is a batch of images of one pixel. No size
/// is zero.
struct Product {
  /// Of B. A holds floats, but bytes for `int8`. For `bfloat16` they are rounded.
  enum class Format : int32_t { float32, bfloat16, int8, blocks };

  /// In elements.
  struct Strides {
    int32_t image = 0;
    int32_t pixel = 0;
    int32_t channel = 1;
  };

  /// In words of four bytes. One is at column / 16 * panel + column % 16 * column + row * row.
  struct Layout {
    static Layout strided(int32_t row, int32_t column) {
      return {16 * int64_t{column}, column, row};
    }
    static Layout plain(int32_t stride) { return strided(stride, 1); }
    static Layout transposed(int32_t stride) { return strided(1, stride); }
    /// As `kernels::pack_panels` and `kernels::pack_words` leave them.
    static Layout panels(int64_t rows) { return {16 * rows, 1, 16, true}; }

    int64_t panel = 0;
    int32_t column = 0;
    int32_t row = 0;
    bool is_packed = false;
  };

  /// scale * data[row * row_stride + channel * channel_stride]
  struct Bias {
    const float* data = nullptr;
    int32_t row_stride = 0;
    int32_t channel_stride = 1;
    float scale = 1;
  };

  /// As in `kernels::BlockwiseMatrix`.
  struct Blocks {
    const void* scales = nullptr;
    const uint8_t* zero_points = nullptr;
    int32_t bits = 4;
    int32_t size = 32;
    bool has_bfloat16_scales = false;
  };

  /// As in `kernels::Int8Layer`.
  struct Integers {
    const float* scales = nullptr;
    const int32_t* sums = nullptr;
    const int32_t* zero_points = nullptr;
    /// Takes the place of `input` if it is not null. Image i has the one at i * `measured_step`.
    const ByteScale* measured = nullptr;
    int32_t measured_step = 0;
    ByteScale input;
    ByteScale rounding;
    ByteScale residual;
    ByteScale output;
  };

  /// Which arrays hold bfloat16 in the place of floats. Only the warpgroups' kernel takes those.
  struct Narrow {
    bool a = false;
    bool c = false;
    bool residual = false;
  };

  /// Of dense matrices, with neither bias nor residual.
  static Product of_matrices(int32_t m, int32_t n, int32_t k) {
    return {.images = m,
            .channels = k,
            .n = n,
            .a_strides = {k},
            .b_layout = Layout::plain(n),
            .c_strides = {n}};
  }

  int32_t per_word() const {
    return format == Format::int8 ? 4 : format == Format::bfloat16 ? 2 : 1;
  }
  /// Each tap has whole words of B.
  int64_t padded_channels() const { return (channels + per_word() - 1) & -per_word(); }
  int64_t m() const { return images * window.output_pixels(); }
  int64_t k() const { return window.taps() * padded_channels(); }

  /// Whether an array's address is a multiple of 16 bytes, and its offset in each product of the
  /// batch one of `elements`. `array` counts as in `batch`.
  bool starts_aligned(int array, const void* data, int elements) const {
    return reinterpret_cast<uintptr_t>(data) % 16 == 0 &&
           std::all_of(batch.axes, batch.axes + batch.rank,
                       [&](const auto& axis) { return axis.strides[array] % elements == 0; });
  }

  Format format = Format::float32;
  int32_t images = 1;
  int32_t channels = 1;
  int32_t n = 1;
  kernels::Window window;
  /// Whether A's columns go by channel and then by tap, as ONNX's weights do.
  bool has_taps_innermost = false;

  const void* a = nullptr;
  const void* b = nullptr;
  void* c = nullptr;
  Strides a_strides;
  Layout b_layout;
  Strides c_strides;
  /// Over a batch of products or a convolution's groups: the offsets into A, B and C, and the
  /// number of the first output channel.
  Walk<4> batch = {.count = 1};

  float alpha = 1;
  Bias bias;
  /// Laid out like C.
  const void* residual = nullptr;
  kernels::Unary activation;
  Blocks blocks;
  Integers integers;
  Narrow is_narrow;
  /// If so, B may be read while the kernel before this one runs.
  bool has_constant_b = false;
};

/// How a product is cut into blocks.
struct Tiling {
  static constexpr int matrix_vector = -1;

  /// An entry of the table of tiles, or `matrix_vector`.
  int tile = 0;
  /// How many blocks share the sums of one tile.
  int splits = 1;
  /// Of the chip, for `matrix_vector`.
  int multiprocessors = 0;
  int64_t shared_bytes = 0;
};

inline constexpr int tile_count = 3;

/// By a rule on shapes. `shared_bytes` is the most that a block may have.
Tiling choose_tiling(const Product& product, int multiprocessors, int64_t shared_bytes);

/// What the blocks of a split sum meet in. The counters are zero before and after a launch.
struct Meeting {
  struct Sizes {
    int64_t floats = 0;
    int64_t counters = 0;
  };

  float* parts = nullptr;
  int32_t* counters = nullptr;
};

Meeting::Sizes meeting_sizes(const Product& product, Tiling tiling);

/// One launch. Equal operands and tilings give equal bits.
void launch_product(const Product& product, Tiling tiling, Meeting meeting,
                    const Launcher& launcher);

// For a library that multiplies only plain matrices. Each is [batch][row][column], and dense. A and
// B are bfloat16 if the format is, and otherwise float32. None takes the format `int8`.

void launch_unfolding(const Product& product, void* dense_a, const Launcher& launcher);
void launch_unpacking(const Product& product, void* dense_b, const Launcher& launcher);
/// Writes C from the sums.
void launch_finish(const Product& product, const float* sums, const Launcher& launcher);

/// The second half of a transposed convolution (col2im): each element of the output is its bias
/// plus what the pixels of the input contribute to it through each tap.
struct Spreading {
  /// Its input is this operator's output.
  kernels::Window window;
  int32_t images = 1;
  int32_t channels = 1;
  /// A row for each pixel, with an element for each channel and tap.
  const float* contributions = nullptr;
  bool has_taps_innermost = false;
  const float* bias = nullptr;
  float* y = nullptr;
  Product::Strides y_strides;
};

void launch_spreading(const Spreading& spreading, const Launcher& launcher);

/// Floats to bytes, for an int8 product. Each of the `parts` has `size` elements.
struct Quantizing {
  /// Floats of scratch memory that each part needs.
  static constexpr int scratch_per_part = 256;
  /// Parts up to this size need none, and only one launch.
  static constexpr int small_part = 16384;

  const float* x = nullptr;
  uint8_t* y = nullptr;
  int32_t parts = 1;
  int32_t size = 0;
  /// If it has no scale, each part gets the one that covers it, which is written to `measured`.
  ByteScale given;
  ByteScale* measured = nullptr;
  float* scratch = nullptr;
};

void launch_quantizing(const Quantizing& quantizing, const Launcher& launcher);

}  // namespace mi::cuda
