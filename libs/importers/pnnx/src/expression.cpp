#include "expression.h"

#include <algorithm>

#include "arithmetic.h"

namespace mi::pnnx {
namespace {

/// Reads and builds in one pass. It keeps its own stack, since a sum of n terms nests n deep.
class Evaluator {
 public:
  explicit Evaluator(Layer& layer) : layer_(layer), rest_(layer.text("expr")) {}

  Operand evaluate() {
    while (layer_.ok()) {
      if (const std::optional<ValueId> term = read_term()) {
        calls_.back().arguments.push_back(*term);
        close_finished_calls();
        if (calls_.size() == 1) break;
        if (!skip(',')) fail();
      }
    }
    if (!rest_.empty()) fail();
    if (!layer_.ok()) return {.values = {ValueId()}};
    return tuple_ ? Operand{*tuple_, true} : Operand{calls_[0].arguments};
  }

 private:
  struct Call {
    std::string_view function;
    /// What ends its arguments. Nothing, if it takes just the next term.
    std::optional<char> closer;
    Values arguments;
  };

  bool skip(char mark) {
    const bool found = rest_.starts_with(mark);
    if (found) rest_.remove_prefix(1);
    return found;
  }

  void fail() {
    layer_.fail(invalid("the expression is malformed {}",
                        rest_.empty() ? "at its end" : "at " + quoted(rest_)));
  }

  /// Gives a leaf, or opens a call and gives nothing.
  std::optional<ValueId> read_term() {
    const std::string_view word = rest_.substr(0, rest_.find_first_of("()[],"));
    rest_.remove_prefix(word.size());
    if (word.empty() && skip('[')) {
      if (skip(']')) return layer_.list({});
      calls_.push_back({"", ']'});
    } else if (!word.empty() && skip('(')) {
      calls_.push_back({word, ')'});
      if (word == "int") ++open_casts_;
    } else if ((word == "log1p" || word == "expm1") && skip(',')) {
      calls_.push_back({word});  // pnnx writes these two without brackets.
    } else {
      return leaf(word);
    }
    return std::nullopt;
  }

  ValueId leaf(std::string_view word) {
    if (word == "None") return {};
    const int64_t input = word.starts_with('@') ? parse_integer(word.substr(1)).value_or(-1) : -1;
    if (input >= 0) return layer_.input(input);
    if (const ValueId number = layer_.literal(word)) return number;
    return layer_.fail(invalid("{} in the expression is no number and no input", quoted(word)));
  }

  void close_finished_calls() {
    while (calls_.size() > 1 && (!calls_.back().closer || skip(*calls_.back().closer))) {
      const Call call = std::move(calls_.back());
      calls_.pop_back();
      calls_.back().arguments.push_back(call.closer == ']' ? make_list(call.arguments)
                                                           : apply(call.function, call.arguments));
    }
  }

  ValueId make_list(Values items) {
    const auto is_scalar = [&](ValueId item) { return item && layer_.rank(item) == 0; };
    if (!std::ranges::all_of(items, is_scalar)) {
      if (calls_.size() > 1) return layer_.fail(unsupported("a list holds a list of tensors"));
      tuple_ = std::move(items);
      return {};
    }
    items = promote(layer_, items);
    for (ValueId& item : items) {
      item = layer_.unsqueeze(item, {0});
    }
    return layer_.concat(items, 0);
  }

  ValueId apply(std::string_view function, const Values& arguments) {
    if (std::ranges::count(arguments, ValueId()) > 0) {
      return layer_.fail(invalid("{} is applied to None", quoted(function)));
    }
    if (function == "size" && arguments.size() == 2) {
      return layer_.add("Gather", {layer_.shape_of(arguments[0]), arguments[1]});
    }
    if (function == "size" && arguments.size() == 1) return layer_.shape_of(arguments[0]);
    if (function == "int" && arguments.size() == 1) {
      --open_casts_;
      return layer_.cast(arguments[0], DataType::int64);
    }
    return apply_function(
        layer_, is_rounded_division(function, arguments) ? "floor_divide" : function, arguments);
  }

  /// pnnx writes a division with rounding_mode="floor" as a plain one. Among integers, it shows in
  /// a result that is an integer although nothing casts it.
  bool is_rounded_division(std::string_view function, const Values& arguments) {
    const auto is_real = [&](ValueId id) { return is_floating(layer_.dtype(id)); };
    return function == "div" && is_integer(layer_.declared_dtype()) && open_casts_ == 0 &&
           std::ranges::none_of(arguments, is_real);
  }

  Layer& layer_;
  std::string_view rest_;
  /// The first stands for the whole expression.
  std::vector<Call> calls_{1};
  std::optional<Values> tuple_;
  /// How many of the calls are of "int".
  int64_t open_casts_ = 0;
};

}  // namespace

Operand evaluate_expression(Layer& layer) {
  const std::string_view text = layer.text("expr", "None");
  const bool is_word = !text.empty() && text.find_first_of("()[],@") == std::string_view::npos;
  if (is_word && !layer.literal(text)) return {.values = {ValueId()}, .text = text};

  Operand result = Evaluator(layer).evaluate();
  layer.remaining_inputs();  // pnnx may simplify an input away and still list it.
  return result;
}

}  // namespace mi::pnnx
