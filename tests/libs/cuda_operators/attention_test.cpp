#include <limits>

#include "both_sides.h"

namespace mi::testing {
namespace {

constexpr float lowest = std::numeric_limits<float>::lowest();
const ValueId none;

/// Each test takes one query and many, since they have different kernels.
class AttentionNodes : public BothSides, public ::testing::WithParamInterface<int64_t> {
 protected:
  ValueId int32s(std::initializer_list<double> values) {
    return given(numbers(DataType::int32, {std::ssize(values)}, values));
  }

  /// An additive mask whose first row is all `hidden`, as is every third key of the others.
  ValueId mask_hiding(int64_t keys, float hidden) {
    std::vector<float> mask(queries_ * keys, 0);
    for (int64_t i = 0; i < std::ssize(mask); ++i) {
      if (i < keys || i % keys % 3 == 0) mask[i] = hidden;
    }
    return given(Tensor::of({queries_, keys}, mask));
  }

  ValueId values_with(const Shape& shape, float first) {
    Tensor values = random_floats(shape);
    values.mutable_values<float>()[0] = first;
    return given(values);
  }

  const int64_t queries_ = GetParam();
};

INSTANTIATE_TEST_SUITE_P(Queries, AttentionNodes, ::testing::Values(1, 19));

TEST_P(AttentionNodes, FusedAttentionReadsItsHeadsWhereTheyLie) {
  const ValueId packed = noise({2, queries_, 8, 12});
  EXPECT_EQ(check(op("FusedAttention", {packed, packed, packed, noise({2, 1, 1, queries_})},
                     {{"interleaved", Ints{1, 1, 1}},
                      {"head_ranges", Ints{0, 4, 4, 6, 6, 8}},
                      {"scale", 0.3F}})),
            1);
  check(op("FusedAttention",
           {noise({1, 3, queries_, 8}), noise({2, 1, 150, 8}), noise({2, 150, 3, 4}), none,
            noise({queries_, 150}, DataType::boolean)},
           {{"interleaved", Ints{0, 0, 1}}, {"fill", -3.0F}}));
  check(op("FusedAttention",
           {noise({1, 1, 1, 8}), noise({1, 2, 1, 8}), noise({1, 2, 7, 4}), noise({queries_, 7})}));
}

TEST_P(AttentionNodes, MaskedRowsAndInfinitiesGiveWhatTheyGiveOnTheCpu) {
  const Shape heads = {1, 2, 40, 8};
  for (const float hidden : {-infinity, lowest}) {
    for (const float first : {1.0F, infinity}) {
      const auto operands = [&] {
        return std::vector{noise({1, 2, queries_, 8}), noise(heads), values_with(heads, first),
                           mask_hiding(40, hidden)};
      };
      SCOPED_TRACE(fmt::format("masked by {}, with a value of {}", hidden, first));
      check(op("Attention", operands()));
      check(op("FusedAttention", operands()));
      check(op("FusedAttention", operands(), {{"zero_nan", int64_t{1}}}));
    }
  }
}

TEST_P(AttentionNodes, AttentionExtendsItsCacheAndKeepsToItsWindow) {
  const Attributes cases[] = {
      {{"is_causal", int64_t{1}}},
      {{"softcap", 0.5F}, {"scale", 2.0F}},
      {{"left_window_size", int64_t{9}}, {"right_window_size", int64_t{2}}}};
  for (Attributes how : cases) {
    how.set("q_num_heads", int64_t{4});
    how.set("kv_num_heads", int64_t{2});
    check(
        op_with_outputs(3, "Attention",
                        {noise({2, queries_, 32}), noise({2, queries_, 16}),
                         noise({2, queries_, 24}), noise({2, 1, queries_, 130}, DataType::boolean),
                         noise({2, 2, 135, 8}), noise({2, 2, 135, 12})},
                        how));
  }
}

TEST_P(AttentionNodes, AttentionEndsEachSequenceAtItsOwnLength) {
  const auto attention = [&](int64_t length) {
    return op("Attention",
              {noise({2, 2, queries_, 8}), noise({2, 1, 40, 8}), noise({2, 1, 40, 8}), none, none,
               none, given(int64s({2}, {7, length}))},
              {{"is_causal", int64_t{1}}});
  };
  check(attention(40));
  check(attention(0));
  check_failure(attention(41));
}

TEST_P(AttentionNodes, MultiHeadAttentionTakesABiasPaddingAndACache) {
  for (int64_t form = 0; form < 3; ++form) {
    const int64_t keys = 6 + queries_;
    const ValueId padding = form == 0   ? int32s({4, 7})
                            : form == 1 ? int32s({4, 7, 1, 2})
                                        : noise({2, keys}, DataType::int32, 9);
    const Shape fresh = {2, queries_, 16};
    check(op_with_outputs(3, "com.microsoft.MultiHeadAttention",
                          {noise(fresh), noise(fresh), noise(fresh), weight({48}), padding,
                           noise({1, 2, queries_, keys}), noise({2, 2, 6, 8}), noise({2, 2, 6, 8})},
                          {{"num_heads", int64_t{2}}, {"unidirectional", form % 2}}));
  }
}

TEST_P(AttentionNodes, GroupQueryAttentionRotatesAndAppendsAtEachSequencesLength) {
  const auto attention = [&](int64_t past, double last, Attributes how) {
    how.set("num_heads", int64_t{4});
    how.set("kv_num_heads", int64_t{2});
    const double total = 9.0 + queries_;
    return op_with_outputs(
        3, "com.microsoft.GroupQueryAttention",
        {noise({2, queries_, 128}), none, none, noise({2, 2, past, 16}), noise({2, 2, past, 16}),
         int32s({total - 3, total + last}), int32s({total}), weight({64, 8}), weight({64, 8})},
        how);
  };
  check(attention(9, -1, {{"do_rotary", int64_t{1}}}));
  check(attention(50, -1, {{"do_rotary", int64_t{1}}, {"rotary_interleaved", int64_t{1}}}));
  check(attention(9, -1, {{"local_window_size", int64_t{4}}, {"smooth_softmax", int64_t{1}}}));
  check_failure(attention(9, 0, {}).front());
}

}  // namespace
}  // namespace mi::testing
