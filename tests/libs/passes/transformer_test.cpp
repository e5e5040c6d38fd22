// Rotary embedding, shared heads and masks, as exporters spell them.
#include <limits>

#include "model_builder.h"

namespace mi::testing {
namespace {

constexpr int64_t to_end = std::numeric_limits<int64_t>::max();

class SpelledRotation : public Passes {
 protected:
  ValueId slice(ValueId x, int64_t start, int64_t end, int64_t step = 1, int64_t axis = -1) {
    return op("Slice", {x, ints({start}), ints({end}), ints({axis}), ints({step})});
  }

  ValueId concat(ValueId a, ValueId b, int64_t axis = -1) {
    return op("Concat", {a, b}, {{"axis", axis}});
  }

  ValueId stack(ValueId a, ValueId b, int64_t axis = -1) {
    const ValueId pairs =
        concat(op("Unsqueeze", {a, ints({axis})}), op("Unsqueeze", {b, ints({axis})}), axis);
    return op("Reshape", {pairs, ints({0, 0, 0, -1})});
  }

  /// The two tables are unrelated, and so are their columns.
  ValueId mix(ValueId x, ValueId turned, const Shape& table) {
    return op("Add", {op("Mul", {x, weight(table)}), op("Mul", {weight(table), turned})});
  }

  ValueId rotate_halves(ValueId x, int64_t size) {
    const ValueId turned = concat(op("Neg", {slice(x, size / 2, to_end)}), slice(x, 0, size / 2));
    return mix(x, turned, {5, size});
  }

  std::pair<ValueId, ValueId> complex_product(ValueId a, ValueId b) {
    const ValueId cos = input({2, 1, 5, 4});
    const ValueId sin = input({2, 1, 5, 4});
    return {op("Sub", {op("Mul", {a, cos}), op("Mul", {b, sin})}),
            op("Add", {op("Mul", {sin, a}), op("Mul", {b, cos})})};
  }

  ValueId heads() { return input({2, 3, 5, 8}); }
};

TEST_F(SpelledRotation, OfHalvesIsOneNode) {
  EXPECT_EQ(optimized({rotate_halves(heads(), 8)}), "FusedRotation");
}

TEST_F(SpelledRotation, OfNeighboursIsOneNode) {
  const ValueId x = heads();
  const ValueId turned = stack(op("Neg", {slice(x, 1, to_end, 2)}), slice(x, 0, to_end, 2));
  EXPECT_EQ(optimized({mix(x, turned, {3, 1, 8})}), "FusedRotation");
}

TEST_F(SpelledRotation, OfASplitWithOneAngleForEachPairIsOneNode) {
  const ValueId x = heads();
  const std::vector parts{graph_.add_value("first"), graph_.add_value("second")};
  must(graph_.add_node("split", "Split", {x}, parts, {{"axis", 3}}));
  const auto [real, imaginary] = complex_product(parts[0], parts[1]);
  EXPECT_EQ(optimized({concat(real, imaginary)}), "FusedRotation");
}

TEST_F(SpelledRotation, OfComplexNumbersIsOneNode) {
  const ValueId pairs = op("Reshape", {heads(), ints({0, 0, 0, 4, 2})});
  const auto part = [&](int64_t index) {
    return op("Gather", {pairs, constant(Tensor::scalar(index))}, {{"axis", 4}});
  };
  const auto [real, imaginary] = complex_product(part(0), part(1));
  EXPECT_EQ(optimized({stack(real, imaginary)}), "FusedRotation");
}

TEST_F(SpelledRotation, OfTheFrontOfEachHeadLeavesTheRest) {
  const ValueId x = heads();
  EXPECT_EQ(optimized({concat(rotate_halves(slice(x, 0, 6), 6), slice(x, 6, to_end))}),
            "FusedRotation");
}

TEST_F(SpelledRotation, LeavesItsTransposeToAttention) {
  const auto side = [&] { return transpose(input({2, 5, 3, 8}), {0, 2, 1, 3}); };
  const ValueId query = rotate_halves(side(), 8);
  const ValueId key = transpose(rotate_halves(side(), 8), {0, 1, 3, 2});
  const ValueId mixed = op("MatMul", {op("Softmax", {op("MatMul", {query, key})}), side()});
  EXPECT_EQ(optimized({transpose(mixed, {0, 2, 1, 3})}),
            "FusedRotation FusedRotation FusedAttention");
}

TEST_F(SpelledRotation, StaysWhereThePartsAreNotPairs) {
  const ValueId x = heads();
  const ValueId front = slice(x, 0, 4);
  const ValueId back = slice(x, 4, 8);
  const auto negated = [&](ValueId part) { return op("Neg", {op("Identity", {part})}); };
  const Shape table{5, 8};
  const std::string operators = optimized({
      mix(x, concat(negated(front), back), table),
      mix(x, concat(negated(slice(x, 3, 8)), slice(x, 0, 3)), table),
      mix(x, concat(negated(slice(x, 7, 3, -1)), front), table),
      mix(heads(), concat(negated(back), front), table),
      mix(x, stack(negated(slice(x, 1, 8, 2)), slice(x, 0, 8, 2), -2), table),
      mix(x, concat(negated(slice(x, 0, 2, 1, 1)), slice(x, 2, 3, 1, 1), 1), table),
  });
  EXPECT_EQ(operators.find("FusedRotation"), std::string::npos) << operators;
}

TEST_F(SpelledRotation, MayHaveTablesThatEnlargeIt) {
  const ValueId x = input({2, 1, 5, 8});
  const ValueId turned = concat(op("Neg", {slice(x, 4, 8)}), slice(x, 0, 4));
  EXPECT_EQ(optimized({mix(x, turned, {3, 5, 8})}), "FusedRotation");
}

class RepeatedHeads : public Passes {
 protected:
  /// Six heads out of two. Along axis 2 each repeats in turn, and along axis 1 the two alternate.
  ValueId repeated(int64_t axis = 2, const std::string& how = "Expand") {
    Ints times(5, 1);
    times[axis] = 3;
    const ValueId grouped = op("Unsqueeze", {input({2, 2, 7, 4}), ints({axis})});
    return op("Reshape", {op(how, {grouped, ints(times)}), ints({0, 6, 7, 4})});
  }

