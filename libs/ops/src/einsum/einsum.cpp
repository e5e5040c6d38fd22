// Einsum multiplies its operands two at a time, in an order that it chooses from their sizes. Each
// step is one batched matrix product, and sums over every axis that no later step needs.

#include <algorithm>
#include <array>
#include <numeric>

#include "einsum/order.h"
#include "mi/kernels/strided_copy.h"
#include "mi/ops/arithmetic.h"
#include "mi/ops/operator.h"

namespace mi {
namespace {

using kernels::Layout;

/// A tensor whose axes go by their labels. It has none of size 1, which is how it broadcasts.
template <class T>
struct Operand {
  const T* data;
  LabelSet labels;
  PerLabel strides{};
};

Shape joined(const Shape& a, const Shape& b, const Shape& c = {}) {
  Shape all = a;
  for (const Shape* part : {&b, &c}) {
    for (const int64_t label : *part) {
      all.push_back(label);
    }
  }
  return all;
}

template <class T>
class Contraction {
 public:
  explicit Contraction(Call& call) : call_(call), equation_(call.prepared<EinsumEquation>()) {}

  void run() {
    Tensor& output = call_.output(0);
    Shape order;
    const Shape labels = equation_.output.labels(output.rank());
    for (int axis = 0; axis < output.rank(); ++axis) {
      if (output.dim(axis) != 1) order.push_back(labels[axis]);
    }
    const std::span<Operand<T>> operands = call_.scratch<Operand<T>>(call_.input_count());
    const std::span<LabelSet> label_sets = call_.scratch<LabelSet>(call_.input_count());
    for (size_t slot = 0; slot < operands.size(); ++slot) {
      operands[slot] = input(slot);
      label_sets[slot] = operands[slot].labels;
    }

    for (ContractionOrder steps(label_sets, set_of(order), sizes_); steps.operands_left() > 1;) {
      const auto [first, second, needed, spanned] = steps.next();
      const Operand<T> b = sum_out(operands[second], needed | operands[first].labels);
      operands[first] = multiply(sum_out(operands[first], needed | b.labels), b, needed,
                                 steps.operands_left() == 1 ? &order : nullptr);
      operands[second] = operands[steps.operands_left()];
    }
    const Operand<T> result = sum_out(operands[0], set_of(order));
    if (result.data != output.data<T>()) copy(result, order, output.mutable_data<T>());
  }

 private:
  /// A label that is there twice steps along the diagonal.
  Operand<T> input(size_t slot) {
    const Tensor& tensor = call_.input(slot);
    const Shape labels = equation_.inputs[slot].labels(tensor.rank());
    const Shape strides = tensor.shape().strides();
    Operand<T> operand = {tensor.data<T>()};
    for (int axis = 0; axis < tensor.rank(); ++axis) {
      if (tensor.dim(axis) == 1) continue;
      sizes_[labels[axis]] = tensor.dim(axis);
      operand.labels.set(labels[axis]);
      operand.strides[labels[axis]] += strides[axis];
    }
    return operand;
  }

  static Shape pick(const PerLabel& values, const Shape& order) {
    Shape picked;
    for (const int64_t label : order) {
      picked.push_back(values[label]);
    }
    return picked;
  }

  int64_t count(const Shape& order) const {
    const Result<Shape> shape = Shape::checked(pick(sizes_, order).dims());
    if (!shape.ok()) throw std::bad_alloc();
    return shape->element_count();
  }

  /// Some of an operand's labels in the order that its memory has them, which often saves a copy.
  static Shape in_memory_order(const Operand<T>& operand, const LabelSet& labels) {
    std::array<int64_t, label_count> order;
    auto* end = order.data();
    for (int label = 0; label < label_count; ++label) {
      if (labels[label]) *end++ = label;
    }
    std::sort(order.data(), end,
              [&](int64_t a, int64_t b) { return operand.strides[a] > operand.strides[b]; });
    return Shape(std::span<const int64_t>(order.data(), end));
  }

  Operand<T> dense(const T* data, const Shape& order) const {
    Operand<T> operand = {data, set_of(order)};
    const Shape strides = pick(sizes_, order).strides();
    for (int axis = 0; axis < order.rank(); ++axis) {
      operand.strides[order[axis]] = strides[axis];
    }
    return operand;
  }

  bool is_dense(const Operand<T>& operand, const Shape& order) const {
    return pick(operand.strides, order) == pick(sizes_, order).strides();
  }

  void copy(const Operand<T>& operand, const Shape& order, T* destination) const {
    const Shape shape = pick(sizes_, order);
    kernels::copy(
        {shape, sizeof(T), reinterpret_cast<const std::byte*>(operand.data),
         pick(operand.strides, order), reinterpret_cast<std::byte*>(destination), shape.strides()},
        call_.kernels(), call_.pool());
  }

