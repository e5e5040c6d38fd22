#include "mi/passes/precision.h"

#include <algorithm>
#include <cmath>

#include "mi/kernels/kernel_set.h"
#include "mi/ops/call.h"
#include "mi/ops/infer.h"
#include "mi/records/samples.h"
#include "precision/comparison.h"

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
Result<std::vector<Sample>> calibrate(const Engine& exact, const PrecisionRequest& request,
                                      Ranges& ranges) {
  constexpr size_t most_kept = 16;
  Session session(exact);
  RangeObserver observer(exact.graph(), ranges);
  std::vector<Sample> kept;
  const auto observe = [&](std::span<const Tensor> inputs) -> Status {
    MI_TRY(session.run(inputs, &observer));
    if (kept.size() == most_kept) return {};
    Sample& sample = kept.emplace_back();
    for (const Tensor& input : inputs) {
      MI_ASSIGN(sample.emplace_back(), input.clone());
    }
    return {};
  };
  MI_TRY(for_each_sample(exact.graph(), request.calibration, request.reading, observe));
  return kept;
}

Status reduce(Graph& graph, const PrecisionOptions& options, const PrecisionRequest& request) {
  MI_ASSIGN(const int64_t layers, reduce_precision(graph, options));
  if (layers == 0 && options.precision != Precision::f32) {
    request.warn(fmt::format("the model has no float32 product or convolution to turn into {}",
                             to_string(options.precision)));
  }
  return {};
}

}  // namespace

Result<PrecisionReport> apply_precision(Graph& graph, const PrecisionRequest& request) {
  PrecisionOptions options{request.precision, request.keep};
  if (request.calibration.empty() && request.samples.empty()) {
    MI_TRY(reduce(graph, options, request));
    return PrecisionReport();
  }

  MI_ASSIGN(const Engine exact, compile_to_observe(graph.clone()));
  std::vector<Sample> kept;
  if (!request.calibration.empty()) {
    MI_ASSIGN(kept, calibrate(exact, request, options.input_ranges));
  }
  MI_TRY(reduce(graph, options, request));
  const Graph layered = graph.clone();
  if (!request.calibration.empty()) MI_TRY(keep_bytes_between_layers(graph));

  MI_ASSIGN(const Engine reduced, Engine::compile(graph.clone()));
  PrecisionComparison comparison(exact, layered, reduced);
  const auto add = [&](std::span<const Tensor> inputs) { return comparison.add(inputs); };
  if (!request.samples.empty()) {
    MI_TRY(for_each_sample(graph, request.samples, request.reading, add));
    kept.clear();
  }
  for (const Sample& sample : kept) {
    MI_TRY(add(sample));
  }
  return comparison.report();
}

}  // namespace mi
