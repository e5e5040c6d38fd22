// The operators whose loops are vectorised, against the C library and plain loops.
#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <numeric>

#include "mi/core/convert.h"
#include "mi/core/split_mix.h"
#include "support/operator_case.h"
#include "support/vector_widths.h"

namespace mi::testing {
namespace {

using enum DataType;
using Doubles = std::vector<double>;

Tensor tensor_of(DataType dtype, const Shape& shape, const Doubles& values) {
  return *convert(Tensor::of(shape, values), dtype);
}

Tensor row_of(DataType dtype, const Doubles& values) {
  return tensor_of(dtype, {std::ssize(values)}, values);
}

Doubles run(const std::string& op, const std::vector<Tensor>& inputs,
            const Attributes& attributes = {}) {
  Graph graph;
  std::vector<ValueId> ids;
  ids.reserve(inputs.size());
  for (const Tensor& input : inputs) {
    ids.push_back(graph.add_input(std::to_string(ids.size()), Type::of(input)));
  }
  must(graph.add_output(add(graph, op, ids, attributes)));
  const Result<std::vector<Tensor>> outputs = run_reference(graph, inputs);
  EXPECT_TRUE(outputs.ok()) << op;
  return outputs.ok() ? elements_as<double>(outputs->front()) : Doubles();
}

/// Whole numbers from `-limit` up to `limit`.
Doubles whole_numbers(int64_t count, uint64_t limit, uint64_t seed) {
  Doubles values(count);
  for (int64_t i = 0; i < count; ++i) {
    values[i] = static_cast<double>(split_mix(seed, i) % (2 * limit)) - static_cast<double>(limit);
  }
  return values;
}

/// Every magnitude, the ends of the functions' ranges, ties, and the neighbours of k pi / 2.
Tensor arguments(DataType dtype) {
  Doubles x = {0,    infinity, std::nan(""), 1e-310,       1e300,
               88.5, 89.3,     710.4,        0x1p23 - 0.5, 0x1p52 - 0.5};
  for (int i = 0; i < 1000; ++i) {
    x.insert(x.end(), {std::pow(1.22, i - 530), i / 997.0, i / 8.0, 1 + std::pow(0.96, i),
                       1 - std::pow(0.96, i), std::round(std::pow(1.022, i)) * M_PI_2});
  }
  for (size_t i = 0, count = x.size(); i < count; ++i) {
    x.push_back(-x[i]);
  }
  return row_of(dtype, x);
}

/// Within `ulps` units in the last place, and exact for NaN, infinities and the sign of zero.
bool is_close(double actual, long double exact, DataType dtype, double ulps) {
  const double expected = dtype == float32 ? static_cast<float>(exact) : static_cast<double>(exact);
  if (std::isnan(expected)) return std::isnan(actual);
  if (std::signbit(actual) != std::signbit(expected)) return false;
  if (actual == expected) return true;
  const int last_place = std::ilogb(expected) - (dtype == float32 ? 23 : 52);
  return std::isfinite(expected) && std::abs(actual - exact) <= std::ldexp(ulps, last_place);
}

void expect_function(const std::string& op, long double (*exact)(long double), DataType dtype,
                     double ulps) {
  const Tensor input = arguments(dtype);
  const Doubles x = elements_as<double>(input);
  const Doubles y = run(op, {input});
  for (size_t i = 0; i < x.size(); ++i) {
    ASSERT_TRUE(is_close(y.at(i), exact(x[i]), dtype, ulps))
        << op << " of " << x[i] << " is " << y[i];
  }
  on_every_vector_width([&] {
    const auto is_same = [](double a, double b) {
      return a == b || (std::isnan(a) && std::isnan(b));
    };
    EXPECT_TRUE(std::ranges::equal(run(op, {input}), y, is_same)) << op;
  });
}

TEST(ElementaryFunctions, AreWithinFourUnitsInTheLastPlaceOverTheWholeRange) {
  const std::vector<std::pair<std::string, long double (*)(long double)>> functions = {
      {"Log", logl},   {"Sin", sinl},     {"Cos", cosl},     {"Tan", tanl},
      {"Asin", asinl}, {"Acos", acosl},   {"Atan", atanl},   {"Sinh", sinhl},
      {"Cosh", coshl}, {"Asinh", asinhl}, {"Acosh", acoshl}, {"Atanh", atanhl}};
  for (const auto& [op, exact] : functions) {
    expect_function(op, exact, float32, 4);
    expect_function(op, exact, float64, 4);
  }
  expect_function("Exp", expl, float64, 4);
  expect_function("Tanh", tanhl, float64, 4);
}

TEST(Roundings, AreExact) {
  for (const DataType dtype : {float32, float64}) {
    expect_function("Round", nearbyintl, dtype, 0);
    expect_function("Floor", floorl, dtype, 0);
    expect_function("Ceil", ceill, dtype, 0);
  }
}

TEST(PowAndMod, AgreeWithTheCLibrary) {
  const Tensor input = arguments(float32);
  const Doubles x = elements_as<double>(input);
  for (const double other : {0.0, 0.1F + 0.0, -2.5, 5.0, 1e30F + 0.0, infinity + 0.0}) {
    const Tensor b = row_of(float32, {other});
    const Doubles powers = run("Pow", {input, b});
    const Doubles rests = run("Mod", {input, b}, {{"fmod", 1}});
    for (size_t i = 0; i < x.size(); ++i) {
      ASSERT_TRUE(is_close(powers.at(i), std::pow(x[i], other), float32, 1))
          << x[i] << " " << other;
      ASSERT_TRUE(is_close(rests.at(i), std::fmod(x[i], other), float32, 0))
          << x[i] << " " << other;
    }
  }
}

TEST(Int32, DividesTowardsZeroAndWrapsAround) {
  const Tensor a = row_of(int32, {-0x1p31, 0x1p31 - 1, -7, 0x1p31 - 2});
  const Tensor b = row_of(int32, {-1, 1, 2, 0x1p31 - 1});
  EXPECT_EQ(run("Div", {a, b}), (Doubles{-0x1p31, 0x1p31 - 1, -3, 0}));
  EXPECT_EQ(run("Add", {a, b}), (Doubles{0x1p31 - 1, -0x1p31, -5, -3}));
  EXPECT_EQ(run("ReduceMean", {row_of(int32, Doubles(40, 0x1p30))}), Doubles{0x1p30});
}

TEST(Uint8, GivesWhatIntegerArithmeticDoesForEveryPair) {
  Doubles left;
  Doubles right;
  std::map<std::string, Doubles> expected;
  for (unsigned a = 0; a < 256; ++a) {
    for (unsigned b = 1; b < 256; ++b) {
      left.push_back(a);
      right.push_back(b);
      expected["Add"].push_back((a + b) % 256);
      expected["Sub"].push_back((a - b) % 256);
      expected["Mul"].push_back(a * b % 256);
      expected["Div"].push_back(std::floor(1.0 * a / b));
      expected["Mod"].push_back(a % b);
      expected["Max"].push_back(std::max(a, b));
      expected["Less"].push_back(a < b ? 1 : 0);
      expected["LEFT"].push_back(b < 8 ? (a << b) % 256 : 0);
      expected["RIGHT"].push_back(b < 8 ? a >> b : 0);
    }
  }
  const std::vector inputs = {row_of(uint8, left), row_of(uint8, right)};
  for (const auto& [name, results] : expected) {
    const bool shifts = name == "LEFT" || name == "RIGHT";
    EXPECT_EQ(shifts ? run("BitShift", inputs, {{"direction", name}}) : run(name, inputs), results)
        << name;
  }
}

TEST(TopK, OfALongRowIsTheStartOfTheSortedRow) {
  for (const DataType dtype : {float32, int64}) {
    for (const uint64_t limit : {2, 1000}) {
      const Doubles x = whole_numbers(1001, limit, limit);
      for (const int largest : {0, 1}) {
        Ints order(x.size());
        std::iota(order.begin(), order.end(), 0);
        std::ranges::stable_sort(order, {}, [&](int64_t i) { return largest ? -x[i] : x[i]; });
        order.resize(7);
        Doubles values;
        std::ranges::transform(order, std::back_inserter(values), [&](int64_t i) { return x[i]; });
        expect_outputs({"TopK",
                        {{"largest", largest}},
                        {row_of(dtype, x), row_of(int64, {7})},
                        {row_of(dtype, values), Tensor::vector(order)}});
      }
    }
  }
}

TEST(ArgMax, FindsTheFirstExtremeOrNanAnywhereInALongRow) {
  for (const int place : {0, 63, 64, 130, 191}) {
    for (const double extreme : {9.0, std::nan("")}) {
      Doubles x = whole_numbers(192, 9, 1);
      x[place] = x.back() = extreme;
      EXPECT_EQ(run("ArgMax", {row_of(float32, x)}), Doubles{1.0 * place});
    }
  }
}

TEST(WideProducts, MatchPlainLoopsAtEveryEdgeOfATile) {
  for (const auto& [m, n, k] : std::vector<std::array<int64_t, 3>>{
           {1, 64, 5}, {2, 33, 130}, {7, 1, 9}, {13, 7, 3}, {6, 47, 1}, {197, 37, 131}}) {
    const Doubles a = whole_numbers(m * k, 9, 1);
    const Doubles b = whole_numbers(k * n, 9, 2);
    Doubles plain(m * n);
    Doubles transposed(m * n);
    for (int64_t i = 0; i < m * n * k; ++i) {
      const int64_t row = i / k / n;
      const int64_t column = i / k % n;
      plain[i / k] += a[row * k + i % k] * b[i % k * n + column];
      transposed[i / k] += a[i % k * m + row] * b[column * k + i % k];
    }
    const auto matrices = [&](DataType dtype, const Shape& left, const Shape& right) {
      return std::vector{tensor_of(dtype, left, a), tensor_of(dtype, right, b)};
    };
    const std::array inputs = {matrices(float64, {m, k}, {k, n}), matrices(int64, {m, k}, {k, n}),
                               matrices(float64, {k, m}, {n, k})};
    on_every_vector_width([&] {
      EXPECT_EQ(run("MatMul", inputs[0]), plain);
      EXPECT_EQ(run("MatMul", inputs[1]), plain);
      EXPECT_EQ(run("Gemm", inputs[2], {{"transA", 1}, {"transB", 1}}), transposed);
    });
  }
}

TEST(NonMaxSuppression, ComparesWithEveryChosenBoxHoweverMany) {
  // Boxes in a row, and then each of them again with a lower score.
  constexpr int64_t distinct = 70;
  Doubles boxes;
  Doubles scores;
  Doubles chosen;
  for (int64_t i = 0; i < 2 * distinct; ++i) {
    const double left = 2.0 * (i % distinct);
    boxes.insert(boxes.end(), {0, left, 1, left + 1});
    scores.push_back(1000.0 - i);
    if (i < distinct) chosen.insert(chosen.end(), {0, 0, 1.0 * i});
  }
  const std::vector inputs = {tensor_of(float32, {1, 2 * distinct, 4}, boxes),
                              tensor_of(float32, {1, 1, 2 * distinct}, scores),
                              row_of(int64, {100}), row_of(float32, {0.5})};
  on_every_vector_width([&] { EXPECT_EQ(run("NonMaxSuppression", inputs), chosen); });
}

}  // namespace
}  // namespace mi::testing
