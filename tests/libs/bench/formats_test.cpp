#include "mi/bench/formats.h"

#include "support/status.h"

namespace mi::bench {
namespace {

using testing::failed_with;
using testing::must;

/// 2 GFLOP, every run of which takes `seconds`.
Entry product(const std::string& subject, const std::string& backend, double seconds) {
  return {.subject = subject,
          .backend = backend,
          .timing = {summarize({seconds}), seconds, 7},
          .flops = 2e9,
          .gemm = GemmDetails{{1000, 1000, 1000}, false, "sgemm", 1000}};
}

Results two_by_two() {
  return {"Test CPU",
          4,
          {{"fast", "Fast 1.0"}, {"slow", "Slow 2.0"}},
          {{1, 200}},
          {product("a", "fast", 0.02), product("a", "slow", 0.08), product("b", "fast", 0.05),
           product("b", "slow", 0.05)}};
}

bool contains(const std::string& text, std::string_view part) {
  return text.find(part) != std::string::npos;
}

TEST(Formats, TheTableGivesSpeedShareOfPeakAndRatioToTheFastest) {
  EXPECT_EQ(format_table(two_by_two()), R"(Test CPU, 4 CPUs; measured peak 200 GFLOP/s at 1 thread
fast: Fast 1.0
slow: Slow 2.0

MxNxK  backend  threads   median      p10      p90  spread  GFLOP/s  of peak  ratio  routine
a      fast           1  20.0 ms  20.0 ms  20.0 ms    0.0%    100.0      50%   1.00  sgemm
a      slow           1  80.0 ms  80.0 ms  80.0 ms    0.0%     25.0      12%   0.25  sgemm
b      fast           1  50.0 ms  50.0 ms  50.0 ms    0.0%     40.0      20%   1.00  sgemm
b      slow           1  50.0 ms  50.0 ms  50.0 ms    0.0%     40.0      20%   1.00  sgemm

Geometric mean of the ratios to the fastest at 1 thread: fast 1.00, slow 0.50
)");
}

TEST(Formats, ATimeThatWasScaledUpIsMarkedEverywhere) {
  Results results = two_by_two();
  results.entries[1].gemm->measured_rows = 10;
  EXPECT_TRUE(contains(format_table(results), "~80.0 ms"));
  EXPECT_TRUE(contains(format_markdown(results), "| ~80.0 ms |"));
  EXPECT_TRUE(contains(format_json(results), "\"estimated\": true"));
  EXPECT_TRUE(contains(format_svg(results), ">~25<"));
}

TEST(Formats, APlotNamesItsPrecisionAndShowsThePeakOnlyForFloat32) {
  Results results = two_by_two();
  EXPECT_TRUE(contains(format_svg(results), ">float32 GEMM"));
  EXPECT_TRUE(contains(format_svg(results), "CPU peak 200"));
  for (Entry& entry : results.entries) {
    entry.gemm->precision = Precision::int8;
  }
  EXPECT_TRUE(contains(format_svg(results), ">int8 GEMM"));
  EXPECT_FALSE(contains(format_svg(results), "CPU peak"));
}

TEST(Formats, ABusyMachineIsReported) {
  Results results = two_by_two();
  results.entries[0].timing.contention = 0.5;
  results.entries[1].timing.contention = 0.01;
  EXPECT_TRUE(contains(format_table(results), "The machine was busy: in 1 of 4 entries"));
  EXPECT_TRUE(contains(format_json(results), "\"disturbed_entries\": 1"));
}

TEST(Formats, AwkwardNamesAreQuotedOrEscaped) {
  Results results = two_by_two();
  results.entries = {product("a,\"b\"<&\xff", "fast", 1)};
  EXPECT_TRUE(contains(format_csv(results, /*is_for_terminal=*/true),
                       "\n\"gemm/a,\"\"b\"\"<&\\xff/fast/threads:1\",fast,1,7,1000000,"));
  EXPECT_TRUE(contains(format_svg(results), "&lt;&amp;\\xff"));
  EXPECT_EQ(must(parse_baseline(format_json(results))).size(), 1U);
}

TEST(Baseline, ReadsBackWhatWasWritten) {
  const Baseline baseline = must(parse_baseline(format_json(two_by_two())));
  EXPECT_EQ(baseline.size(), 4U);
  EXPECT_DOUBLE_EQ(baseline.at("gemm/a/slow/threads:1").seconds, 0.08);
}

TEST(Baseline, ReadsEveryTimeUnitAndPassesOverAggregates) {
  const Baseline baseline =
      must(parse_baseline("\xef\xbb\xbf"
                          R"({"benchmarks": [
      {"name": "a", "real_time": 2, "time_unit": "s"},
      {"name": "b", "real_time": 5e3, "time_unit": "ns"},
      {"name": "b_stddev", "run_type": "aggregate", "real_time": 0, "time_unit": "ns"}]})"));
  EXPECT_EQ(baseline.size(), 2U);
  EXPECT_DOUBLE_EQ(baseline.at("a").seconds, 2);
  EXPECT_DOUBLE_EQ(baseline.at("b").seconds, 5e-6);
}

TEST(Baseline, RefusesWhatIsNotAListOfTimes) {
  const auto refuses = [](const std::string& json, std::string_view text) {
    return failed_with(parse_baseline(json).status(), ErrorCode::invalid, text);
  };
  EXPECT_TRUE(refuses("", "--format json"));
  EXPECT_TRUE(refuses("name,real_time\n", "--format json"));
  EXPECT_TRUE(refuses(R"({"benchmarks": 3})", "--format json"));
  EXPECT_TRUE(refuses(std::string(100000, '[') + std::string(100000, ']'), "--format json"));
  EXPECT_TRUE(refuses(R"({"benchmarks": [3]})", "no name"));
  EXPECT_TRUE(refuses(R"({"benchmarks": [{"name": "a", "real_time": "1"}]})", "real_time"));
  EXPECT_TRUE(refuses(R"({"benchmarks": [{"name": "a", "real_time": 1}]})", "time_unit"));
}

}  // namespace
}  // namespace mi::bench
