// Queries, keys and values as one product, which attention reads in place.
#include <algorithm>
#include <set>

#include "model_builder.h"

namespace mi::testing {
namespace {

class Projections : public Passes {
 protected:
  static constexpr int64_t size = 4;

  ValueId project(ValueId x, int64_t heads, bool has_bias = true) {
    const ValueId product = op("MatMul", {x, weight({6, heads * size})});
    return has_bias ? op("Add", {product, weight({heads * size})}) : product;
  }

  ValueId heads_of(ValueId columns, int64_t heads = 2) {
    return transpose(op("Reshape", {columns, ints({0, 0, heads, size})}), {0, 2, 1, 3});
  }

  ValueId heads_from(ValueId x) { return heads_of(project(x, 2)); }

  ValueId attend(ValueId query, ValueId key, ValueId value) {
    const ValueId scores = op("MatMul", {query, transpose(key, {0, 1, 3, 2})});
    return transpose(op("MatMul", {op("Softmax", {scores}), value}), {0, 2, 1, 3});
  }

  ValueId entry(ValueId x, int64_t index, int64_t axis = 0) {
    return op("Gather", {x, constant(Tensor::scalar(index))}, {{"axis", axis}});
  }

  ValueId columns(ValueId x, int64_t start, int64_t end, int64_t step = 1) {
    return op("Slice", {x, ints({start}), ints({end}), ints({-1}), ints({step})});
  }

