#include "mi/report/plan.h"

#include <algorithm>

#include "edges.h"
#include "mi/core/names.h"
#include "mi/core/table.h"
#include "mi/core/units.h"
#include "mi/ops/infer.h"
#include "mi/runtime/built_in.h"
#include "mi/runtime/plan_facts.h"
#include "mi/runtime/session.h"

namespace mi::report {
namespace {

using enum Table::Align;

std::string continuation(const PlannedRun& run) {
  if (!run.plan.continues_at) return "";
  const Node& node = run.engine.graph().node(run.plan.continues_at);
  return printable("The rest is planned as it runs, from " + describe(node)) + ".\n";
}

std::string fork_lines(const Plan& plan) {
  std::string text;
  for (const Fork& fork : plan.forks) {
    text += fmt::format("Streams run side by side from step {} to step {}.\n", fork.first_step,
                        fork.last_step);
  }
  return text;
}

/// A capture holds neighbouring steps on the device.
std::string device_line(const PlannedRun& run) {
  const std::vector<Step>& steps = run.plan.steps;
  if (!uses_device(run.engine)) return "";
  int captures = 0;
  int launches = 0;
  for (size_t i = 0; i < steps.size(); ++i) {
    captures += steps[i].is_on_device && (i == 0 || !steps[i - 1].is_on_device) ? 1 : 0;
    launches += steps[i].launches;
  }
  return fmt::format(
      "Graph launches: {}. Kernel launches: {}. Steps on the CPU: {}. Arena on the device: {}.\n",
      captures, launches, std::ranges::count(steps, false, &Step::is_on_device),
      format_bytes(run.plan.device_arena_size));
}

std::string arena_table(const Graph& graph, const Plan& plan, std::string_view name) {
  Table table;
  double without_reuse = 0;
  for (const Buffer& buffer : plan.buffers) {
    table.add("offset", std::to_string(buffer.offset));
    table.add("size", std::to_string(buffer.size));
    table.add("first step", std::to_string(buffer.first_step));
    table.add("last step", std::to_string(buffer.last_step));
    table.add("tensors", buffer.values.empty() ? "(scratch)" : join(names_of(graph, buffer.values)),
              left);
    table.next_row();
    without_reuse += buffer.size;
  }
  return table.as_text() + fmt::format("\n{}: {}. Most in use at once: {}. Without reuse: {}.\n",
                                       name, format_bytes(plan.arena_size),
                                       format_bytes(most_in_use(plan)),
                                       format_bytes(without_reuse));
}

}  // namespace

Result<PlannedRun> plan_run(const Survey& survey, const EngineOptions& options) {
  if (!survey.sample) {
    return invalid("the model does not run {}; fix its sizes with --dim or --shape",
                   describe_assumptions(survey));
  }
  std::vector<Shape> shapes;
  for (const ValueId id : survey.sample->inputs()) {
    const Value& input = survey.sample->value(id);
    if (!input.type.is_concrete()) {
      return invalid("input \"{}\" is {}; a plan needs its shape, from --shape", input.name,
                     input.type);
    }
    MI_ASSIGN(shapes.emplace_back(), Shape::checked(*numbers_of(*input.type.shape)));
  }
  MI_ASSIGN(const Engine engine, Engine::compile(survey.sample->clone(), options));
  MI_ASSIGN(Plan plan, Session(engine).plan(shapes));
  return PlannedRun{engine, std::move(plan)};
}

std::string step_table(const PlannedRun& run) {
  const Graph& graph = run.engine.graph();
  Table table;
  std::vector<Step> steps = run.plan.steps;
  steps.insert(steps.end(), run.plan.later_steps.begin(), run.plan.later_steps.end());
  std::vector<std::vector<size_t>> waits(steps.size());
  for (const BranchEvent& event : run.plan.events) {
    waits[event.awaited_by].push_back(event.recorded_by);
  }
  for (size_t index = 0; index < steps.size(); ++index) {
    const Step& step = steps[index];
    const Node& node = graph.node(step.node);
    table.add("step", std::to_string(index));
    table.add("node", step_name(graph, step), left);
    table.add("operator", step_operators(graph, step), left);
    table.add("kind", to_string(step.kind), left);
    table.add("stream", std::to_string(step.stream));
    if (!run.plan.events.empty()) table.add("waits for", join(waits[index], ","));
    table.add("segment", std::to_string(step.segment));
    table.add("backend", step.backend, left);
    const ValueId output = step.copied ? step.copied : node.output(0);
    table.add("output", output ? to_string(graph.value(output).type) : "", left);
    table.add("FLOPs", step.flops > 0 ? format_count(step.flops) : "");
    table.add("bytes", step.bytes > 0 ? format_bytes(step.bytes) : "");
    table.next_row();
  }
  return table.as_text() +
         fmt::format("\nSteps: {}. Nodes: {}. Arena: {}.\n", steps.size(), graph.nodes().size(),
                     format_bytes(run.plan.arena_size)) +
         device_line(run) + fork_lines(run.plan) + continuation(run);
}

Plan device_side(Plan plan) {
  plan.buffers = std::move(plan.device_buffers);
  plan.arena_size = plan.device_arena_size;
  return plan;
}

std::string buffer_table(const PlannedRun& run) {
  const Graph& graph = run.engine.graph();
  std::string text = arena_table(graph, run.plan, "Arena");
  if (!run.plan.device_buffers.empty())
    text += "\n" + arena_table(graph, device_side(run.plan), "Arena on the device");
  return text + continuation(run);
}

}  // namespace mi::report
