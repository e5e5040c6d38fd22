#include <algorithm>

#include "edges.h"
#include "escape.h"
#include "kinds.h"
#include "mi/core/units.h"
#include "mi/report/plan.h"
#include "mi/report/svg.h"

namespace mi::report {
namespace {

// In pixels.
constexpr double left_margin = 90;
constexpr double top = 70;
constexpr double width = 1100;
constexpr double height = 520;
constexpr double letter_width = 6.4;
constexpr double line_height = 13;

constexpr std::string_view centred = R"(text-anchor="middle")";

/// Turns steps and offsets into pixels.
struct Scale {
  double steps;
  double bytes;

  double x(double step) const { return left_margin + width * std::min(step, steps) / steps; }
  double y(double offset) const { return top + height * offset / bytes; }
};

void draw_axes(const Scale& scale, Svg& svg) {
  constexpr int most_ticks = 12;
  const double bytes_apart = std::max(tick_interval(scale.bytes, most_ticks), 1.0);
  for (int tick = 0; tick * bytes_apart <= scale.bytes; ++tick) {
    const double y = scale.y(tick * bytes_apart);
    svg.line(left_margin, y, left_margin + width, y, R"(stroke="#dddddd")");
    svg.text(left_margin - 8, y + 4, format_bytes(tick * bytes_apart), R"(text-anchor="end")");
  }
  const auto steps_apart = std::max<int64_t>(tick_interval(scale.steps, most_ticks), 1);
  for (int64_t step = 0; step < scale.steps; step += steps_apart) {
    svg.text(scale.x(step + 0.5), top + height + 18, std::to_string(step), centred);
  }
  svg.text(left_margin + width / 2, top + height + 38, "step", centred);
  svg.upright_text(16, top + height / 2, "offset", centred);
  svg.rectangle(left_margin, top, width, height, "none", R"(stroke="#555555")");
}

/// The size, and as much of the name as there is room for, across or upright.
void draw_caption(const std::string& name, int64_t size, double x, double y, double across,
                  double down, Svg& svg) {
  constexpr size_t shortest_name = 16;
  std::string text = format_bytes(size);
  const auto room = static_cast<size_t>(std::max(across, down) / letter_width);
  if (std::min(across, down) < line_height || room <= text.size()) return;
  if (room >= text.size() + 2 + std::min(name.size(), shortest_name)) {
    text += "  " + shortened(name, room - text.size() - 2);
  }
  if (text.size() * letter_width <= across) {
    svg.text(x + across / 2, y + down / 2 + 4, text, centred);
  } else {
    svg.upright_text(x + across / 2 + 4, y + down / 2, text, centred);
  }
}

Kind kind_of_buffer(const Graph& graph, const Buffer& buffer) {
  if (buffer.values.empty()) return Kind::other;
  return kind_of_operator(graph.producer(buffer.values.front()).op);
}

void draw_buffer(const Graph& graph, const Buffer& buffer, const Scale& scale, Svg& svg) {
  const double x = scale.x(buffer.first_step);
  const double y = scale.y(buffer.offset);
  const double across = scale.x(buffer.last_step + 1.0) - x;
  const double down = scale.y(buffer.offset + buffer.size) - y;
  const std::vector<std::string> names = names_of(graph, buffer.values);
  const std::string details =
      fmt::format("{}: {} at {}, steps {} to {}", join(names), format_bytes(buffer.size),
                  buffer.offset, buffer.first_step, buffer.last_step);
  svg.rectangle(x, y, across, down, style_of(kind_of_buffer(graph, buffer)).fill,
                R"(stroke="#444444" stroke-width="0.5")", details);
  draw_caption(names.empty() ? "" : names.front(), buffer.size, x, y, across, down, svg);
}

void draw_legend(const Graph& graph, const Plan& plan, Svg& svg) {
  std::vector<Kind> kinds;
  for (const Buffer& buffer : plan.buffers) {
    const Kind kind = kind_of_buffer(graph, buffer);
    if (std::ranges::count(kinds, kind) == 0) kinds.push_back(kind);
  }
  svg.text(left_margin, top - 14, "made by:");
  double x = left_margin + 64;
  for (const Kind kind : kinds) {
    const Style& style = style_of(kind);
    svg.rectangle(x, top - 24, 12, 12, style.fill, R"(stroke="#444444")");
    svg.text(x + 17, top - 14, style.name);
    x += 34 + style.name.size() * letter_width;
  }
}

}  // namespace

std::string memory_svg(const PlannedRun& run) {
  const bool is_on_device = !run.plan.device_buffers.empty();
  const Plan plan = is_on_device ? device_side(run.plan) : run.plan;
  const Scale scale = {std::max<double>(plan.steps.size(), 1),
                       std::max<double>(plan.arena_size, 1)};
  const std::string title = fmt::format(
      "An arena of {}{} holds {} buffers over {} steps{}", format_bytes(plan.arena_size),
      is_on_device ? " on the device" : "", plan.buffers.size(), plan.steps.size(),
      plan.continues_at ? "; the rest is planned as it runs" : "");
  Svg svg;
  svg.text(left_margin, 28, title, R"(font-size="16")");
  draw_legend(run.engine.graph(), plan, svg);
  draw_axes(scale, svg);
  for (const Buffer& buffer : plan.buffers) {
    draw_buffer(run.engine.graph(), buffer, scale, svg);
  }
  return svg.document(left_margin + width + 20, top + height + 50, 11);
}

}  // namespace mi::report
