#pragma once

#include "mi/io/image_codecs.h"

namespace mi {

/// The pixels, turned and mirrored as their Exif data says, or else as their XMP data does.
Result<Tensor> turn_upright(const StoredImage& image);

}  // namespace mi
