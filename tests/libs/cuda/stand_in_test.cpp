// The stand-in is the only judge on most machines, so it is shown to catch each kind of mistake.

#include <algorithm>

#include "device_array.h"
#include "probes.h"

namespace mi::cuda::testing {
namespace {

class StandIn : public ::testing::Test {
 protected:
  void SetUp() override {
    if (!is_emulated()) GTEST_SKIP() << "this is a real GPU";
    ASSERT_EQ(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), cudaSuccess);
  }

  void TearDown() override {
    if (stream != nullptr) cudaStreamDestroy(stream);
    cudaGetLastError();
  }

  int64_t poisoned_results() const {
    return std::ranges::count_if(y.download(),
                                 [](float value) { return value != 0 && value != 1; });
  }

  int64_t poisoned_results_of(Mistake mistake) const {
    launch_probe(Reversal{x.data(), y.data(), mistake}, TestLauncher());
    return poisoned_results();
  }

  static constexpr int count = 4 * probe_threads;
  const DeviceArray<float> x{std::vector<float>(count, 1)};
  const DeviceArray<float> y{count};
  cudaStream_t stream = nullptr;
};

TEST_F(StandIn, CatchesARemovedBarrier) {
  EXPECT_EQ(poisoned_results_of(Mistake::none), 0);
  EXPECT_GT(poisoned_results_of(Mistake::no_barrier), 0);
}

TEST_F(StandIn, CatchesACopyThatIsReadBeforeItIsWaitedFor) {
  EXPECT_GT(poisoned_results_of(Mistake::no_wait), 0);
}

TEST_F(StandIn, CatchesAGateOrAClusterThatIsNotWaitedFor) {
  const std::vector<float> ones(ring_blocks * count, 1);
  const DeviceArray<float> from(ones);
  const DeviceArray<float> to(ones.size());
  launch_probe(Ring{from.data(), to.data(), Mistake::no_wait}, TestLauncher());
  EXPECT_NE(to.download(), ones);
  EXPECT_DEATH(launch_probe(Ring{from.data(), to.data(), Mistake::no_barrier}, TestLauncher()),
               "may not have started");
}

TEST_F(StandIn, CatchesAReadPastABuffer) {
  EXPECT_DEATH(poisoned_results_of(Mistake::read_past_end), "");
}

TEST_F(StandIn, CatchesAMisalignedVector) {
  EXPECT_DEATH(poisoned_results_of(Mistake::misaligned), "misaligned");
}

TEST_F(StandIn, CatchesAShuffleThatNotAllLanesReach) {
  EXPECT_DEATH(poisoned_results_of(Mistake::lone_shuffle), "deadlock");
}

TEST_F(StandIn, CatchesTheHostTouchingDeviceMemory) { EXPECT_DEATH(*x.data() = 0, ""); }

TEST_F(StandIn, CatchesAKernelThatReadsHostMemory) {
  const std::vector<float> on_host(count, 1);
  EXPECT_DEATH(launch_probe(Reversal{on_host.data(), y.data()}, TestLauncher()), "");
}

TEST_F(StandIn, CatchesAnAllocationOrAWaitDuringCapture) {
  for (const bool allocates : {true, false}) {
    ASSERT_EQ(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal), cudaSuccess);
    void* memory = nullptr;
    EXPECT_EQ(allocates ? cudaMalloc(&memory, 16) : cudaStreamSynchronize(stream),
              cudaErrorStreamCaptureUnsupported);
    cudaGraph_t graph = nullptr;
    EXPECT_EQ(cudaStreamEndCapture(stream, &graph), cudaErrorStreamCaptureInvalidated);
  }
}

TEST_F(StandIn, RefusesMoreSharedMemoryThanTheChipHas) {
  const StreamLauncher launcher(stream);
  launch_probe(Reversal{x.data(), y.data(), Mistake::none, 228 << 10}, launcher);
  EXPECT_EQ(launcher.error(), cudaErrorInvalidValue);
}

TEST_F(StandIn, RunsAGraphOnlyWhenItsStreamIsWaitedFor) {
  ASSERT_EQ(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal), cudaSuccess);
  launch_probe(Reversal{x.data(), y.data()}, StreamLauncher(stream));
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  ASSERT_EQ(cudaStreamEndCapture(stream, &graph), cudaSuccess);
  ASSERT_EQ(cudaGraphInstantiateWithFlags(&executable, graph, 0), cudaSuccess);
  ASSERT_EQ(cudaGraphLaunch(executable, stream), cudaSuccess);
  EXPECT_EQ(poisoned_results(), count);
  ASSERT_EQ(cudaStreamSynchronize(stream), cudaSuccess);
  EXPECT_EQ(poisoned_results(), 0);
  cudaGraphExecDestroy(executable);
  cudaGraphDestroy(graph);
}

}  // namespace
}  // namespace mi::cuda::testing