  ValueId tokens(int64_t length = 13) { return input({2, length, 6}); }
};

TEST_F(Projections, OfOneInputAreOneProductEvenIfOneHasNoBias) {
  const ValueId x = tokens();
  EXPECT_EQ(optimized({attend(heads_from(x), heads_of(project(x, 2, false)), heads_from(x))}),
            "Linear Reshape FusedAttention");
}

TEST_F(Projections, MayHaveFewerHeadsOfKeysAndValues) {
  const ValueId x = tokens(3);
  const auto side = [&](int64_t heads) { return heads_of(project(x, heads, false), heads); };
  EXPECT_EQ(optimized({attend(side(3), side(1), side(1))}), "Linear Reshape FusedAttention");
}

TEST_F(Projections, OfAnotherSequenceJoinWithoutTheQuery) {
  const ValueId other = tokens(5);
  EXPECT_EQ(optimized({attend(heads_from(tokens()), heads_from(other), heads_from(other))}),
            "Linear Reshape Linear Reshape FusedAttention");
}

TEST_F(Projections, AreSplitAgainForACache) {
  const ValueId x = tokens(1);
  const auto cached = [&] {
    return op("Concat", {input({2, 2, 5, size}), heads_from(x)}, {{"axis", 2}});
  };
  const std::string operators = optimized({attend(heads_from(x), cached(), cached())});
  EXPECT_TRUE(operators.starts_with("Linear Split")) << operators;
  EXPECT_EQ(operators.rfind("Linear"), 0) << operators;
}

TEST_F(Projections, StillGiveAKeyThatIsAnOutput) {
  const ValueId x = tokens();
  const ValueId key = project(x, 2);
  const std::string operators =
      optimized({key, attend(heads_from(x), heads_of(key), heads_from(x))});
  EXPECT_TRUE(operators.starts_with("Linear")) << operators;
  EXPECT_EQ(operators.rfind("Linear"), 0) << operators;
}

TEST_F(Projections, LeaveOutOneThatIsPreservedOrHasAnActivation) {
  const ValueId x = tokens();
  const ValueId kept = project(x, 2, false);
  must(graph_.preserve(kept));
  const ValueId rectified = op("Relu", {project(x, 2)});
  const std::string operators =
      optimized({attend(heads_of(kept), heads_of(rectified), heads_from(x))});
  EXPECT_EQ(std::ranges::count(split(operators, ' '), "Reshape"), 3) << operators;
  EXPECT_EQ(operators.find("Split"), std::string::npos) << operators;
}

TEST_F(Projections, KeepTheirNamesAndShareTheirWeightsBetweenLayers) {
  const std::array weights{weight({6, 8}), weight({6, 8}), weight({6, 8})};
  std::vector<std::string> names;
  const auto layer = [&] {
    const ValueId x = tokens();
    const auto side = [&](int i) {
      const ValueId product = op("MatMul", {x, weights[i]});
      names.push_back(graph_.producer(product).name);
      return heads_of(product);
    };
    return attend(side(0), side(1), side(2));
  };
  optimized({layer(), layer()});
  std::set<ValueId> joined_weights;
  for (const NodeId id : graph_.nodes()) {
    const Node& node = graph_.node(id);
    if (node.op != "Linear") continue;
    joined_weights.insert(node.input(1));
    std::erase_if(names, [&](const std::string& name) {
      return name == node.name || std::ranges::count(node.absorbed, name) > 0;
    });
  }
  EXPECT_EQ(joined_weights.size(), 1);
  EXPECT_TRUE(names.empty()) << join(names);
}

TEST_F(Projections, ThatTheModelStacksAreReadInPlace) {
  const ValueId stack =
      transpose(op("Reshape", {project(tokens(), 6), ints({0, 0, 3, 2, size})}), {2, 0, 3, 1, 4});
  EXPECT_EQ(optimized({attend(entry(stack, 1), entry(stack, -1), entry(stack, 0))}),
            "Linear Reshape FusedAttention");
}

TEST_F(Projections, ThatTheModelSlicesAreReadInPlace) {
  const ValueId all = project(tokens(), 7);
  const auto side = [&](int64_t start, int64_t end) { return heads_of(columns(all, start, end)); };
  EXPECT_EQ(optimized({attend(side(4, 12), side(-8, 99), side(8, 16))}),
            "Linear Reshape FusedAttention");
}

TEST_F(Projections, WithTheLengthFirstAreTransposedOnce) {
  const ValueId all = op("Reshape", {project(input({13, 2, 6}), 6), ints({0, 0, 3, 2 * size})});
  const auto side = [&](int64_t index) {
    const ValueId by_head =
        transpose(op("Reshape", {entry(all, index, 2), ints({0, 4, size})}), {1, 0, 2});
    return op("Reshape", {by_head, ints({2, 2, -1, size})});
  };
  EXPECT_EQ(optimized({attend(side(0), side(1), side(2))}),
            "Linear Reshape Transpose FusedAttention");
}

TEST_F(Projections, AreCopiedWhereTheirHeadsAreNoNeighbours) {
  const ValueId all = project(tokens(), 6);
  const ValueId by_head =
      transpose(op("Reshape", {all, ints({0, 0, 2, 3, size})}), {3, 0, 2, 1, 4});
  const auto between_heads = [&] { return heads_of(columns(all, 2, 10)); };
  const auto every_other = [&] { return heads_of(columns(all, 0, 16, 2)); };
  optimized({attend(entry(by_head, 0), entry(by_head, 1), entry(by_head, 2)),
             attend(between_heads(), between_heads(), every_other()),
             attend(every_other(), every_other(), between_heads())});
  for (const NodeId id : graph_.nodes()) {
    EXPECT_FALSE(graph_.node(id).attributes.has("head_ranges"));
  }
}

TEST(FusedAttention, RefusesHeadsThatItsInputsLack) {
  const Tensor x = random_floats({1, 3, 2, 4}, 1);
  for (const Ints& ranges :
       {Ints{0, 1, 1, 2, 3, 4}, Ints{-1, 0, 1, 2, 2, 3}, Ints{1, 0, 1, 2, 2, 3}}) {
    expect_refusal({"FusedAttention", {{"head_ranges", ranges}}, {x, x, x}}, ErrorCode::invalid,
                   "has 3 heads");
  }
  expect_refusal({"FusedAttention", {{"head_ranges", Ints{0, 1}}}, {x, x, x}}, ErrorCode::invalid,
                 "6 entries");
}

}  // namespace
}  // namespace mi::testing
