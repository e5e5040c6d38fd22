#include <png.h>

#include <bit>
#include <cstdlib>
#include <utility>

#include "codecs.h"

namespace mi::codecs {
namespace {

using namespace std::string_view_literals;

/// libpng's handler of errors. Its error pointer is a string for the message.
[[noreturn]] void fail(png_structp png, png_const_charp message) {
  *static_cast<std::string*>(png_get_error_ptr(png)) = message;
  png_longjmp(png, 1);
}

void ignore(png_structp /*png*/, png_const_charp /*warning*/) {}

/// libpng's default is a million pixels a side. `allocate_pixels` has the limit that counts.
void allow_any_size(png_structp png) { png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX); }

void use_native_byte_order(png_structp png) {
  if (std::endian::native == std::endian::little) png_set_swap(png);
}

int64_t row_size(const Tensor& pixels) { return pixels.byte_size() / pixels.dim(0); }

/// ImageMagick's text for binary data: three lines of heading, then lines of hexadecimal digits.
std::string from_raw_profile(std::string_view text) {
  for (int line = 0; line < 3; ++line) {
    text.remove_prefix(text.find('\n') + 1);
  }
  std::string bytes;
  for (size_t at = 0; (at = text.find_first_not_of(" \r\n", at)) < text.size(); at += 2) {
    bytes += static_cast<char>(std::strtol(std::string(text.substr(at, 2)).c_str(), nullptr, 16));
  }
  return bytes;
}

void take_text(std::string_view key, std::string_view text, StoredImage& image) {
  if (key == "exif") image.exif = text;
  if (key == "Raw profile type exif" && image.exif.empty()) image.exif = from_raw_profile(text);
  if (key == "XML:com.adobe.xmp") image.xmp = text;
}

class PngDecoder {
 public:
  explicit PngDecoder(std::string_view bytes)
      : rest_(bytes),
        decoder_(png_create_read_struct(PNG_LIBPNG_VER_STRING, &message_, fail, ignore)),
        info_(png_create_info_struct(decoder_)) {}
  PngDecoder(const PngDecoder&) = delete;
  PngDecoder& operator=(const PngDecoder&) = delete;
  ~PngDecoder() { png_destroy_read_struct(&decoder_, &info_, nullptr); }

  Result<ImageSize> read_size() {
    if (info_ == nullptr) return system_failure("out of memory for a PNG decoder");
    if (!read_header()) return failure();
    return ImageSize{png_get_image_height(decoder_, info_), png_get_image_width(decoder_, info_)};
  }

  Result<StoredImage> decode() {
    MI_ASSIGN(const ImageSize size, read_size());
    const int colour = png_get_color_type(decoder_, info_);
    const bool has_alpha =
        (colour & PNG_COLOR_MASK_ALPHA) != 0 || png_get_valid(decoder_, info_, PNG_INFO_tRNS) != 0;
    const int channels = ((colour & PNG_COLOR_MASK_COLOR) != 0 ? 3 : 1) + (has_alpha ? 1 : 0);
    const bool is_deep = png_get_bit_depth(decoder_, info_) == 16;
    StoredImage image;
    MI_ASSIGN(image.pixels,
              allocate_pixels(is_deep ? DataType::uint16 : DataType::uint8, size, channels));
    if (!read_pixels(image.pixels)) return failure();
    take_metadata(image);
    return image;
  }

 private:
  static void read(png_structp decoder, png_bytep destination, size_t size) {
    std::string_view& rest = static_cast<PngDecoder*>(png_get_io_ptr(decoder))->rest_;
    if (rest.size() < size) png_error(decoder, "it is truncated");
    rest.remove_prefix(rest.copy(reinterpret_cast<char*>(destination), size));
  }

  Status failure() const { return invalid("cannot decode the PNG image: {}", message_); }

  bool read_header() {
    if (setjmp(png_jmpbuf(decoder_)) != 0) return false;
    png_set_read_fn(decoder_, this, read);
    allow_any_size(decoder_);
    // By default a damaged chunk of transparency or Exif is dropped.
    png_set_crc_action(decoder_, PNG_CRC_ERROR_QUIT, PNG_CRC_ERROR_QUIT);
    // These come as they are: libpng drops Exif that starts as in a JPEG, and ends text at a zero.
    png_set_keep_unknown_chunks(decoder_, PNG_HANDLE_CHUNK_ALWAYS,
                                reinterpret_cast<png_const_bytep>("eXIf\0tEXt"), 2);
    png_read_info(decoder_, info_);
    return true;
  }

