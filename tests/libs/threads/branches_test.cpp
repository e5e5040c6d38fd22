#include <algorithm>
#include <random>

#include "support/graph_builder.h"

namespace mi::testing {
namespace {

constexpr int64_t side = 32;

/// Chains that fork from and join each other at random, with views and steps that work in place.
GraphBuilder random_graph(unsigned seed) {
  std::mt19937 random(seed);
  GraphBuilder b;
  std::vector<ValueId> made{b.input({side, side})};
  std::vector<ValueId> tips(3 + random() % 6, made[0]);
  const ValueId weight = b.random_weight({side, side});
  for (int node = 0; node < 90; ++node) {
    // Some graphs list one chain after another, and others interleave them.
    ValueId& tip = tips[seed % 2 == 0 ? random() % tips.size() : node * tips.size() / 90];
    const ValueId other = made[random() % made.size()];
    switch (random() % 10) {
      case 0: tip = b.op("Sub", {tip, other}); break;
      case 1: tip = b.op("Max", {other, tip}); break;
      case 2: tip = b.op("Transpose", {tip}); break;
      case 3: tip = b.op("Flatten", {tip}); break;
      case 4: tip = b.op("Neg", {tip}); break;
      case 5: tip = b.op("LogSoftmax", {tip}); break;
      default: tip = b.op("Tanh", {b.op("MatMul", {tip, weight})}); break;
    }
    made.push_back(tip);
  }
  b.output(b.op("Concat", tips, {{"axis", 0}}));
  b.output(made[random() % made.size()]);
  return b;
}

/// For each step, the steps that have surely ended when it starts.
std::vector<std::vector<bool>> happens_before(const Plan& plan) {
  const size_t count = plan.steps.size();
  std::vector<std::vector<bool>> before(count, std::vector<bool>(count));
  for (size_t step = 0; step < count; ++step) {
    for (size_t earlier = step; earlier-- > 0;) {
      const auto holds_both = [&](const Fork& fork) {
        return fork.first_step <= earlier && step <= fork.last_step;
      };
      const auto joins_them = [&](const BranchEvent& event) {
        return event.recorded_by == earlier && event.awaited_by == step;
      };
      if (before[step][earlier] || (plan.steps[step].stream != plan.steps[earlier].stream &&
                                    std::ranges::any_of(plan.forks, holds_both) &&
                                    std::ranges::none_of(plan.events, joins_them))) {
        continue;
      }
      before[step][earlier] = true;
      for (size_t other = 0; other < earlier; ++other) {
        if (before[earlier][other]) before[step][other] = true;
      }
    }
  }
  return before;
}

struct Access {
  size_t step;
  const Buffer* buffer;
  bool writes;
};

std::vector<Access> accesses_of(const Plan& plan, const Graph& graph) {
  std::vector<const Buffer*> buffer_of(graph.value_index_limit());
  for (const Buffer& buffer : plan.buffers) {
    for (const ValueId value : buffer.values) {
      buffer_of[value.index] = &buffer;
    }
  }
  std::vector<Access> accesses;
  for (size_t step = 0; step < plan.steps.size(); ++step) {
    const Node& node = graph.node(plan.steps[step].node);
    for (const ValueId input : node.inputs) {
      if (buffer_of[input.index] != nullptr)
        accesses.push_back({step, buffer_of[input.index], false});
    }
    accesses.push_back({step, buffer_of[node.output(0).index], true});
  }
  return accesses;
}

/// Whatever the timing: of two steps that use the same bytes, and one writes, one waits for the
/// other.
void expect_no_race(const Plan& plan, const Graph& graph) {
  const std::vector<std::vector<bool>> before = happens_before(plan);
  const std::vector<Access> accesses = accesses_of(plan, graph);
  for (const Access& a : accesses) {
    for (const Access& b : accesses) {
      if (a.step >= b.step || (!a.writes && !b.writes)) continue;
      const bool overlap = a.buffer->offset < b.buffer->offset + b.buffer->size &&
                           b.buffer->offset < a.buffer->offset + a.buffer->size;
      if (overlap && !before[b.step][a.step]) FAIL() << "steps " << a.step << " and " << b.step;
    }
  }
}

TEST(Branches, GiveTheSameBitsAsOneBranchOnRandomGraphs) {
  int with_events = 0;
  for (unsigned seed = 0; seed < 24; ++seed) {
    SCOPED_TRACE(seed);
    const GraphBuilder b = random_graph(seed);
    Session single = b.session({.threads = 2, .max_streams = 1});
    Session several = b.session({.threads = 2 + static_cast<int>(seed % 3)});
    EXPECT_TRUE(plan_for(single, {side, side}).forks.empty());
    const Plan plan = plan_for(several, {side, side});
    with_events += plan.events.empty() ? 0 : 1;
    expect_no_race(plan, several.engine().graph());
    for (unsigned round = 0; round < 3; ++round) {
      const Tensor x = random_floats({side, side}, round);
      EXPECT_TRUE(std::ranges::equal(must(single.run({x})), must(several.run({x})), identical));
    }
  }
  EXPECT_GE(with_events, 18);
}

GraphBuilder branches(int count, int64_t size) {
  GraphBuilder b;
  const ValueId x = b.input({size, size});
  ValueId sum = x;
  for (int branch = 0; branch < count; ++branch) {
    sum = b.op("Add", {sum, b.op("Tanh", {b.op("MatMul", {x, x})})});
  }
  b.output(sum);
  return b;
}

TEST(Branches, AreOnlyForStepsThatAreTooSmallToSplit) {
  const auto forks = [](int count, int64_t size, int threads) {
    return plan_for(branches(count, size).session({.threads = threads}), {size, size}).forks.size();
  };
  EXPECT_EQ(forks(32, 32, 2), 1U);
  EXPECT_EQ(forks(32, 32, 1), 0U);
  EXPECT_EQ(forks(32, 512, 2), 0U);
  EXPECT_EQ(forks(2, 4, 2), 0U);
}

TEST(Branches, ReportTheErrorOfTheEarliestStepAndThenRunAgain) {
  GraphBuilder b = branches(32, side);
  const ValueId index = b.input({}, DataType::int64);
  for (const char* name : {"first", "second", "third"}) {
    b.output(b.named(name, "Gather", {b.graph.inputs()[0], index}));
  }
  Session session = b.session({.threads = 3});
  const Tensor x = random_floats({side, side});
  for (int round = 0; round < 5; ++round) {
    EXPECT_TRUE(failed_with(session.run({x, int64s({}, {side})}).status(), ErrorCode::invalid,
                            "\"first\""));
  }
  EXPECT_TRUE(succeeded(session.run({x, int64s({}, {0})}).status()));
}

}  // namespace
}  // namespace mi::testing