  ValueId attend(ValueId keys, ValueId values) {
    const ValueId scores = op("MatMul", {input({2, 6, 5, 4}), transpose(keys, {0, 1, 3, 2})});
    return transpose(op("MatMul", {op("Softmax", {scores}), values}), {0, 2, 1, 3});
  }
};

TEST_F(RepeatedHeads, AreReadOnce) {
  EXPECT_EQ(optimized({attend(repeated(), repeated(2, "Tile"))}), "FusedAttention");
}

TEST_F(RepeatedHeads, OfOneHeadAreReadOnce) {
  const auto expanded = [&] { return op("Expand", {input({2, 1, 7, 4}), ints({6, 1, 1})}); };
  EXPECT_EQ(
      optimized({attend(expanded(), expanded()), attend(input({2, 1, 7, 4}), input({2, 1, 7, 4}))}),
      "FusedAttention FusedAttention");
}

TEST_F(RepeatedHeads, AreNotMadeJustToBeMeasured) {
  const ValueId keys = repeated();
  const std::string operators =
      optimized({attend(keys, repeated()), op("Shape", {keys}, {{"end", -1}})});
  EXPECT_EQ(operators.find("Expand"), std::string::npos) << operators;
}

TEST_F(RepeatedHeads, StayWhereTheyAlternateOrOnlyTheKeysRepeat) {
  const std::string operators = optimized(
      {attend(repeated(1), repeated(1)), attend(repeated(2, "Tile"), input({2, 6, 7, 4}))});
  EXPECT_NE(operators.find("Expand"), std::string::npos) << operators;
  EXPECT_NE(operators.find("Tile"), std::string::npos) << operators;
}

class MergedHeads : public Passes {
 protected:
  ValueId merged(ValueId x, int64_t rows, int64_t columns) {
    return op("Reshape", {x, ints({-1, rows, columns})});
  }

  ValueId apart(ValueId x, int64_t rows, int64_t columns, int64_t heads = 3) {
    return op("Reshape", {x, ints({-1, heads, rows, columns})});
  }

  ValueId heads(int64_t length) {
    const ValueId x = op("Mul", {x_, weight({length, 3, 4})});
    return merged(transpose(x, {0, 2, 1, 3}), length, 4);
  }

  ValueId scores() { return op("MatMul", {heads(5), transpose(heads(7), {0, 2, 1})}); }

  ValueId mix(ValueId scores, int64_t axis = -1) {
    const ValueId weights = op("Softmax", {scores}, {{"axis", axis}});
    return transpose(apart(op("MatMul", {weights, heads(7)}), 5, 4), {0, 2, 1, 3});
  }

