#include <cmath>
#include <limits>

#include "support/operator_case.h"

namespace mi::testing {
namespace {

constexpr float lowest_float = std::numeric_limits<float>::lowest();

/// With queries of zeros, each output is the mean of the values that it may see.
Tensor zeros(const Shape& shape) { return must(Tensor::zeros(DataType::float32, shape)); }

TEST(Attention, WeighsValuesByTheSoftmaxOfScaledProducts) {
  for (const DataType dtype : {DataType::float32, DataType::float64}) {
    // The scale is one half, so the scores are 0 and log(3).
    expect_outputs({"Attention",
                    {},
                    {numbers(dtype, {1, 1, 1, 4}, {2, 0, 0, 0}),
                     numbers(dtype, {1, 1, 2, 4}, {0, 0, 0, 0, std::log(3.0), 0, 0, 0}),
                     numbers(dtype, {1, 1, 2, 1}, {4, 8})},
                    {numbers(dtype, {1, 1, 1, 1}, {7})},
                    dtype == DataType::float64 ? 1e-14 : 1e-5});
  }
}

TEST(Attention, GivesZerosWhenAWholeRowIsMasked) {
  const Tensor values = floats({1, 1, 2, 1}, {4, 8});
  expect_outputs(
      {"Attention",
       {},
       {counting({1, 1, 3, 1}), values, values,
        floats({3, 2}, {0, -infinity, lowest_float, lowest_float, -infinity, -infinity})},
       {floats({1, 1, 3, 1}, {4, 6, 0})}});
  expect_outputs(
      {"Attention",
       {},
       {zeros({1, 1, 2, 1}), values, values, numbers(DataType::boolean, {2, 2}, {0, 1, 0, 0})},
       {floats({1, 1, 2, 1}, {8, 0})}});
}

TEST(Attention, SeesTheWholePastAndNoFutureAcrossBlocksOfQueries) {
  constexpr int64_t past = 4;
  constexpr int64_t length = 150;
  std::vector<float> fresh;
  std::vector<float> means;
  for (int64_t i = past; i < past + length; ++i) {
    fresh.push_back(i);
    means.insert(means.end(), 3, i / 2.0F);
  }
  const Tensor values = Tensor::of({1, length, 1}, fresh);
  const Tensor cache = counting({1, 1, past, 1});
  const Tensor present = counting({1, 1, past + length, 1});
  expect_outputs({"Attention",
                  {{"is_causal", 1}, {"q_num_heads", 3}, {"kv_num_heads", 1}},
                  {zeros({1, length, 3}), values, values, none, cache, cache},
                  {Tensor::of({1, length, 3}, means), present, present}});
}

TEST(Attention, SumsNoKeysToZero) {
  expect_outputs({"Attention",
                  {},
                  {counting({1, 1, 2, 1}), counting({1, 1, 0, 1}), counting({1, 1, 0, 1})},
                  {zeros({1, 1, 2, 1})}});
}

TEST(Attention, RefusesLengthsMasksAndHeadsThatDoNotFit) {
  const Tensor x = counting({1, 2, 2, 1});
  expect_refusal({"Attention", {}, {x, x, x, none, none, none, int64s({1}, {3})}},
                 ErrorCode::invalid, "there are 2 keys");
  expect_refusal({"Attention", {}, {x, x, x, counting({2, 3})}}, ErrorCode::invalid,
                 "covers 3 keys");
  expect_refusal({"Attention", {}, {counting({1, 3, 2, 1}), x, x}}, ErrorCode::invalid, "evenly");
  expect_refusal({"Attention", {}, {counting({1, 2, 2}), x, x}}, ErrorCode::invalid, "q_num_heads");
}

TEST(FlexAttention, PassesTheWeightsThroughItsGraph) {
  Graph negate;
  must(negate.add_output(add(negate, "Neg", {negate.add_input("weights", {DataType::float32})})));
  const Tensor values = floats({1, 1, 2, 1}, {4, 8});
  expect_outputs({"FlexAttention",
                  {{"prob_mod", std::make_shared<const Graph>(std::move(negate))}},
                  {zeros({1, 2, 1, 1}), values, values},
                  {floats({1, 2, 1, 1}, {-6, -6})}});
}

TEST(RotaryEmbedding, TurnsHalvesOrNeighboursAndLeavesTheRest) {
  // Position 1 is a quarter turn.
  std::vector<Tensor> inputs = {floats({1, 1, 5}, {1, 2, 3, 4, 5}), floats({2, 2}, {1, 1, 0, 0}),
                                floats({2, 2}, {0, 0, 1, 1}), int64s({1, 1}, {1})};
  Attributes attributes = {{"num_heads", 1}, {"rotary_embedding_dim", 4}};
  expect_outputs({"RotaryEmbedding", attributes, inputs, {floats({1, 1, 5}, {-3, -4, 1, 2, 5})}});
  attributes.set("interleaved", 1);
  expect_outputs({"RotaryEmbedding", attributes, inputs, {floats({1, 1, 5}, {-2, 1, -4, 3, 5})}});
  inputs[3] = int64s({1, 1}, {2});
  expect_refusal({"RotaryEmbedding", attributes, inputs}, ErrorCode::invalid, "position 2");
}

TEST(GroupQueryAttention, AppendsEachSequenceAtItsOwnLengthInAFixedCache) {
  const Tensor fresh = floats({2, 1, 1}, {3, 30});
  const Tensor cache = floats({2, 1, 3, 1}, {1, 2, 99, 10, 99, 99});
  const Tensor present = floats({2, 1, 3, 1}, {1, 2, 3, 10, 30, 0});
  OperatorCase test = {
      "com.microsoft.GroupQueryAttention",
      {{"num_heads", 2}, {"kv_num_heads", 1}},
      {zeros({2, 1, 2}), fresh, fresh, cache, cache, int64s({2}, {2, 1}), int64s({}, {3})},
      {floats({2, 1, 2}, {2, 2, 20, 20}), present, present}};
  expect_outputs(test);
  for (const int64_t last : {-1, 3}) {
    test.inputs[5] = int64s({2}, {2, last});
    expect_refusal(test, ErrorCode::invalid, "seqlens_k");
  }
}

}  // namespace
}  // namespace mi::testing
