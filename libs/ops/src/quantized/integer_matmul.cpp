// NumPy's matrix product on 8-bit operands. A's scales and zero points may differ from row to row,
// and B's from column to column.

#include <algorithm>

#include "nn/batch_rules.h"
#include "quantized/centering.h"
#include "quantized/parameters.h"
#include "quantized/rounding.h"

namespace mi {
namespace {

/// Where an operator has its operands. Each one's zero point and scale have slots of their own.
struct Slots {
  size_t a;
  size_t a_zero_point;
  size_t b;
  size_t b_zero_point;
};

constexpr Slots integer_slots = {.a = 0, .a_zero_point = 2, .b = 1, .b_zero_point = 3};
constexpr Slots qlinear_slots = {.a = 0, .a_zero_point = 2, .b = 3, .b_zero_point = 5};
constexpr size_t a_scale_slot = 1;
constexpr size_t b_scale_slot = 4;
constexpr size_t y_scale_slot = 6;
constexpr size_t y_zero_point_slot = 7;

enum class Side { left, right };

/// An operand as a batch of matrices, each a number of lines: rows on the left, else columns.
struct Factor {
  Factor(const Tensor& operand, Side side) : tensor(operand), is_left(side == Side::left) {
    const bool is_vector = operand.rank() == 1;
    batch = operand.shape().slice(0, is_vector ? 0 : operand.rank() - 2);
    lines = is_vector ? 1 : operand.dim(is_left ? -2 : -1);
    depth = operand.dim(is_left || is_vector ? -1 : -2);
  }

  int64_t all_lines() const { return batch.element_count() * lines; }

  /// Which matrix broadcasts to `index` of a batch with as many axes or more.
  int64_t matrix_at(const Shape& index) const { return offset_in(batch, index); }

  /// Gives each line of each matrix its element of a parameter.
  void spread(const Tensor& parameter, std::span<float> values) const {
    if (parameter.size() <= 1) {
      if (!values.empty()) std::ranges::fill(values, parameter_value(parameter));
      return;
    }
    const Shape& shape = parameter.shape();
    const Shape own_batch = shape.slice(0, std::max(shape.rank() - 2, 0));
    const int64_t own_lines = shape.product(own_batch.rank(), shape.rank());
    Shape index = Shape::filled(batch.rank(), 0);
    for (size_t first = 0; first < values.size(); first += lines, advance(index, batch)) {
      const std::span<float> matrix = values.subspan(first, lines);
      const int64_t offset = offset_in(own_batch, index) * own_lines;
      if (own_lines == 1) {
        std::ranges::fill(matrix, parameter_value(parameter, offset));
      } else {
        to_floats(parameter, offset, matrix);
      }
    }
  }

  /// Takes `all_lines() * kernels::padded_depth(depth)` values.
  void center(const float* zero_points, int16_t* centered) const {
    for (int64_t line = 0; line < all_lines(); line += lines) {
      center_lines(tensor, {line * depth, lines, depth, !is_left}, zero_points + line,
                   centered + line * kernels::padded_depth(depth));
    }
  }

  static int64_t offset_in(const Shape& shape, const Shape& index) {
    int64_t offset = 0;
    for (int axis = -shape.rank(); axis < 0; ++axis) {
      offset = offset * shape[axis] + (shape[axis] == 1 ? 0 : index[axis]);
    }
    return offset;
  }

