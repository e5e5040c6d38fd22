#include "support/graph_builder.h"

namespace mi::testing {
namespace {

constexpr DataType float16 = DataType::float16;

TEST(Halves, StayWideThroughEditsOfASession) {
  GraphBuilder b;
  const ValueId gain = b.weight("gain", numbers(float16, {1}, {400}));
  b.output(b.op("Sqrt", {b.named("scale", "Mul", {b.input({1}, float16), gain})}));
  Session session = b.session();
  const Tensor x = numbers(float16, {1}, {400});
  EXPECT_TRUE(is_close(run(session, {x}), x));

  must(session.set_weight("gain", numbers(float16, {1}, {900})));
  EXPECT_TRUE(is_close(run(session, {x}), numbers(float16, {1}, {600})));
  must(b.graph.set_constant(gain, numbers(float16, {1}, {1600})));
  must(session.update(b.graph));
  EXPECT_TRUE(is_close(run(session, {x}), numbers(float16, {1}, {800})));
  must(session.set_enabled("scale", false));
  EXPECT_TRUE(is_close(run(session, {x}), numbers(float16, {1}, {20})));
}

TEST(Halves, MayLieInABufferThatIsFreed) {
  GraphBuilder b;
  const ValueId zeros = must(add_allocate(b.graph, "allocate", float16, {1}));
  b.output(b.op("Exp", {zeros}));
  must(add_free(b.graph, "free", zeros));
  Session session = b.session();
  EXPECT_TRUE(is_close(run(session, {}), numbers(float16, {1}, {1})));
}

TEST(SeededNodes, DrawByTheNumberOfTheRunInAnySession) {
  GraphBuilder b;
  b.output(b.op("RandomUniformLike", {b.input({16})}, {{"seed", 7.0F}}));
  const Tensor x = counting({16});
  Session first = b.session();
  const Tensor at_first = run(first, {x});
  const Tensor next = run(first, {x});
  EXPECT_FALSE(identical(at_first, next));

  Session second = b.session();
  second.set_run_number(1);
  EXPECT_TRUE(identical(run(second, {x}), next));
}

}  // namespace
}  // namespace mi::testing