  bool read_pixels(Tensor& pixels) {
    if (setjmp(png_jmpbuf(decoder_)) != 0) return false;
    // libpng clears a row's worth of memory before it finds that a few bytes cannot fill it.
    constexpr size_t best_deflate_ratio = 1032;
    if (png_get_rowbytes(decoder_, info_) > rest_.size() * best_deflate_ratio) {
      png_error(decoder_, "it is truncated");
    }
    png_set_expand(decoder_);
    use_native_byte_order(decoder_);
    const int passes = png_set_interlace_handling(decoder_);
    png_read_update_info(decoder_, info_);
    if (std::cmp_not_equal(png_get_rowbytes(decoder_, info_), row_size(pixels))) {
      png_error(decoder_, "its transparency does not suit its colours");
    }
    for (int pass = 0; pass < passes; ++pass) {
      for (int64_t y = 0; y < pixels.dim(0); ++y) {
        png_read_row(decoder_, pixels.mutable_data<png_byte>() + y * row_size(pixels), nullptr);
      }
    }
    png_read_end(decoder_, info_);
    return true;
  }

  /// It may come before the pixels or after them.
  void take_metadata(StoredImage& image) const {
    png_unknown_chunkp chunks = nullptr;
    const int chunk_count = png_get_unknown_chunks(decoder_, info_, &chunks);
    for (const png_unknown_chunk& chunk : std::span(chunks, chunk_count)) {
      const std::string_view data(reinterpret_cast<const char*>(chunk.data), chunk.size);
      if (reinterpret_cast<const char*>(chunk.name) == "eXIf"sv) {
        image.exif = data;
      } else if (const size_t end = data.find('\0'); end != std::string_view::npos) {
        take_text(data.substr(0, end), data.substr(end + 1), image);
      }
    }
    png_textp texts = nullptr;
    const int text_count = png_get_text(decoder_, info_, &texts, nullptr);
    for (const png_text& text : std::span(texts, text_count)) {
      take_text(text.key, text.text, image);
    }
  }

  std::string_view rest_;
  std::string message_;
  png_structp decoder_;
  png_infop info_;
};

class PngEncoder {
 public:
  PngEncoder()
      : encoder_(png_create_write_struct(PNG_LIBPNG_VER_STRING, &message_, fail, ignore)),
        info_(png_create_info_struct(encoder_)) {}
  PngEncoder(const PngEncoder&) = delete;
  PngEncoder& operator=(const PngEncoder&) = delete;
  ~PngEncoder() { png_destroy_write_struct(&encoder_, &info_); }

  Result<std::string> encode(const Tensor& pixels) {
    if (info_ == nullptr) return system_failure("out of memory for a PNG encoder");
    if (!write_pixels(pixels)) return invalid("cannot encode a PNG image: {}", message_);
    return std::move(bytes_);
  }

 private:
  static void write(png_structp encoder, png_bytep source, size_t size) {
    static_cast<std::string*>(png_get_io_ptr(encoder))
        ->append(reinterpret_cast<const char*>(source), size);
  }

  bool write_pixels(const Tensor& pixels) {
    constexpr int colours[] = {PNG_COLOR_TYPE_GRAY, PNG_COLOR_TYPE_GA, PNG_COLOR_TYPE_RGB,
                               PNG_COLOR_TYPE_RGBA};
    if (setjmp(png_jmpbuf(encoder_)) != 0) return false;
    png_set_write_fn(encoder_, &bytes_, write, [](png_structp /*encoder*/) {});
    allow_any_size(encoder_);
    png_set_IHDR(encoder_, info_, pixels.dim(1), pixels.dim(0), info_of(pixels.dtype()).bits,
                 colours[pixels.dim(2) - 1], PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT,
                 PNG_FILTER_TYPE_DEFAULT);
    png_write_info(encoder_, info_);
    use_native_byte_order(encoder_);
    for (int64_t y = 0; y < pixels.dim(0); ++y) {
      png_write_row(encoder_, pixels.data<png_byte>() + y * row_size(pixels));
    }
    png_write_end(encoder_, nullptr);
    return true;
  }

  std::string bytes_;
  std::string message_;
  png_structp encoder_;
  png_infop info_;
};

}  // namespace

Result<ImageSize> read_png_size(std::string_view bytes) { return PngDecoder(bytes).read_size(); }

Result<StoredImage> decode_png(std::string_view bytes) { return PngDecoder(bytes).decode(); }

Result<std::string> encode_png(const Tensor& pixels) { return PngEncoder().encode(pixels); }

}  // namespace mi::codecs
