// MatMul, Gemm and Einsum. Their operands are used where they lie, by strides.

#include <algorithm>

#include "mi/ops/broadcasting.h"
#include "mi/ops/einsum_equation.h"
#include "products/multiply.h"

namespace mi::cuda {
namespace {

/// One loop of a contraction. An array that it does not run over has a stride of zero.
struct Loop {
  int64_t size = 1;
  int64_t a = 0;
  int64_t b = 0;
  int64_t c = 0;
};

/// Takes the loops that pass the test and continue each other in all three arrays, as one.
Loop take_loops(std::vector<Loop>& loops, bool (*test)(const Loop&)) {
  Loop joined;
  for (auto loop = loops.begin(); loop != loops.end();) {
    const auto& [size, a, b, c] = joined;
    const bool continues = loop->a == size * a && loop->b == size * b && loop->c == size * c;
    if (!test(*loop) || (size > 1 && !continues)) {
      ++loop;
      continue;
    }
    joined = size > 1 ? Loop{size * loop->size, a, b, c} : *loop;
    loop = loops.erase(loop);
  }
  return joined;
}

/// C += A B over the loops, which are innermost first. What is not M, N or K becomes the batch.
Result<Product> describe_contraction(Step& step, std::vector<Loop> loops) {
  std::erase_if(loops, [](const Loop& loop) { return loop.size == 1; });
  const Loop k = take_loops(loops, [](const Loop& loop) { return loop.c == 0; });
  const Loop n = take_loops(loops, [](const Loop& loop) { return loop.a == 0 && loop.c != 0; });
  const Loop m = take_loops(loops, [](const Loop& loop) { return loop.b == 0 && loop.c != 0; });
  // The stride of a loop of one turn is free, and these are those of dense rows.
  const auto stride = [](const Loop& loop, int64_t own, int64_t if_free) {
    return static_cast<int32_t>(loop.size > 1 ? own : if_free);
  };
  Product product = Product::of_matrices(m.size, n.size, k.size);
  product.a_strides = {stride(m, m.a, k.size), 0, stride(k, k.a, 1)};
  product.c_strides = {stride(m, m.c, n.size), 0, stride(n, n.c, 1)};
  product.b_layout = Product::Layout::strided(stride(k, k.b, n.size), stride(n, n.b, 1));
  for (const Loop& loop : loops) {
    if (loop.c == 0) return unsupported("its kernel sums only over axes that lie together");
    MI_TRY(add_batch_axis(product, loop.size, {loop.a, loop.b, loop.c, 0}));
  }
  product.a = step.read(step.node().input(0));
  product.c = step.write(step.node().output());
  return product;
}

Status lower_matmul(Step& step) {
  const Node& node = step.node();
  MI_TRY(check_float_operands(node));
  const Shape& a = node.input(0).shape();
  const Shape& b = node.input(1).shape();
  const int64_t m = a.rank() > 1 ? a[-2] : 1;
  const int64_t n = b.rank() > 1 ? b[-1] : 1;
  std::vector<Loop> loops = {{a[-1], 1, n, 0}, {n, 0, 1, 1}, {m, a[-1], 0, n}};
  const int rank = std::max(a.rank(), b.rank());
  const Shape a_strides = broadcast_strides(a, rank);
  const Shape b_strides = broadcast_strides(b, rank);
  for (int64_t axis = rank - 3, c = m * n; axis >= 0; c *= node.output().dim(axis--)) {
    loops.push_back({node.output().dim(axis), a_strides[axis], b_strides[axis], c});
  }
  MI_ASSIGN(const Product product, describe_contraction(step, std::move(loops)));
  multiply(step, product, node.input(1));
  return {};
}

MI_CUDA_LOWERING({.operators = "MatMul", .lower = lower_matmul});

Status lower_gemm(Step& step) {
  const Node& node = step.node();
  const Attributes& attributes = node.attributes();
  MI_TRY(check_float_operands(node));
  const int32_t m = node.output().dim(0);
  const int32_t n = node.output().dim(1);
  const int32_t k = node.input(0).size() / m;
  Product product = Product::of_matrices(m, n, k);
  if (attributes.flag("transA")) product.a_strides = {1, 0, m};
  if (attributes.flag("transB")) product.b_layout = Product::Layout::transposed(k);
  product.a = step.read(node.input(0));
  product.c = step.write(node.output());
  product.alpha = attributes.real("alpha");
  if (node.input(2) && attributes.real("beta") != 0) {
    const Shape strides = broadcast_strides(node.input(2).shape(), 2);
    product.bias = {step.read<float>(node.input(2)), static_cast<int32_t>(strides[0]),
                    static_cast<int32_t>(strides[1]), attributes.real("beta")};
  }
  multiply(step, product, node.input(1));
  return {};
}

MI_CUDA_LOWERING({.operators = "Gemm", .lower = lower_gemm});

Status lower_einsum(Step& step) {
  const Node& node = step.node();
  if (node.inputs.size() != 2) return unsupported("its kernel takes two operands");
  MI_TRY(check_float_operands(node));
  MI_ASSIGN(const EinsumEquation equation,
            EinsumEquation::parse(node.attributes().text("equation")));
  std::vector<Loop> loops(label_count);
  const auto add = [&](const Operand& operand, const mi::Term& term, int64_t Loop::*stride) {
    const Shape labels = term.labels(operand.rank());
    for (int axis = 0; axis < operand.rank(); ++axis) {
      if (operand.dim(axis) == 1) continue;
      loops[labels[axis]].size = operand.dim(axis);
      loops[labels[axis]].*stride += operand.strides()[axis];
    }
  };
  add(node.input(0), equation.inputs[0], &Loop::a);
  add(node.input(1), equation.inputs[1], &Loop::b);
  add(node.output(), equation.output, &Loop::c);
  std::ranges::sort(loops, {}, [](const Loop& loop) { return std::tuple(loop.c, loop.a, loop.b); });
  MI_ASSIGN(const Product product, describe_contraction(step, std::move(loops)));
  multiply(step, product, node.input(1));
  return {};
}

MI_CUDA_LOWERING({.operators = "Einsum", .lower = lower_einsum});

}  // namespace
}  // namespace mi::cuda
