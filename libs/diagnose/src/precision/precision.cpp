#include "mi/passes/precision.h"
#include "mi/ops/half_panels.h"

#include <algorithm>
#include <cmath>

#include "mi/diagnose/job_watcher.h"
#include "mi/graph/bodies.h"
#include "mi/kernels/kernel_set.h"
#include "mi/ops/call.h"
#include "mi/ops/infer.h"
#include "precision/comparison.h"
#include "precision/job_samples.h"

namespace mi {
namespace {

using Sample = std::vector<Tensor>;
using Ranges = std::map<std::string, ValueRange>;

/// Widens each layer's range to hold the inputs that it is seen to get.
class RangeObserver : public StepObserver {
 public:
  RangeObserver(const Graph& graph, Ranges& ranges) : graph_(graph), ranges_(ranges) {}

  Status before(const Step& step, Call& call) override {
    const Node& node = graph_.node(step.node);
    if (!is_reducible_layer(graph_, node)) return {};
    const Tensor& x = call.input(0);
    ValueRange& range = ranges_[node.name];
    // The kernels pass NaN on, and so does this order of arguments.
    range.low =
        std::min(call.kernels().reduce(kernels::Binary::min, x.data<float>(), x.size()), range.low);
    range.high = std::max(call.kernels().reduce(kernels::Binary::max, x.data<float>(), x.size()),
                          range.high);
    if (std::isfinite(range.low) && std::isfinite(range.high)) return {};
    return invalid("the input of {} is not finite, so no scale fits it", describe(node));
  }

  Status after(const Step& /*step*/, Call& /*call*/) override { return {}; }

 private:
  const Graph& graph_;
  Ranges& ranges_;
};

/// With each layer's result preserved, every layer has a step to itself.
Result<Engine> compile_to_observe(Graph graph) {
  for (const NodeId id : graph.nodes()) {
    const Node& node = graph.node(id);
    if (is_reducible_layer(graph, node)) MI_TRY(graph.preserve(node.output(0)));
  }
  return Engine::compile(std::move(graph));
}

/// Sets the ranges, and gives the first few samples: standard input cannot be read twice.
Result<std::vector<Sample>> calibrate(const Engine& exact, const std::string& path,
                                      const SampleReader& read_samples, Ranges& ranges) {
  constexpr size_t most_kept = 16;
  Session session(exact);
  RangeObserver observer(exact.graph(), ranges);
  std::vector<Sample> kept;
  const auto observe = [&](std::span<const Tensor> inputs) -> Status {
    MI_TRY(session.run(inputs, &observer));
    if (kept.size() == most_kept) return {};
    MI_ASSIGN(kept.emplace_back(), copy_tensors(inputs));
    return {};
  };
  MI_TRY(read_samples(path, observe));
  return kept;
}

bool has_node(const Graph& graph, const std::string& name) {
  return std::ranges::any_of(graph.nodes(), [&](NodeId id) {
    const Node& node = graph.node(id);
    const auto is_inside = [&](const NamedBody& named) { return has_node(*named.body, name); };
    return node.name == name || std::ranges::count(node.absorbed, name) > 0 ||
           std::ranges::any_of(bodies_of(node), is_inside);
  });
}

/// `ranges` are those of the main graph.
Status reduce(ModelBundle& model, Ranges ranges, const PrecisionRequest& request) {
  std::vector<PrecisionOptions> options(model.graphs.size(), {request.precision});
  options[0].input_ranges = std::move(ranges);
  for (const std::string& name : request.keep) {
    bool is_known = false;
    for (size_t i = 0; i < options.size(); ++i) {
      if (!has_node(model.graphs[i].graph, name)) continue;
      options[i].keep.push_back(name);
      is_known = true;
    }
    // The pass then refuses the name, with the known ones that are like it.
    if (!is_known) options[0].keep.push_back(name);
  }
  int64_t layers = 0;
  for (size_t i = 0; i < options.size(); ++i) {
    MI_ASSIGN(const int64_t reduced, reduce_precision(model.graphs[i].graph, options[i]));
    layers += reduced;
  }
  if (layers == 0 && request.precision != Precision::f32) {
    request.warn(fmt::format("the model has no float32 product or convolution to turn into {}",
                             to_string(request.precision)));
  }
  return {};
}

}  // namespace

Result<PrecisionReport> apply_precision(ModelBundle& model, const PrecisionRequest& request) {
  if (request.calibration.empty() && request.samples.empty()) {
    MI_TRY(reduce(model, {}, request));
    return PrecisionReport();
  }

  Graph& graph = model.graphs[0].graph;
  MI_TRY(restore_float_panels(graph));
  MI_ASSIGN(const SampleReader read_samples, make_sample_reader(model, request.reading));
  MI_ASSIGN(const Engine exact, compile_to_observe(graph.clone()));
  std::vector<Sample> kept;
  Ranges ranges;
  if (!request.calibration.empty()) {
    MI_ASSIGN(kept, calibrate(exact, request.calibration, read_samples, ranges));
  }
  MI_TRY(reduce(model, std::move(ranges), request));
  const Graph layered = graph.clone();
  if (!request.calibration.empty()) MI_TRY(keep_bytes_between_layers(graph));

  MI_ASSIGN(const Engine reduced, Engine::compile(graph.clone()));
  PrecisionComparison comparison(exact, layered, reduced);
  const auto add = [&](std::span<const Tensor> inputs) { return comparison.add(inputs); };
  if (!request.samples.empty()) {
    MI_TRY(read_samples(request.samples, add));
    kept.clear();
  }
  for (const Sample& sample : kept) {
    MI_TRY(add(sample));
  }
  return comparison.report();
}

}  // namespace mi
