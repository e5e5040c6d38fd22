#include <algorithm>
#include <set>
#include <thread>

#include "mi/runtime/backend.h"
#include "mi/runtime/session.h"
#include "support/operator_case.h"

namespace mi::testing {
namespace {

using Names = std::set<std::string_view>;

const Names everywhere = {"onednn", "blas"};
const Names on_the_cpu = {"onednn", "blas"};

/// A node on random tensors. An input of shape {-1} is left out.
struct Case {
  std::string op;
  std::vector<Shape> inputs;
  Attributes attributes;
  /// The backends that must run it themselves. The others must leave it to the built-in kernels.
  Names taken_by = everywhere;
};

const Shape left_out = {-1};

Tensor in_panels(const Tensor& plain) {
  const int64_t k = plain.dim(0);
  const int64_t n = plain.dim(1);
  Tensor panels = must(Tensor::allocate(DataType::float32, {(n + 15) / 16, k, 16}));
  kernels::pack_panels({plain.data<float>(), n}, k, n, panels.mutable_data<float>());
  return panels;
}

Tensor packed_filter(const Tensor& plain, int64_t groups) {
  const kernels::Filter filter = {plain.dim(1) * groups, plain.dim(0), groups,
                                  plain.shape().product(2, plain.rank())};
  Tensor packed = must(Tensor::allocate(DataType::float32, {kernels::packed_size(filter)}));
  kernels::pack_filter(filter, plain.data<float>(), packed.mutable_data<float>());
  return packed;
}

bool has_packed_weights(const Case& test) {
  return test.op == "ConvNHWC" || test.attributes.text("layout") == "panels16";
}

/// The residual comes from a node, so that the plan lets the output overwrite it.
Graph graph_of(const Case& test, bool constant_weights, std::vector<Tensor>& fed) {
  Graph graph;
  std::vector<ValueId> inputs;
  for (const Shape& shape : test.inputs) {
    const size_t slot = inputs.size();
    ValueId& input = inputs.emplace_back();
    if (shape == left_out) continue;
    Tensor tensor = random_floats(shape, slot + 1);
    if (slot == 1 && has_packed_weights(test)) {
      const int64_t groups = std::max<int64_t>(test.attributes.integer("group"), 1);
      tensor = test.op == "Linear" ? in_panels(tensor) : packed_filter(tensor, groups);
    }
    if (constant_weights && (slot == 1 || slot == 2)) {
      input = graph.add_constant("weights", tensor);
    } else {
      input = graph.add_input("x", Type::of(tensor));
      fed.push_back(tensor);
    }
    if (slot == 3) input = add(graph, "Neg", {input});
  }
  const ValueId output = graph.add_value("y");
  must(graph.add_node("tested", test.op, inputs, {output}, test.attributes));
  must(graph.add_output(output));
  return graph;
}

/// The backend of each computing step of the nodes whose operator is one of `ops`.
class Runners : public StepObserver {
 public:
  Runners(const Graph& graph, Names ops) : graph_(graph), ops_(std::move(ops)) {}

  Status before(const Step& step, Call& /*call*/) override {
    if (step.kind == StepKind::compute && ops_.contains(graph_.node(step.node).op)) {
      names.push_back(step.backend);
    }
    return {};
  }
  Status after(const Step& /*step*/, Call& /*call*/) override { return {}; }

  std::vector<std::string_view> names;

 private:
  const Graph& graph_;
  Names ops_;
};

class Vendor : public ::testing::TestWithParam<std::string_view> {
 protected:
  Engine compile(const Graph& graph, bool allow_fallback = true) const {
    return must(Engine::compile(graph.clone(), {std::string(GetParam()), 2, allow_fallback}));
  }

  void expect_right(const Case& test, bool constant_weights) const {
    std::vector<Tensor> inputs;
    const Graph graph = graph_of(test, constant_weights, inputs);
    const Tensor expected = must(run_reference(graph, inputs))[0];
    Session session(compile(graph));
    const bool taken =
        test.taken_by.contains(GetParam()) && (constant_weights || !has_packed_weights(test));
    for (int run = 0; run < 2; ++run) {
      Runners runners(session.engine().graph(), {test.op});
      EXPECT_TRUE(is_close(must(session.run(inputs, &runners))[0], expected, 2e-5));
      EXPECT_EQ(std::ranges::count(runners.names, GetParam()), taken ? 1 : 0);
    }
  }

