#include <atomic>
#include <cstdlib>

#include "mi/passes/optimize.h"
#include "support/graph_builder.h"

namespace {

std::atomic<int64_t> allocations = 0;

}  // namespace

// Aligned buffers are counted too: each has a shared owner.
void* operator new(size_t size) {
  ++allocations;
  if (void* const memory = std::malloc(size)) return memory;
  throw std::bad_alloc();
}

void* operator new(size_t size, const std::nothrow_t& /*tag*/) noexcept {
  ++allocations;
  return std::malloc(size);
}

void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*size*/) noexcept { std::free(memory); }
void operator delete(void* memory, const std::nothrow_t& /*tag*/) noexcept { std::free(memory); }

namespace mi::testing {
namespace {

using Ints = std::vector<int64_t>;

void expect_warm_runs_to_allocate_nothing(const GraphBuilder& model, const Tensor& x) {
  for (const int threads : {1, 2}) {
    Session session = model.session({.threads = threads});
    const int64_t before_first = allocations;
    must(session.run({x}));
    const int64_t after_first = allocations;
    for (int run = 0; run < 3; ++run) {
      must(session.run({x}));
    }
    const int64_t after_all = allocations;
    EXPECT_GT(after_first, before_first);
    EXPECT_EQ(after_all, after_first) << threads << " threads";
  }
}

TEST(WarmRun, OfAConvolutionalNetworkAllocatesNothing) {
  GraphBuilder b;
  const auto conv = [&](ValueId x, const Shape& filter, int64_t groups = 1) {
    const Attributes attributes = {{"pads", Ints(4, filter[2] / 2)}, {"group", groups}};
    return b.op("Conv", {x, b.random_weight(filter), b.random_weight({filter[0]})}, attributes);
  };
  ValueId x = b.op("Relu", {conv(b.input({Dim::symbol("batch"), 3, 48, 48}), {32, 3, 3, 3})});
  x = b.op("MaxPool", {x}, {{"kernel_shape", Ints{2, 2}}, {"strides", Ints{2, 2}}});
  const ValueId inner = b.op("HardSwish", {conv(conv(x, {32, 32, 3, 3}), {32, 1, 3, 3}, 32)});
  x = b.op("Relu", {b.op("Add", {conv(inner, {32, 32, 1, 1}), x})});
  x = b.op("Flatten", {b.op("GlobalAveragePool", {x})});
  b.output(b.op("Softmax", {b.op("Gemm", {x, b.random_weight({32, 10})})}));
  must(optimize(b.graph));
  expect_warm_runs_to_allocate_nothing(b, random_floats({2, 3, 48, 48}));
}

TEST(WarmRun, OfAnEncoderBlockAllocatesNothing) {
  GraphBuilder b;
  const auto dense = [&](ValueId x, int64_t from, int64_t to) {
    return b.op("Add", {b.op("MatMul", {x, b.random_weight({from, to})}), b.random_weight({to})});
  };
  const auto norm = [&](ValueId x, ValueId residual) {
    return b.op("LayerNormalization",
                {b.op("Add", {x, residual}), b.random_weight({64}), b.random_weight({64})});
  };
  ValueId x = b.input({Dim::symbol("batch"), Dim::symbol("length"), 64});
  const auto heads = [&](const Ints& order) {
    const ValueId split =
        b.op("Reshape", {dense(x, 64, 64), b.weight("", int64s({4}, {0, 0, 4, 16}))});
    return b.op("Transpose", {split}, {{"perm", order}});
  };
  const ValueId scores = b.op("MatMul", {heads({0, 2, 1, 3}), heads({0, 2, 3, 1})});
  const ValueId weights = b.op("Softmax", {b.op("Div", {scores, b.weight("", floats({}, {4}))})});
  const ValueId mixed = b.op("Transpose", {b.op("MatMul", {weights, heads({0, 2, 1, 3})})},
                             {{"perm", Ints{0, 2, 1, 3}}});
  x = norm(dense(b.op("Reshape", {mixed, b.op("Shape", {x})}), 64, 64), x);
  b.output(norm(dense(b.op("Gelu", {dense(x, 64, 256)}), 256, 64), x));
  must(optimize(b.graph));
  expect_warm_runs_to_allocate_nothing(b, random_floats({2, 70, 64}));
}

TEST(WarmRun, OnBranchesAllocatesNothing) {
  GraphBuilder b;
  const ValueId x = b.input({16, 64});
  std::vector<ValueId> branches(32);
  for (ValueId& branch : branches) {
    branch = b.op("Tanh", {b.op("MatMul", {x, b.random_weight({64, 64})})});
  }
  b.output(b.op("Sum", branches));
  ASSERT_FALSE(plan_for(b.session({.threads = 2}), {16, 64}).forks.empty());
  expect_warm_runs_to_allocate_nothing(b, random_floats({16, 64}));
}

TEST(WarmRun, OfCopiesCallbacksAndChildGraphsAllocatesNothing) {
  GraphBuilder child;
  child.output(child.op("Neg", {child.input({4})}));
  GraphBuilder b;
  const ValueId x =
      b.op("Add", {b.input({4}), must(add_copy_from(b.graph, "", "sum", DataType::float32, {4}))});
  const NodeId call = must(add_child_graph(b.graph, "", std::move(child.graph), {x}));
  const ValueId y =
      must(add_fill(b.graph, "", b.graph.node(call).output(0), floats({}, {1}), {2}, {0, {2}}));
  must(add_copy_to(b.graph, "", y, "sum"));
  must(add_host_callback(b.graph, "", {y}, [](auto) { return Status(); }));
  b.output(y);
  expect_warm_runs_to_allocate_nothing(b, counting({4}));
}

}  // namespace
}  // namespace mi::testing
