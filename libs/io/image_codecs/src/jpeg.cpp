#include <algorithm>
#include <csetjmp>
#include <cstdio>

// These need the declarations above, and this order.
// clang-format off
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

#include "codecs.h"

namespace mi::codecs {
namespace {

using namespace std::string_view_literals;

/// Holds Exif or XMP.
constexpr int metadata_marker = JPEG_APP0 + 1;

class JpegDecoder {
 public:
  JpegDecoder() {
    decoder_.err = jpeg_std_error(&errors_);
    decoder_.client_data = this;
    errors_.error_exit = fail;
    errors_.emit_message = fail_if_pixels_are_lost;
  }
  JpegDecoder(const JpegDecoder&) = delete;
  JpegDecoder& operator=(const JpegDecoder&) = delete;
  ~JpegDecoder() { jpeg_destroy_decompress(&decoder_); }

  Result<ImageSize> read_size(std::string_view bytes) {
    if (!read_header(bytes)) return failure();
    return ImageSize{decoder_.output_height, decoder_.output_width};
  }

  Result<StoredImage> decode(std::string_view bytes) {
    MI_ASSIGN(const ImageSize size, read_size(bytes));
    StoredImage image = {.exif = metadata("Exif\0\0"sv),
                         .xmp = metadata("http://ns.adobe.com/xap/1.0/\0"sv)};
    MI_ASSIGN(image.pixels, allocate_pixels(DataType::uint8, size, decoder_.output_components));
    if (!read_pixels(image.pixels)) return failure();
    if (decoder_.out_color_space == JCS_CMYK) {
      MI_ASSIGN(image.pixels, cmyk_to_rgb(image.pixels));
    }
    return image;
  }

 private:
  [[noreturn]] static void fail(j_common_ptr common) {
    auto* self = static_cast<JpegDecoder*>(common->client_data);
    common->err->format_message(common, self->message_);
    std::longjmp(self->on_error_, 1);
  }

  /// The library only warns of these, and goes on with grey or noise in place of what is missing.
  static void fail_if_pixels_are_lost(j_common_ptr common, int /*level*/) {
    for (const int code : {JWRN_JPEG_EOF, JWRN_HIT_MARKER, JWRN_HUFF_BAD_CODE, JWRN_ARITH_BAD_CODE,
                           JWRN_MUST_RESYNC, JWRN_BOGUS_PROGRESSION}) {
      if (common->err->msg_code == code) fail(common);
    }
    const auto* self = static_cast<const JpegDecoder*>(common->client_data);
    if (common->err->msg_code == JWRN_EXTRANEOUS_DATA && self->has_skipped_pixels()) fail(common);
  }

  /// Damage puts the decoder out of step, so that it ends a scan early. Zeros are only padding.
  bool has_skipped_pixels() const {
    const JOCTET* end = decoder_.src->next_input_byte;
    return decoder_.input_scan_number > 0 &&
           std::any_of(end - errors_.msg_parm.i[0], end, [](JOCTET byte) { return byte != 0; });
  }

  /// Whether the file ends between two of its scans, once all of them have been read.
  bool lacks_scans() const {
    for (int index = 0; index < decoder_.num_components; ++index) {
      if (decoder_.comp_info[index].quant_table == nullptr) return true;
      if (decoder_.coef_bits == nullptr) continue;
      // For each coefficient of a progressive file, the number of low bits that have not come.
      const auto& missing_bits = decoder_.coef_bits[index];
      if (std::ranges::count(missing_bits, 0) < DCTSIZE2) return true;
    }
    return false;
  }

  Status failure() const { return invalid("cannot decode the JPEG image: {}", message_); }

  bool read_header(std::string_view bytes) {
    if (setjmp(on_error_) != 0) return false;
    jpeg_create_decompress(&decoder_);
    jpeg_mem_src(&decoder_, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
    jpeg_save_markers(&decoder_, metadata_marker, UINT16_MAX);
    jpeg_read_header(&decoder_, TRUE);
    if (decoder_.num_components == 2 || decoder_.num_components > 4) {
      decoder_.out_color_space = JCS_RGB;  // The library refuses this, with a fitting message.
    }
    jpeg_calc_output_dimensions(&decoder_);
    return true;
  }

  bool read_pixels(Tensor& pixels) {
    if (setjmp(on_error_) != 0) return false;
    jpeg_start_decompress(&decoder_);
    if (lacks_scans()) ERREXIT(&decoder_, JERR_INPUT_EOF);
    while (decoder_.output_scanline < decoder_.output_height) {
      JSAMPROW row =
          pixels.mutable_data<JSAMPLE>() + decoder_.output_scanline * pixels.dim(1) * pixels.dim(2);
      jpeg_read_scanlines(&decoder_, &row, 1);
    }
    jpeg_finish_decompress(&decoder_);
    return true;
  }

  /// What follows `signature` in the markers that start with it. Long data takes several.
  std::string metadata(std::string_view signature) const {
    std::string joined;
    for (auto* marker = decoder_.marker_list; marker != nullptr; marker = marker->next) {
      const std::string_view data(reinterpret_cast<const char*>(marker->data), marker->data_length);
      if (data.starts_with(signature)) joined += data.substr(signature.size());
    }
    return joined;
  }

  /// Adobe's files, which are nearly all such files, store 255 for no ink.
  Result<Tensor> cmyk_to_rgb(const Tensor& inks) const {
    MI_ASSIGN(Tensor rgb, allocate_pixels(DataType::uint8, {inks.dim(0), inks.dim(1)}, 3));
    const int flip = decoder_.saw_Adobe_marker != 0 ? 0 : 255;
    for (int64_t i = 0; i < rgb.size(); ++i) {
      const uint8_t* pixel = inks.data<uint8_t>() + i / 3 * 4;
      rgb.mutable_data<uint8_t>()[i] = ((pixel[i % 3] ^ flip) * (pixel[3] ^ flip) + 127) / 255;
    }
    return rgb;
  }

  jpeg_decompress_struct decoder_ = {};
  jpeg_error_mgr errors_ = {};
  std::jmp_buf on_error_ = {};
  char message_[JMSG_LENGTH_MAX] = {};
};

}  // namespace

Result<ImageSize> read_jpeg_size(std::string_view bytes) { return JpegDecoder().read_size(bytes); }

Result<StoredImage> decode_jpeg(std::string_view bytes) { return JpegDecoder().decode(bytes); }

}  // namespace mi::codecs
