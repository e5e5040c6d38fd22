// Neighbouring element-wise nodes of float32 become one expression, which reads each input once and
// keeps what lies between in registers.
#include <algorithm>
#include <array>

#include "fusions.h"
#include "mi/kernels/expression.h"
#include "mi/ops/broadcasting.h"

namespace mi {
namespace {

using kernels::Binary;
using kernels::Term;
using kernels::Unary;

constexpr size_t longest_chain = 32;
constexpr size_t most_scalars = 16;

class Expression {
 public:
  /// False, leaving the expression unusable, if it has no terms or no room for the node.
  bool append(const FusibleNode& node) {
    if (!append_terms(node)) return false;
    results_.emplace_back(node.output(), terms_.size() - 1);
    value_ = node.output();
    return arrays_.size() <= Run::max_inputs && scalars_.size() <= most_scalars &&
           saved_ <= Term::max_saved;
  }

  Status operator()(Call& call) const {
    const kernels::ExpressionRoutine routine = expression_routine(call.kernels());
    Sources scalars{};
    for (size_t i = 0; i < scalars_.size(); ++i) {
      scalars[Run::max_inputs + i] = {scalars_[i]->data<float>(), true};
    }
    const auto compute = [&](const Run& run) {
      Sources operands = scalars;
      for (int i = 0; i < Run::max_inputs; ++i) {
        operands[i] = {run.input<float>(i), run.repeating == i};
      }
      routine(terms_, operands.data(), run.output<float>(), run.count);
    };
    const auto array = [&](size_t i) { return i < arrays_.size() ? arrays_[i] : value_; };
    for_each_run({array(0), array(1), array(2)}, *value_, call.pool(), compute, Repeats::kept);
    return {};
  }

  const std::vector<const Tensor*>& arrays() const { return arrays_; }

 private:
  /// The arrays, and then the scalars.
  using Sources = std::array<kernels::Operand, Run::max_inputs + most_scalars>;

  bool append_terms(const FusibleNode& node) {
    const Tensor* const x = node.input(0);
    const KernelForm& form = kernel_form_of(*node.op);
    if (x == nullptr || x->dtype() != DataType::float32) return false;
    if (form.unary != nullptr) {
      const std::optional<Unary> function = form.unary(*node.graph, *node.node);
      if (function) apply(*function, x);
      return function.has_value();
    }
    if (form.binary != nullptr) {
      const std::optional<BinaryForm> pair = form.binary(*node.graph, *node.node);
      if (pair)
        apply(pair->function, pair->a != nullptr ? pair->a : x, pair->b != nullptr ? pair->b : x);
      return pair.has_value();
    }
    if (!form.fold || node.input(1) == nullptr) return false;
    apply(*form.fold, x, node.input(1));
    for (const Tensor* other : node.operands.inputs.subspan(2)) {
      terms_.push_back(reading(other, {.kind = Term::Kind::binary, .binary = *form.fold}));
    }
    return true;
  }

  void apply(Unary function, const Tensor* x) {
    if (x != value_) terms_.push_back(reading(x, {.kind = Term::Kind::load}));
    terms_.push_back({.kind = Term::Kind::unary, .unary = function});
  }

  void apply(Binary function, const Tensor* a, const Tensor* b) {
    if (a != value_ && b == value_)
      return terms_.push_back(reading(a, {.kind = Term::Kind::reversed, .binary = function}));
    if (a != value_) terms_.push_back(reading(a, {.kind = Term::Kind::load}));
    terms_.push_back(reading(b, {.kind = Term::Kind::binary, .binary = function}));
  }

  /// Gives a term its source. The result of an earlier node is set aside for it.
  Term reading(const Tensor* source, Term term) {
    const auto result = std::ranges::find(results_, source, &NodeResult::first);
    term.source_is_saved = result != results_.end();
    if (term.source_is_saved) {
      int& number = terms_[result->second].saved_as;
      if (number < 0) number = saved_++;
      term.source = number;
      return term;
    }
    const bool is_scalar = source->size() == 1;
    std::vector<const Tensor*>& known = is_scalar ? scalars_ : arrays_;
    auto found = std::ranges::find(known, source);
    if (found == known.end()) found = known.insert(found, source);
    term.source = static_cast<int>(found - known.begin()) + (is_scalar ? Run::max_inputs : 0);
    return term;
  }

  /// A node's output, and the position of its last term.
  using NodeResult = std::pair<const Tensor*, size_t>;

  std::vector<Term> terms_;
  std::vector<const Tensor*> arrays_;
  std::vector<const Tensor*> scalars_;
  std::vector<NodeResult> results_;
  /// The latest node's output, which is the running value.
  Tensor* value_ = nullptr;
  int saved_ = 0;
};

}  // namespace

std::optional<Fusion> fuse_elementwise(FusibleRow row) {
  // The longest chain that only its last value leaves.
  size_t count = 0;
  size_t last_read = 0;
  Expression trial;
  for (size_t position = 0; position < std::min(row.size(), longest_chain); ++position) {
    const FusibleNode& node = row[position];
    if (node.output()->shape() != row.front().output()->shape() || !trial.append(node)) break;
    if (last_read <= position) count = position + 1;
    last_read = std::max(last_read, position + node.reach);
  }
  if (count < 2) return std::nullopt;

  Expression expression;
  for (const FusibleNode& node : row.first(count)) {
    expression.append(node);
  }
  return Fusion{count, expression.arrays(), expression};
}

}  // namespace mi