  const T* arrange(const Operand<T>& operand, const Shape& order) {
    if (is_dense(operand, order)) return operand.data;
    T* arranged = call_.scratch<T>(count(order)).data();
    copy(operand, order, arranged);
    return arranged;
  }

  /// The operand as a dense batch of matrices, plain or transposed.
  MatrixOf<T> matrices(const Operand<T>& operand, const Shape& batch, const Shape& rows,
                       const Shape& columns) {
    const Shape plain = joined(batch, rows, columns);
    if (!is_dense(operand, plain) && is_dense(operand, joined(batch, columns, rows))) {
      return {operand.data, count(rows), Layout::transposed};
    }
    return {arrange(operand, plain), count(columns)};
  }

  Operand<T> sum_out(const Operand<T>& operand, const LabelSet& needed) {
    if ((operand.labels & ~needed).none()) return operand;
    const Shape kept = in_memory_order(operand, operand.labels & needed);
    const Shape summed = in_memory_order(operand, operand.labels & ~needed);
    const int64_t length = count(summed);
    const T* rows = arrange(operand, joined(kept, summed));
    T* sums = call_.scratch<T>(count(kept)).data();
    call_.pool().for_ranges(count(kept), length, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) {
        if constexpr (std::is_floating_point_v<T>) {
          sums[row] = Arithmetic(call_).sum(rows + row * length, length);
        } else {
          sums[row] = std::accumulate(rows + row * length, rows + (row + 1) * length, T{0});
        }
      }
    });
    return dense(sums, kept);
  }

  /// Goes straight to the output if the product has its axes in `output_order`.
  Operand<T> multiply(const Operand<T>& a, const Operand<T>& b, const LabelSet& needed,
                      const Shape* output_order) {
    const Shape batch = in_memory_order(a, a.labels & b.labels & needed);
    const Shape inner = in_memory_order(a, a.labels & b.labels & ~needed);
    const Shape rows = in_memory_order(a, a.labels & ~b.labels);
    const Shape columns = in_memory_order(b, b.labels & ~a.labels);
    const Shape order = joined(batch, rows, columns);
    T* c = output_order && order == *output_order ? call_.output(0).template mutable_data<T>()
                                                  : call_.scratch<T>(count(order)).data();
    multiply_batch({count(rows), count(columns), count(inner), matrices(a, batch, rows, inner),
                    matrices(b, batch, inner, columns), c, count(columns)},
                   count(batch));
    return dense(c, order);
  }

  void multiply_batch(GemmOf<T> product, int64_t batch) {
    const int64_t k = product.k;
    if (product.m == 1 && product.n == 1) {
      // A matrix kernel would spend all its time setting up.
      call_.pool().for_ranges(batch, k, [&](int64_t begin, int64_t end) {
        for (int64_t i = begin; i < end; ++i) {
          using Sum = std::conditional_t<std::is_floating_point_v<T>, double, T>;
          const T* a = product.a.data + i * k;
          product.c[i] = std::transform_reduce(a, a + k, product.b.data + i * k, Sum{0});
        }
      });
      return;
    }
    const auto offsets = call_.scratch<kernels::BatchOffsets>(batch);
    for (int64_t i = 0; i < batch; ++i) {
      offsets[i] = {i * product.m * k, i * k * product.n, i * product.m * product.n};
    }
    product.batch = offsets;
    Arithmetic(call_).multiply(product);
  }

  Call& call_;
  const EinsumEquation& equation_;
  PerLabel sizes_{};
};

Status einsum(Call& call) {
  Tensor& output = call.output(0);
  const auto is_empty = [](const Tensor* input) { return input->size() == 0; };
  if (std::ranges::any_of(call.operands().inputs, is_empty)) {
    std::ranges::fill_n(output.mutable_data(), output.byte_size(), std::byte{0});
    return {};
  }
  // Unsigned arithmetic wraps around to the right signed results.
  const DataType dtype = is_integer(output.dtype()) ? DataType::uint64 : output.dtype();
  return dispatch<float, double, uint64_t>(dtype, [&]<class T>(T) {
    Contraction<T>(call).run();
    return Status();
  });
}

using LabelSizes = std::array<Dim, label_count>;

