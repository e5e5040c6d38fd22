#include "support/operator_case.h"

#include <unistd.h>

#include "mi/format/model_file.h"
#include "mi/kernels/kernel_set.h"
#include "mi/passes/optimize.h"
#include "mi/runtime/session.h"

namespace mi::testing {
namespace {

enum class Feed { all_at_run_time, only_the_first };

Type symbolic_type(const Tensor& tensor) {
  Type type = Type::of(tensor);
  for (int axis = 0; axis < tensor.rank(); ++axis) {
    (*type.shape)[axis] = Dim::symbol(fmt::format("d{}", axis));
  }
  return type;
}

/// The graph of one node. What it takes at run time is added to `fed`.
Graph graph_of(const OperatorCase& test, Feed feed, std::vector<Tensor>& fed) {
  Graph graph;
  std::vector<ValueId> inputs;
  for (const Tensor& tensor : test.inputs) {
    if (!tensor.defined()) {
      inputs.emplace_back();
    } else if (feed == Feed::only_the_first && !fed.empty() && !is_container(tensor.dtype())) {
      inputs.push_back(graph.add_constant("constant", tensor));
    } else {
      const bool symbolic = feed == Feed::only_the_first && fed.empty();
      inputs.push_back(graph.add_input("x", symbolic ? symbolic_type(tensor) : Type::of(tensor)));
      fed.push_back(tensor);
    }
  }
  std::vector<ValueId> outputs;
  for (size_t slot = 0; slot < std::max<size_t>(test.outputs.size(), 1); ++slot) {
    const bool wanted = test.outputs.empty() || test.outputs[slot].defined();
    outputs.push_back(wanted ? graph.add_value("y") : ValueId());
    if (wanted) must(graph.add_output(outputs.back()));
  }
  must(graph.add_node("tested", test.op, inputs, outputs, test.attributes));
  return graph;
}

void expect_on_every_backend(const Graph& graph, const std::vector<Tensor>& inputs,
                             const std::vector<Tensor>& outputs, double tolerance) {
  for (const kernels::KernelSet* kernels : kernels::available_kernel_sets()) {
    SCOPED_TRACE(kernels->name());
    Session session(must(Engine::compile(graph.clone(), {std::string(kernels->name()), 2})));
    for (int run = 0; run < 2; ++run) {
      session.set_run_number(0);  // So that a seeded node draws the same again.
      const std::span<const Tensor> results = must(session.run(inputs));
      ASSERT_EQ(results.size(), outputs.size());
      for (size_t i = 0; i < outputs.size(); ++i) {
        ASSERT_TRUE(is_close(results[i], outputs[i], tolerance)) << "output " << i;
      }
    }
  }
}

/// The graph as it comes back from a `.mi` file.
Graph reloaded(const Graph& graph) {
  // Writing a file ends with fsync, which costs nothing where the folder is in memory.
  const std::string folder = access("/dev/shm", W_OK) == 0 ? "/dev/shm/" : ::testing::TempDir();
  const std::string path = fmt::format("{}operator_case_{}.mi", folder, getpid());
  must(write_model_file(graph, path));
  const Result<SharedBytes> file = map_file(path);
  unlink(path.c_str());
  return must(read_model_file(must(file)));
}

}  // namespace

void expect_outputs(const Graph& graph, const std::vector<Tensor>& inputs,
                    const std::vector<Tensor>& outputs, double tolerance) {
  expect_on_every_backend(graph, inputs, outputs, tolerance);

  SCOPED_TRACE("optimised");
  Graph optimized = graph.clone();
  must(optimize(optimized));
  expect_on_every_backend(optimized, inputs, outputs, tolerance);

  SCOPED_TRACE("reloaded from a file");
  expect_on_every_backend(reloaded(optimized), inputs, outputs, tolerance);
}

void expect_outputs(const OperatorCase& test) {
  std::vector<Tensor> outputs = test.outputs;
  std::erase_if(outputs, [](const Tensor& tensor) { return !tensor.defined(); });
  for (const Feed feed : {Feed::all_at_run_time, Feed::only_the_first}) {
    SCOPED_TRACE(test.op + (feed == Feed::only_the_first ? " with constants" : ""));
    std::vector<Tensor> inputs;
    const Graph graph = graph_of(test, feed, inputs);
    expect_outputs(graph, inputs, outputs, test.tolerance);
  }
}

void expect_refusal(const OperatorCase& test, ErrorCode code, std::string_view text) {
  std::vector<Tensor> inputs;
  const Graph graph = graph_of(test, Feed::all_at_run_time, inputs);
  EXPECT_TRUE(failed_with(run_reference(graph, inputs).status(), code, text)) << test.op;
}

Result<std::vector<Tensor>> run_reference(const Graph& graph, const std::vector<Tensor>& inputs) {
  MI_ASSIGN(const Engine engine, Engine::compile(graph.clone(), {"cpu", 1}));
  Session session(engine);
  MI_ASSIGN(const std::span<const Tensor> results, session.run(inputs));
  std::vector<Tensor> outputs;
  for (const Tensor& result : results) {
    MI_ASSIGN(outputs.emplace_back(), result.clone());
  }
  return outputs;
}

ValueId add(Graph& graph, const std::string& op, const std::vector<ValueId>& inputs,
            const Attributes& attributes) {
  const ValueId output = graph.add_value("");
  must(graph.add_node("", op, inputs, {output}, attributes));
  return output;
}

}  // namespace mi::testing
