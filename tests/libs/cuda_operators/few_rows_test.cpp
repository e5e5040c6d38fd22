// Layers of a few rows, as in decoding, with the steps that share their launch.

#include "both_sides.h"

namespace mi::testing {
namespace {

class FewRows : public BothSides {
 protected:
  ValueId layer(ValueId x, int64_t inputs, int64_t outputs) {
    return op("Add", {op("MatMul", {x, weight({inputs, outputs})}), weight({outputs})});
  }

  ValueId gated(ValueId x, int64_t inputs, int64_t outputs) {
    const ValueId gate = layer(x, inputs, outputs);
    return op("Mul", {op("Mul", {gate, op("Sigmoid", {gate})}), layer(x, inputs, outputs)});
  }
};

TEST_F(FewRows, ShareALaunchWithTheNormalizationBeforeThem) {
  for (const int64_t rows : {1, 3}) {
    for (const int64_t k : {36, 1100}) {
      const ValueId centred =
          op("LayerNormalization", {noise({rows, k}), weight({k}), weight({k})});
      EXPECT_EQ(check_optimized(layer(centred, k, 21), "Linear"), 1);
    }
    // The layer is not the only reader of the normalised rows.
    const ValueId x = op("RMSNormalization", {noise({rows, 40}), weight({40})});
    EXPECT_EQ(check_optimized(op("Max", {layer(x, 40, 40), x}), "Linear"), 2);
  }
}

TEST_F(FewRows, RunAGatedPairInOneLaunchInEachPrecision) {
  for (const int64_t rows : {1, 2}) {
    const auto mlp = [&] {
      return gated(op("RMSNormalization", {noise({rows, 160}), weight({160})}), 160, 1100);
    };
    EXPECT_EQ(check_optimized(mlp(), "Linear"), 1);
    EXPECT_EQ(check_in(Precision::bf16, mlp(), "LinearBF16"), 1);
    EXPECT_EQ(check_in(Precision::int4, mlp(), "LinearBlockwise"), 1);
    EXPECT_EQ(check_in(Precision::int8, gated(whole_numbers({rows, 161}), 161, 1100), "LinearInt8"),
              1);
  }
}

TEST_F(FewRows, PassWeightsThatOutgrowSharedMemoryThroughIt) {
  for (const auto& [rows, k, n] : {std::array<int64_t, 3>{1, 400, 4400}, {4, 13'000, 20}}) {
    const auto sum = [&] { return op("Add", {layer(noise({rows, k}), k, n), noise({rows, n})}); };
    EXPECT_EQ(check_optimized(sum(), "Linear"), 1);
    EXPECT_EQ(check_in(Precision::int4, sum(), "LinearBlockwise"), 1);
  }
}

}  // namespace
}  // namespace mi::testing
