#include "both_sides.h"
#include "mi/core/convert.h"

namespace mi::testing {
namespace {

using Rows = BothSides;
using enum DataType;

/// On both sides of a vector, a warp and a block.
constexpr int64_t lengths[] = {1, 3, 4, 33, 128, 260, 1025, 2052};

TEST_F(Rows, LayerNormAndRmsNormTakeRowsOfAnyLength) {
  for (const int64_t length : {1, 3, 4, 36, 260, 768, 2052, 8192, 8196}) {
    const int64_t rows = length < 1000 ? 7 : 2;
    const int launches = check(
        op("LayerNormalization", {noise({rows, length}), weight({length}), weight({length})}));
    EXPECT_EQ(launches == 1, length % 4 == 0 && length <= 8192) << length;
    check(op("RMSNormalization", {noise({rows, length}), weight({length})}));
  }
  check(op_with_outputs(3, "LayerNormalization", {noise({2, 3, 8}), weight({8})},
                        {{"axis", int64_t{1}}}));
}

TEST_F(Rows, ALargeMeanDoesNotSwampTheVariance) {
  const ValueId x = op("Add", {noise({3, 64}), constant(floats({}, {1000}))});
  check(op("LayerNormalization", {x, weight({64})}), 1e-3);
}

TEST_F(Rows, AResidualAdditionJoinsTheNormAfterIt) {
  for (const char* name : {"LayerNormalization", "RMSNormalization"}) {
    for (const Shape& residual : {Shape{2, 5, 16}, Shape{1, 5, 16}, Shape{16}}) {
      const ValueId sum = op("Add", {noise(residual), noise({2, 5, 16})});
      EXPECT_EQ(check({op(name, {sum, weight({16})}), sum}), 1);
    }
    check(op(name, {op("Add", {noise({2, 1, 16}), noise({2, 5, 16})}), weight({16})}));
  }
}

TEST_F(Rows, EmbeddingsJoinTheNormOfTheirSum) {
  const auto embed = [&](const Tensor& words) {
    const ValueId table = constant(must(convert(random_floats({9, 16}, 1), bfloat16)));
    const ValueId narrow = op("Gather", {table, given(words)});
    const ValueId sum = op("Add", {op("Cast", {narrow}, {{"to", int64_t{1}}}), noise({2, 3, 16})});
    const ValueId positions = op("Gather", {weight({5, 16}), given(int64s({3}, {4, 0, -2}))});
    return op("LayerNormalization", {op("Add", {positions, sum}), weight({16})});
  };
  EXPECT_EQ(check(embed(int64s({2, 3}, {0, 8, -9, 3, 3, 1}))), 1);
  check_failure(embed(int64s({2, 3}, {0, 8, 9, 3, 3, 1})));
}

TEST_F(Rows, AClassTokenJoinsItsPatchesInTheNorm) {
  const auto tokens = [&](int64_t axis, const Shape& first) {
    return op("Concat", {noise(first), noise({3, 4, 16})}, {{"axis", axis}});
  };
  const ValueId sum = op("Add", {tokens(1, {3, 1, 16}), weight({1, 5, 16})});
  EXPECT_EQ(check({op("LayerNormalization", {sum, weight({16})}), sum}), 1);
  check(op("LayerNormalization", {tokens(0, {2, 4, 16}), weight({16})}));
  check(op("LayerNormalization", {tokens(2, {3, 4, 8}), weight({24})}));
  check(op("LayerNormalization",
           {op("Add", {tokens(-2, {3, 2, 16}), noise({2, 3, 6, 16})}), weight({16})}));
}

TEST_F(Rows, GroupsOfAChannelsLastImageAreNormalisedWithTheirResidualAndActivation) {
  for (const int64_t groups : {1, 3, 6}) {
    const ValueId x = op("Conv", {noise({2, 3, 5, 7}), weight({6, 3, 1, 1})});
    const ValueId y =
        op("GroupNormalization", {x, weight({6}), weight({6})}, {{"num_groups", groups}});
    check_optimized(op("Relu", {op("Add", {y, x})}), "GroupNormalizationNHWC");
  }
}

TEST_F(Rows, TheOtherNormalisationsAgree) {
  const auto image = [&] { return noise({2, 6, 5, 7}); };
  check(
      op("GroupNormalization", {image(), weight({6}), weight({6})}, {{"num_groups", int64_t{3}}}));
  check(op("InstanceNormalization", {image(), weight({6}), weight({6})}));
  check(op("BatchNormalization",
           {image(), weight({6}), weight({6}), weight({6}), op("Abs", {weight({6})})}));
  check(op("MeanVarianceNormalization", {image()}));
  check(op("LpNormalization", {image()}, {{"axis", int64_t{1}}}));
  check(op("LRN", {image()}, {{"size", int64_t{4}}, {"alpha", 0.5F}}));
}

TEST_F(Rows, SoftmaxWorksAlongAnyAxis) {
  for (const char* name : {"Softmax", "LogSoftmax"}) {
    for (const int64_t length : lengths) {
      check(op(name, {noise({3, length}, float32, 30)}));
      check(op(name, {noise({2, length, 3}, float32, 30)}, {{"axis", int64_t{1}}}));
    }
    check(
        op(name, {given(floats({4, 2}, {-INFINITY, 1, -INFINITY, -INFINITY, NAN, 0, 3e38F, 0}))}));
  }
}

TEST_F(Rows, EachReductionTakesEverySetOfAxes) {
  for (const char* name : {"ReduceSum", "ReduceMean", "ReduceProd", "ReduceMin", "ReduceMax",
                           "ReduceL1", "ReduceL2", "ReduceSumSquare", "ReduceLogSumExp"}) {
    for (const Ints& axes : {Ints{}, Ints{0}, Ints{1}, Ints{-1}, Ints{0, 2}, Ints{1, 2}}) {
      check(op(name, {noise({3, 9, 37}), ints(axes)}));
    }
  }
  for (const DataType dtype : {int32, int64}) {
    check(op("ReduceSum", {noise({5, 70}, dtype, 1e9), ints({1})}));
  }
  check(op("ReduceMax", {given(floats({2, 2}, {1, NAN, -INFINITY, -INFINITY})), ints({1})}));
}

TEST_F(Rows, AFewLongLinesAreSharedAmongBlocks) {
  EXPECT_EQ(check(op("ReduceMean", {noise({2, 40001}), ints({1})})), 2);
  EXPECT_EQ(check(op("ReduceMax", {noise({1100, 40}, int32, 1e6), ints({0})})), 2);
  check(op("ReduceLogSumExp", {noise({40001}, float32, 200)}));
}

TEST_F(Rows, RunningSumsGoEitherWay) {
  for (const int64_t length : lengths) {
    for (const int64_t way : {0, 1, 2, 3}) {
      check(op("CumSum", {noise({2, length, way % 2 + 1}, int64, 99), constant(int64s({}, {1}))},
               {{"exclusive", way / 2}, {"reverse", way % 2}}));
    }
  }
  check(op("CumSum", {noise({3, 300}), constant(int64s({}, {-1}))}));
}

TEST_F(Rows, TiesAreBrokenAsOnTheCpu) {
  for (const int64_t length : lengths) {
    for (const int64_t flag : {0, 1}) {
      const Attributes how = {{"axis", flag}, {"select_last_index", flag}};
      check(op("ArgMax", {op("Round", {noise({length, 5}, float32, 3)})}, how));
      check(op("ArgMin", {noise({5, length}, int32, 3)}, how));
      check(op_with_outputs(
          2, "TopK", {op("Round", {noise({2, length}, float32, 9)}), ints({length > 3 ? 4 : 1})},
          {{"largest", flag}}));
    }
  }
}

}  // namespace
}  // namespace mi::testing
