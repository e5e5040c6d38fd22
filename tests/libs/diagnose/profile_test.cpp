#include "mi/diagnose/profile.h"

#include "support/status.h"

namespace mi::testing {
namespace {

/// The last word of each row of the table under `title`.
std::vector<std::string> last_column(std::string_view text, std::string_view title) {
  text.remove_prefix(text.find(title));
  const std::vector<std::string_view> lines = split(text.substr(0, text.find("\n\n")), '\n');
  std::vector<std::string> words;
  for (const std::string_view row : std::span(lines).subspan(2)) {
    words.emplace_back(split(trim(row), ' ').back());
  }
  return words;
}

TEST(Profile, StartsWithTheTenSlowestNodesAndTheTotalsOfEachOperator) {
  const double seconds[] = {3, 12, 1, 7, 9, 2, 11, 5, 4, 10, 6, 8};
  Graph graph;
  ValueId last = graph.add_input("x", {DataType::float32, Dims{4}});
  for (size_t i = 0; i < std::size(seconds); ++i) {
    const ValueId next = graph.add_value(fmt::format("y{}", i));
    must(graph.add_node(std::to_string(i), i < 4 ? "Sin" : "Cos", {last}, {next}));
    last = next;
  }
  must(graph.add_output(last));
  const Engine engine = must(Engine::compile(std::move(graph)));
  Profile profile;
  for (size_t i = 0; i < std::size(seconds); ++i) {
    profile.steps.push_back({{.node = engine.graph().find_node(std::to_string(i))}, seconds[i]});
  }

  const std::string text = format_profile(engine, profile);
  EXPECT_TRUE(text.starts_with("Slowest nodes:\n"));
  EXPECT_LT(text.find("Totals"), text.find("All nodes"));
  EXPECT_EQ(join(last_column(text, "Slowest"), " "), "1 6 9 4 11 3 10 7 8 0");
  EXPECT_EQ(join(last_column(text, "Totals"), " "), "Cos Sin total");
  EXPECT_EQ(join(last_column(text, "All nodes"), " "), "0 1 2 3 4 5 6 7 8 9 10 11");
}

}  // namespace
}  // namespace mi::testing
