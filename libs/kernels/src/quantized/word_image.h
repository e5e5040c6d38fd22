#pragma once

#include "conv/methods.h"
#include "quantized/reduced_routines.h"

namespace mi::kernels {

/// A layer's input as the micro-kernels read it: each pixel is a whole number of words.
class WordImage {
 public:
  /// `encode(first, count, words)` writes the words of some pixels, from any thread.
  using Encode = FunctionRef<void(int64_t first, int64_t count, float* words)>;

  WordImage(const LayerShape& shape, int64_t per_word, const WordTiles& tiles,
            const Resources& resources);

  /// From floats, which have to be encoded.
  void fill(Encode encode);
  /// The same, but `encode` writes the parts of the words.
  void fill_parts(Encode encode);
  /// From elements that are narrow already, and which stay where they are if they can.
  void adopt(const void* elements);

  /// The layer as if each word, or each part of one, were a float.
  Convolution as_convolution(const void* weights) const;

  /// The product of the windows with packed weights. `padding` has the word that stands for zero,
  /// for each image or for all of them, or is empty if that is 0.
  Product times(const void* weights, std::span<const float> padding = {}) const;

  /// Convolves by Winograd's method, on the parts of the words, if that is faster than `times`.
  /// `problem` is from `as_convolution`.
  bool try_winograd(const Routines& routines, Convolution problem, WinogradOperands operands) const;

 private:
  const LayerShape& shape_;
  int64_t per_word_;
  int64_t pixel_words_;
  const WordTiles& tiles_;
  const Resources& resources_;
  const float* words_ = nullptr;
};

}  // namespace mi::kernels
