// What a step costs to replay, and what branches gain at two threads.
// Usage: replay_benchmark [MODEL [DIM=N]...]    Without a model it times made-up graphs.
#include <algorithm>
#include <chrono>

#include "mi/mini_infer.h"
#include "mi/records/inputs.h"

namespace mi {
namespace {

struct Timed {
  Session session;
  Plan plan;
  std::vector<double> seconds;

  double quantile(double fraction) {
    std::ranges::sort(seconds);
    return seconds[static_cast<size_t>(fraction * seconds.size())];
  }
};

/// Times one session for each of `options`, in turns, so that a noisy machine treats them alike.
Result<std::vector<Timed>> time_sessions(const Graph& graph,
                                         const std::vector<EngineOptions>& options) {
  using Clock = std::chrono::steady_clock;
  std::vector<Tensor> inputs;
  std::vector<Timed> all;
  for (const EngineOptions& each : options) {
    MI_ASSIGN(const Engine engine, Engine::compile(graph.clone(), each));
    MI_ASSIGN(inputs, bind_inputs(engine.graph(), {.random = true, .warn = [](const auto&) {}}));
    std::vector<Shape> shapes(inputs.size());
    std::ranges::transform(inputs, shapes.begin(), &Tensor::shape);
    Session session(engine);
    MI_ASSIGN(Plan plan, session.plan(shapes));
    all.push_back({std::move(session), std::move(plan)});
  }
  for (int turn = 0; turn < 10; ++turn) {
    for (Timed& timed : all) {
      const auto end = Clock::now() + std::chrono::milliseconds(30);
      for (auto start = Clock::now(); start < end; start = Clock::now()) {
        MI_TRY(timed.session.run(inputs));
        timed.seconds.push_back(std::chrono::duration<double>(Clock::now() - start).count());
      }
    }
  }
  return all;
}

Status measure_chain(const std::string& op, size_t input_count) {
  constexpr int length = 1000;
  Graph graph;
  const ValueId x = graph.add_input("x", {DataType::float32, Dims{4}});
  std::vector<ValueId> inputs(input_count, x);
  for (int i = 0; i < length; ++i) {
    MI_ASSIGN(inputs[0], add_operator(graph, "", op, inputs));
  }
  MI_TRY(graph.add_output(inputs[0]));
  MI_ASSIGN(std::vector<Timed> timed, time_sessions(graph, {{.threads = 1}}));
  fmt::print("chain of {} {}: {:.0f} ns a step\n", length, op,
             timed[0].quantile(0.5) / length * 1e9);
  return {};
}

Status measure_branches(std::string_view name, const Graph& graph) {
  MI_ASSIGN(std::vector<Timed> timed,
            time_sessions(graph, {{.threads = 2, .max_streams = 1}, {.threads = 2}}));
  Timed& one = timed[0];
  Timed& two = timed[1];
  fmt::print("{}: {} forks, an arena of {} bytes for {}\n", name, two.plan.forks.size(),
             two.plan.arena_size, one.plan.arena_size);
  // On a busy machine, only the fastest runs have had both cores.
  for (const auto& [label, fraction] : {std::pair("median", 0.5), {"fastest", 0.0}}) {
    fmt::print("  {}: {:.1f} us on one branch, {:.1f} on two; {:.2f} times as fast\n", label,
               one.quantile(fraction) * 1e6, two.quantile(fraction) * 1e6,
               one.quantile(fraction) / two.quantile(fraction));
  }
  return {};
}

/// 16 towers of four dense layers each, added up.
Status measure_towers(int64_t rows, int64_t width) {
  Graph graph;
  const ValueId x = graph.add_input("x", {DataType::float32, Dims{rows, width}});
  std::vector<ValueId> tips(16, x);
  for (ValueId& tip : tips) {
    for (int layer = 0; layer < 4; ++layer) {
      const std::vector<float> weights(width * width, 1.F / (width + graph.value_index_limit()));
      const ValueId weight = graph.add_constant("", Tensor::of({width, width}, weights));
      MI_ASSIGN(tip, add_operator(graph, "", "MatMul", {tip, weight}));
      MI_ASSIGN(tip, add_operator(graph, "", "Tanh", {tip}));
    }
  }
  MI_ASSIGN(const ValueId sum, add_operator(graph, "", "Sum", tips));
  MI_TRY(graph.add_output(sum));
  MI_TRY(optimize(graph));
  return measure_branches(fmt::format("towers of {}x{}", rows, width), graph);
}

Status measure_model(std::span<char*> arguments) {
  LoadOptions options;
  for (const std::string_view dim : arguments.subspan(1)) {
    const size_t equals = dim.find('=');
    MI_ASSIGN(const Shape size, Shape::parse(dim.substr(equals + 1)));
    options.import.dims[std::string(dim.substr(0, equals))] = size.element_count();
  }
  MI_ASSIGN(const Graph graph, load_model(arguments[0], options));
  return measure_branches(arguments[0], graph);
}

Status measure_made_up_graphs() {
  MI_TRY(measure_chain("Relu", 1));
  MI_TRY(measure_chain("Tanh", 1));
  MI_TRY(measure_chain("Add", 2));
  for (const auto& [rows, width] :
       {std::pair(1, 16), {1, 64}, {16, 64}, {64, 64}, {32, 128}, {256, 256}}) {
    MI_TRY(measure_towers(rows, width));
  }
  return {};
}

}  // namespace
}  // namespace mi

int main(int argc, char** argv) {
  const mi::Status status =
      argc > 1 ? mi::measure_model(std::span(argv + 1, argc - 1)) : mi::measure_made_up_graphs();
  if (!status.ok()) fmt::print(stderr, "replay_benchmark: {}\n", status.message());
  return static_cast<int>(status.code());
}
