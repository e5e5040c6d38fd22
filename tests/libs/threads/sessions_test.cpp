#include <thread>

#include "mi/core/thread_pool.h"
#include "support/graph_builder.h"

namespace mi::testing {
namespace {

void on_threads(int count, const std::function<void(int)>& work) {
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (int thread = 0; thread < count; ++thread) {
    threads.emplace_back(work, thread);
  }
}

TEST(SharedPool, RunsEachTaskOnceForCallersThatCompeteAndNest) {
  ThreadPool pool(3);
  on_threads(4, [&](int) {
    std::vector<int> counts(64);
    for (int round = 0; round < 200; ++round) {
      pool.for_each(8, [&](int64_t row, int) {
        pool.for_each(8, [&](int64_t column, int) { ++counts[row * 8 + column]; });
      });
    }
    EXPECT_EQ(counts, std::vector<int>(64, 200));
  });
}

TEST(SharedEngine, GivesEachSessionItsOwnShapesAndWeights) {
  GraphBuilder b;
  const ValueId x = b.input({Dim::symbol("rows"), 64});
  const ValueId scale = b.weight("scale", floats({}, {1}));
  std::vector<ValueId> branches(12);
  for (ValueId& branch : branches) {
    branch = b.op("Tanh", {b.op("MatMul", {x, b.random_weight({64, 64})})});
  }
  b.output(b.op("Mul", {b.op("Sum", branches), scale}));
  const Engine engine = must(Engine::compile(b.graph.clone(), {.threads = 2}));

  on_threads(4, [&](int thread) {
    Session session(engine);
    Session alone = b.session();
    for (Session* each : {&session, &alone}) {
      must(each->set_weight("scale", Tensor::scalar<float>(thread + 1)));
    }
    // The small products go on branches, and the large ones are split.
    for (const int64_t rows : {16 + thread, 260, 16 + thread}) {
      const Tensor input = random_floats({rows, 64}, thread);
      EXPECT_TRUE(identical(run(session, {input}), run(alone, {input})));
    }
  });
}

TEST(Event, OrdersOneGraphAfterAnotherOnAnotherThread) {
  int passed = 0;
  int seen = 0;
  GraphBuilder producer;
  const NodeId write = must(add_host_callback(producer.graph, "", {}, [&](auto) {
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    passed = 7;
    return Status();
  }));
  must(producer.graph.connect(write, must(add_record_event(producer.graph, "", "written"))));
  GraphBuilder consumer;
  const NodeId read = must(add_host_callback(consumer.graph, "", {}, [&](auto) {
    seen = passed;
    return Status();
  }));
  must(consumer.graph.connect(must(add_wait_event(consumer.graph, "", "written")), read));

  Event event;
  on_threads(2, [&](int thread) {
    Session session = (thread == 0 ? consumer : producer).session();
    session.set_event("written", event);
    must(session.run({}));
  });
  EXPECT_EQ(seen, 7);
  EXPECT_TRUE(event.is_recorded());
  event.reset();
  EXPECT_FALSE(event.is_recorded());
}

}  // namespace
}  // namespace mi::testing
