#include "codecs.h"

const mi::ImageCodecs* mi_image_codecs_v2() {
  using namespace mi::codecs;
  static constexpr mi::ImageCodecs codecs = {
      {read_jpeg_size, decode_jpeg}, {read_png_size, decode_png}, mi::codecs::encode_png};
  return &codecs;
}
