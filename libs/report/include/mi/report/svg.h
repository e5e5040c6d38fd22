#pragma once

#include <string>
#include <string_view>

namespace mi::report {

/// Writes an SVG picture. Lengths are in pixels, from the top left corner. Texts are escaped; a
/// `style` is XML attributes, such as `stroke="#ddd"`, and is not.
class Svg {
 public:
  void text(double x, double y, std::string_view words, std::string_view style = "");
  /// Text that reads from bottom to top.
  void upright_text(double x, double y, std::string_view words, std::string_view style = "");
  void line(double x1, double y1, double x2, double y2, std::string_view style);
  void rectangle(double x, double y, double width, double height, std::string_view fill,
                 std::string_view style = "", std::string_view tooltip = "");

  /// All that was drawn, on white.
  std::string document(double width, double height, int font_size) const;

 private:
  std::string body_;
};

/// 1, 2 or 5 times a power of ten: the smallest that divides `range` into at most `most_parts`.
double tick_interval(double range, int most_parts);

}  // namespace mi::report
