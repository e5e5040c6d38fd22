#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <functional>
#include <limits>
#include <numeric>

#include "gemm/packed_index.h"
#include "mi/core/arithmetic.h"
#include "mi/core/convert.h"
#include "mi/kernels/for_each_tap.h"
#include "mi/kernels/kernel_set.h"
#include "mi/kernels/scalar_formulas.h"

namespace mi::kernels {
namespace {

/// The sums of up to one panel of output columns.
using Sums = std::array<double, panel_width>;

/// Stores `count` sums at `output[index]`, the first of them being in `column`.
void finish(const Sums& sums, int64_t count, const Epilogue& epilogue, int64_t column,
            int64_t index, float* output) {
  for (int64_t i = 0; i < count; ++i) {
    double sum = sums[i];
    if (epilogue.bias != nullptr) sum += epilogue.bias[column + i];
    if (epilogue.residual != nullptr) sum += epilogue.residual[index + i];
    output[index + i] = static_cast<float>(apply(epilogue.activation, sum));
  }
}

void accumulate(Sums& sums, int64_t count, double a, const float* b, int64_t b_step) {
  for (int64_t i = 0; i < count; ++i) {
    sums[i] += a * b[i * b_step];
  }
}

void multiply_panel(const Gemm& problem, BatchOffsets at, int64_t row, int64_t column) {
  const int64_t count = std::min(panel_width, problem.n - column);
  const int64_t b_step = problem.b.layout == Layout::transposed ? problem.b.stride : 1;
  Sums sums{};
  std::array<float, panel_width> widened{};
  for (int64_t k = 0; k < problem.k; ++k) {
    const float a = problem.a.data[at.a + element_index(problem.a, problem.m, row, k)];
    const float* b = problem.b.data + at.b + element_index(problem.b, problem.k, k, column);
    if (problem.b.has_halves()) {
      convert(problem.b.element == Element::float16 ? DataType::float16 : DataType::bfloat16, b,
              DataType::float32, widened.data(), count);
      b = widened.data();
    }
    accumulate(sums, count, a, b, b_step);
  }
  finish(sums, count, problem.epilogue, column, at.c + row * problem.c_stride + column, problem.c);
}

void convolve_pixel(const Convolution& problem, int64_t pixel) {
  const Filter& filter = problem.filter;
  const int64_t inputs = filter.group_inputs();
  const int64_t outputs = filter.group_outputs();
  for (int64_t group = 0; group < filter.groups; ++group) {
    for (int64_t first = 0; first < outputs; first += panel_width) {
      const int64_t count = std::min(panel_width, outputs - first);
      const int64_t channel = group * outputs + first;
      Sums sums{};
      for_each_tap(problem.window, pixel, [&](int64_t tap, int64_t source) {
        const float* x = problem.input + source * filter.input_channels + group * inputs;
        const float* weights = problem.weights + filter_index(filter, channel, 0, tap);
        for (int64_t input = 0; input < inputs; ++input) {
          accumulate(sums, count, x[input], weights + input * panel_width, 1);
        }
      });
      finish(sums, count, problem.epilogue, channel, pixel * filter.output_channels + channel,
             problem.output);
    }
  }
}

float pool_element(const Pooling& problem, int64_t pixel, int64_t channel) {
  const Binary fold = problem.kind == Pooling::Kind::max ? Binary::max : Binary::add;
  double result = identity_of(fold);
  int64_t taps = 0;
  for_each_tap(problem.window, pixel, [&](int64_t, int64_t source) {
    result = apply(fold, result, problem.input[source * problem.channels + channel]);
    ++taps;
  });
  if (problem.kind == Pooling::Kind::max) return static_cast<float>(result);
  if (problem.kind != Pooling::Kind::average) taps = taps_with_padding(problem.window, pixel);
  return static_cast<float>(result / static_cast<double>(std::max<int64_t>(taps, 1)));
}

/// `weights` has room for each key.
void attend_query(const HeadAttention& problem, int64_t query, std::span<double> weights) {
  const auto [begin, end] = problem.visible[query];
  double largest = -std::numeric_limits<double>::infinity();
  for (int64_t key = begin; key < end; ++key) {
    const float* const elements = problem.query.row(query);
    const double product =
        std::inner_product(elements, elements + problem.key_size, problem.key.row(key), 0.0,
                           std::plus<>(), std::multiplies<double>());
    const float bias = problem.bias.data != nullptr ? problem.bias.row(query)[key] : 0;
    weights[key] = problem.scale * product + bias;
    largest = std::max(largest, weights[key]);
  }
  double total = 0;
  for (int64_t key = begin; key < end; ++key) {
    weights[key] = std::exp(weights[key] - largest);
    total += weights[key];
  }
  for (int64_t column = 0; column < problem.value_size; ++column) {
    double sum = 0;
    for (int64_t key = begin; key < end; ++key) {
      sum += weights[key] * problem.value.row(key)[column];
    }
    problem.output.row(query)[column] = static_cast<float>(sum / total);
  }
}

double sum_of_powers(const float* x, int64_t count, double largest) {
  double sum = 0;
  for (int64_t i = 0; i < count; ++i) {
    sum += std::exp(x[i] - largest);
  }
  return sum;
}

class Reference final : public KernelSet {
 public:
  std::string_view name() const override { return "cpu"; }

