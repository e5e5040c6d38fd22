#include "mi/diagnose/debugging.h"

#include <algorithm>
#include <cmath>

#include "mi/runtime/backend.h"
#include "support/status.h"
#include "support/tensors.h"

namespace mi::testing {
namespace {

/// A Tanh that is right but for `error` in one element.
class FaultyTanh : public CompiledNode {
 public:
  explicit FaultyTanh(float error) : error_(error) {}

  Result<std::vector<BackendStep>> bind(const Operands& /*operands*/) const override {
    const auto run = [error = error_](Call& call) {
      auto* results = call.output(0).mutable_data<float>();
      std::ranges::transform(call.input(0).values<float>(), results, tanhf);
      results[5] += error;
      return Status();
    };
    return std::vector<BackendStep>{{.run = run}};
  }

 private:
  float error_;
};

class FaultyBackend : public Backend {
 public:
  explicit FaultyBackend(float error) : error_(error) {}

  std::string_view name() const override { return "faulty"; }
  const kernels::KernelSet& kernels() const override { return sound_->kernels(); }

  Result<std::unique_ptr<CompiledNode>> compile(const Operator& op,
                                                const Preparation& /*node*/) const override {
    if (op.name != "Tanh") return std::unique_ptr<CompiledNode>();
    return std::make_unique<FaultyTanh>(error_);
  }

 private:
  float error_;
  std::shared_ptr<const Backend> sound_ = must(open_backend("auto", 1));
};

/// Each node is named after its place: "0 MatMul", "1 Relu", ...
Engine chain() {
  Graph graph;
  ValueId last = graph.add_input("x", {DataType::float32, Dims{Dim::symbol("batch"), 8}});
  const ValueId weight = graph.add_constant("weight", random_floats({8, 8}));
  int place = 0;
  for (const std::string op : {"MatMul", "Relu", "MatMul", "Tanh", "MatMul", "Tanh"}) {
    const std::string name = fmt::format("{} {}", place++, op);
    const ValueId next = graph.add_value("after " + name);
    must(graph.add_node(name, op, op == "MatMul" ? std::vector{last, weight} : std::vector{last},
                        {next}));
    last = next;
  }
  must(graph.add_output(last));
  return must(Engine::compile(std::move(graph)));
}

Finding compare_with_reference(float error) {
  const Comparison comparison = {std::make_shared<FaultyBackend>(error),
                                 must(open_backend("cpu", 1))};
  return must(
      find_disagreement(chain().graph(), comparison, {}, std::vector{random_floats({2, 8})}));
}

TEST(Compare, NamesTheFirstNodeThatAWrongKernelRuns) {
  const std::string finding = compare_with_reference(0.01F).value_or("nothing");
  EXPECT_TRUE(
      finding.starts_with("node \"3 Tanh\" (Tanh) is the first where faulty parts from cpu: "
                          "in \"after 3 Tanh\", 1 of 16 elements differ; the worst, at [0,5]"))
      << finding;
}

TEST(Compare, PassesOverRounding) { EXPECT_EQ(compare_with_reference(1e-6F), std::nullopt); }

TEST(CheckFinite, NamesTheFirstNodeWhoseKernelMakesANaN) {
  const Finding finding =
      must(find_non_finite(chain().graph(), std::make_shared<FaultyBackend>(NAN), {},
                           std::vector{random_floats({2, 8})}));
  EXPECT_EQ(finding,
            "node \"3 Tanh\" (Tanh) makes \"after 3 Tanh\" NaN at [0,5] (1 of 16 elements "
            "are not finite)");
}

}  // namespace
}  // namespace mi::testing
