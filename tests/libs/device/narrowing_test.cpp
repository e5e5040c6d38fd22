// Activations that the device's arena stores as bfloat16.

#include <algorithm>

#include "mi/ops/call.h"
#include "mi/passes/optimize.h"
#include "mi/passes/precision.h"
#include "on_gpu.h"

namespace mi::testing {
namespace {

using Ints = std::vector<int64_t>;

class Narrowing : public OnGpu {
 protected:
  static constexpr int64_t rows = 20;
  static constexpr int64_t width = 64;
  static constexpr int64_t wide_bytes = rows * width * 4;
  /// A few roundings to 8 bits.
  static constexpr double tolerance = 2e-2;

  ValueId layer(ValueId x, int64_t outputs = width) {
    Tensor weights = random_floats({width, outputs}, ++seed_);
    std::ranges::for_each(weights.mutable_values<float>(), [](float& weight) { weight /= 8; });
    return b_.op("MatMul", {x, b_.weight("", weights)});
  }

  ValueId norm(ValueId x) { return b_.op("LayerNormalization", {x, b_.random_weight({width})}); }

  void finish(ValueId output, Precision precision = Precision::bf16) {
    b_.output(output);
    must(optimize(b_.graph));
    must(reduce_precision(b_.graph, {precision}));
  }

  /// Of the values in the device's arena, in the order in which they are made.
  Ints stored_bytes() const {
    Ints sizes;
    for (const Buffer& buffer : plan_for(on_gpu(), {rows, width}).device_buffers) {
      if (!buffer.values.empty()) sizes.push_back(buffer.size);
    }
    return sizes;
  }

  void expect_close(const std::vector<Tensor>& inputs = {random_floats({rows, width})}) const {
    Session gpu = on_gpu();
    Session cpu = on_cpu();
    EXPECT_TRUE(is_close(must(gpu.run(inputs))[0], must(cpu.run(inputs))[0], tolerance));
  }

 private:
  unsigned seed_ = 0;
};

TEST_F(Narrowing, HalvesWhatLiesBetweenProductsButNotInputsOrOutputs) {
  finish(layer(b_.op("Sin", {layer(b_.input({rows, width}))})));
  EXPECT_EQ(stored_bytes(), (Ints{wide_bytes, wide_bytes / 2, wide_bytes / 2, wide_bytes}));
  expect_close();
}

TEST_F(Narrowing, LeavesAFloat32ModelAlone) {
  finish(layer(norm(layer(b_.input({rows, width})))), Precision::f32);
  EXPECT_EQ(stored_bytes(), Ints(4, wide_bytes));
}

TEST_F(Narrowing, StopsAtAKernelThatTakesOnlyFloat32) {
  finish(layer(b_.op("Softmax", {layer(b_.input({rows, width}))})));
  EXPECT_EQ(stored_bytes(), Ints(4, wide_bytes));
  expect_close();
}

TEST_F(Narrowing, KeepsAResidualStreamInFloat32) {
  const ValueId stream = layer(b_.input({rows, width}));
  finish(b_.op("Add", {layer(norm(stream)), stream}));
  EXPECT_EQ(stored_bytes(), (Ints{wide_bytes, wide_bytes, wide_bytes / 2, wide_bytes}));
  expect_close();
}

TEST_F(Narrowing, KeepsAMaskThatAProductAddsFinite) {
  const ValueId x = b_.input({rows, width});
  const auto scalar = [&](float value) { return b_.weight("", Tensor::scalar(value)); };
  const ValueId mask = b_.op("Where", {b_.op("Greater", {x, scalar(2)}), scalar(0),
                                       scalar(std::numeric_limits<float>::lowest())});
  finish(b_.op("Softmax", {b_.op("Max", {b_.op("Add", {layer(x), mask}), scalar(-infinity)})}));
  expect_close();
}

TEST_F(Narrowing, LeavesAnInputOfAProductAloneIfOtherArithmeticReadsIt) {
  const ValueId shared = b_.op("Sin", {b_.input({rows, width})});
  finish(b_.op("Max", {layer(shared), shared}));
  EXPECT_EQ(stored_bytes(), (Ints{wide_bytes, wide_bytes, wide_bytes / 2, wide_bytes}));
}

TEST_F(Narrowing, ReachesAttentionThatReadsItsHeadsFromOneProduct) {
  const auto reshaped = [&](ValueId x, const Tensor& shape) {
    return b_.op("Reshape", {x, b_.weight("", shape)});
  };
  // The first query sees no key, and so takes the plain form.
  std::vector<float> mask(rows * rows, 0);
  std::fill_n(mask.begin(), rows + 3, -infinity);
  const ValueId heads =
      reshaped(layer(b_.input({rows, width}), 3 * width), int64s({4}, {1, rows, 6, width / 2}));
  const ValueId mixed =
      b_.op("FusedAttention", {heads, heads, heads, b_.weight("", Tensor::of({rows, rows}, mask))},
            {{"interleaved", Ints{1, 1, 1}},
             {"head_ranges", Ints{0, 2, 2, 4, 4, 6}},
             {"zero_nan", int64_t{1}}});
  finish(layer(reshaped(mixed, int64s({2}, {rows, width}))));
  EXPECT_EQ(stored_bytes(), (Ints{wide_bytes, 3 * wide_bytes / 2, wide_bytes / 2, wide_bytes}));
  expect_close();
}

TEST_F(Narrowing, ShowsAnObserverFloat32) {
  finish(layer(norm(layer(b_.input({rows, width})))));
  struct Results : StepObserver {
    Status before(const Step& /*step*/, Call& /*call*/) override { return {}; }
    Status after(const Step& step, Call& call) override {
      if (step.kind == StepKind::compute) all.push_back(must(call.output(0).clone()));
      return {};
    }
    std::vector<Tensor> all;
  } found, expected;
  const std::vector inputs = {random_floats({rows, width})};
  must(on_gpu().run(inputs, &found).status());
  must(on_cpu().run(inputs, &expected).status());
  ASSERT_EQ(found.all.size(), 3U);
  for (size_t i = 0; i < found.all.size(); ++i) {
    EXPECT_TRUE(is_close(found.all[i], expected.all.at(i), tolerance)) << "step " << i;
  }
}

TEST_F(Narrowing, FollowsALengthThatChanges) {
  finish(layer(norm(layer(b_.input({Dim::symbol("length"), width})))));
  Session gpu = on_gpu();
  Session cpu = on_cpu();
  for (const int64_t length : {6, 7, 8, 90, 1, 2, 3, 4, 5, 6}) {
    const std::vector inputs = {random_floats({length, width})};
    EXPECT_TRUE(is_close(must(gpu.run(inputs))[0], must(cpu.run(inputs))[0], tolerance)) << length;
  }
}

}  // namespace
}  // namespace mi::testing
