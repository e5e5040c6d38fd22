#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "mi/io/image.h"

namespace mi {

enum class ResizeFilter { bilinear, bicubic };
enum class ImageLayout { channels_first, channels_last };

/// How an image becomes the input of a model, in the order of these members.
struct Preprocessing {
  /// At most one of these: the new length of the shorter side, or both new sizes.
  std::optional<int64_t> shorter_side;
  std::optional<ImageSize> size;
  ResizeFilter filter = ResizeFilter::bilinear;
  /// Taken from the centre.
  std::optional<ImageSize> crop;
  bool reverses_channels = false;
  /// 8 or 16: the bits of the levels that the next members count. Nothing leaves it to those
  /// members' sizes, and then to the image.
  std::optional<int> depth;
  /// For an output: whether the run has read a 16-bit image.
  bool follows_deep_input = false;
  /// For an input of integers: levels are whole, and are not divided.
  bool keeps_levels = false;
  /// A value is `(level / divisor - mean) / deviation`, with the channels in their new order.
  /// Without a divisor, levels are divided by that of white. Alpha is only divided.
  std::optional<float> divisor;
  std::array<float, 3> mean = {0, 0, 0};
  std::array<float, 3> deviation = {1, 1, 1};
  /// Nothing leaves it to the model's shape.
  std::optional<ImageLayout> layout;

  /// Reads "imagenet", or a list such as "resize=256,crop=224,mean=0.5,0.4,0.4,order=bgr". Later
  /// items override earlier ones. Errors are usage errors.
  static Result<Preprocessing> parse(std::string_view text);
};

/// The shape that `preprocess` gives an image of this size.
Result<Shape> preprocessed_shape(ImageSize size, const Preprocessing& steps, int64_t channels);

/// A float32 tensor of rank 3, with 1, 3 or 4 `channels` whatever the image has. With fewer than 4,
/// the image is composited on white. Resizing is Pillow's.
Result<Tensor> preprocess(const Tensor& image, const Preprocessing& steps, int64_t channels);

/// The image that a model's output shows. Integers are levels, and get the depth that holds them.
/// Floats have the scaling of `steps` undone, and are clamped.
Result<Tensor> postprocess(const Tensor& output, const Preprocessing& steps);

}  // namespace mi