  void gemm(const Gemm& problem, const Resources& resources) const override {
    const int64_t panels = ceil_div(problem.n, panel_width);
    const int64_t products = std::max<int64_t>(std::ssize(problem.batch), 1);
    resources.pool.for_ranges(
        products * panels, problem.m * problem.k, [&](int64_t begin, int64_t end) {
          for (int64_t item = begin; item < end; ++item) {
            const BatchOffsets at =
                problem.batch.empty() ? BatchOffsets() : problem.batch[item / panels];
            for (int64_t row = 0; row < problem.m; ++row) {
              multiply_panel(problem, at, row, item % panels * panel_width);
            }
          }
        });
  }

  void convolve(const Convolution& problem, const Resources& resources) const override {
    const int64_t pixels = problem.batch * problem.window.output_pixels();
    resources.pool.for_ranges(pixels, packed_size(problem.filter), [&](int64_t begin, int64_t end) {
      for (int64_t pixel = begin; pixel < end; ++pixel) {
        convolve_pixel(problem, pixel);
      }
    });
  }

  void pool(const Pooling& problem, const Resources&) const override {
    for (int64_t pixel = 0; pixel < problem.batch * problem.window.output_pixels(); ++pixel) {
      for (int64_t channel = 0; channel < problem.channels; ++channel) {
        problem.output[pixel * problem.channels + channel] = pool_element(problem, pixel, channel);
      }
    }
  }

  void attend(const HeadAttention& problem, Workspace& workspace) const override {
    const Workspace::Scope scope(workspace);
    const auto weights = workspace.take<double>(problem.keys);
    for (int64_t query = 0; query < problem.queries; ++query) {
      attend_query(problem, query, weights);
    }
  }

  void unary(Unary function, const float* x, float* y, int64_t count) const override {
    for (int64_t i = 0; i < count; ++i) {
      y[i] = static_cast<float>(apply(function, x[i]));
    }
  }

  void binary(Binary function, Operand a, Operand b, float* y, int64_t count) const override {
    for (int64_t i = 0; i < count; ++i) {
      y[i] =
          static_cast<float>(apply(function, a.data[a.repeats ? 0 : i], b.data[b.repeats ? 0 : i]));
    }
  }

  void softmax(const float* x, float* y, int64_t count) const override {
    const double largest = reduce(Binary::max, x, count);
    const double sum = sum_of_powers(x, count, largest);
    for (int64_t i = 0; i < count; ++i) {
      y[i] = static_cast<float>(std::exp(x[i] - largest) / sum);
    }
  }

  void log_softmax(const float* x, float* y, int64_t count) const override {
    const double largest = reduce(Binary::max, x, count);
    const double logarithm = std::log(sum_of_powers(x, count, largest));
    for (int64_t i = 0; i < count; ++i) {
      y[i] = static_cast<float>(x[i] - largest - logarithm);
    }
  }

  RowStatistics normalize(const Normalization& how, const float* x, float* y,
                          int64_t count) const override {
    const auto length = static_cast<double>(count);
    const double mean = how.centered ? fold(Binary::add, x, count) / length : 0;
    double squares = 0;
    for (int64_t i = 0; i < count; ++i) {
      squares += (x[i] - mean) * (x[i] - mean);
    }
    const double inverse = 1 / std::sqrt(squares / length + how.epsilon);
    for (int64_t i = 0; i < count; ++i) {
      const double scaled = (x[i] - mean) * inverse * (how.scale != nullptr ? how.scale[i] : 1);
      y[i] = static_cast<float>(scaled + (how.bias != nullptr ? how.bias[i] : 0));
    }
    return {static_cast<float>(mean), static_cast<float>(inverse)};
  }

  float reduce(Binary function, const float* x, int64_t count) const override {
    return static_cast<float>(fold(function, x, count));
  }

  void transpose(int64_t rows, int64_t columns, const float* x, int64_t x_stride, float* y,
                 int64_t y_stride) const override {
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t column = 0; column < columns; ++column) {
        std::memcpy(y + column * y_stride + row, x + row * x_stride + column, sizeof(float));
      }
    }
  }

 private:
  static double fold(Binary function, const float* x, int64_t count) {
    double result = identity_of(function);
    for (int64_t i = 0; i < count; ++i) {
      result = apply(function, result, x[i]);
    }
    return result;
  }
};

}  // namespace

const KernelSet& reference_kernels() {
  static const Reference kernels;
  return kernels;
}

}  // namespace mi::kernels
