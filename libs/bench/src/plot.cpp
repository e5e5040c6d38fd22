#include <algorithm>
#include <array>

#include "mi/bench/formats.h"
#include "mi/report/svg.h"

namespace mi::bench {
namespace {

// Lengths are in pixels.
constexpr double margin = 16;
constexpr double line_height = 18;
constexpr double character_width = 7.2;
constexpr double bar_height = 11;
constexpr double group_gap = 10;
constexpr double axis_length = 360;
constexpr double panel_gap = 64;

/// Okabe and Ito's palette, which stays distinct for colour-blind readers.
constexpr std::array colors = {"#0072b2", "#56b4e9", "#e69f00", "#009e73",
                               "#cc79a7", "#d55e00", "#f0e442", "#000000"};

/// Products are compared by speed, because their sizes differ, and models by time.
double bar_value(const Entry& entry) {
  return entry.gemm ? entry.gflops() : entry.timing.seconds.median * 1e3;
}

std::string measure_of(std::optional<Precision> gemm_precision) {
  if (!gemm_precision) return "A warm run in ms (shorter is faster)";
  return fmt::format("{} GEMM in GFLOP/s (longer is faster)",
                     gemm_precision == Precision::f32 ? "float32" : to_string(*gemm_precision));
}

class Plot {
 public:
  explicit Plot(const Results& results) : results_(results) {
    for (const Entry& entry : results.entries) {
      if (subjects_.empty() || subjects_.back() != entry.subject) {
        subjects_.push_back(entry.subject);
      }
      label_width_ = std::max(label_width_, character_width * std::ssize(entry.subject));
      if (entry.gemm) gemm_precision_ = entry.gemm->precision;
    }
  }

  std::string draw() {
    draw_heading();
    for (size_t subject = 0; subject < subjects_.size(); ++subject) {
      svg_.text(margin + label_width_, group_top(subject) + group_height() / 2 + 4,
                subjects_[subject], R"(text-anchor="end")");
    }
    double left = margin + label_width_ + 8;
    for (const auto& [threads, peak] : results_.peak_gflops) {
      draw_panel(left, threads, peak);
      left += axis_length + panel_gap;
    }
    return svg_.document(std::max(left, heading_width_), bottom() + line_height + margin, 12);
  }

 private:
  double group_height() const { return bar_height * std::ssize(results_.backends); }
  double top() const { return margin + line_height * (std::ssize(results_.backends) + 3); }
  double group_top(size_t subject) const {
    return top() + group_gap / 2 + subject * (group_height() + group_gap);
  }
  double bottom() const { return group_top(subjects_.size()) - group_gap / 2; }

  void bar(double x, double y, double length, size_t backend) {
    svg_.rectangle(x, y, length, bar_height - 1, colors[backend % colors.size()]);
  }

  void upright(double x, std::string_view style) { svg_.line(x, top(), x, bottom(), style); }

  void draw_heading() {
    const std::string title = fmt::format("{} on {}", measure_of(gemm_precision_), results_.cpu);
    svg_.text(margin, margin + 10, title, R"(font-size="14" font-weight="bold")");
    heading_width_ = 2 * margin + 1.2 * character_width * std::ssize(title);
    for (size_t i = 0; i < results_.backends.size(); ++i) {
      const auto& [name, version] = results_.backends[i];
      const std::string label = fmt::format("{}: {}", name, version);
      const double y = margin + line_height * (i + 1) + 4;
      bar(margin, y, 18, i);
      svg_.text(margin + 24, y + 9, label);
      heading_width_ = std::max(heading_width_, 4 * margin + character_width * std::ssize(label));
    }
  }

  void draw_panel(double left, int threads, double peak) {
    const bool shows_peak = gemm_precision_ == Precision::f32;
    double largest = shows_peak ? peak : 0;
    for (const Entry& entry : results_.entries) {
      if (entry.threads == threads || !entry.gemm) largest = std::max(largest, bar_value(entry));
    }
    const double scale = axis_length / largest;
    svg_.text(left, top() - 8, fmt::format("{} thread{}", threads, threads == 1 ? "" : "s"),
              R"(font-weight="bold")");
    const double step = report::tick_interval(largest, 6);
    for (int tick = 0; tick * step <= largest; ++tick) {
      const double x = left + tick * step * scale;
      upright(x, R"(stroke="#ddd")");
      svg_.text(x, bottom() + 14, fmt::format("{:g}", tick * step), R"(text-anchor="middle")");
    }
    if (shows_peak) {
      upright(left + peak * scale, R"(stroke="#999" stroke-dasharray="4 3")");
      svg_.text(left + peak * scale, top() - 8, fmt::format("CPU peak {:.0f}", peak),
                R"(text-anchor="middle" fill="#666")");
    }
    for (const Entry& entry : results_.entries) {
      if (entry.threads == threads) draw_entry(entry, left, scale);
    }
  }

  void draw_entry(const Entry& entry, double left, double scale) {
    const std::vector<BackendVersion>& backends = results_.backends;
    const size_t backend =
        std::ranges::find(backends, entry.backend, &BackendVersion::name) - backends.begin();
    const size_t subject = std::ranges::find(subjects_, entry.subject) - subjects_.begin();
    const double y = group_top(subject) + backend * bar_height;
    const double value = bar_value(entry);
    bar(left, y, value * scale, backend);
    const bool estimated = entry.gemm && entry.gemm->is_estimate();
    svg_.text(left + value * scale + 3, y + 8.5,
              fmt::format("{}{:.{}g}", estimated ? "~" : "", value, value < 999 ? 3 : 6),
              R"(font-size="9")");
  }

  const Results& results_;
  std::vector<std::string> subjects_;
  /// Nothing for models.
  std::optional<Precision> gemm_precision_;
  double label_width_ = 0;
  double heading_width_ = 0;
  report::Svg svg_;
};

}  // namespace

std::string format_svg(const Results& results) { return Plot(results).draw(); }

}  // namespace mi::bench
