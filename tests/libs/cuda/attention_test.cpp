// Both forms of attention against sums in double precision, on arrays that end at guard pages.

#include "mi/cuda/attention.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>

#include "device_array.h"

namespace mi::cuda::testing {
namespace {

using Floats = std::vector<float>;

constexpr int32_t sequences = 2;

struct Sizes {
  int32_t heads;
  int32_t group;
  int32_t queries;
  int32_t keys;
  int32_t key_size;
  int32_t value_size;
};

template <class T>
Rows<T> dense_rows(T* data, int32_t heads, int32_t length, int32_t size) {
  return {data, heads * length * size, length * size, size};
}

/// The queries are the last of the keys, and see no later ones if `is_causal`.
class Heads {
 public:
  Heads(const Sizes& sizes, bool is_causal, bool is_narrow)
      : sizes_(sizes),
        is_causal_(is_causal),
        is_narrow_(is_narrow),
        query_(noise(sequences * sizes.heads * sizes.queries * sizes.key_size, 1)),
        key_(noise(sequences * sizes.heads / sizes.group * sizes.keys * sizes.key_size, 2)),
        value_(noise(key_.size() / sizes.key_size * sizes.value_size, 3)),
        bias_(noise(sizes.queries * sizes.keys, 4)) {}

  /// `chosen` takes the place of the plan. Narrow inputs are rounded for the host too.
  Floats on_gpu(std::optional<AttentionPlan> chosen) {
    const DeviceArray query(is_narrow_ ? cut_and_pack(query_) : query_);
    const DeviceArray key(is_narrow_ ? cut_and_pack(key_) : key_);
    const DeviceArray value(is_narrow_ ? cut_and_pack(value_) : value_);
    const DeviceArray bias(bias_);
    const DeviceArray<float> output(output_size());
    const Attention job =
        describe(query.data(), key.data(), value.data(), bias.data(), output.data());
    const AttentionPlan plan = chosen.value_or(plan_attention(job, 132, shared_bytes()));
    const Meeting::Sizes sizes = meeting_sizes(job, plan);
    const DeviceArray<float> parts(sizes.floats);
    const DeviceArray counters(std::vector<int32_t>(sizes.counters, 0));
    launch_attention(job, plan, {parts.data(), counters.data()}, TestLauncher());
    EXPECT_EQ(std::ranges::count(counters.download(), 0), sizes.counters);
    return output.download();
  }

  Floats on_host() const {
    Floats output(output_size());
    const Attention job =
        describe(query_.data(), key_.data(), value_.data(), bias_.data(), output.data());
    for (int32_t i = 0; i < sequences * sizes_.heads * sizes_.queries; ++i) {
      attend(job, i / sizes_.queries / sizes_.heads, i / sizes_.queries % sizes_.heads,
             i % sizes_.queries);
    }
    return output;
  }

 private:
  size_t output_size() const { return query_.size() / sizes_.key_size * sizes_.value_size; }

  Attention describe(const float* query, const float* key, const float* value, const float* bias,
                     float* output) const {
    const auto& [heads, group, queries, keys, key_size, value_size] = sizes_;
    return {.sequences = {.counts = {keys, keys - queries, keys},
                          .count = sequences,
                          .queries = queries},
            .capacity = keys,
            .heads = heads,
            .group = group,
            .key_size = key_size,
            .value_size = value_size,
            .query = dense_rows(query, heads, queries, key_size),
            .key = dense_rows(key, heads / group, keys, key_size),
            .value = dense_rows(value, heads / group, keys, value_size),
            .output = dense_rows(output, heads, queries, value_size),
            .has_narrow_inputs = is_narrow_,
            .scale = 0.5,
            .bias = {bias, 0, 0, keys},
            .right_reach = is_causal_ ? 0 : Attention::unlimited};
  }

