// Reductions, work along one axis, products, and the operators of scikit-learn's pipelines.

#include <algorithm>

#include "batching/rules.h"

namespace mi::batching {
namespace {

/// Kernels choose their order of summing by the axes from the one that they work along.
bool is_before_own_axis(const Question& node) { return node.axis < node.own_axis(); }

Answer along_axis(const Question& node) {
  return answer_if(node.input == 0 && node.axis != node.own_axis(), node.axis);
}

Answer accumulate(const Question& node) {
  const auto axis = node.numbers(1);
  return answer_if(node.input == 0 && axis && !node.place_in(*axis), node.axis);
}

Answer arg_extreme(const Question& node) {
  if (node.axis == node.own_axis()) return {};
  return node.axis - (node.axis > node.own_axis() && node.output_rank < node.rank() ? 1 : 0);
}

int64_t count_reduced_before(const Question& node) {
  return std::ranges::count_if(*node.numbers(1), [&](double axis) {
    return positive_axis(static_cast<int64_t>(axis), node.rank()) < node.axis;
  });
}

Answer reduce(const Question& node) {
  const auto axes = node.numbers(1);
  if (node.input != 0 || !axes) return {};
  if (axes->empty()) return answer_if(node.attributes.flag("noop_with_empty_axes"), node.axis);
  if (node.place_in(*axes)) return {};
  return node.axis - (node.output_rank < node.rank() ? count_reduced_before(node) : 0);
}

/// For a product a b whose operands are these inputs.
template <size_t a, size_t b>
Answer matrix_product(const Question& node) {
  const int64_t from_end = node.rank() - node.axis;
  const bool is_kept = node.input == a ? from_end > 1 : node.input == b && from_end != 2;
  if (!is_kept || node.rank() == 1) return {};
  // A vector as the other operand leaves the output one axis short.
  const bool is_short = node.rank(node.input == a ? b : a) == 1 && from_end > 1;
  return node.output_rank - from_end + (is_short ? 1 : 0);
}

Answer gemm(const Question& node) {
  if (node.input == 2) return by_broadcasting(node);
  const bool is_transposed = node.attributes.flag(node.input == 0 ? "transA" : "transB");
  const auto outer = static_cast<int64_t>(node.input);
  return answer_if((node.axis == outer) != is_transposed, outer);
}

/// A letter for each axis. Those of an ellipsis are numbered from the end.
std::string labels_of(std::string_view term, int64_t rank) {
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

Answer einsum(const Question& node) {
  const std::string_view equation = node.attributes.text("equation");
  const size_t arrow = equation.find("->");
  if (arrow == std::string_view::npos) return {};
  const std::vector<std::string_view> terms = split(equation.substr(0, arrow), ',');
  const char label = labels_of(terms[node.input], node.rank())[node.axis];
  const size_t axis = labels_of(equation.substr(arrow + 2), node.output_rank).find(label);
  return answer_if(axis != std::string::npos, static_cast<int64_t>(axis));
}

Answer distances(const Question& node) {
  return answer_if(node.axis == 0, static_cast<int64_t>(node.input));
}

/// Each input is a table, with a row for each record.
Answer table_rows(const Question& node) { return answer_if(node.axis == 0 && node.rank() == 2, 0); }

/// In training, it draws random numbers.
Answer dropout(const Question& node) {
  const auto trains = node.numbers(2);
  return trains && (trains->empty() || trains->front() == 0) ? any_axis(node) : Answer();
}

constexpr Rule rules[] = {
    {"Softmax LogSoftmax Hardmax LpNormalization", along_axis, is_before_own_axis},
    {"TopK", along_axis, always},
    {"ArgMax ArgMin", arg_extreme, always},
    {"CumSum CumProd", accumulate},
    {"ReduceSum ReduceProd ReduceMin ReduceMax ReduceMean ReduceSumSquare ReduceL1 ReduceL2 "
     "ReduceLogSum ReduceLogSumExp",
     reduce, [](const Question& node) { return count_reduced_before(node) == 0; }},
    {"MatMul MatMulInteger", matrix_product<0, 1>},
    {"QLinearMatMul", matrix_product<0, 3>},
    {"Gemm", gemm},
    {"Einsum", einsum},
    {"com.microsoft.CDist", distances, [](const Question& node) { return node.input == 0; }},
    {"Dropout", dropout, always},
    {"StringConcat", by_broadcasting, always},
    {"CastLike QuantizeLinear DequantizeLinear Binarizer LabelEncoder CategoryMapper OneHotEncoder "
     "RegexFullMatch",
     any_axis, always},
    {"Scaler Imputer", before_last_axis, always},
    {"Normalizer FeatureVectorizer TfIdfVectorizer ZipMap SVMClassifier SVMRegressor TreeEnsemble "
     "TreeEnsembleClassifier TreeEnsembleRegressor",
     table_rows, always},
    // These sum a lone row in another order.
    {"LinearClassifier LinearRegressor", table_rows},
};

}  // namespace

std::span<const Rule> arithmetic_rules() { return rules; }

}  // namespace mi::batching
