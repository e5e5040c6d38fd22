#pragma once

#include "mi/io/preprocessing.h"

namespace mi {

/// The centre, of size `crop`, of `image` at the size `resized`. The rest is never computed. The
/// image has 1, 3 or 4 channels, which are all treated alike.
Result<Tensor> resize_and_crop(const Tensor& image, ImageSize resized, ImageSize crop,
                               ResizeFilter filter);

}  // namespace mi
