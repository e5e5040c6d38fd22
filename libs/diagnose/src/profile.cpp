#include "mi/diagnose/profile.h"

#include <algorithm>
#include <chrono>
#include <map>

#include "mi/core/cpu.h"
#include "mi/core/table.h"
#include "mi/core/units.h"
#include "mi/io/json_writer.h"
#include "mi/kernels/kernel_set.h"
#include "mi/ops/call.h"
#include "mi/runtime/plan_facts.h"

namespace mi {
namespace {

using Clock = std::chrono::steady_clock;

class StepTimer : public StepObserver {
 public:
  Status before(const Step& /*step*/, Call& call) override {
    call.resources().workspace.reset_peaks();
    start_ = Clock::now();
    return {};
  }

  Status after(const Step& step, Call& call) override {
    const std::chrono::duration<double> elapsed = Clock::now() - start_;
    steps.push_back({step, elapsed.count()});
    const Workspace::Peaks peaks = call.resources().workspace.reset_peaks();
    scratch.push_back(peaks.taken);
    beside_arena = std::max(beside_arena, peaks.own);
    return {};
  }

  std::vector<TimedStep> steps;
  std::vector<int64_t> scratch;
  int64_t beside_arena = 0;

 private:
  Clock::time_point start_;
};

/// `timer` has seen one run.
std::optional<MemoryUse> memory_use(const Session& session, std::span<const Tensor> inputs,
                                    const StepTimer& timer) {
  std::vector<Shape> shapes;
  for (const Tensor& input : inputs) {
    shapes.push_back(input.shape());
  }
  const Result<Plan> plan = session.plan(shapes);
  if (!plan.ok() || plan->continues_at || plan->steps.size() != timer.steps.size())
    return std::nullopt;
  return MemoryUse{plan->arena_size, timer.beside_arena, most_in_use(*plan, timer.scratch)};
}

std::string format_memory(const std::optional<MemoryUse>& memory) {
  if (!memory) return "";
  return fmt::format("Arena: {}. Scratch beside it: {}. Most in use at once: {}.\n",
                     format_bytes(memory->arena), format_bytes(memory->beside_arena),
                     format_bytes(memory->most_in_use));
}

/// The work of one step or of several.
struct Totals {
  double seconds = 0;
  double flops = 0;
  double bytes = 0;
  int64_t steps = 0;

  void add(const TimedStep& timed) {
    seconds += timed.seconds;
    flops += timed.step.flops;
    bytes += timed.step.bytes;
    ++steps;
  }
};

void add_figures(Table& table, const Totals& part, const Totals& whole) {
  const auto per_nanosecond = [&](double amount) {
    if (amount <= 0 || part.seconds <= 0) return std::string("-");
    return fmt::format("{:.1f}", amount / part.seconds / 1e9);
  };
  table.add("ms", fmt::format("{:.4f}", part.seconds * 1e3));
  table.add("%", fmt::format("{:.1f}", whole.seconds > 0 ? 100 * part.seconds / whole.seconds : 0));
  table.add("GFLOP/s", per_nanosecond(part.flops));
  table.add("GB/s", per_nanosecond(part.bytes));
}

/// The operator, or for a transfer to or from a device, its direction.
std::string work_of(const Graph& graph, const Step& step) {
  if (step.kind == StepKind::compute) return step_operators(graph, step);
  return std::string(to_string(step.kind));
}

std::string format_totals(const std::map<std::string, Totals>& operators, const Totals& whole) {
  std::vector<std::pair<std::string_view, Totals>> rows(operators.begin(), operators.end());
  std::ranges::sort(rows, std::greater(), [](const auto& row) { return row.second.seconds; });
  rows.emplace_back("total", whole);
  Table table;
  for (const auto& [name, totals] : rows) {
    add_figures(table, totals, whole);
    table.add("steps", std::to_string(totals.steps));
    table.add("operator", name, Table::Align::left);
    table.next_row();
  }
  return table.as_text();
}

}  // namespace

Result<Profile> measure_profile(Session& session, std::span<const Tensor> inputs) {
  constexpr int fewest_runs = 3;
  constexpr int most_runs = 101;
  constexpr std::chrono::milliseconds budget(500);

  StepTimer timer;
  MI_TRY(session.run(inputs, &timer));
  Profile profile{.steps = timer.steps, .memory = memory_use(session, inputs, timer)};
  std::vector<std::vector<double>> times(profile.steps.size());
  const Clock::time_point end = Clock::now() + budget;
  while (profile.runs < fewest_runs || (profile.runs < most_runs && Clock::now() < end)) {
    timer.steps.clear();
    MI_TRY(session.run(inputs, &timer));
    ++profile.runs;
    // With random operators, two runs need not take the same steps.
    for (size_t i = 0; i < times.size() && i < timer.steps.size(); ++i) {
      if (timer.steps[i].step.node != profile.steps[i].step.node) break;
      times[i].push_back(timer.steps[i].seconds);
    }
  }
  for (size_t i = 0; i < times.size(); ++i) {
    std::ranges::sort(times[i]);
    if (!times[i].empty()) profile.steps[i].seconds = times[i][times[i].size() / 2];
  }
  return profile;
}

std::string format_profile(const Engine& engine, const Profile& profile) {
  const Graph& graph = engine.graph();
  Totals whole;
  std::map<std::string, Totals> operators;
  for (const TimedStep& timed : profile.steps) {
    whole.add(timed);
    operators[work_of(graph, timed.step)].add(timed);
  }

  Table table;
  for (const TimedStep& timed : profile.steps) {
    Totals step;
    step.add(timed);
    add_figures(table, step, whole);
    table.add("backend", timed.step.backend, Table::Align::left);
    table.add("operator", work_of(graph, timed.step), Table::Align::left);
    table.add("node", step_name(graph, timed.step), Table::Align::left);
    table.next_row();
  }
  return fmt::format("{}\n{}\n{}Medians of {} warm runs with {} thread{} on {}\n", table.as_text(),
                     format_totals(operators, whole), format_memory(profile.memory), profile.runs,
                     engine.threads(), engine.threads() == 1 ? "" : "s", cpu_name());
}

std::string format_trace(const Engine& engine, const Profile& profile) {
  std::string text = R"({"displayTimeUnit":"ms","traceEvents":[)";
  double start = 0;
  for (const auto& [step, seconds] : profile.steps) {
    text += text.ends_with('[') ? "\n{\"name\":" : ",\n{\"name\":";
    append_json_string(text, engine.graph().node(step.node).name);
    text += ",\"cat\":";
    append_json_string(text, work_of(engine.graph(), step));
    text += fmt::format(R"(,"ph":"X","pid":1,"tid":1,"ts":{:.3f},"dur":{:.3f},)"
                        R"("args":{{"backend":"{}","flops":{},"bytes":{},"fused":[)",
                        start * 1e6, seconds * 1e6, step.backend, step.flops, step.bytes);
    for (const NodeId id : step.fused) {
      if (!text.ends_with('[')) text += ',';
      append_json_string(text, engine.graph().node(id).name);
    }
    text += "]}}";
    start += seconds;
  }
  text += "\n]";
  if (const std::optional<MemoryUse>& memory = profile.memory) {
    text += fmt::format(R"(,"otherData":{{"arena":{},"beside_arena":{},"most_in_use":{}}})",
                        memory->arena, memory->beside_arena, memory->most_in_use);
  }
  return text + "}\n";
}

}  // namespace mi