  void expect_right(const std::vector<Case>& tests) const {
    for (size_t i = 0; i < tests.size(); ++i) {
      for (const bool constant_weights : {true, false}) {
        SCOPED_TRACE(fmt::format("case {}, constant weights: {}", i, constant_weights));
        expect_right(tests[i], constant_weights);
      }
    }
  }
};

INSTANTIATE_TEST_SUITE_P(Built, Vendor, ::testing::ValuesIn(split(MI_BUILT_VENDORS, ',')),
                         [](const auto& test) { return std::string(test.param); });
GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(Vendor);

TEST_P(Vendor, MultipliesVectorsMatricesAndBroadcastBatches) {
  expect_right({
      {"MatMul", {{5, 7}, {7, 19}}},
      {"MatMul", {{7}, {7, 19}}},
      {"MatMul", {{5, 7}, {7}}},
      {"MatMul", {{7}, {7}}},
      {"MatMul", {{5, 1}, {1, 3}}},
      {"MatMul", {{2, 3, 5, 7}, {7, 19}}},
      {"MatMul", {{5, 7}, {1, 1, 7, 19}}},
      {"MatMul", {{7}, {3, 7, 4}}},
      {"MatMul", {{5, 7}, {3, 7, 4}}},
      {"MatMul", {{2, 3, 5, 7}, {2, 3, 7, 4}}},
      {"MatMul", {{2, 1, 5, 7}, {3, 7, 4}}},
      {"MatMul", {{3, 5, 7}, {2, 1, 7, 1}}},
  });
}

TEST_P(Vendor, LeavesEmptyProductsToTheBuiltInKernels) {
  expect_right({{"MatMul", {{3, 0}, {0, 4}}, {}, {}}, {"MatMul", {{0, 3}, {3, 4}}, {}, {}}});
}

TEST_P(Vendor, GemmTransposesScalesAndBroadcastsItsAddend) {
  std::vector<Case> tests;
  for (const int64_t m : {1, 5}) {
    for (const int64_t transposes : {0, 1, 2, 3}) {
      const Shape a = transposes % 2 == 0 ? Shape{m, 7} : Shape{7, m};
      const Shape b = transposes / 2 == 0 ? Shape{7, 3} : Shape{3, 7};
      tests.push_back(
          {"Gemm", {a, b, {3}}, {{"transA", transposes % 2}, {"transB", transposes / 2}}});
    }
  }
  for (const Shape& addend : std::vector<Shape>{left_out, {}, {3}, {1, 3}, {5, 1}, {5, 3}}) {
    tests.push_back({"Gemm", {{5, 7}, {7, 3}, addend}});
    tests.push_back({"Gemm", {{5, 7}, {7, 3}, addend}, {{"alpha", 0.5F}, {"beta", -2.0F}}});
  }
  expect_right(tests);
}

TEST_P(Vendor, LinearAddsBiasAndResidualBeforeEveryActivation) {
  std::vector<Case> tests;
  for (const std::string layout : {"plain", "panels16"}) {
    const Attributes attributes = {{"features", 19}, {"layout", layout}};
    tests.push_back({"Linear", {{7}, {7, 19}}, attributes});
    tests.push_back({"Linear", {{2, 5, 7}, {7, 19}, {19}}, attributes});
    tests.push_back({"Linear", {{2, 5, 7}, {7, 19}, left_out, {2, 5, 19}}, attributes});
  }
  for (const std::string activation :
       {"relu", "clip", "leaky_relu", "sigmoid", "hard_sigmoid", "silu", "hard_swish", "gelu",
        "gelu_tanh", "tanh", "erf", "exp"}) {
    tests.push_back(
        {"Linear",
         {{5, 7}, {7, 19}, {19}, {5, 19}},
         {{"features", 19}, {"activation", activation}, {"alpha", 0.25F}, {"beta", 0.5F}}});
  }
  expect_right(tests);
}

TEST_P(Vendor, ConvolvesChannelsFirstImages) {
  expect_right({
      {"Conv", {{2, 5, 6, 7}, {4, 5, 1, 1}, {4}}},
      {"Conv", {{2, 5, 6, 7}, {4, 5, 1, 1}}, {{"strides", Ints{2, 3}}}},
      {"Conv",
       {{2, 3, 9}, {4, 3, 3}, {4}},
       {{"auto_pad", "SAME_LOWER"}, {"strides", Ints{2}}},
       on_the_cpu},
      {"Conv",
       {{1, 3, 9, 8}, {17, 3, 3, 2}, {17}},
       {{"pads", Ints{1, 0, 2, 1}}, {"strides", Ints{2, 1}}, {"dilations", Ints{1, 2}}},
       on_the_cpu},
      {"Conv", {{1, 2, 4, 5, 6}, {3, 2, 2, 3, 2}}, {{"pads", Ints{1, 1, 0, 0, 1, 1}}}, on_the_cpu},
      {"Conv", {{1, 6, 5, 5}, {4, 3, 3, 3}, {4}}, {{"group", 2}}, {"onednn"}},
      // Some windows lie wholly in the padding.
      {"Conv", {{1, 2, 3, 3}, {4, 2, 1, 1}, {4}}, {{"pads", Ints{1, 1, 1, 1}}}, {"blas"}},
  });
}

Attributes filter_of(int64_t channels, int64_t side, Attributes others = {}) {
  others.set("output_channels", channels);
  others.set("kernel_shape", Ints{side, side});
  return others;
}

TEST_P(Vendor, ConvolvesChannelsLastImagesFromPackedWeights) {
  const Ints ones = {1, 1, 1, 1};
  expect_right({
      {"ConvNHWC",
       {{2, 6, 7, 5}, {19, 5, 1, 1}, {19}, {2, 6, 7, 19}},
       filter_of(19, 1, {{"activation", "relu"}})},
      {"ConvNHWC", {{2, 6, 7, 5}, {19, 5, 1, 1}}, filter_of(19, 1, {{"strides", Ints{2, 2}}})},
      {"ConvNHWC",
       {{2, 6, 7, 20}, {35, 20, 3, 3}, {35}, {2, 6, 7, 35}},
       filter_of(35, 3, {{"pads", ones}, {"activation", "hard_swish"}}),
       on_the_cpu},
      {"ConvNHWC", {{1, 6, 7, 6}, {4, 3, 3, 3}}, filter_of(4, 3, {{"group", 2}}), {"onednn"}},
      {"ConvNHWC",
       {{1, 6, 7, 19}, {19, 1, 3, 3}, {19}},
       filter_of(19, 3, {{"group", 19}, {"pads", ones}}),
       {"onednn"}},
  });
}

TEST_P(Vendor, PoolsWhereItsWindowsMeanWhatOnnxsDo) {
  const auto window = [](Attributes others) {
    others.set("kernel_shape", Ints{3, 3});
    others.set("strides", Ints{2, 2});
    others.set("pads", Ints{1, 1, 1, 0});
    return others;
  };
  std::vector<Case> tests;
  for (const std::string layout : {"", "NHWC"}) {
    const std::vector<Shape> image = {{2, 8, 6, 7}};
    tests.push_back({"MaxPool" + layout, image, window({}), {"onednn"}});
    tests.push_back({"MaxPool" + layout, image, window({{"ceil_mode", 1}}), {"onednn"}});
    tests.push_back({"MaxPool" + layout, image, window({{"dilations", Ints{2, 1}}}), {}});
    tests.push_back({"AveragePool" + layout, image, window({{"ceil_mode", 1}}), {"onednn"}});
    tests.push_back(
        {"AveragePool" + layout, image, window({{"count_include_pad", 1}}), {"onednn"}});
    tests.push_back(
        {"AveragePool" + layout, image, window({{"count_include_pad", 1}, {"ceil_mode", 1}}), {}});
  }
  expect_right(tests);
}

TEST_P(Vendor, DeclinesANodeWithAnInputOrAttributeThatItDoesNotKnow) {
  const std::shared_ptr<const Backend> backend = must(open_backend(GetParam(), 1));
  const auto takes = [&](const Attributes& attributes, size_t inputs) {
    const std::vector<Tensor> constants(inputs);
    return must(backend->compile(*find_operator("Linear"), {attributes, constants})) != nullptr;
  };
  EXPECT_TRUE(takes({{"layout", "plain"}}, 4));
  EXPECT_FALSE(takes({{"layout", "plain"}}, 5));
  EXPECT_FALSE(takes({{"layout", "tiles"}}, 4));
  EXPECT_FALSE(takes({{"layout", "plain"}, {"scale", 2.0F}}, 4));
}

/// Relu(x W), for any number of rows.
Graph layer() {
  Graph graph;
  const ValueId x = graph.add_input("x", {DataType::float32, Dims{Dim::symbol("rows"), 40}});
  const ValueId weights = graph.add_constant("weights", random_floats({40, 70}));
  must(graph.add_output(add(graph, "Relu", {add(graph, "MatMul", {x, weights})})));
  return graph;
}

TEST_P(Vendor, WithoutFallbackAnOperatorThatItLacksIsAnError) {
  const std::vector<Tensor> inputs = {random_floats({3, 40})};
  Graph graph = layer();
  EXPECT_TRUE(failed_with(Session(compile(graph, false)).run(inputs).status(),
                          ErrorCode::unsupported, "Relu"));
  must(graph.set_outputs({graph.producer(graph.outputs()[0]).input(0)}));
  must(graph.remove_node(graph.nodes().back()));
  EXPECT_TRUE(succeeded(Session(compile(graph, false)).run(inputs).status()));
}

TEST_P(Vendor, ServesSessionsOnSeveralThreadsAndShapesAtOnce) {
  const Graph graph = layer();
  const Engine engine = compile(graph);
  const auto serve = [&](unsigned seed) {
    Session session(engine);
    for (const int64_t rows : {1, 50, 3, 50, 1}) {
      const std::vector<Tensor> inputs = {random_floats({rows, 40}, seed)};
      EXPECT_TRUE(is_close(must(session.run(inputs))[0], must(run_reference(graph, inputs))[0]));
    }
  };
  const std::jthread other(serve, 1);
  serve(2);
}

}  // namespace
}  // namespace mi::testing
