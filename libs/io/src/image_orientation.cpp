// An orientation is a number from 1 (upright) to 8. The forms that are read are those that Pillow's
// `exif_transpose` reads. Anything else counts as upright, as in viewers.

#include "image_orientation.h"

#include <bit>
#include <cstring>
#include <optional>

namespace mi {
namespace {

using namespace std::string_view_literals;

/// Exif data is a TIFF file: a header, and a directory of entries that each have a tag, a type, a
/// count, and the values or their offset.
class Exif {
 public:
  explicit Exif(std::string_view bytes) : bytes_(bytes) {
    constexpr std::string_view signature = "Exif\0\0"sv;
    if (bytes_.starts_with(signature)) bytes_.remove_prefix(signature.size());
  }

  std::optional<double> orientation() const {
    constexpr uint64_t orientation_tag = 0x0112;
    constexpr size_t entry_size = 12;
    if (!bytes_.starts_with("MM") && !bytes_.starts_with("II")) return std::nullopt;
    const size_t directory = read(4, 4);
    for (size_t i = 0, count = read(directory, 2); i < count; ++i) {
      const size_t entry = directory + 2 + i * entry_size;
      if (read(entry, 2) == orientation_tag && read(entry + 4, 4) > 0) return first_value(entry);
    }
    return std::nullopt;
  }

 private:
  /// Zero for what lies past the end.
  uint64_t read(size_t offset, size_t size) const {
    const bool is_big_endian = bytes_.starts_with("MM");
    uint64_t value = 0;
    for (size_t i = 0; i < size && offset + size <= bytes_.size(); ++i) {
      value =
          value << 8 | static_cast<uint8_t>(bytes_[offset + (is_big_endian ? i : size - 1 - i)]);
    }
    return value;
  }

  /// Zero for text and bytes. Signs are not read, since no orientation is negative.
  double first_value(size_t entry) const {
    const auto value = [&](size_t size, size_t part = 0, size_t parts = 1) {
      const bool is_inline = read(entry + 4, 4) * size * parts <= 4;
      return read((is_inline ? entry + 8 : read(entry + 8, 4)) + part * size, size);
    };
    switch (read(entry + 2, 2)) {
      case 6: return value(1);                                               // SBYTE
      case 3:                                                                // SHORT
      case 8: return value(2);                                               // SSHORT
      case 4:                                                                // LONG
      case 9:                                                                // SLONG
      case 13: return value(4);                                              // IFD
      case 16: return value(8);                                              // LONG8
      case 5:                                                                // RATIONAL
      case 10: return static_cast<double>(value(4, 0, 2)) / value(4, 1, 2);  // SRATIONAL
      case 11: return std::bit_cast<float>(static_cast<uint32_t>(value(4)));
      case 12: return std::bit_cast<double>(value(8));
      default: return 0;
    }
  }

  std::string_view bytes_;
};

/// It is an attribute or an element.
int orientation_in_xmp(std::string_view xmp) {
  for (const std::string_view start : {"tiff:Orientation=\"", "tiff:Orientation>"}) {
    const size_t found = xmp.find(start);
    if (found != std::string_view::npos && found + start.size() < xmp.size()) {
      return xmp[found + start.size()] - '0';
    }
  }
  return 1;
}

int orientation_of(const StoredImage& image) {
  const double written = Exif(image.exif).orientation().value_or(orientation_in_xmp(image.xmp));
  for (int orientation = 2; orientation <= 8; ++orientation) {
    if (written == orientation) return orientation;
  }
  return 1;
}

}  // namespace

Result<Tensor> turn_upright(const StoredImage& image) {
  const Tensor& stored = image.pixels;
  const int orientation = orientation_of(image);
  if (orientation == 1) return stored;
  const int64_t height = stored.dim(0);
  const int64_t width = stored.dim(1);
  const int64_t pixel_size = stored.dim(2) * size_of(stored.dtype());
  // The stored image is mirrored along these axes, and then perhaps transposed.
  const bool mirrors_rows =
      orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  const bool mirrors_columns = orientation == 2 || orientation == 3 || orientation >= 7;
  const bool transposes = orientation >= 5;

  const ImageSize size = transposes ? ImageSize{width, height} : ImageSize{height, width};
  MI_ASSIGN(Tensor upright, allocate_pixels(stored.dtype(), size, stored.dim(2)));
  const std::byte* source = stored.data();
  for (int64_t row = 0; row < height; ++row) {
    for (int64_t column = 0; column < width; ++column) {
      const int64_t y = mirrors_rows ? height - 1 - row : row;
      const int64_t x = mirrors_columns ? width - 1 - column : column;
      const int64_t target = transposes ? x * height + y : y * width + x;
      std::memcpy(upright.mutable_data() + target * pixel_size, source, pixel_size);
      source += pixel_size;
    }
  }
  return upright;
}

}  // namespace mi
