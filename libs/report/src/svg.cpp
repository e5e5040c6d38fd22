#include "mi/report/svg.h"

#include <cmath>

#include "mi/core/names.h"

namespace mi::report {

void Svg::text(double x, double y, std::string_view words, std::string_view style) {
  body_ +=
      fmt::format("<text x=\"{:.1f}\" y=\"{:.1f}\" {}>{}</text>\n", x, y, style, xml_text(words));
}

void Svg::upright_text(double x, double y, std::string_view words, std::string_view style) {
  text(x, y, words, fmt::format("transform=\"rotate(-90 {:.1f} {:.1f})\" {}", x, y, style));
}

void Svg::line(double x1, double y1, double x2, double y2, std::string_view style) {
  body_ += fmt::format("<path d=\"M{:.1f} {:.1f}L{:.1f} {:.1f}\" {}/>\n", x1, y1, x2, y2, style);
}

void Svg::rectangle(double x, double y, double width, double height, std::string_view fill,
                    std::string_view style, std::string_view tooltip) {
  body_ += fmt::format(R"(<rect x="{:.2f}" y="{:.2f}" width="{:.2f}" height="{:.2f}" fill="{}" {})",
                       x, y, width, height, fill, style);
  body_ += tooltip.empty() ? "/>\n" : fmt::format("><title>{}</title></rect>\n", xml_text(tooltip));
}

std::string Svg::document(double width, double height, int font_size) const {
  return fmt::format(
      R"(<svg xmlns="http://www.w3.org/2000/svg" width="{0:.0f}" height="{1:.0f}" )"
      R"(viewBox="0 0 {0:.0f} {1:.0f}" font-family="Helvetica,Arial,sans-serif" font-size="{2}" )"
      "fill=\"#222\">\n<rect width=\"100%\" height=\"100%\" fill=\"#fff\"/>\n{3}</svg>\n",
      width, height, font_size, body_);
}

double tick_interval(double range, int most_parts) {
  const double power = std::pow(10.0, std::floor(std::log10(range / most_parts)));
  for (const double factor : {1, 2, 5}) {
    if (range / (factor * power) <= most_parts) return factor * power;
  }
  return 10 * power;
}

}  // namespace mi::report
