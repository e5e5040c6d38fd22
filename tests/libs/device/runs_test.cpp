#include <cuda_runtime_api.h>

#include <cstring>
#include <thread>

#include "mi/core/convert.h"
#include "mi/ops/call.h"
#include "mi/runtime/backend.h"
#include "on_gpu.h"

namespace mi::testing {
namespace {

class DeviceRun : public OnGpu {
 protected:
  /// relu(x + w) * v, for rows of 8.
  void build_layer() {
    const ValueId x = b_.input({Dim::symbol("rows"), 8});
    const ValueId sum = b_.named("sum", "Add", {x, b_.weight("w", random_floats({8}, 2))});
    b_.output(b_.op("Mul", {b_.named("relu", "Relu", {sum}), b_.weight("v", counting({8}))}));
  }
};

TEST_F(DeviceRun, LeavesHalfPanelsThatWereNotWidenedToTheHost) {
  const ValueId halves =
      b_.weight("w", must(convert(random_floats({1, 8, 16}), DataType::bfloat16)));
  const ValueId column = b_.weight("column", Tensor::scalar(int64_t{3}));
  b_.output(
      b_.op("Linear", {b_.input({2, 8}), halves}, {{"features", 16}, {"layout", "panels16"}}));
  b_.output(
      b_.op("GatherPanels", {halves, column}, {{"input_channels", 8}, {"output_channels", 16}}));
  b_.output(halves);
  Session gpu = on_gpu(true);
  Session cpu = on_cpu();
  expect_same_run(gpu, cpu, {random_floats({2, 8})});
}

TEST_F(DeviceRun, CopiesOnlyItsInputsAndOutputs) {
  build_layer();
  const Session session = on_gpu();
  EXPECT_EQ(steps_of(session, {3, 8}), "upload Add Relu Mul download");
  EXPECT_EQ(meters().allocations, 0);
}

TEST_F(DeviceRun, IsOneGraphLaunchThatAllocatesNothingOnceWarm) {
  build_layer();
  Session gpu = on_gpu();
  Session cpu = on_cpu();
  expect_same_run(gpu, cpu, {random_floats({3, 8})});
  meters() = {};
  expect_same_run(gpu, cpu, {random_floats({3, 8}, 5)});
  EXPECT_EQ(meters().graph_launches, 1);
  EXPECT_EQ(meters().captures + meters().node_updates + meters().allocations, 0);
  EXPECT_EQ(meters().uploaded_bytes, 3 * 8 * 4);
  EXPECT_EQ(meters().downloaded_bytes, 3 * 8 * 4);
}

TEST_F(DeviceRun, MovesSmallOperandsWithOneLaunchEachWayAndLargeOnesWithCopies) {
  constexpr int inputs = 3;
  for (int i = 0; i < inputs; ++i) {
    b_.output(b_.op("Neg", {b_.input({Dim::symbol("count"), 1, 1})}));
  }
  Session gpu = on_gpu();
  Session cpu = on_cpu();
  const auto kernels_for = [&](int64_t count) {
    const std::vector<Tensor> given(inputs, random_floats({count, 1, 1}));
    expect_same_run(gpu, cpu, given);
    meters() = {};
    expect_same_run(gpu, cpu, given);
    EXPECT_EQ(meters().uploaded_bytes, inputs * count * 4);
    return meters().kernels;
  };
  EXPECT_EQ(kernels_for(1001), kernels_for(300'000) + 2);
}

TEST_F(DeviceRun, KeepsItsCapturesWhenALargerShapeMovesTheArena) {
  build_layer();
  Session gpu = on_gpu();
  Session cpu = on_cpu();
  for (const int64_t rows : {2, 300, 2, 0, 300}) {
    expect_same_run(gpu, cpu, {random_floats({rows, 8}, rows)});
  }
  EXPECT_EQ(gpu.captures(), 2);
}

TEST_F(DeviceRun, ReadsAnInputInPinnedMemoryWhereItLies) {
  build_layer();
  Session gpu = on_gpu();
  Session cpu = on_cpu();
  Tensor pinned = must(gpu.engine().allocate_input(DataType::float32, {512, 8}));
  std::memcpy(pinned.mutable_data(), random_floats({512, 8}).data(), pinned.byte_size());
  expect_same_run(gpu, cpu, {pinned});
  const int64_t without_staging = gpu.memory_size();
  expect_same_run(gpu, cpu, {random_floats({512, 8}, 3)});
  EXPECT_EQ(gpu.memory_size(), without_staging + pinned.byte_size());
  expect_same_run(gpu, cpu, {pinned});
  EXPECT_EQ(gpu.captures(), 1);
}

TEST_F(DeviceRun, ReadsNewPinnedMemoryAtTheAddressOfWhatWasFreed) {
  build_layer();
  Session gpu = on_gpu();
  Session cpu = on_cpu();
  for (const int seed : {1, 2, 3, 4}) {
    // A session keeps its last input.
    expect_same_run(gpu, cpu, {random_floats({5, 8})});
    Tensor pinned = must(gpu.engine().allocate_input(DataType::float32, {3, 8}));
    std::memcpy(pinned.mutable_data(), random_floats({3, 8}, seed).data(), pinned.byte_size());
    expect_same_run(gpu, cpu, {pinned});
  }
  EXPECT_EQ(gpu.captures(), 2);
}

TEST_F(DeviceRun, EndsASessionOnCublasWithoutSpoilingACaptureOnAnotherThread) {
  b_.output(b_.op("MatMul", {b_.input({8, 8}), b_.random_weight({8, 8})}));
  Session cpu = on_cpu();
  cudaStream_t stream = nullptr;
  ASSERT_EQ(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), cudaSuccess);
  ASSERT_EQ(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal), cudaSuccess);
  for (int turn = 0; turn < 2; ++turn) {
    std::jthread([&] {
      Session gpu = b_.session({.backend = "cublas", .threads = 1});
      expect_same_run(gpu, cpu, {random_floats({8, 8})});
    }).join();
  }
  cudaGraph_t graph = nullptr;
  EXPECT_EQ(cudaStreamEndCapture(stream, &graph), cudaSuccess);
  EXPECT_EQ(meters().calls, 2);
  cudaGraphDestroy(graph);
  cudaStreamDestroy(stream);
}

TEST_F(DeviceRun, UploadsWeightsOnceForSessionsOnSeveralThreads) {
  const Tensor weight = random_floats({4096});
  b_.output(b_.op("ReduceMax", {b_.op("Mul", {b_.input({1}), b_.weight("w", weight)})}));
  const Engine engine = on_gpu().engine();
  const Tensor x = floats({1}, {2});
  Session cpu = on_cpu();
  const Tensor expected = run(cpu, {x});
  std::vector<std::jthread> threads;
  threads.reserve(3);
  for (int thread = 0; thread < 3; ++thread) {
    threads.emplace_back([&] {
      Session session(engine);
      EXPECT_TRUE(is_close(run(session, {x}), expected));
    });
  }
  threads.clear();
  EXPECT_GT(meters().uploaded_bytes, weight.byte_size());
  EXPECT_LT(meters().uploaded_bytes, 2 * weight.byte_size());
}

TEST_F(DeviceRun, GathersSmallWeightsIntoOneCopy) {
  ValueId x = b_.input({8});
  for (int layer = 0; layer < 20; ++layer) {
    x = b_.op("Add", {x, b_.random_weight({8})});
  }
  b_.output(x);
  Session gpu = on_gpu();
  Session cpu = on_cpu();
  expect_same_run(gpu, cpu, {random_floats({8})});
  EXPECT_EQ(meters().uploads, 3);  // The weights, the tables and the input.
}

TEST_F(DeviceRun, LeavesAnOperatorWithoutAKernelToTheCpu) {
  const ValueId x = b_.op("Relu", {b_.input({600, 2, 2})});
  b_.output(b_.op("Neg", {b_.named("det", "Det", {x})}));
  b_.output(b_.op("Abs", {x}));
  Session gpu = on_gpu(true);
  Session cpu = on_cpu();
  EXPECT_EQ(steps_of(gpu, {600, 2, 2}),
            "upload Relu download (Det) upload Neg Abs download download");
  expect_same_run(gpu, cpu, {random_floats({600, 2, 2})});
  EXPECT_TRUE(failed_with(on_gpu().run({random_floats({600, 2, 2})}).status(),
                          ErrorCode::unsupported, "\"det\" (Det): backend \"cuda\" cannot run it"));
}

TEST_F(DeviceRun, KeepsALoneCheapStepBetweenItsNeighboursOnTheCpu) {
  const ValueId inner = b_.op("Det", {b_.input({2, 2, 3, 3})});
  b_.output(b_.op("Det", {b_.op("Neg", {inner})}));
  EXPECT_EQ(steps_of(on_gpu(true), {2, 2, 3, 3}), "(Det) (Neg) (Det)");
}

TEST_F(DeviceRun, DownloadsOnlyWhatAShapeRuleReads) {
  const ValueId x = b_.op("Relu", {b_.input({4096})});
  const ValueId sizes = b_.op("Abs", {b_.input({2}, DataType::int64)});
  const ValueId later = b_.op("Neg", {b_.op("Neg", {sizes})});
  const ValueId shaped = b_.op("Neg", {b_.op("Reshape", {x, sizes})});
  b_.output(b_.op("ReduceMax", {b_.op("Softmax", {b_.op("Reshape", {shaped, later})})}));
  Session gpu = on_gpu();
  Session cpu = on_cpu();
  for (const int64_t rows : {4, 64, 4}) {
    meters() = {};
    expect_same_run(gpu, cpu, {random_floats({4096}, rows), int64s({2}, {-rows, 4096 / rows})});
    EXPECT_EQ(meters().downloaded_bytes, 16 + 16 + 4);
  }
  EXPECT_EQ(meters().captures, 0);
}

TEST_F(DeviceRun, GoesOnAfterAnOperatorThatSizesItsOutput) {
  const ValueId x = b_.op("Relu", {b_.input({3000})});
  const ValueId found = b_.op("Gather", {x, b_.op("NonZero", {x})});
  b_.output(b_.op("Sqrt", {found}));
  b_.output(x);
  Session gpu = on_gpu(true);
  Session cpu = on_cpu();
  for (const unsigned seed : {1, 2, 1}) {
    expect_same_run(gpu, cpu, {random_floats({3000}, seed)});
  }
}

TEST_F(DeviceRun, GivesTheCpusErrorForABadIndexAndThenRunsAgain) {
  const ValueId rows = b_.input({2}, DataType::int64);
  b_.output(b_.op("Relu", {b_.named("lookup", "Gather", {b_.random_weight({5, 4}), rows})}));
  Session gpu = on_gpu();
  Session cpu = on_cpu();
  const Status expected = cpu.run({int64s({2}, {1, 7})}).status();
  EXPECT_TRUE(
      failed_with(gpu.run({int64s({2}, {1, 7})}).status(), expected.code(), expected.message()));
  expect_same_run(gpu, cpu, {int64s({2}, {-1, 3})});
}

TEST_F(DeviceRun, NamesTheBytesThatAFullDeviceLacksAndStaysUsable) {
  build_layer();
  Session gpu = on_gpu();
  Session cpu = on_cpu();
  settings().memory = 1 << 20;
  const Status failure = gpu.run({random_floats({1 << 15, 8})}).status();
  EXPECT_TRUE(failed_with(failure, ErrorCode::system, "2097152 bytes are wanted, and 1048576 of"));
  settings().memory = 4096;  // Too little for the weights' slab.
  EXPECT_TRUE(failed_with(gpu.run({random_floats({2, 8})}).status(), ErrorCode::system, "free"));
  settings().memory = 1 << 20;
  expect_same_run(gpu, cpu, {random_floats({2, 8})});
}

TEST_F(DeviceRun, FollowsEditsWithoutReachingOtherSessions) {
  build_layer();
  Session gpu = on_gpu();
  Session cpu = on_cpu();
  Session other(gpu.engine());
  const Tensor x = random_floats({3, 8});
  const Tensor before = run(gpu, {x});
  for (unsigned seed = 3; seed < 6; ++seed) {
    for (Session* session : {&gpu, &cpu}) {
      must(session->set_weight("w", random_floats({8}, seed)));
      must(session->set_enabled("relu", seed % 2 == 0));
    }
    expect_same_run(gpu, cpu, {x});
  }
  EXPECT_TRUE(identical(run(other, {x}), before));
}

TEST_F(DeviceRun, FreesTheWeightsThatEditsReplace) {
  build_layer();
  Session gpu = on_gpu();
  std::vector<int64_t> allocated;
  for (unsigned seed = 0; seed < 5; ++seed) {
    must(gpu.set_weight("w", random_floats({8}, seed + 10)));
    run(gpu, {random_floats({3, 8})});
    allocated.push_back(cuda_stand_in::allocated_bytes());
  }
  EXPECT_EQ(allocated[4], allocated[2]);
}

TEST_F(DeviceRun, ShowsAnObserverContentsAndDeviceTimes) {
  b_.output(b_.op("Neg", {b_.named("relu", "Relu", {b_.input({2})})}));
  struct : StepObserver {
    Status before(const Step& /*step*/, Call& call) override {
      seen.push_back(call.input(0).data<float>() != nullptr ? call.input(0).size() : 0);
      return {};
    }
    Status after(const Step& step, Call& call) override {
      if (step.kind == StepKind::compute) results.push_back(must(call.output(0).clone()));
      return {};
    }
    void device_time(const Step& /*step*/, double seconds) override { times += seconds >= 0; }
    std::vector<int64_t> seen;
    std::vector<Tensor> results;
    int times = 0;
  } observer;
  Session gpu = on_gpu();
  must(gpu.run(std::vector{floats({2}, {-1, 3})}, &observer));
  EXPECT_EQ(observer.seen, (std::vector<int64_t>{2, 2, 2, 2}));
  ASSERT_EQ(observer.results.size(), 2U);
  EXPECT_TRUE(is_close(observer.results[0], floats({2}, {0, 3})));
  EXPECT_TRUE(is_close(observer.results[1], floats({2}, {0, -3})));
  EXPECT_EQ(observer.times, 4);
  EXPECT_EQ(gpu.captures(), 0);
}

TEST_F(DeviceRun, KeepsTheMeaningOfTheGraphsOwnNodes) {
  GraphBuilder child;
  child.output(child.op("Neg", {child.input({4})}));
  Graph& graph = b_.graph;
  const ValueId x = b_.op("Relu", {b_.input({4})});
  const ValueId buffer = must(add_allocate(graph, "buffer", DataType::float32, {4}));
  const ValueId filled = must(add_fill(graph, "fill", buffer, floats({}, {9}), {1}, {0, {1}}));
  const ValueId copied = must(add_copy(graph, "copy", {2}, x, {3, {-1}}, filled, {1, {1}}));
  Tensor seen;
  const NodeId callback = must(add_host_callback(graph, "look", {copied}, [&](auto inputs) {
    seen = must(inputs[0]->clone());
    return Status();
  }));
  must(graph.connect(callback, must(add_record_event(graph, "record", "done"))));
  must(add_copy_to(graph, "keep", x, "kept"));
  b_.output(graph.node(must(add_child_graph(graph, "child", std::move(child.graph), {copied})))
                .output(0));
  Session gpu = on_gpu();
  const Event done;
  gpu.set_event("done", done);
  EXPECT_TRUE(is_close(run(gpu, {floats({4}, {-1, 2, 3, 4})}), floats({4}, {-9, -4, -3, 0})));
  EXPECT_TRUE(is_close(seen, floats({4}, {9, 4, 3, 0})));
  EXPECT_TRUE(is_close(must(gpu.tensor("kept")), floats({4}, {0, 2, 3, 4})));
  EXPECT_TRUE(done.is_recorded());
}

TEST_F(DeviceRun, IsRefusedWithTheReasonOnAMissingOrOldGpu) {
  const auto refusal = [](int device) { return open_backend("cuda", 1, device).status(); };
  settings().devices = 2;
  EXPECT_TRUE(succeeded(refusal(1)));
  EXPECT_TRUE(failed_with(refusal(2), ErrorCode::unsupported, "no GPU 2: this machine has 2"));
  settings().capability = 70;
  EXPECT_TRUE(failed_with(refusal(0), ErrorCode::unsupported, "compute capability 7.0"));
  settings().devices = 0;
  EXPECT_TRUE(failed_with(refusal(0), ErrorCode::unsupported, "there is no GPU"));
  EXPECT_TRUE(failed_with(Engine::compile(Graph(), {.device = 1}).status(), ErrorCode::usage,
                          "runs on the CPU"));
}

}  // namespace
}  // namespace mi::testing