/// Checks one operand, broadcasts its sizes into `sizes` and gives the labels that `Operand` has.
Result<LabelSet> measure(const Term& term, const Dims& shape, LabelSizes& sizes) {
  if (!term.fits(std::ssize(shape))) return invalid("its term does not fit the shape {}", shape);
  const Shape labels = term.labels(std::ssize(shape));
  LabelSet kept;
  for (int axis = 0; axis < labels.rank(); ++axis) {
    const Dim& first = shape[std::ranges::find(labels, labels[axis]) - labels.begin()];
    const std::optional<Dim> size = broadcast(sizes[labels[axis]], shape[axis]);
    if (!size || !may_equal(first, shape[axis])) {
      return invalid("axis {} of {} has a label whose size is {}", axis, shape,
                     sizes[labels[axis]]);
    }
    sizes[labels[axis]] = *size;
    if (shape[axis] != 1) kept.set(labels[axis]);
  }
  return kept;
}

/// Follows the steps of the forward.
Result<Dim> count_flops(std::vector<LabelSet> operands, const LabelSet& output,
                        const LabelSizes& sizes) {
  constexpr int64_t typical_size = 64;
  PerLabel numbers;
  std::ranges::transform(sizes, numbers.begin(), [](const Dim& size) {
    return size.is_number() ? size.number() : typical_size;
  });
  Dim flops;
  for (ContractionOrder steps(operands, output, numbers); steps.operands_left() > 1;) {
    const auto [first, second, needed, spanned] = steps.next();
    if ((spanned & needed).count() > max_rank) {
      return unsupported("a product has over {} axes", max_rank);
    }
    Dim step = 2;
    for (int label = 0; label < label_count; ++label) {
      if (spanned[label]) step = step * sizes[label];
    }
    flops = flops + step;
  }
  return flops;
}

Result<EinsumEquation> equation_of(const Attributes& attributes) {
  return EinsumEquation::parse(attributes.text("equation")).context("in the equation");
}

Status infer_einsum(Inference& node) {
  MI_ASSIGN(const EinsumEquation equation, equation_of(node.attributes()));
  if (equation.inputs.size() != node.input_count()) {
    return invalid("the equation has {} terms for {} inputs", equation.inputs.size(),
                   node.input_count());
  }
  LabelSizes sizes;
  sizes.fill(1);
  std::vector<LabelSet> inputs;
  int64_t unnamed = 0;
  for (size_t slot = 0; slot < node.input_count(); ++slot) {
    const Term& term = equation.inputs[slot];
    MI_ASSIGN(inputs.emplace_back(),
              measure(term, node.shape(slot), sizes).context("input {}", slot));
    unnamed = std::max(unnamed, node.rank(slot) - term.letters.rank());
  }
  const int64_t rank =
      equation.output.letters.rank() + (equation.output.ellipsis < 0 ? 0 : unnamed);
  if (rank > max_rank) return invalid("the output would have over {} axes", max_rank);

  const Shape labels = equation.output.labels(rank);
  Dims shape;
  for (const int64_t label : labels) {
    shape.push_back(sizes[label]);
  }
  MI_ASSIGN(const Dim flops, count_flops(inputs, set_of(labels), sizes));
  node.set_shape(0, shape);
  node.set_flops(flops);
  return {};
}

Result<Prepared> prepare_einsum(const Preparation& node) {
  MI_ASSIGN(EinsumEquation equation, equation_of(node.attributes));
  return Prepared(std::make_shared<EinsumEquation>(std::move(equation)));
}

/// A letter for each axis. Those of an ellipsis are numbered from the end.
std::string axis_letters(std::string_view term, int64_t rank) {
  std::string labels(term);
  std::erase(labels, ' ');
  const size_t dots = labels.find("...");
  if (dots == std::string::npos) return labels;
  labels.erase(dots, 3);
  for (char number = 1; std::ssize(labels) < rank; ++number) {
    labels.insert(dots, 1, number);
  }
  return labels;
}

batching::Answer einsum_batch_axis(const batching::Question& node) {
  const std::string_view equation = node.attributes.text("equation");
  const size_t arrow = equation.find("->");
  if (arrow == std::string_view::npos) return {};
  const std::vector<std::string_view> terms = split(equation.substr(0, arrow), ',');
  const char label = axis_letters(terms[node.input], node.rank())[node.axis];
  const size_t axis = axis_letters(equation.substr(arrow + 2), node.output_rank).find(label);
  return batching::answer_if(axis != std::string::npos, static_cast<int64_t>(axis));
}

MI_REGISTER_OPERATOR({
    .name = "Einsum",
    .signature = "(inputs: T...) -> (output: T)",
    .types = "T: float32 float64 int64 uint64",
    .attributes = "equation: string",
    .infer = infer_einsum,
    .forward = einsum,
    .prepare = prepare_einsum,
    .traits = {.batch = {.axis = einsum_batch_axis}},
});

}  // namespace
}  // namespace mi
