#include <ctime>
#include <nlohmann/json.hpp>

#include "fields.h"
#include "mi/bench/formats.h"
#include "mi/core/version.h"

namespace mi::bench {
namespace {

using Json = nlohmann::ordered_json;

std::string current_time() {
  const std::time_t now = std::time(nullptr);
  std::tm parts = {};
  char text[32];
  return {text, std::strftime(text, sizeof(text), "%FT%T+00:00", gmtime_r(&now, &parts))};
}

Json context_of(const Results& results) {
  Json context;
  context["date"] = current_time();
  context["executable"] = "mi-bench";
  context["library_version"] = version();
  context["num_cpus"] = results.cpus;
  context["cpu_name"] = results.cpu;
  context["disturbed_entries"] = results.disturbed_entries();
  for (const auto& [threads, gflops] : results.peak_gflops) {
    context["peak_gflops"][std::to_string(threads)] = gflops;
  }
  for (const BackendVersion& backend : results.backends) {
    context["backends"][backend.name] = backend.version;
  }
  return context;
}

Json benchmark_of(const Results& results, const Entry& entry) {
  Json benchmark;
  for (const Field& field : fields_of(results, entry)) {
    const auto store = [&]<class T>(const T& value) {
      if constexpr (!std::is_same_v<T, std::monostate>) benchmark[std::string(field.name)] = value;
    };
    std::visit(store, field.value);
  }
  // Google Benchmark's tools tell single runs from aggregates by these.
  benchmark["run_name"] = entry.name();
  benchmark["run_type"] = "iteration";
  benchmark["repetitions"] = 1;
  benchmark["repetition_index"] = 0;
  return benchmark;
}

Result<double> seconds_of(const Json& benchmark) {
  const Json time = benchmark.value("real_time", Json());
  if (!time.is_number() || time.get<double>() <= 0) return invalid("has no positive real_time");
  const Json unit = benchmark.value("time_unit", Json());
  double seconds = time.get<double>();
  for (const char* known : {"s", "ms", "us", "ns"}) {
    if (unit == known) return seconds;
    seconds /= 1000;
  }
  return invalid("has no time_unit of s, ms, us or ns");
}

/// Without a limit on nesting, copying or printing a value could overflow the stack.
bool is_shallow(int depth, Json::parse_event_t /*event*/, Json& /*value*/) { return depth < 8; }

}  // namespace

std::string format_json(const Results& results) {
  Json document;
  document["context"] = context_of(results);
  Json& benchmarks = document["benchmarks"] = Json::array();
  for (const Entry& entry : results.entries) {
    benchmarks.push_back(benchmark_of(results, entry));
  }
  return document.dump(2, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) + '\n';
}

Result<Baseline> parse_baseline(std::string_view json) {
  if (json.starts_with("\xff\xfe") || json.starts_with("\xfe\xff")) {
    return invalid("is UTF-16; save it as UTF-8");
  }
  const Json document = Json::parse(json, is_shallow, false);
  if (!document.contains("benchmarks") || !document["benchmarks"].is_array()) {
    return invalid("is not JSON with a list of \"benchmarks\"; make it with --format json");
  }
  Baseline baseline;
  for (const Json& benchmark : document["benchmarks"]) {
    if (!benchmark.contains("name") || !benchmark["name"].is_string()) {
      return invalid("a benchmark has no name");
    }
    if (benchmark.value("run_type", Json()) == "aggregate") continue;
    const auto name = benchmark["name"].get<std::string>();
    MI_ASSIGN(baseline[name].seconds, seconds_of(benchmark).context("benchmark \"{}\"", name));
    if (const Json workload = benchmark.value("workload", Json()); workload.is_string()) {
      baseline[name].workload = workload.get<std::string>();
    }
  }
  return baseline;
}

}  // namespace mi::bench
