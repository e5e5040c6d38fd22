#include <algorithm>
#include <cctype>
#include <cmath>

#include "mi/bench/formats.h"
#include "mi/core/names.h"
#include "mi/core/table.h"
#include "mi/core/units.h"

namespace mi::bench {
namespace {

using Align = Table::Align;

bool is_estimate(const Entry& entry) { return entry.gemm && entry.gemm->is_estimate(); }

/// A name in which Markdown finds no emphasis, link, HTML or end of a cell.
std::string markdown_text(std::string_view name) {
  const std::string text = xml_text(name);
  const auto is_letter = [&](size_t at) {
    return at < text.size() && std::isalnum(static_cast<unsigned char>(text[at])) != 0;
  };
  std::string escaped;
  for (size_t at = 0; at < text.size(); ++at) {
    const bool is_markup =
        std::string_view("\\`*[]|~$@:").find(text[at]) != std::string_view::npos ||
        (text[at] == '_' && !(is_letter(at - 1) && is_letter(at + 1))) ||
        (text[at] == '.' && escaped.ends_with("www"));
    if (is_markup) escaped += '\\';
    escaped += text[at];
  }
  return escaped;
}

void add_row(const Results& results, const Entry& entry, std::string_view subject, Table& table) {
  const Statistics& seconds = entry.timing.seconds;
  table.add(entry.gemm ? "MxNxK" : "model", subject, Align::left);
  table.add("backend", entry.backend, Align::left);
  table.add("threads", std::to_string(entry.threads));
  if (entry.model) {
    const ColdStart& cold = entry.model->cold;
    table.add("memory", format_bytes(cold.peak_memory_bytes));
    table.add("load", format_seconds(cold.load_seconds));
    table.add("first run", format_seconds(cold.first_run_seconds));
  }
  table.add("median", (is_estimate(entry) ? "~" : "") + format_seconds(seconds.median));
  table.add("p10", format_seconds(seconds.p10));
  table.add("p90", format_seconds(seconds.p90));
  table.add("spread", fmt::format("{:.1f}%", 100 * seconds.spread));
  table.add("GFLOP/s", fmt::format("{:.1f}", entry.gflops()));
  const std::optional<double> share = results.share_of_peak(entry);
  table.add("of peak", share ? fmt::format("{:.0f}%", 100 * *share) : "");
  table.add("ratio", fmt::format("{:.2f}", results.ratio_to_fastest(entry)));
  if (entry.gemm) table.add("routine", entry.gemm->routine, Align::left);
  if (entry.gemm && entry.gemm->device) {
    table.add("on device", format_seconds(entry.gemm->device->compute_seconds));
    table.add("with transfers", format_seconds(entry.gemm->device->with_transfers_seconds));
  }
  if (const std::optional<double> slowdown = entry.slowdown()) {
    table.add("time change", fmt::format("{:+.1f}%", 100 * *slowdown));
  }
  table.next_row();
}

Table table_of(const Results& results, std::string (*escape)(std::string_view)) {
  Table table;
  for (const Entry& entry : results.entries) {
    add_row(results, entry, escape(entry.subject), table);
  }
  return table;
}

std::string at_threads(int threads) {
  return fmt::format("at {} thread{}", threads, threads == 1 ? "" : "s");
}

std::vector<std::string> machine_lines(const Results& results) {
  std::vector<std::string> peaks;
  peaks.reserve(results.peak_gflops.size());
  for (const auto& [threads, gflops] : results.peak_gflops) {
    peaks.push_back(fmt::format("{:.0f} GFLOP/s {}", gflops, at_threads(threads)));
  }
  std::vector<std::string> lines = {fmt::format("{}, {} CPU{}; measured peak {}", results.cpu,
                                                results.cpus, results.cpus == 1 ? "" : "s",
                                                join(peaks))};
  for (const BackendVersion& backend : results.backends) {
    lines.push_back(fmt::format("{}: {}", backend.name, backend.version));
  }
  return lines;
}

/// The geometric mean of a backend's ratios to the fastest.
double mean_ratio(const Results& results, const std::string& backend, int threads) {
  double logarithms = 0;
  int count = 0;
  for (const Entry& entry : results.entries) {
    if (entry.backend != backend || entry.threads != threads) continue;
    logarithms += std::log(results.ratio_to_fastest(entry));
    ++count;
  }
  return std::exp(logarithms / count);
}

std::vector<std::string> closing_lines(const Results& results) {
  std::vector<std::string> lines;
  const std::vector<Entry>& entries = results.entries;
  const bool several_subjects = !entries.empty() && entries[0].subject != entries.back().subject;
  if (several_subjects && results.backends.size() > 1) {
    for (const auto& [threads, peak] : results.peak_gflops) {
      std::vector<std::string> means;
      means.reserve(results.backends.size());
      for (const auto& [name, version] : results.backends) {
        means.push_back(fmt::format("{} {:.2f}", name, mean_ratio(results, name, threads)));
      }
      lines.push_back(fmt::format("Geometric mean of the ratios to the fastest {}: {}",
                                  at_threads(threads), join(means)));
    }
  }
  if (const int64_t count = results.disturbed_entries(); count > 0) {
    lines.push_back(
        fmt::format("The machine was busy: in {} of {} entries, threads waited for a CPU", count,
                    entries.size()));
  }
  if (std::ranges::any_of(entries, is_estimate)) {
    lines.emplace_back("A time with ~ is scaled up from the first rows; see --max-time");
  }
  return lines;
}

std::string page(const Results& results, const std::string& table, std::string_view bullet) {
  const auto paragraph = [bullet](const std::vector<std::string>& lines) {
    return fmt::format("{}{}\n", bullet, join(lines, fmt::format("\n{}", bullet)));
  };
  const std::vector<std::string> closing = closing_lines(results);
  return paragraph(machine_lines(results)) + '\n' + table +
         (closing.empty() ? "" : '\n' + paragraph(closing));
}

}  // namespace

std::string format_table(const Results& results) {
  return page(results, table_of(results, printable).as_text(), "");
}

std::string format_markdown(const Results& results) {
  return page(results, table_of(results, markdown_text).as_markdown(), "- ");
}

}  // namespace mi::bench
