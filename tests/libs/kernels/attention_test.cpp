#include <algorithm>
#include <cmath>

#include "attention/token_kernel.h"
#include "guarded_floats.h"
#include "portable_isa.h"
#include "support/tensors.h"
#include "tested_kernels.h"

namespace mi::testing {
namespace {

using namespace kernels;

/// One head with random operands, whose queries see every key until a test says otherwise.
struct RandomHead {
  RandomHead(int64_t queries, int64_t keys, int64_t key_size, int64_t value_size)
      : query(queries * key_size, 1),
        key(keys * key_size, 2),
        value(keys * value_size, 3),
        bias(queries * keys, 4),
        visible(queries, {0, keys}),
        problem{.queries = queries,
                .keys = keys,
                .key_size = key_size,
                .value_size = value_size,
                .query = {query.data(), key_size},
                .key = {key.data(), key_size},
                .value = {value.data(), value_size},
                .scale = 0.7F,
                .bias = {bias.data(), keys},
                .visible = visible} {}

  void run(const KernelSet& kernels, const GuardedFloats& output) {
    Workspace workspace;
    problem.output = {output.data(), problem.value_size};
    kernels.attend(problem, workspace);
  }

  GuardedFloats query;
  GuardedFloats key;
  GuardedFloats value;
  GuardedFloats bias;
  std::vector<KeyRange> visible;
  HeadAttention problem;
};

class AttentionKernel : public KernelTest {
 protected:
  static ::testing::AssertionResult is_like_reference(RandomHead& head) {
    const GuardedFloats expected(head.problem.queries * head.problem.value_size);
    const GuardedFloats actual(head.problem.queries * head.problem.value_size);
    head.run(reference_kernels(), expected);
    head.run(tested(), actual);
    return actual.matches(expected, 3e-6);
  }
};

MI_ON_EVERY_KERNEL_SET(AttentionKernel);

TEST(ReferenceAttention, WeighsValuesByTheSoftmaxOfTheScores) {
  RandomHead head(1, 2, 1, 1);
  head.problem.scale = std::log(3.0F);
  head.problem.bias = {};
  head.query.values()[0] = 1;
  std::ranges::copy(std::array{0.0F, 1.0F}, head.key.data());
  std::ranges::copy(std::array{4.0F, 8.0F}, head.value.data());
  const GuardedFloats output(1);
  head.run(reference_kernels(), output);
  EXPECT_FLOAT_EQ(output.values()[0], 4 * 0.25F + 8 * 0.75F);
}

TEST_P(AttentionKernel, MatchesTheReferenceAroundTheSizesOfTilesAndBlocks) {
  for (const int64_t queries : {1, 16, 23, 70}) {
    for (const int64_t keys : {1, 13, 129}) {
      RandomHead head(queries, keys, 1 + keys % 10, 1 + queries % 9);
      EXPECT_TRUE(is_like_reference(head)) << queries << " by " << keys;
      head.problem.bias.stride = 0;
      EXPECT_TRUE(is_like_reference(head)) << queries << " by " << keys << ", one row of bias";
      head.problem.bias = {};
      EXPECT_TRUE(is_like_reference(head)) << queries << " by " << keys << ", no bias";
    }
  }
}

TEST_P(AttentionKernel, IgnoresKeysOutsideASlidingWindowWhateverTheyHold) {
  RandomHead head(70, 300, 3, 5);
  for (int64_t query = 0; query < 70; ++query) {
    head.visible[query] = {4 * query, 4 * query + 20};
    head.bias.values()[query * 300 + 4 * query + 20] = infinity;
  }
  EXPECT_TRUE(is_like_reference(head));
}

TEST_P(AttentionKernel, RecoversFromWholeBlocksThatAreMaskedOrFarSmaller) {
  for (const float low : {-infinity, std::numeric_limits<float>::lowest(), -200.0F}) {
    RandomHead head(3, 300, 3, 5);
    head.problem.bias.stride = 0;
    std::fill_n(head.bias.data(), 250, low);
    EXPECT_TRUE(is_like_reference(head)) << low;
  }
}

TEST_P(AttentionKernel, GivesNanOnlyToQueriesWithoutWeights) {
  RandomHead head(4, 200, 3, 1);
  head.visible[0] = {7, 7};
  std::fill_n(head.bias.data() + 200, 200, -infinity);
  head.bias.values()[2 * 200 + 5] = std::numeric_limits<float>::quiet_NaN();
  const GuardedFloats output(4);
  const auto first_three = output.values().first(3);

  head.run(tested(), output);
  EXPECT_TRUE(std::ranges::all_of(first_three, [](float y) { return std::isnan(y); }));
  EXPECT_TRUE(std::isfinite(output.values()[3]));
}

class TokenAttention : public KernelTest {
 protected:
  /// The portable kernels, which have no routines of their own for this, share some.
  static void attend(std::span<const HeadAttention> groups, const Resources& resources) {
    static constexpr TokenRoutines portable =
        TokenKernel<Portable<Floats8, Integers8, 16>>::routines();
    if (has_token_attention(tested())) return attend_from_token(groups, tested(), resources);
    attend_from_token(groups, portable, resources);
  }

