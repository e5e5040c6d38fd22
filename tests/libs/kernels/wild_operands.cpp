#include "wild_operands.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "support/tensors.h"

namespace mi::testing {
namespace {

/// A matrix as lines, which are its rows or its columns.
class Lines {
 public:
  Lines(std::span<float> matrix, int64_t columns, std::mt19937& random)
      : matrix_(matrix), random_(random) {
    const int64_t rows = std::ssize(matrix) / columns;
    const bool are_rows = below(2) == 0;
    count_ = are_rows ? rows : columns;
    length_ = are_rows ? columns : rows;
    line_step_ = are_rows ? columns : 1;
    step_ = are_rows ? 1 : columns;
  }

  void add_trait() {
    const float large = std::pow(10.0F, between(1, 9)) * (below(2) == 0 ? 1.0F : -1.0F);
    const float share = between(0, 1);
    const int64_t first = below(count_);
    switch (below(15)) {
      case 0: return each([](float x, int64_t) { return std::max(x, 0.0F); });
      case 1: return each([&](float x, int64_t) { return between(0, 1) < share ? 0 : x; });
      case 2:
        return each(
            [&](float x, int64_t) { return x * std::pow(large * large, between(-0.3F, 0.3F)); });
      case 3: return each([&](float x, int64_t) { return x + 100 * share; });
      case 4: return each([&](float x, int64_t) { return std::copysign(0.1F + share, x); });
      case 5: return each([&](float, int64_t) { return 0.1F + share; });
      case 6: return each([&](float x, int64_t) { return x * std::pow(1e25F, 2 * share - 1); });
      case 7:
        return each([&](float x, int64_t line) {
          return line >= first && line <= first + count_ * share ? 0 : x;
        });
      case 8: return some_lines(share, [&](float x) { return x * large; });
      case 9: return some_lines(share / 20, [&](float) { return large; });
      case 10: return some_lines(share / 3, [](float) { return 0.0F; });
      case 11: return some_elements(large);
      case 12: return some_elements(share < 0.3F ? infinity : share < 0.6F ? NAN : -3.4e38F);
      case 13: return copy_lines(1);
      default: return copy_lines(-1);
    }
  }

 private:
  int64_t below(int64_t end) { return static_cast<int64_t>(random_() % end); }
  float between(float low, float high) { return low + (high - low) * 0x1p-32F * random_(); }
  float& at(int64_t line, int64_t place) { return matrix_[line * line_step_ + place * step_]; }

  template <class Change>
  void each(const Change& change) {
    for (int64_t line = 0; line < count_; ++line) {
      for (int64_t place = 0; place < length_; ++place) {
        at(line, place) = change(at(line, place), line);
      }
    }
  }

  template <class Change>
  void some_lines(float share, const Change& change) {
    std::vector<bool> is_chosen(count_);
    for (int64_t i = 0; i <= count_ * share; ++i) {
      is_chosen[below(count_)] = true;
    }
    each([&](float x, int64_t line) { return is_chosen[line] ? change(x) : x; });
  }

  void some_elements(float value) {
    for (int64_t left = 1 + below(20); left > 0; --left) {
      matrix_[below(std::ssize(matrix_))] = value;
    }
  }

  /// Makes each line a multiple of one that lies a fixed distance before it.
  void copy_lines(float factor) {
    const int64_t distance = int64_t{1} << below(7);
    for (int64_t line = distance; line < count_; ++line) {
      for (int64_t place = 0; place < length_; ++place) {
        at(line, place) = factor * at(line - distance, place);
      }
    }
  }

  std::span<float> matrix_;
  std::mt19937& random_;
  int64_t count_;
  int64_t length_;
  int64_t line_step_;
  int64_t step_;
};

}  // namespace

void fill_wildly(std::span<float> matrix, int64_t columns, std::mt19937& random) {
  std::normal_distribution<float> noise;
  std::ranges::generate(matrix, [&] { return noise(random); });
  for (unsigned traits = random() % 4; traits > 0; --traits) {
    Lines(matrix, columns, random).add_trait();
  }
  std::ranges::replace_if(
      matrix, [](float x) { return std::fpclassify(x) == FP_SUBNORMAL; }, 0);
}

double worst_error(std::span<const float> results, std::span<const float> expected,
                   std::span<const float> sizes) {
  // Terms that are subnormal count as zero.
  constexpr double flushed = 1e-34;
  double worst = 0;
  for (size_t i = 0; i < results.size(); ++i) {
    if (std::isnan(expected[i]) && !std::isnan(results[i])) return infinity;
    if (!std::isfinite(sizes[i])) continue;  // The order of the terms decides what overflows.
    if (!std::isfinite(results[i])) return infinity;
    const double error = std::abs(static_cast<double>(results[i]) - expected[i]);
    if (error > flushed) worst = std::max(worst, error / sizes[i]);
  }
  return worst;
}

}  // namespace mi::testing
