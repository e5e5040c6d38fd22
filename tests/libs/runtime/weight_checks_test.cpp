#include <unistd.h>

#include <fstream>

#include "mi/format/model_file.h"
#include "mi/runtime/session.h"
#include "support/status.h"
#include "support/temporary_folder.h"
#include "support/tensors.h"

namespace mi::testing {
namespace {

/// A file, large enough to be mapped, with the model y = x + [0, 1, 2, ...].
class WeightChecks : public ::testing::Test {
 protected:
  WeightChecks() {
    Graph graph;
    const ValueId input = graph.add_input("x", Type::of(x));
    const ValueId weight = graph.add_constant("w", counting({400'000}));
    const ValueId output = graph.add_value("y");
    must(graph.add_node("add", "Add", {input, weight}, {output}));
    must(graph.add_output(output));
    must(write_model_file(graph, path));
  }

  Graph load() const { return must(read_model_file(must(map_file(path)))); }

  void damage() const { std::fstream(path).seekp(200'000) << "damage"; }

  const Tensor x = floats({1}, {0});
  const TemporaryFolder folder;
  const std::string path = folder / "model.mi";
};

TEST_F(WeightChecks, DamageFailsEveryRunOfEverySession) {
  damage();
  const Engine engine = must(Engine::compile(load()));
  for (int round = 0; round < 2; ++round) {
    EXPECT_TRUE(failed_with(Session(engine).run({x}).status(), ErrorCode::invalid, "damaged"));
  }
  EXPECT_TRUE(failed_with(engine.intact(), ErrorCode::invalid, "damaged"));
}

TEST_F(WeightChecks, DamageIsNeitherLoadedNorCopied) {
  damage();
  const Graph graph = load();
  EXPECT_TRUE(failed_with(graph.value(graph.find_value("w")).constant->load().status(),
                          ErrorCode::invalid, "damaged"));
  EXPECT_TRUE(failed_with(write_model_file(graph, folder / "copy"), ErrorCode::invalid, "damaged"));
}

TEST_F(WeightChecks, AFileThatIsCutShortFailsTheRunAndNotTheProcess) {
  Session session(must(Engine::compile(load())));
  EXPECT_TRUE(identical(must(session.run({x}))[0], counting({400'000})));
  ASSERT_EQ(truncate(path.c_str(), 0), 0);
  EXPECT_TRUE(failed_with(session.run({x}).status(), ErrorCode::system, "cut short"));
}

TEST_F(WeightChecks, AGraphCanBeSavedUnderTheNameThatItWasLoadedFrom) {
  const Graph graph = load();
  Session session(must(Engine::compile(graph.clone())));
  must(write_model_file(graph, path));
  EXPECT_TRUE(identical(must(session.run({x}))[0], counting({400'000})));
}

}  // namespace
}  // namespace mi::testing
