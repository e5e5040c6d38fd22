// Copies operands into the forms that the warpgroups read.

#include "mi/cuda/warpgroup_product.h"
#include "products/operands.h"

namespace mi::cuda::warpgroups {
namespace {

struct Copy : ProductJob {
  void* destination;
  bool writes_bfloat16;
  /// Of the destination, innermost first. The third axis takes the rest.
  Divisor sizes[2];
  /// How many neighbouring taps each of the destination's has in its channels.
  int32_t folded_taps;
  Divisor own_channels;
  Divisor padded_channels;
  uint32_t count;
};

MI_DEVICE uint32_t word_of(const Copy& job, float first, float second) {
  return job.writes_bfloat16 ? to_bf16_pair(first, second) : bit_cast<uint32_t>(first);
}

/// A thread writes 16 bytes of one pixel.
MI_DEVICE void pad_a(const Copy& job) {
  uint32_t image = position_in_grid();
  if (image >= job.count) return;
  const int per_word = job.writes_bfloat16 ? 2 : 1;
  const int first = take_coordinate(image, job.sizes[0]) * 4 * per_word;
  const int position = take_coordinate(image, job.sizes[1]);
  const float* const x = static_cast<const float*>(job.a) + image * job.a_strides.image;
  const ProductJob::Axis& width = job.axes[2];
  const auto element = [&](uint32_t tap) {
    const int channel = take_coordinate(tap, job.own_channels);
    if (static_cast<int>(tap) >= job.folded_taps) return 0.0F;
    int pixel = position;
    if (job.folded_taps > 1) {
      uint32_t line = position;
      const int at =
          take_coordinate(line, width.output) * width.stride - width.pad + tap * width.dilation;
      if (at < 0 || at >= width.input) return 0.0F;
      pixel = line * width.input + at;
    }
    return x[pixel * job.a_strides.pixel + channel * job.a_strides.channel];
  };
  Words words;
  MI_UNROLL
  for (int i = 0; i < 4; ++i) {
    const int channel = first + i * per_word;
    words.at[i] = word_of(job, element(channel), job.writes_bfloat16 ? element(channel + 1) : 0);
  }
  store(static_cast<uint32_t*>(job.destination) + 4 * size_t{position_in_grid()}, words);
}

/// A thread writes one word.
MI_DEVICE void pack_b(const Copy& job) {
  uint32_t panel = position_in_grid();
  if (panel >= job.count) return;
  const int in_panel = take_coordinate(panel, job.sizes[0]);
  uint32_t outer_tap = take_coordinate(panel, job.sizes[1]) * (job.writes_bfloat16 ? 2 : 1);
  const int first = take_coordinate(outer_tap, job.padded_channels);
  const int column = 16 * panel + in_panel;
  const auto element = [&](uint32_t inner_tap) {
    const int channel = take_coordinate(inner_tap, job.own_channels);
    if (static_cast<int>(inner_tap) >= job.folded_taps || column >= job.n) return 0.0F;
    const uint32_t tap = outer_tap * job.folded_taps + inner_tap;
    const uint32_t inner = job.inner_depth.value;
    return element_of_b(
        job, {}, job.has_taps_innermost ? channel * inner + tap : tap * inner + channel, column);
  };
  static_cast<uint32_t*>(job.destination)[position_in_grid()] =
      word_of(job, element(first), job.writes_bfloat16 ? element(first + 1) : 0);
}

template <auto kernel>
void launch_copy(const Product& product, const Product& padded, const void* destination,
                 std::array<int64_t, 3> sizes, const Launcher& launcher) {
  const int64_t count = sizes[0] * sizes[1] * sizes[2];
  const Copy job = {job_of(product),
                    const_cast<void*>(destination),
                    padded.format == Format::bfloat16,
                    {Divisor::of(sizes[0]), Divisor::of(sizes[1])},
                    static_cast<int32_t>(product.window.taps() / padded.window.taps()),
                    Divisor::of(product.channels),
                    Divisor::of(padded.channels),
                    static_cast<uint32_t>(count)};
  launch<kernel, walk_block_threads>(launcher, {blocks_for(count, walk_block_threads)}, job);
}

}  // namespace

void launch_padding_of_a(const Product& product, const Product& padded, const Launcher& launcher) {
  const int64_t chunks = padded.channels / padded.per_word() / 4;
  launch_copy<pad_a>(product, padded, padded.a,
                     {chunks, padded.window.input_pixels(), product.images}, launcher);
}

void launch_packing_of_b(const Product& product, const Product& padded, const Launcher& launcher) {
  launch_copy<pack_b>(product, padded, padded.b,
                      {16, padded.k() / padded.per_word(), ceil_div(padded.n, 16)}, launcher);
}

}  // namespace mi::cuda::warpgroups