  const Tensor& tensor;
  bool is_left;
  Shape batch;
  int64_t lines;
  int64_t depth;
};

/// Refuses a scale or zero point that is not one number, a list with one for each line, or of the
/// operand's shape with 1 for the axis that is summed over and for any other.
Status check_line_parameter(const Inference& node, size_t slot, size_t operand, Side side) {
  if (!node.has_input(slot) || may_equal(product(node.shape(slot)), 1)) return {};
  Dims full = node.shape(operand);
  Dims found = node.shape(slot);
  const bool is_left = side == Side::left;
  if (found.size() == 1 && is_left) found.emplace_back(1);
  full[full.size() - (is_left || full.size() == 1 ? 1 : 2)] = 1;
  const auto fits = [](const Dim& a, const Dim& b) { return may_equal(a, 1) || may_equal(a, b); };
  if (found.size() <= full.size() &&
      std::equal(found.rbegin(), found.rend(), full.rbegin(), fits)) {
    return {};
  }
  return invalid("input {} has shape {}, which does not give each {} of {} one number", slot,
                 node.shape(slot), is_left ? "row" : "column", node.shape(operand));
}

Status infer_product(Inference& node, const Slots& slots) {
  const Dims& a = node.shape(slots.a);
  const Dims& b = node.shape(slots.b);
  if (a.empty() || b.empty() || !may_equal(a.back(), b[b.size() == 1 ? 0 : b.size() - 2])) {
    return invalid("cannot multiply shapes {} and {}", a, b);
  }
  const auto batch_of = [](const Dims& shape) {
    return Dims(shape.begin(), shape.end() - std::min<int64_t>(std::ssize(shape), 2));
  };
  MI_ASSIGN(Dims shape, broadcast(batch_of(a), batch_of(b)));
  if (a.size() > 1) shape.push_back(a[a.size() - 2]);
  if (b.size() > 1) shape.push_back(b.back());
  node.set_flops(product(shape) * a.back() * 2);
  node.set_shape(0, std::move(shape));
  MI_TRY(check_line_parameter(node, slots.a_zero_point, slots.a, Side::left));
  return check_line_parameter(node, slots.b_zero_point, slots.b, Side::right);
}

/// B as the product needs it, or undefined if it is not constant.
Result<Prepared> prepare_product(const Preparation& node, const Slots& slots) {
  auto centered = std::make_shared<Tensor>();
  const Tensor& b = node.constants[slots.b];
  // An absent zero point cannot be told from one that is computed, unless the list ends before it.
  const bool has_zero_point = slots.b_zero_point < node.constants.size();
  const Tensor zero_point = has_zero_point ? node.constants[slots.b_zero_point] : Tensor();
  if (b.rank() != 2 || b.size() == 0 || has_zero_point != zero_point.defined()) return centered;
  // The rule has not seen the zero point yet if A's rank is unknown.
  const bool is_plain =
      zero_point.rank() <= 1 && (zero_point.size() == 1 || zero_point.size() == b.dim(1));
  if (has_zero_point && !is_plain) return centered;
  const Factor factor(b, Side::right);
  std::vector<float> zero_points(factor.lines);
  factor.spread(zero_point, zero_points);
  const int64_t depth = kernels::padded_depth(factor.depth);
  std::vector<int16_t> lines(factor.lines * depth);
  factor.center(zero_points.data(), lines.data());
  MI_ASSIGN(*centered,
            Tensor::allocate(DataType::int16, {kernels::packed_lines_size(factor.lines, depth)}));
  kernels::pack_lines(lines.data(), factor.lines, depth, centered->mutable_data<int16_t>());
  return centered;
}

std::span<const float> per_line(Call& call, const Factor& factor, size_t slot) {
  const std::span<float> values = call.scratch<float>(factor.all_lines());
  factor.spread(call.input(slot), values);
  return values;
}

const int16_t* centered(Call& call, const Factor& factor, size_t zero_point_slot) {
  const std::span<int16_t> values =
      call.scratch<int16_t>(factor.all_lines() * kernels::padded_depth(factor.depth));
  factor.center(per_line(call, factor, zero_point_slot).data(), values.data());
  return values.data();
}

/// One product of a batch, which has just been computed.
struct Block {
  int64_t first_row;     ///< Among all the lines of A.
  int64_t first_column;  ///< Among all the lines of B.
  int64_t rows;
  int64_t first_sum;
};

void multiply_batch(Call& call, const Slots& slots, int32_t* sums,
                    FunctionRef<void(const Block&)> finish) {
  const Factor a(call.input(slots.a), Side::left);
  const Factor b(call.input(slots.b), Side::right);
  const auto& constant_b = call.prepared<Tensor>();
  const int16_t* a_lines = centered(call, a, slots.a_zero_point);
  const int16_t* b_lines =
      constant_b.defined() ? constant_b.data<int16_t>() : centered(call, b, slots.b_zero_point);
  const int64_t depth = kernels::padded_depth(a.depth);
  // Against a single matrix, the whole batch of A is one tall matrix.
  const int64_t rows = b.batch.element_count() == 1 ? a.all_lines() : a.lines;
  const Shape batch = call.output(0).shape().slice(0, std::max(a.batch.rank(), b.batch.rank()));
  Shape index = Shape::filled(batch.rank(), 0);
  for (int64_t done = 0; done < call.output(0).size(); done += rows * b.lines) {
    const Block block{a.matrix_at(index) * a.lines, b.matrix_at(index) * b.lines, rows, done};
    reduced_kernels(call.kernels())
        .run(kernels::IntegerGemm{rows, b.lines, depth, a_lines + block.first_row * depth,
                                  b_lines + block.first_column * depth, sums + done, b.lines,
                                  constant_b.defined()},
             call.resources());
    finish(block);
    advance(index, batch);
  }
}

Status matmul_integer(Call& call) {
  multiply_batch(call, integer_slots, call.output(0).mutable_data<int32_t>(), [](const Block&) {});
  return {};
}

MI_REGISTER_OPERATOR({
    .name = "MatMulInteger",
    .signature = "(a: A, b: B, a_zero_point: A?, b_zero_point: B?) -> (y: int32)",
    .types = "A: uint8 int8; B: uint8 int8",
    .infer = [](Inference& node) { return infer_product(node, integer_slots); },
    .forward = matmul_integer,
    .prepare = [](const Preparation& node) { return prepare_product(node, integer_slots); },
    .traits = {.batch = {.axis = batching::matrix_product<0, 1>}},
});

Status infer_qlinear_matmul(Inference& node) {
  MI_TRY(infer_product(node, qlinear_slots));
  MI_TRY(check_line_parameter(node, a_scale_slot, qlinear_slots.a, Side::left));
  MI_TRY(check_line_parameter(node, b_scale_slot, qlinear_slots.b, Side::right));
  MI_TRY(check_parameter(node, y_scale_slot, "y_scale"));
  return check_parameter(node, y_zero_point_slot, "y_zero_point");
}

Status qlinear_matmul(Call& call) {
  const Factor a(call.input(qlinear_slots.a), Side::left);
  const Factor b(call.input(qlinear_slots.b), Side::right);
  const float* a_scales = per_line(call, a, a_scale_slot).data();
  const float* b_scales = per_line(call, b, b_scale_slot).data();
  const float y_scale = parameter_value(call.input(y_scale_slot));
  const float zero_point = parameter_value(call.input(y_zero_point_slot));
  Tensor& y = call.output(0);
  const IntegerRange range(y.dtype());
  int32_t* sums = call.scratch<int32_t>(y.size()).data();
  multiply_batch(call, qlinear_slots, sums, [&](const Block& block) {
    call.pool().for_ranges(block.rows, b.lines, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) {
        const int64_t first = block.first_sum + row * b.lines;
        const float a_scale = a_scales[block.first_row + row];
        const int32_t* const own = sums + first;
        const float* const scales = b_scales + block.first_column;
        uint8_t* const bytes = y.mutable_data<uint8_t>() + first;
        vectorized_for(b.lines, [=](int64_t i) {
          const float scale = a_scale * scales[i] / y_scale;
          bytes[i] = range.quantize(static_cast<float>(own[i]) * scale, zero_point);
        });
      }
    });
  });
  return {};
}

MI_REGISTER_OPERATOR({
    .name = "QLinearMatMul",
    .signature = "(a: A, a_scale: float32, a_zero_point: A, b: B, b_scale: float32, "
                 "b_zero_point: B, y_scale: float32, y_zero_point: Y) -> (y: Y)",
    .types = "A: uint8 int8; B: uint8 int8; Y: uint8 int8",
    .infer = infer_qlinear_matmul,
    .forward = qlinear_matmul,
    .prepare = [](const Preparation& node) { return prepare_product(node, qlinear_slots); },
    .traits = {.batch = {.axis = batching::matrix_product<0, 3>}},
});

}  // namespace
}  // namespace mi