  void attend(const Attention& job, int32_t sequence, int32_t head, int32_t position) const {
    const int32_t seen = sizes_.keys - (is_causal_ ? sizes_.queries - 1 - position : 0);
    const float* const query = job.query.row(sequence, head, position);
    std::vector<double> sums(job.value_size);
    double total = 0;
    for (int32_t key = 0; key < seen; ++key) {
      const double product = std::inner_product(query, query + job.key_size,
                                                job.key.row(sequence, head / job.group, key), 0.0);
      const double weight = std::exp(job.scale * product + job.bias.row(0, 0, position)[key]);
      total += weight;
      const float* value = job.value.row(sequence, head / job.group, key);
      for (double& sum : sums) {
        sum += weight * *value++;
      }
    }
    std::ranges::transform(sums, job.output.row(sequence, head, position),
                           [&](double sum) { return sum / total; });
  }

  Sizes sizes_;
  bool is_causal_;
  bool is_narrow_;
  Floats query_;
  Floats key_;
  Floats value_;
  Floats bias_;
};

void expect_softmax_of_products(const Sizes& sizes, std::optional<AttentionPlan> plan = {},
                                bool is_narrow = false) {
  // Rounding changes each weight by up to 2^-9 of itself, and the values are under 1.
  const double tolerance = is_narrow ? 0x1P-9 : 5e-6;
  for (const bool is_causal : {false, true}) {
    Heads heads(sizes, is_causal, is_narrow);
    const Floats found = heads.on_gpu(plan);
    const Floats expected = heads.on_host();
    for (size_t i = 0; i < found.size(); ++i) {
      ASSERT_NEAR(found[i], expected[i], tolerance)
          << "at " << i << " of " << sizes.queries << " queries and " << sizes.keys << " keys";
    }
    EXPECT_EQ(heads.on_gpu(plan), found);
  }
}

TEST(AttentionKernels, TakeRaggedTilesOfQueriesAndKeys) {
  for (const Sizes& sizes : {Sizes{1, 1, 5, 5, 4, 4},
                             {2, 1, 64, 64, 32, 32},
                             {1, 1, 65, 97, 64, 64},
                             {6, 3, 23, 33, 20, 44},
                             {2, 2, 9, 70, 128, 128},
                             {1, 1, 17, 31, 80, 68}}) {
    expect_softmax_of_products(sizes);
  }
}

TEST(AttentionKernels, LetTheWarpsOfATileSplitItsKeys) {
  for (const int splits : {1, 2, 4, 8}) {
    expect_softmax_of_products({1, 1, 70, 300, 24, 32}, AttentionPlan{true, splits});
  }
}

TEST(AttentionKernels, TakeBfloat16) {
  for (const int splits : {1, 2, 8}) {
    for (const Sizes& sizes : {Sizes{1, 1, 5, 5, 8, 8},
                               {2, 2, 70, 132, 32, 32},
                               {1, 1, 33, 197, 64, 64},
                               {1, 1, 17, 40, 80, 128},
                               {1, 1, 9, 600, 16, 24}}) {
      expect_softmax_of_products(sizes, AttentionPlan{true, splits}, true);
    }
  }
}

TEST(AttentionKernels, TakeOneQueryAtATimeForHeadsOfAnySize) {
  for (const Sizes& sizes : {Sizes{1, 1, 1, 1, 1, 1},
                             {4, 2, 1, 129, 64, 64},
                             {2, 1, 7, 9, 5, 3},
                             {1, 1, 6, 20, 256, 132},
                             {1, 1, 2, 3, 36, Attention::most_head_size}}) {
    expect_softmax_of_products(sizes);
  }
}

TEST(AttentionKernels, JoinTheSplitsOfOneQuerysKeys) {
  for (const int splits : {1, 2, 3, 8}) {
    expect_softmax_of_products({2, 2, 2, 513, 16, 10}, AttentionPlan{false, splits});
  }
}

}  // namespace
}  // namespace mi::cuda::testing
