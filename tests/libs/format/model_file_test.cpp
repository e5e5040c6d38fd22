#include "mi/format/model_file.h"

#include <bit>
#include <cmath>

#include "mi/core/output_file.h"
#include "mi/graph/order.h"
#include "support/status.h"
#include "support/temporary_folder.h"
#include "support/tensors.h"

namespace mi::testing {
namespace {

class ModelFile : public ::testing::Test {
 protected:
  SharedBytes written(const Graph& graph) {
    must(write_model_file(graph, path));
    return must(map_file(path));
  }

  Graph reloaded(const Graph& graph) { return must(read_model_file(written(graph))); }

  SharedBytes file_of(std::string_view bytes) {
    must(write_file(path, bytes));
    return must(map_file(path));
  }

  const TemporaryFolder folder;
  const std::string path = folder / "model.mi";
};

/// One node, "node", which reads each of `constants`.
Graph graph_of(const std::vector<Constant>& constants, const Attributes& attributes = {}) {
  Graph graph;
  std::vector<ValueId> inputs;
  inputs.reserve(constants.size());
  for (const Constant& constant : constants) {
    inputs.push_back(graph.add_constant(fmt::format("c{}", inputs.size()), constant));
  }
  const ValueId output = graph.add_value("y");
  must(graph.add_node("node", "Any", inputs, {output}, attributes));
  must(graph.add_output(output));
  return graph;
}

Body body_of(Graph graph) { return std::make_shared<const Graph>(std::move(graph)); }

const Node& node_in(const Graph& graph) { return graph.node(graph.find_node("node")); }

Tensor constant_in(const Graph& graph, const std::string& name) {
  return must(graph.value(graph.find_value(name)).constant->load());
}

TEST_F(ModelFile, KeepsNamesEdgesMarksAndMetadata) {
  Graph graph;
  const std::string odd_name("a\0\"\n\xff", 5);
  const ValueId y = graph.add_value(odd_name);
  const ValueId second = graph.add_input("second", {});
  const ValueId first = graph.add_input("first", {});
  must(graph.set_inputs({first, second}));
  const NodeId node = must(graph.add_node("node", "Op", {second, {}, second}, {{}, y}));
  const NodeId earlier = must(graph.add_node("earlier", "Op", {}, {}));
  must(graph.connect(earlier, node));
  must(graph.set_absorbed(node, {"bn", "", "relu"}));
  must(graph.preserve(node));
  must(graph.preserve(y));
  must(graph.set_outputs({y, first, y}));
  graph.set_metadata("labels", "cat\ndog");

  const Graph back = reloaded(graph);
  const auto value = [&](const std::string& name) { return back.find_value(name); };
  EXPECT_EQ(back.inputs(), std::vector({value("first"), value("second")}));
  EXPECT_EQ(back.outputs(), std::vector({value(odd_name), value("first"), value(odd_name)}));
  EXPECT_EQ(node_in(back).inputs, std::vector({value("second"), {}, value("second")}));
  EXPECT_EQ(node_in(back).outputs, std::vector({{}, value(odd_name)}));
  EXPECT_EQ(node_in(back).runs_after, std::vector({back.find_node("earlier")}));
  EXPECT_EQ(node_in(back).absorbed, std::vector<std::string>({"bn", "", "relu"}));
  EXPECT_TRUE(node_in(back).preserved && back.value(value(odd_name)).preserved);
  EXPECT_FALSE(back.value(value("first")).preserved);
  EXPECT_EQ(back.metadata(), graph.metadata());
}

TEST_F(ModelFile, KeepsTheTypesOfInputs) {
  const Type image = {DataType::uint8, Dims{Dim::symbol("batch"), 0, Dim::unknown(), 3}};
  const Type list = {DataType::sequence, Dims{Dim::unknown()}, std::make_shared<Type>(image)};
  for (const Type& type : {image, list, Type{DataType::optional, {}, std::make_shared<Type>(list)},
                           Type{DataType::string}, Type{DataType::float16, Dims()}, Type()}) {
    Graph graph;
    graph.add_input("x", type);
    const Graph back = reloaded(graph);
    EXPECT_EQ(to_string(back.value(back.inputs()[0]).type), to_string(type));
  }
}

TEST_F(ModelFile, KeepsEveryKindOfAttribute) {
  const Graph back = reloaded(graph_of({}, {{"int", INT64_MIN},
                                            {"float", -0.0F},
                                            {"string", std::string()},
                                            {"ints", std::vector<int64_t>{7}},
                                            {"none", std::vector<int64_t>()},
                                            {"floats", std::vector<float>{1.5F, INFINITY}},
                                            {"strings", std::vector<std::string>{"", "é"}},
                                            {"tensor", counting({2, 3})},
                                            {"graph", body_of(graph_of({counting({4})}))}}));
  const Attributes& attributes = node_in(back).attributes;
  for (const auto& [name, attribute] : attributes) {
    EXPECT_EQ(kind_of(attribute), name == "none" ? "ints" : name);
  }
  EXPECT_EQ(std::ranges::distance(attributes), 9);
  EXPECT_EQ(attributes.integer("int"), INT64_MIN);
  EXPECT_TRUE(std::signbit(attributes.real("float")));
  EXPECT_EQ(join(attributes.integers("ints")), "7");
  EXPECT_EQ(join(attributes.reals("floats")), "1.5, inf");
  EXPECT_EQ(join(attributes.texts("strings")), ", é");
  EXPECT_TRUE(identical(*attributes.tensor("tensor"), counting({2, 3})));
  EXPECT_TRUE(identical(constant_in(*attributes.body("graph"), "c0"), counting({4})));
}

TEST_F(ModelFile, KeepsConstantsOfEveryType) {
  std::vector<Tensor> tensors = {
      counting({0, 3}),
      counting({}),
      counting({100'000}),
      strings({2, 1}, {"", "text"}),
      Tensor::container(DataType::optional, {}),
      Tensor::container(DataType::map, {int64s({1}, {4}), floats({1}, {0.5F})}),
      Tensor::container(DataType::sequence, {counting({2}), counting({3})})};
  for (const DataTypeInfo& type : data_types()) {
    if (!is_numeric(type.dtype)) continue;
    tensors.push_back(numbers(type.dtype, {3}, {1, 0, 1}));
    tensors.push_back(must(Tensor::zeros(type.dtype, {2001})));
  }
  const Graph back = reloaded(graph_of({tensors.begin(), tensors.end()}));
  for (size_t i = 0; i < tensors.size(); ++i) {
    EXPECT_TRUE(identical(constant_in(back, fmt::format("c{}", i)), tensors[i])) << i;
  }
}

TEST_F(ModelFile, WeightsAreAlignedViewsInTheOrderOfUse) {
  Graph graph;
  const ValueId late = graph.add_constant("late", counting({5}));
  const ValueId early = graph.add_constant("early", counting({17}));
  const NodeId second = must(graph.add_node("second", "Op", {late}, {}));
  must(graph.connect(must(graph.add_node("first", "Op", {early}, {})), second));

  const SharedBytes file = written(graph);
  const Graph back = must(read_model_file(file));
  const int64_t offset = constant_in(back, "early").data() - file.bytes.data();
  EXPECT_TRUE(offset > 0 && offset < std::ssize(file.bytes) && offset % 64 == 0) << offset;
  EXPECT_EQ(constant_in(back, "late").data() - file.bytes.data(), offset + 128);
}

TEST_F(ModelFile, AConstantThatBodiesShareIsStoredOnce) {
  const Constant shared = counting({10'000});
  const SharedBytes file =
      written(graph_of({shared, shared}, {{"body", body_of(graph_of({shared}))}}));
  EXPECT_LT(file.bytes.size(), 42'000U);
  const Graph back = must(read_model_file(file));
  EXPECT_EQ(constant_in(back, "c1").data(),
            constant_in(*node_in(back).attributes.body("body"), "c0").data());
}

TEST_F(ModelFile, WritingHoldsOneConstantAtATimeAndReportsProgress) {
  std::weak_ptr<std::vector<float>> previous;
  int loads = 0;
  const auto load = [&]() -> Result<Tensor> {
    EXPECT_TRUE(previous.expired());
    const auto elements = std::make_shared<std::vector<float>>(2000);
    previous = elements;
    ++loads;
    return Tensor::view(DataType::float32, {2000}, elements->data(), elements);
  };
  const Graph graph =
      graph_of({{DataType::float32, {2000}, load}, {DataType::float32, {2000}, load}});
  std::string reports;
  must(write_model_file(graph, path, [&](int64_t done, int64_t total) {
    reports += fmt::format("{}/{} ", done, total);
  }));
  EXPECT_EQ(loads, 2);
  EXPECT_EQ(reports, "8000/16000 16000/16000 ");
}

TEST_F(ModelFile, AFailedWriteLeavesTheOlderFile) {
  file_of("older");
  const Constant broken(DataType::float32, {2000}, [] { return Result<Tensor>(invalid("gone")); });
  EXPECT_TRUE(failed_with(write_model_file(graph_of({counting({100'000}), broken}), path),
                          ErrorCode::invalid, "weight \"c1\": gone"));
  EXPECT_EQ(must(map_file(path)).text(), "older");
  EXPECT_EQ(folder.names().size(), 1U);
}

TEST_F(ModelFile, AReloadedGraphGivesTheSameBytes) {
  const Graph graph =
      graph_of({counting({3}), int64s({1}, {2})}, {{"body", body_of(graph_of({}))}});
  const SharedBytes first = written(graph);
  EXPECT_TRUE(written(must(read_model_file(first))).text() == first.text());
}

TEST_F(ModelFile, BodiesNestUpToALimit) {
  Graph graph = graph_of({});
  for (int depth = 0; depth < 64; ++depth) {
    graph = graph_of({}, {{"body", body_of(std::move(graph))}});
  }
  EXPECT_TRUE(succeeded(read_model_file(written(graph)).status()));
  EXPECT_TRUE(
      failed_with(write_model_file(graph_of({}, {{"body", body_of(std::move(graph))}}), path),
                  ErrorCode::invalid, "limit of 64"));
}

TEST_F(ModelFile, AGraphWithACycleIsNotWritten) {
  Graph graph = graph_of({});
  const NodeId other = must(graph.add_node("other", "Op", graph.outputs(), {}));
  must(graph.connect(other, graph.find_node("node")));
  EXPECT_TRUE(failed_with(write_model_file(graph, path), ErrorCode::invalid, "cycle"));
}

TEST_F(ModelFile, EveryTruncationIsRefused) {
  const SharedBytes file = written(graph_of({counting({3})}));
  for (size_t size = 0; size < file.bytes.size(); ++size) {
    ASSERT_TRUE(failed_with(read_model_file({file.bytes.first(size)}).status(), ErrorCode::invalid,
                            size < 8 ? "not a .mi file" : "truncated"));
  }
}

TEST_F(ModelFile, VerifyingNoticesAChangeToAnyByte) {
  const SharedBytes file = written(graph_of({counting({3}), counting({5})}));
  EXPECT_TRUE(succeeded(verify_model_file(file)));
  std::vector<std::byte> bytes(file.bytes.begin(), file.bytes.end());
  for (std::byte& byte : bytes) {
    byte ^= std::byte{4};
    ASSERT_FALSE(verify_model_file({bytes}).ok()) << &byte - bytes.data();
    byte ^= std::byte{4};
  }
}

TEST_F(ModelFile, OnlyDamageToTheGraphKeepsAFileFromOpening) {
  const std::string bytes(
      written(graph_of({floats({1}, {std::bit_cast<float>(0x57575757)})})).text());
  const auto changed_at = [&](const char* text) {
    return file_of(std::string(bytes).replace(bytes.find(text), 1, "?"));
  };
  EXPECT_TRUE(succeeded(read_model_file(changed_at("WWWW")).status()));
  EXPECT_TRUE(failed_with(verify_model_file(changed_at("WWWW")), ErrorCode::invalid, "weights"));
  EXPECT_TRUE(
      failed_with(read_model_file(changed_at("Any")).status(), ErrorCode::invalid, "graph"));
}

TEST_F(ModelFile, ABooleanThatIsNeitherZeroNorOneIsRefused) {
  const std::vector<uint8_t> twos(2000, 2);
  const Graph back = reloaded(graph_of({Tensor::view(DataType::boolean, {2000}, twos.data())}));
  EXPECT_TRUE(failed_with(back.value(back.find_value("c0")).constant->load().status(),
                          ErrorCode::invalid, "other than 0 and 1"));
}

}  // namespace
}  // namespace mi::testing