  void expect_like_reference(RandomHead& head) {
    const GuardedFloats expected(head.problem.queries * head.problem.value_size);
    const GuardedFloats alone(head.problem.queries * head.problem.value_size);
    head.run(reference_kernels(), expected);
    head.problem.output.data = alone.data();
    attend({&head.problem, 1}, serial_);
    EXPECT_TRUE(alone.matches(expected, 3e-6)) << head.problem.keys << " keys";

    // Beside a group of fewer keys.
    const GuardedFloats shared(head.problem.queries * head.problem.value_size);
    std::array groups{head.problem, head.problem};
    groups[0].keys = 1;
    groups[0].output.data = expected.data();
    groups[1].output.data = shared.data();
    attend(groups, threaded_);
    EXPECT_TRUE(shared.matches(alone, 0));
  }
};

MI_ON_EVERY_KERNEL_SET(TokenAttention);

TEST_P(TokenAttention, MatchesTheReferenceAroundTheSizesOfVectorsAndChunks) {
  for (const auto [queries, keys, key_size, value_size] : {std::array<int64_t, 4>{1, 1, 1, 1},
                                                           {3, 17, 64, 64},
                                                           {2, 64, 19, 85},
                                                           {9, 65, 8, 3},
                                                           {4, 300, 33, 130}}) {
    RandomHead head(queries, keys, key_size, value_size);
    expect_like_reference(head);
    head.problem.bias = {};
    expect_like_reference(head);
  }
}

TEST_P(TokenAttention, RecoversFromWholeChunksThatAreMaskedOrFarSmaller) {
  for (const float low : {-infinity, std::numeric_limits<float>::lowest(), -200.0F}) {
    RandomHead head(3, 300, 3, 5);
    head.problem.bias.stride = 0;
    std::fill_n(head.bias.data(), 250, low);
    expect_like_reference(head);
  }
}

TEST_P(TokenAttention, GivesNanOnlyToQueriesWithoutWeights) {
  RandomHead head(3, 200, 3, 1);
  std::fill_n(head.bias.data(), 200, -infinity);
  head.bias.values()[200 + 5] = std::numeric_limits<float>::quiet_NaN();
  std::array<float, 3> output{};
  head.problem.output = {output.data(), 1};
  attend({&head.problem, 1}, serial_);
  EXPECT_TRUE(std::isnan(output[0]) && std::isnan(output[1]) && std::isfinite(output[2]));

  head.problem.keys = 0;
  attend({&head.problem, 1}, serial_);
  EXPECT_TRUE(std::isnan(output[2]));
}

}  // namespace
}  // namespace mi::testing
