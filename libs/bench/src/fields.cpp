#include "fields.h"

#include <algorithm>

#include "mi/bench/formats.h"
#include "mi/bench/sweep.h"
#include "mi/core/names.h"
#include "mi/tables/csv.h"

namespace mi::bench {
namespace {

constexpr double microseconds = 1e6;

Field::Value scaled(std::optional<double> number, double scale = 1) {
  return number ? Field::Value(*number * scale) : Field::Value();
}

std::vector<Field> gemm_fields(const GemmDetails& gemm) {
  const auto device_time = [&](double DeviceTimes::*time) {
    return gemm.device ? Field::Value((*gemm.device).*time * microseconds) : Field::Value();
  };
  return {
      {"m", gemm.shape.m},
      {"n", gemm.shape.n},
      {"k", gemm.shape.k},
      {"layout", layout_label(gemm.shape)},
      {"prepack", gemm.prepack},
      {"precision", std::string(to_string(gemm.precision))},
      {"routine", gemm.routine},
      {"estimated", gemm.is_estimate()},
      {"device_compute_time", device_time(&DeviceTimes::compute_seconds)},
      {"device_total_time", device_time(&DeviceTimes::with_transfers_seconds)},
  };
}

std::vector<Field> model_fields(const std::string& name, const ModelDetails& model) {
  return {
      {"model", name},
      {"load_time", model.cold.load_seconds * microseconds},
      {"first_run_time", model.cold.first_run_seconds * microseconds},
      {"peak_memory_bytes", model.cold.peak_memory_bytes},
      {"relative_error", scaled(model.error)},
      {"workload", model.workload},
  };
}

std::string csv_cell(const Field::Value& value, bool is_for_terminal) {
  if (const auto* number = std::get_if<double>(&value)) return fmt::format("{:.7g}", *number);
  if (const auto* number = std::get_if<int64_t>(&value)) return std::to_string(*number);
  if (const auto* truth = std::get_if<bool>(&value)) return *truth ? "true" : "false";
  const auto* text = std::get_if<std::string>(&value);
  if (text == nullptr) return "";
  std::string cell;
  append_csv_text(cell, is_for_terminal ? printable(*text) : *text, ',');
  return cell;
}

}  // namespace

std::vector<Field> fields_of(const Results& results, const Entry& entry) {
  const Statistics& seconds = entry.timing.seconds;
  std::vector<Field> fields = {
      {"name", entry.name()},
      {"backend", entry.backend},
      {"threads", int64_t{entry.threads}},
      {"iterations", entry.timing.runs},
      {"real_time", seconds.median * microseconds},
      {"cpu_time", entry.timing.cpu_seconds * microseconds},
      {"time_unit", "us"},
      {"min_time", seconds.min * microseconds},
      {"p10_time", seconds.p10 * microseconds},
      {"p90_time", seconds.p90 * microseconds},
      {"p99_time", seconds.p99 * microseconds},
      {"max_time", seconds.max * microseconds},
      {"mean_time", seconds.mean * microseconds},
      {"spread", seconds.spread},
      {"contention", entry.timing.contention},
      {"gflops", entry.gflops()},
      {"share_of_peak", scaled(results.share_of_peak(entry))},
      {"ratio_to_fastest", results.ratio_to_fastest(entry)},
      {"baseline_time", scaled(entry.baseline_seconds, microseconds)},
  };
  if (entry.gemm) std::ranges::move(gemm_fields(*entry.gemm), std::back_inserter(fields));
  if (entry.model) {
    std::ranges::move(model_fields(entry.subject, *entry.model), std::back_inserter(fields));
  }
  return fields;
}

std::string format_csv(const Results& results, bool is_for_terminal) {
  std::string text;
  for (const Entry& entry : results.entries) {
    std::vector<std::string_view> names;
    std::vector<std::string> cells;
    for (const Field& field : fields_of(results, entry)) {
      names.push_back(field.name);
      cells.push_back(csv_cell(field.value, is_for_terminal));
    }
    if (text.empty()) text = join(names, ",") + '\n';
    text += join(cells, ",") + '\n';
  }
  return text;
}

}  // namespace mi::bench
