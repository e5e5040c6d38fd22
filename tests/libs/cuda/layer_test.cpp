// The layer's two forms must give the same answers: these hold on the stand-in and on a GPU.

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "device_array.h"
#include "mi/core/split_mix.h"
#include "mi/cuda/warpgroup_product.h"
#include "probes.h"

namespace mi::cuda::testing {
namespace {

uint32_t bits_of(float x) { return std::bit_cast<uint32_t>(x); }

std::vector<uint32_t> multiplied(Instruction instruction, bool is_plain,
                                 const std::vector<uint32_t>& a, const std::vector<uint32_t>& b,
                                 uint32_t start) {
  const DeviceArray left(a);
  const DeviceArray right(b);
  const DeviceArray sums(std::vector<uint32_t>(128, start));
  launch_probe({instruction, is_plain, left.data(), right.data(), sums.data()}, TestLauncher());
  return sums.download();
}

/// Integers from -100 to 100, or from 0 to 200, so that every sum is exact.
int element(uint64_t seed, int line, int k, bool is_signed) {
  return static_cast<int>(split_mix(seed, line * 32 + k) % 201) - (is_signed ? 100 : 0);
}

uint32_t word_of(int per_word, uint64_t seed, int line, int word, bool is_signed) {
  uint32_t packed = 0;
  for (int part = 0; part < per_word; ++part) {
    const int value = element(seed, line, word * per_word + part, is_signed);
    const uint32_t bits = per_word == 4 ? value & 0xff : bits_of(value) >> 16 * (per_word - 1);
    packed |= bits << part * 32 / per_word;
  }
  return packed;
}

TEST(Layer, MatrixInstructionsLayOutTheirFragmentsAsTheManualSays) {
  for (const auto& [instruction, per_word] :
       {std::pair{Instruction::tf32, 1}, {Instruction::bf16, 2}, {Instruction::bytes, 4}}) {
    std::vector<uint32_t> a(128);
    std::vector<uint32_t> b(64);
    std::vector<uint32_t> expected(128);
    const auto encoded = [&](int sum) { return per_word == 4 ? sum : bits_of(sum); };
    for (int i = 0; i < 128; ++i) {
      a[i] = word_of(per_word, 1, i / 8, i % 8, false);
      if (i < 64) b[i] = word_of(per_word, 2, i % 8, i / 8, true);
      int sum = 7;
      for (int k = 0; k < 8 * per_word; ++k) {
        sum += element(1, i / 8, k, false) * element(2, i % 8, k, true);
      }
      expected[i] = encoded(sum);
    }
    for (const bool is_plain : {false, true}) {
      EXPECT_EQ(multiplied(instruction, is_plain, a, b, encoded(7)), expected) << per_word;
    }
  }
}

TEST(Layer, TensorCoresCutOperandsToTf32AndTruncateTheirSums) {
  const auto sum_of = [](float start, float a, float b) {
    std::vector<uint32_t> left(128);
    std::vector<uint32_t> right(64);
    left[0] = bits_of(a);
    right[0] = bits_of(b);
    return std::bit_cast<float>(
        multiplied(Instruction::tf32, false, left, right, bits_of(start))[0]);
  };
  EXPECT_EQ(sum_of(0, 0x1.007ffeP0F, 1), 0x1.004P0F);
  EXPECT_EQ(sum_of(0, 1, -0x1.007ffeP0F), -0x1.004P0F);
  int generation = 0;
  ASSERT_EQ(cudaDeviceGetAttribute(&generation, cudaDevAttrComputeCapabilityMajor, 0), cudaSuccess);
  if (generation < 8) return;  // The plain form rounds.
  EXPECT_EQ(sum_of(1, 0x1.8P-24F, 1), 1);
  EXPECT_EQ(sum_of(-1, -0x1.8P-24F, 1), -1);
}

TEST(Layer, LanesExchangeVoteCountAndRoundToNearestEven) {
  std::vector<float> x(probe_threads);
  std::iota(x.begin(), x.end(), 0);
  x[40] = -3;
  x[1] = 0x1.03P0F;
  x[2] = 0x1.006P0F;
  const DeviceArray input(x);
  const DeviceArray counter(std::vector<int32_t>{0});
  const DeviceArray<LaneResults> output(probe_threads);
  launch_probe({input.data(), counter.data(), output.data()}, TestLauncher());
  const std::vector<LaneResults> results = output.download();
  std::vector<bool> tickets(probe_threads);
  for (int i = 0; i < probe_threads; ++i) {
    const auto warp = x.begin() + i / 32 * 32;
    EXPECT_EQ(results[i].from_opposite_lane, x[i ^ 31]);
    EXPECT_EQ(results[i].sum_of_warp, std::accumulate(warp, warp + 32, 0.0));
    EXPECT_FLOAT_EQ(results[i].power_of_two, std::exp2(double{x[i]}));
    EXPECT_EQ(results[i].is_any_in_warp_negative, i / 32 == 1);
    EXPECT_EQ(results[i].is_any_in_block_negative, 1);
    tickets.at(results[i].ticket) = true;
  }
  EXPECT_EQ(std::ranges::count(tickets, true), probe_threads);
  EXPECT_EQ(results[1].bf16_pair_with_one, 0x3f803f82U);
  EXPECT_EQ(results[2].through_half, 0x1.008P0F);
}

TEST(Layer, AsynchronousCopiesFillSharedMemoryAlsoPast48KB) {
  std::vector<float> x(4 * probe_threads);
  std::iota(x.begin(), x.end(), 1);
  const DeviceArray input(x);
  const DeviceArray<float> output(x.size());
  launch_probe({input.data(), output.data(), Mistake::none, 60 << 10}, TestLauncher());
  const std::vector<float> y = output.download();
  for (size_t i = 0; i < x.size(); ++i) {
    EXPECT_EQ(y[x.size() - 4 - i / 4 * 4 + i % 4], i < 4 ? 0 : x[i]);
  }
}

TEST(Layer, BlocksOfAClusterWriteToEachOthersSharedMemory) {
  if (!warpgroups::run_on(architecture())) GTEST_SKIP() << "this GPU has no clusters";
  std::vector<float> values = noise(4 * probe_threads * ring_blocks, 1);
  const DeviceArray<float> x(values);
  const DeviceArray<float> y(values.size());
  launch_probe(Ring{x.data(), y.data()}, TestLauncher());
  std::ranges::rotate(values, values.end() - 4 * probe_threads);
  EXPECT_EQ(y.download(), values);
}

}  // namespace
}  // namespace mi::cuda::testing
