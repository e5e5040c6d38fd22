#include "mi/runtime/state_link.h"

#include "mi/ops/infer.h"
#include "support/graph_builder.h"

namespace mi::testing {
namespace {

using Axes = std::vector<size_t>;

/// Of the state from the first output to the first input.
Growth growth_to(GraphBuilder& b, ValueId present) {
  b.output(present);
  must(infer_graph(b.graph));
  return growth_of(b.graph, {0, 0});
}

TEST(Growth, IsShownOnTheAxisThatAConcatExtendsInAnyType) {
  for (const DataType dtype : {DataType::float32, DataType::int64}) {
    GraphBuilder b;
    const ValueId past = b.input({Dim::symbol("past"), Dim::symbol("batch"), 4}, dtype);
    const ValueId fresh = b.input({Dim::symbol("fresh"), Dim::symbol("batch"), 4}, dtype);
    const Growth growth = growth_to(b, b.op("Concat", {past, fresh}, {{"axis", 0}}));
    EXPECT_EQ(growth.shown, Axes{0});
    EXPECT_EQ(growth.open, Axes{});
    EXPECT_EQ(growth.likeliest_axis(), 0U);
  }
}

TEST(Growth, HasNoAxisInARecurrentState) {
  GraphBuilder b;
  const Growth growth = growth_to(b, b.op("Tanh", {b.input({2, Dim::symbol("batch"), 4})}));
  EXPECT_EQ(growth.shown, Axes{});
  EXPECT_EQ(growth.open, Axes{});
  EXPECT_EQ(growth.likeliest_axis(), std::nullopt);
}

TEST(Growth, IsLikeliestOnTheLastFreeAxisWhereTheGraphHidesIt) {
  GraphBuilder b;
  const ValueId past = b.input({Dim::symbol("batch"), 2, Dim::symbol("past"), 4});
  const Growth growth = growth_to(b, b.op("Reshape", {past, b.input({4}, DataType::int64)}));
  EXPECT_EQ(growth.shown, Axes{});
  EXPECT_EQ(growth.open, (Axes{0, 2}));
  EXPECT_EQ(growth.likeliest_axis(), 2U);
}

TEST(Growth, IsNotTakenForABatchUnderAnotherName) {
  GraphBuilder b;
  b.input({Dim::symbol("batch"), 4});
  const Growth growth = growth_to(b, b.op("Tanh", {b.input({Dim::symbol("rows"), 4})}));
  EXPECT_EQ(growth.open, Axes{0});
  EXPECT_EQ(growth.likeliest_axis(), std::nullopt);
}

TEST(States, AreAddedByTheThousand) {
  constexpr int count = 5'000;
  GraphBuilder b;
  for (int i = 0; i < count; ++i) {
    const ValueId past = b.graph.add_input(fmt::format("past{}", i), {DataType::float32, Dims{1}});
    b.output(b.named(fmt::format("present{}", i), "Neg", {past}));
  }
  Session session = b.session();
  for (int i = 0; i < count; ++i) {
    must(session.add_state(fmt::format("present{}", i), fmt::format("past{}", i)));
  }
  const Tensor first = Tensor::of({1}, std::vector{3.0F});
  must(session.run(std::vector(count, first)));
  EXPECT_EQ(*must(session.state("past4999")).data<float>(), -3.0F);
  must(session.run(std::vector<Tensor>(count)));
  EXPECT_EQ(*must(session.state("past0")).data<float>(), 3.0F);
}

}  // namespace
}  // namespace mi::testing
