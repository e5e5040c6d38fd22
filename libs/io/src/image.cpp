#include "mi/io/image.h"

#include "image_orientation.h"
#include "mi/core/module.h"
#include "mi/io/image_codecs.h"

namespace mi {
namespace {

Result<const ImageCodecs*> codecs() {
  static const auto entry =
      load_module<decltype(mi_image_codecs_v2)>("image_codecs", "mi_image_codecs_v2");
  MI_TRY(entry);
  return (*entry)();
}

Result<ImageDecoder> decoder_for(std::string_view bytes) {
  MI_ASSIGN(const ImageCodecs* module, codecs());
  return bytes.starts_with("\x89PNG") ? module->png : module->jpeg;
}

}  // namespace

Result<Tensor> allocate_pixels(DataType dtype, ImageSize size, int64_t channels) {
  constexpr int64_t most_pixels = int64_t{1} << 28;
  const auto [height, width] = size;
  if (height < 1 || width < 1 || height > most_pixels / width) {
    return invalid("an image has from 1 to {} pixels, not {}x{}", most_pixels, height, width);
  }
  return Tensor::allocate(dtype, {height, width, channels});
}

Result<ImageSize> stored_image_size(std::string_view bytes) {
  MI_ASSIGN(const ImageDecoder decoder, decoder_for(bytes));
  return decoder.read_size(bytes);
}

Result<Tensor> decode_image(std::string_view bytes) {
  MI_ASSIGN(const ImageDecoder decoder, decoder_for(bytes));
  MI_ASSIGN(const StoredImage image, decoder.decode(bytes));
  return turn_upright(image);
}

Result<std::string> encode_png(const Tensor& image) {
  MI_ASSIGN(const ImageCodecs* module, codecs());
  return module->encode_png(image);
}

}  // namespace mi