  ValueId x_ = input({2, 1, 1, 1});
};

TEST_F(MergedHeads, DoNotHideAttentionWithAMask) {
  const ValueId scaled = op("Div", {scores(), scalar(2)});
  const ValueId masked = op("Add", {apart(scaled, 5, 7), weight({5, 7})});
  EXPECT_EQ(optimized({mix(merged(masked, 5, 7))}), "Mul Mul Mul FusedAttention");
}

TEST_F(MergedHeads, NeedNoTransposesWithoutAMask) {
  EXPECT_EQ(optimized({mix(scores())}), "Mul Mul Mul FusedAttention");
}

TEST_F(MergedHeads, KeepTheirMeaningUnderOtherSplitsAndAxes) {
  const std::string operators = optimized({apart(scores(), 5, 7, 1), mix(scores(), 0)});
  EXPECT_EQ(operators.find("FusedAttention"), std::string::npos) << operators;
}

class SpelledMask : public Passes {
 protected:
  /// An input whose last `count` sizes have names of their own, and so prove nothing.
  ValueId loose(const Shape& shape, int count = 2) {
    inputs_.push_back(random_floats(shape, 100 + inputs_.size()));
    Type type = Type::of(inputs_.back());
    for (int axis = shape.rank() - count; axis < shape.rank(); ++axis) {
      (*type.shape)[axis] = Dim::symbol(fmt::format("size{}_{}", inputs_.size(), axis));
    }
    return graph_.add_input("loose", type);
  }

  ValueId flags(const Shape& shape) { return op("Less", {loose(shape), scalar(0.3F)}); }

  /// Of 19 keys, which are also the values.
  ValueId scores(int64_t queries) {
    keys_ = loose({2, 3, 19, 4});
    return op("MatMul", {loose({2, 3, queries, 4}), transpose(keys_, {0, 1, 3, 2})});
  }

  ValueId mix(ValueId masked) {
    return transpose(op("MatMul", {op("Softmax", {masked}), keys_}), {0, 2, 1, 3});
  }

  ValueId keys_;
};

TEST_F(SpelledMask, MayNameItsSizesAsItLikesAndLackAxes) {
  EXPECT_EQ(optimized({mix(op("Add", {scores(19), loose({19, 19})}))}), "FusedAttention");
}

TEST_F(SpelledMask, MayFollowABiasThatAllLayersShare) {
  const ValueId bias = loose({1, 3, 5, 19});
  const ValueId mask = loose({2, 1, 1, 19});
  const auto layer = [&](ValueId x) { return mix(op("Add", {op("Add", {x, bias}), mask})); };
  const ValueId first = layer(scores(5));
  const ValueId second = layer(op("Div", {scores(5), scalar(8)}));
  EXPECT_EQ(optimized({first, second}), "Add FusedAttention FusedAttention");
}

TEST_F(SpelledMask, MayTurnOutToHaveOneColumn) {
  EXPECT_EQ(optimized({mix(op("Add", {scores(5), loose({2, 1, 5, 1})}))}), "FusedAttention");
}

TEST_F(SpelledMask, MayTurnOutToHaveMoreRowsThanThereAreQueries) {
  EXPECT_EQ(optimized({mix(op("Add", {scores(1), loose({3, 40, 19})}))}), "FusedAttention");
}

TEST_F(SpelledMask, MayReplaceScoresBeforeAnotherIsAdded) {
  const ValueId filled = op("Where", {flags({5, 19}), scores(5), scalar(-2)});
  EXPECT_EQ(optimized({mix(op("Add", {filled, loose({2, 1, 1, 19})}))}), "Less FusedAttention");
}

TEST_F(SpelledMask, MayHideWholeRowsAndBeExpandedToTheScores) {
  const ValueId product = scores(9);
  const ValueId hidden = op("Expand", {flags({2, 1, 9, 1}), op("Shape", {product})});
  const ValueId fill = scalar(-std::numeric_limits<float>::infinity());
  EXPECT_EQ(optimized({mix(op("Where", {hidden, fill, product}))}), "Less Not FusedAttention");
}

TEST_F(SpelledMask, MayHaveMoreColumnsThanThereAreKeys) {
  const ValueId query = loose({2, 3, 5, 4}, 0);
  const ValueId product = op("MatMul", {query, loose({2, 3, 4, 1}, 1)});
  const ValueId weights = op("Softmax", {op("Add", {product, loose({5, 19}, 1)})});
  EXPECT_NE(optimized({op("MatMul", {weights, loose({2, 3, 19, 4}, 0)})}).find("FusedAttention"),
            std::string::npos);
}

}  // namespace
}  // namespace mi::testing
