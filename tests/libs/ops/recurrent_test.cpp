#include <cmath>

#include "support/operator_case.h"

namespace mi::testing {
namespace {

using Names = std::vector<std::string>;

TEST(Rnn, RunsEachSequenceBackwardsFromItsOwnEnd) {
  // With these weights the state is the sum of the inputs so far.
  for (const DataType dtype : {DataType::float32, DataType::float64, DataType::float16}) {
    const Tensor ones = numbers(dtype, {2, 1, 1}, {1, 1});
    expect_outputs({"RNN",
                    {{"direction", "bidirectional"}, {"activations", Names{"Relu", "Relu"}}},
                    {numbers(dtype, {2, 2, 1}, {1, 10, 2, 20}), ones, ones, none,
                     numbers(DataType::int32, {2}, {2, 1})},
                    {numbers(dtype, {2, 2, 2, 1}, {1, 10, 3, 10, 3, 0, 2, 0}),
                     numbers(dtype, {2, 2, 1}, {3, 10, 3, 10})}});
  }
}

TEST(Rnn, KeepsItsInitialStateOverNoSteps) {
  const Tensor one = floats({1, 1, 1}, {1});
  const Tensor state = floats({1, 2, 1}, {3, 4});
  expect_outputs({"RNN",
                  {},
                  {counting({0, 2, 1}), one, one, none, none, state},
                  {counting({0, 1, 2, 1}), state}});
}

TEST(Rnn, RefusesLengthsPastTheInputAndUnknownActivations) {
  const Tensor one = floats({1, 1, 1}, {1});
  for (const double length : {-1, 2}) {
    expect_refusal({"RNN", {}, {one, one, one, none, numbers(DataType::int32, {1}, {length})}},
                   ErrorCode::invalid, "sequence length");
  }
  expect_refusal({"RNN", {{"activations", Names{"Gelu"}}}, {one, one, one}}, ErrorCode::unsupported,
                 "Gelu");
  expect_refusal({"RNN", {{"hidden_size", 2}}, {one, one, one}}, ErrorCode::invalid,
                 "W must have shape [1,2,1]");
}

TEST(Gru, ResetsBeforeOrAfterTheRecurrentBias) {
  // Both gates are one half. The state is 4, and its weight and bias are 3 and 10.
  const std::vector<Tensor> inputs = {floats({1, 1, 1}, {1}),
                                      floats({1, 3, 1}, {0, 0, 1}),
                                      floats({1, 3, 1}, {0, 0, 3}),
                                      floats({1, 6}, {0, 0, 0, 0, 0, 10}),
                                      none,
                                      floats({1, 1, 1}, {4})};
  Attributes attributes = {{"activations", Names{"Sigmoid", "Relu"}}};
  expect_outputs({"GRU", attributes, inputs, {none, floats({1, 1, 1}, {(1 + 6 + 10 + 4) / 2.0})}});
  attributes.set("linear_before_reset", 1);
  expect_outputs({"GRU", attributes, inputs, {none, floats({1, 1, 1}, {(1 + 11 + 4) / 2.0})}});
}

TEST(Lstm, HasItsGatesInTheOrderInputOutputForget) {
  const auto logit = [](float p) { return std::log(p / (1 - p)); };
  const float cell = 0.8F * 2 + 0.25F * std::tanh(1.0F);
  expect_outputs(
      {"LSTM",
       {},
       {floats({1, 1, 1}, {1}), floats({1, 4, 1}, {logit(0.25), logit(0.1), logit(0.8), 1}),
        counting({1, 4, 1}), none, none, none, floats({1, 1, 1}, {2})},
       {none, floats({1, 1, 1}, {0.1F * std::tanh(cell)}), floats({1, 1, 1}, {cell})}});
}

TEST(LinearAttention, OverwritesWhatAKeyHeldUnderTheDeltaRule) {
  const Tensor keys = floats({1, 2, 2}, {1, 0, 1, 0});
  const Tensor values = floats({1, 2, 1}, {3, 5});
  Attributes attributes = {
      {"q_num_heads", 1}, {"kv_num_heads", 1}, {"scale", 1.0F}, {"update_rule", "linear"}};
  expect_outputs({"LinearAttention",
                  attributes,
                  {keys, keys, values},
                  {floats({1, 2, 1}, {3, 8}), floats({1, 1, 2, 1}, {8, 0})}});
  attributes.set("update_rule", "delta");
  const std::vector<Tensor> outputs = {values, floats({1, 1, 2, 1}, {5, 0})};
  expect_outputs({"LinearAttention",
                  attributes,
                  {keys, keys, values, none, none, floats({1, 2, 1}, {1, 1})},
                  outputs});
  expect_refusal({"LinearAttention", attributes, {keys, keys, values}, outputs}, ErrorCode::invalid,
                 "needs beta");
}

TEST(CausalConvWithState, CarriesOldStateOnWhenTheInputIsShort) {
  expect_outputs({"CausalConvWithState",
                  {},
                  {floats({1, 1, 1}, {3}), floats({1, 1, 3}, {100, 10, 1}), floats({1}, {0.5}),
                   floats({1, 1, 2}, {1, 2})},
                  {floats({1, 1, 1}, {123.5}), floats({1, 1, 2}, {2, 3})}});
}

}  // namespace
}  // namespace mi::testing
