#include "quantized/word_image.h"

#include <cstring>

#include "mi/core/arithmetic.h"

namespace mi::kernels {
namespace {

/// Copies dense rows, filling the last word of each with zeros. Rows are short, so all but the last
/// few go in pieces of a fixed size, which may reach into the rows after them.
void pad_to_words(const std::byte* from, int64_t rows, int64_t size, std::byte* to) {
  constexpr int64_t piece = 32;
  const int64_t padded = round_up(size, word_bytes);
  const int64_t last_rows = ceil_div(piece, size);
  for (; rows > 0; --rows, from += size, to += padded) {
    if (rows <= last_rows) {
      std::fill(std::copy_n(from, size, to), to + padded, std::byte{0});
      continue;
    }
    for (int64_t done = 0; done < size; done += piece) {
      std::memcpy(to + done, from + done, piece);
    }
    std::memset(to + size, 0, word_bytes);
  }
}

}  // namespace

WordImage::WordImage(const LayerShape& shape, int64_t per_word, const WordTiles& tiles,
                     const Resources& resources)
    : shape_(shape),
      per_word_(per_word),
      pixel_words_(ceil_div(shape.filter.input_channels, per_word)),
      tiles_(tiles),
      resources_(resources) {}

void WordImage::fill(Encode encode) {
  fill_parts([&](int64_t first, int64_t pixels, float* parts) {
    const int64_t count = pixels * pixel_words_;
    float* const words = parts + (tiles_.tiles.parts - 1) * count;
    encode(first, pixels, words);
    if (words != parts) tiles_.split(words, parts, count);
  });
}

void WordImage::fill_parts(Encode encode) {
  const int64_t pixels = shape_.batch * shape_.window.input_pixels();
  const int64_t pixel_size = pixel_words_ * tiles_.tiles.parts;
  float* const image = resources_.workspace.take<float>(pixels * pixel_size).data();
  words_ = image;
  resources_.pool.for_ranges(pixels, shape_.filter.input_channels, [&](int64_t begin, int64_t end) {
    encode(begin, end - begin, image + begin * pixel_size);
  });
}

void WordImage::adopt(const void* elements) {
  const int64_t pixel_bytes = shape_.filter.input_channels * word_bytes / per_word_;
  const bool is_whole = pixel_bytes % word_bytes == 0;
  const bool is_aligned = reinterpret_cast<uintptr_t>(elements) % word_bytes == 0;
  if (is_whole && is_aligned && tiles_.tiles.parts == 1) {
    words_ = static_cast<const float*>(elements);
    return;
  }
  fill([&](int64_t first, int64_t count, float* words) {
    const std::byte* const source = static_cast<const std::byte*>(elements) + first * pixel_bytes;
    if (is_whole) {
      std::memcpy(words, source, count * pixel_bytes);
    } else {
      pad_to_words(source, count, pixel_bytes, reinterpret_cast<std::byte*>(words));
    }
  });
}

Convolution WordImage::as_convolution(const void* weights) const {
  Convolution problem{.batch = shape_.batch,
                      .window = shape_.window,
                      .filter = shape_.filter,
                      .input = words_,
                      .weights = static_cast<const float*>(weights)};
  problem.filter.input_channels = pixel_words_ * tiles_.tiles.parts;
  return problem;
}

Product WordImage::times(const void* weights, std::span<const float> padding) const {
  return direct_product(as_convolution(weights), resources_, &tiles_.tiles, padding);
}

bool WordImage::try_winograd(const Routines& routines, Convolution problem,
                             WinogradOperands operands) const {
  const bool is_split = tiles_.tiles.parts == 2;
  // Words of floats are widened for the direct way too, if that lets it leave out zeros.
  const Tiles& skipping = is_split && !operands.finish ? routines.tiles : tiles_.tiles;
  const auto direct_cost = [&, direct = problem] {
    return tiles_.cost * (1 - saving_by_skipping(skipping, direct));
  };
  operands.widen = tiles_.widen;
  problem.filter.input_channels = 2 * pixel_words_;
  const WinogradMethod* const method =
      best_winograd_method(routines, operands, problem, direct_cost);
  if (method == nullptr) return false;
  if (!is_split) {
    const int64_t count = shape_.batch * shape_.window.input_pixels() * pixel_words_;
    float* const parts = resources_.workspace.take<float>(2 * count).data();
    resources_.pool.for_ranges(count, 2, [&](int64_t begin, int64_t end) {
      tiles_.split(words_ + begin, parts + 2 * begin, end - begin);
    });
    problem.input = parts;
  }
  convolve_winograd(routines, operands, problem, *method, resources_);
  return true;
}

}  // namespace mi::kernels
