#include "mi/graph/equations.h"

#include <gtest/gtest.h>

namespace mi {
namespace {

class Equations : public ::testing::Test {
 protected:
  const Dim n_ = Dim::symbol("n");
  const Dim other_n_ = symbol_instance("n", 1);
  const Dim m_ = Dim::symbol("m");
};

TEST_F(Equations, InstancesOfANameLookAlikeAndMayDiffer) {
  EXPECT_EQ(to_string(other_n_), "n");
  EXPECT_FALSE(n_ == other_n_);
  EXPECT_EQ(to_string(*broadcast(n_, other_n_)), "n");
  EXPECT_TRUE(broadcast(*broadcast(n_, other_n_), n_) == broadcast(other_n_, n_));
}

TEST_F(Equations, OnlyAComparisonWithoutAnAlternativeIsNeeded) {
  const std::vector<Equation> needed = needed_equations(
      [&] { return (may_equal(n_, 1) || may_equal(n_, other_n_)) && may_equal(m_, 3); });
  EXPECT_TRUE((needed == std::vector<Equation>{{m_, 3}}));
}

TEST_F(Equations, GiveNumbersAndJoinInstancesButNotNames) {
  const std::vector<Equation> equations{{other_n_ * m_, n_ * m_}, {m_ * n_ * 4, n_ * 12}};
  const Solutions solutions(equations);
  EXPECT_TRUE(solutions(other_n_) == n_);
  EXPECT_TRUE(solutions(m_) == 3);
  EXPECT_TRUE(Solutions(std::vector<Equation>{{n_, m_}}).values().empty());
}

TEST_F(Equations, AQuotientFixesItsDividendOnlyIfItIsExact) {
  std::vector<Equation> equations{{floor_div(n_, 4), 3}};
  EXPECT_TRUE(Solutions(equations)(n_) == n_);
  equations.push_back({floor_div(n_, 4) * 4, n_});
  EXPECT_TRUE(Solutions(equations)(n_) == 12);
}

}  // namespace
}  // namespace mi
