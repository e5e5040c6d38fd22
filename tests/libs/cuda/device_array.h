#pragma once

#include <cuda_runtime_api.h>
#include <gtest/gtest.h>

#include <bit>
#include <cstring>
#include <memory>
#include <string_view>
#include <vector>

#include "libs/kernels/guarded_floats.h"
#include "mi/cuda/launcher.h"

namespace mi::cuda::testing {

/// An allocation of its own, which on the stand-in ends at a guard page.
template <class T>
class DeviceArray {
 public:
  explicit DeviceArray(size_t count) : count_(count) {
    void* address = nullptr;
    EXPECT_EQ(cudaMalloc(&address, count * sizeof(T)), cudaSuccess);
    memory_.reset(address, cudaFree);
  }

  explicit DeviceArray(const std::vector<T>& values) : DeviceArray(values.size()) {
    EXPECT_EQ(cudaMemcpy(data(), values.data(), count_ * sizeof(T), cudaMemcpyHostToDevice),
              cudaSuccess);
  }

  /// Null if it is empty.
  T* data() const { return static_cast<T*>(memory_.get()); }

  /// Waits for the default stream.
  std::vector<T> download() const {
    std::vector<T> values(count_);
    EXPECT_EQ(cudaMemcpy(values.data(), data(), count_ * sizeof(T), cudaMemcpyDeviceToHost),
              cudaSuccess);
    return values;
  }

 private:
  size_t count_;
  std::shared_ptr<void> memory_;
};

/// Launches on the default stream and waits. An error fails the test.
class TestLauncher final : public Launcher {
 public:
  void add(const void* kernel, int threads, const Launch& how,
           std::span<const std::byte> job) const override {
    EXPECT_EQ(launch_on(nullptr, kernel, threads, how, job.data()), cudaSuccess);
    EXPECT_EQ(cudaStreamSynchronize(nullptr), cudaSuccess);
  }
};

/// Random floats in [-1, 1).
inline std::vector<float> noise(int64_t count, unsigned seed) {
  const mi::testing::GuardedFloats floats(count, seed);
  return {floats.values().begin(), floats.values().end()};
}

/// Rounds towards zero, and gives the elements as bfloat16 in half as many floats.
inline std::vector<float> cut_and_pack(std::vector<float>& values) {
  std::vector<uint16_t> halves;
  for (float& value : values) {
    halves.push_back(std::bit_cast<uint32_t>(value) >> 16);
    value = std::bit_cast<float>(uint32_t{halves.back()} << 16);
  }
  std::vector<float> packed(values.size() / 2);
  std::memcpy(packed.data(), halves.data(), packed.size() * sizeof(float));
  return packed;
}

inline std::vector<float> unpacked(const std::vector<float>& packed) {
  std::vector<float> values;
  for (const float pair : packed) {
    values.push_back(std::bit_cast<float>(std::bit_cast<uint32_t>(pair) << 16));
    values.push_back(std::bit_cast<float>(std::bit_cast<uint32_t>(pair) & ~0xffffU));
  }
  return values;
}

/// The most that a block of this GPU can have.
inline int shared_bytes() {
  int bytes = 0;
  EXPECT_EQ(cudaDeviceGetAttribute(&bytes, cudaDevAttrMaxSharedMemoryPerBlockOptin, 0),
            cudaSuccess);
  return bytes;
}

/// Ten times the compute capability.
inline int architecture() {
  cudaDeviceProp properties = {};
  EXPECT_EQ(cudaGetDeviceProperties(&properties, 0), cudaSuccess);
  return 10 * properties.major + properties.minor;
}

inline bool is_emulated() {
  cudaDeviceProp properties = {};
  EXPECT_EQ(cudaGetDeviceProperties(&properties, 0), cudaSuccess);
  return std::string_view(properties.name).starts_with("stand-in");
}

}  // namespace mi::cuda::testing
