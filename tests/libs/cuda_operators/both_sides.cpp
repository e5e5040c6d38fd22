#include "both_sides.h"

#include <algorithm>

#include "mi/core/convert.h"
#include "mi/graph/provenance.h"
#include "mi/passes/optimize.h"
#include "mi/passes/precision.h"

namespace mi::testing {
namespace {

Session session_on(const std::string& backend, Graph graph) {
  const EngineOptions options = {.backend = backend, .threads = 1, .allow_fallback = false};
  return Session(must(Engine::compile(std::move(graph), options)));
}

/// "Slice Concat of float32 [2,3]", to say which case of a sweep has failed.
std::string summary_of(const Graph& graph, const std::vector<Tensor>& inputs) {
  std::string text;
  for (const NodeId node : graph.nodes()) {
    text += graph.node(node).op + " ";
  }
  for (const Tensor& input : inputs) {
    text += fmt::format("{}{}", &input == inputs.data() ? "of " : ", ", describe(input));
  }
  return text;
}

void expect_node_of(std::string_view name, const Graph& graph) {
  const std::string summary = summary_of(graph, {});
  EXPECT_NE(summary.find(name), std::string::npos) << summary;
}

}  // namespace

ValueId BothSides::given(const Tensor& contents) {
  inputs_.push_back(contents);
  return b_.graph.add_input("x", Type::of(contents));
}

ValueId BothSides::noise(const Shape& shape, DataType dtype, float scale) {
  Tensor values = random_floats(shape, ++seed_);
  for (float& value : values.mutable_values<float>()) {
    value = dtype == DataType::boolean ? std::floor(value) : value * scale;
  }
  return given(must(convert(values, dtype)));
}

ValueId BothSides::whole_numbers(const Shape& shape) {
  Tensor x = random_floats(shape);
  const std::span<float> values = x.mutable_values<float>();
  const int64_t length = x.size() / shape[0];
  for (int64_t i = 0; i < x.size(); ++i) {
    const float extreme = i % length == 0 ? -128 : 127;
    values[i] = (i % length < 2 ? extreme : std::round(100 * values[i])) / 128;
  }
  return given(x);
}

ValueId BothSides::ints(const Ints& values) {
  return constant(must(Tensor::view(DataType::int64, {std::ssize(values)}, values.data()).clone()));
}

std::vector<ValueId> BothSides::op_with_outputs(size_t count, const std::string& name,
                                                const std::vector<ValueId>& inputs,
                                                const Attributes& attributes) {
  std::vector<ValueId> outputs(count);
  std::ranges::generate(outputs, [&] { return b_.graph.add_value(""); });
  must(b_.graph.add_node("", name, inputs, outputs, attributes));
  return outputs;
}

BothSides::Case BothSides::finish(const std::vector<ValueId>& outputs) {
  for (const ValueId output : outputs) {
    b_.output(output);
  }
  return {std::exchange(b_.graph, {}), std::exchange(inputs_, {})};
}

int BothSides::compare(const Case& test, Graph for_gpu, double tolerance) const {
  SCOPED_TRACE(summary_of(test.graph, test.inputs));
  Session gpu = session_on(backend_, std::move(for_gpu));
  Session cpu = session_on("cpu", test.graph.clone());
  const std::span<const Tensor> expected = must(cpu.run(test.inputs));
  const std::span<const Tensor> found = must(gpu.run(test.inputs));
  for (size_t i = 0; i < expected.size(); ++i) {
    EXPECT_TRUE(is_close(found[i], expected[i], tolerance)) << "output " << i;
  }
  std::vector<Shape> shapes(test.inputs.size());
  std::ranges::transform(test.inputs, shapes.begin(), &Tensor::shape);
  int launches = 0;
  for (const Step& step : must(gpu.plan(shapes)).steps) {
    launches += step.launches;
  }
  return launches;
}

int BothSides::check(const std::vector<ValueId>& outputs, double tolerance) {
  const Case test = finish(outputs);
  Graph for_gpu = test.graph.clone();
  mark_as_rewritten(for_gpu);  // Or each node would get a step of its own.
  return compare(test, std::move(for_gpu), tolerance);
}

int BothSides::check_optimized(ValueId output, std::string_view fused_operator, double tolerance) {
  const Case test = finish({output});
  Graph optimized = test.graph.clone();
  must(optimize(optimized));
  expect_node_of(fused_operator, optimized);
  return compare(test, std::move(optimized), tolerance);
}

int BothSides::check_in(Precision precision, ValueId output, std::string_view layer) {
  Case test = finish({output});
  must(optimize(test.graph));
  must(reduce_precision(test.graph, {precision}));
  expect_node_of(layer, test.graph);
  Graph for_gpu = test.graph.clone();
  // The GPU does not make int8 of the inputs of block-wise layers, which it is only allowed to do.
  for (const NodeId node : test.graph.nodes()) {
    Attributes attributes = test.graph.node(node).attributes;
    if (!attributes.has("int8_activations")) continue;
    attributes.set("int8_activations", int64_t{0});
    must(test.graph.set_attributes(node, attributes));
  }
  return compare(test, std::move(for_gpu), 1e-5);
}

void BothSides::check_failure(ValueId output) {
  const Case test = finish({output});
  const Status expected = session_on("cpu", test.graph.clone()).run(test.inputs).status();
  ASSERT_FALSE(expected.ok());
  EXPECT_TRUE(failed_with(session_on(backend_, test.graph.clone()).run(test.inputs).status(),
                          expected.code(), expected.message()));
}

}  // namespace mi::testing
