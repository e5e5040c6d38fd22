#include "mi/ops/inference.h"
#include "passes.h"
#include "permutation.h"

namespace mi::passes {
namespace {

/// `count` elements of the last axis of `source`, from `first` on and `step` apart.
struct Part {
  ValueId source;
  int64_t first = 0;
  int64_t step = 1;
  int64_t count = 0;

  bool operator==(const Part&) const = default;
};

/// The size of the last axis, or 0 if that is not known.
int64_t width_of(const Value& value) {
  return rank_of(value) > 0 && value.type.shape->back().is_number()
             ? value.type.shape->back().number()
             : 0;
}

bool is_last_axis(int64_t axis, const Value& value) {
  return positive_axis(axis, rank_of(value)) == rank_of(value) - 1;
}

bool differ_only_in_width(const Value& a, const Value& b) {
  return rank_of(a) > 0 && rank_of(a) == rank_of(b) &&
         std::equal(a.type.shape->begin(), a.type.shape->end() - 1, b.type.shape->begin());
}

std::optional<Part> sliced_part(const Graph& graph, const Node& slice, int64_t count) {
  const auto only = [&](size_t slot, int64_t fallback) -> std::optional<int64_t> {
    if (!slice.input(slot)) return fallback;
    const std::optional<Ints> numbers = integers_of(graph.value(slice.input(slot)));
    return numbers && numbers->size() == 1 ? std::optional(numbers->front()) : std::nullopt;
  };
  const Value& source = graph.value(slice.input(0));
  const std::optional<int64_t> start = only(1, 0);
  const std::optional<int64_t> axis = only(3, 0);
  const std::optional<int64_t> step = only(4, 1);
  if (!start || !axis || !step || !is_last_axis(*axis, source)) return std::nullopt;
  return Part{slice.input(0), positive_axis(*start, width_of(source)), *step, count};
}

std::optional<Part> split_part(const Graph& graph, const Node& split, ValueId id) {
  if (!is_last_axis(split.attributes.integer("axis"), graph.value(id))) return std::nullopt;
  Part part{split.input(0), 0, 1, width_of(graph.value(id))};
  for (auto output = split.outputs.begin(); *output != id; ++output) {
    if (width_of(graph.value(*output)) == 0) return std::nullopt;
    part.first += width_of(graph.value(*output));
  }
  return part;
}

/// x.reshape(..., n, 2)[..., i], as code that thinks of complex numbers has it.
std::optional<Part> gathered_part(const Graph& graph, const Node& gather) {
  const Value& pairs = graph.value(gather.input(0));
  const Value& index = graph.value(gather.input(1));
  const Value& result = graph.value(gather.output(0));
  const Node& reshape = graph.node(pairs.producer);
  if (reshape.op != "Reshape" || !is_rewritable(graph, reshape) || width_of(pairs) != 2 ||
      !is_last_axis(gather.attributes.integer("axis"), pairs) || rank_of(index) != 0 ||
      !scalar_of(index) || !differ_only_in_width(result, graph.value(reshape.input(0))))
    return std::nullopt;
  return Part{reshape.input(0), static_cast<int64_t>(*scalar_of(index)), 2, width_of(result)};
}

std::optional<Part> part_of(const Graph& graph, ValueId id) {
  const Node& node = graph.producer(id);
  const int64_t count = width_of(graph.value(id));
  if (!is_rewritable(graph, node) || count == 0) return std::nullopt;
  if (node.op == "Slice") return sliced_part(graph, node, count);
  if (node.op == "Split") return split_part(graph, node, id);
  return node.op == "Gather" ? gathered_part(graph, node) : std::nullopt;
}

/// Whether a Concat puts its inputs where two parts of this shape were taken from.
bool joins_parts(const Graph& graph, const Node& concat, std::optional<Dims> shape,
                 bool interleaved) {
  if (interleaved) shape->emplace_back(1);
  const auto fits = [&](ValueId input) { return graph.value(input).type.shape == shape; };
  return is_last_axis(concat.attributes.integer("axis"), graph.value(concat.output(0))) &&
         std::ranges::all_of(concat.inputs, fits);
}

bool fuse_rotation(Rewriter& rewriter, const Match& match) {
  const Graph& graph = rewriter.graph();
  const std::optional<Part> first = part_of(graph, match.id("first"));
  if (!first) return false;
  const ValueId x = first->source;
  const int64_t pairs = first->count;
  const bool interleaved = static_cast<bool>(match.id("stacked"));
  const Node& concat = interleaved          ? match.node("stacked")
                       : match.id("halves") ? match.node("halves")
                                            : match.root();
  const int64_t step = interleaved ? 2 : 1;
  if (*first != Part{x, 0, step, pairs} ||
      part_of(graph, match.id("second")) != Part{x, interleaved ? 1 : pairs, step, pairs} ||
      width_of(graph.value(x)) != 2 * pairs)
    return false;

  // One spelling multiplies all of x at once, and the other each part.
  const bool is_whole = static_cast<bool>(match.id("x"));
  if ((is_whole && match.id("x") != x) || !is_float32(match.result()) ||
      (match.id("flat") && !same_shape(match["flat"], graph.value(x))) ||
      width_of(match["cos"]) != (is_whole ? 2 * pairs : pairs) ||
      width_of(match["sin"]) != width_of(match["cos"]))
    return false;
  const std::vector<ValueId> inputs{x, match.id("cos"), match.id("sin")};
  const Attributes attributes{{"size", 2 * pairs}, {"interleaved", interleaved ? 1 : 0}};
  const Value& turned = graph.value(rewriter.add("FusedRotation", inputs, attributes));
  if (!same_shape(match.result(), turned)) return false;
  Dims part = *(is_whole ? graph.value(x) : turned).type.shape;
  part.back() = pairs;
  return joins_parts(graph, concat, part, interleaved) &&
         rewriter.replace("FusedRotation", inputs, attributes);
}

/// Where only the front of each head turns, the rest need not be cut off and joined on again.
bool keep_rest_in_place(Rewriter& rewriter, const Match& match) {
  const Graph& graph = rewriter.graph();
  const std::optional<Part> front = part_of(graph, match.id("front"));
  if (!front || !is_last_axis(match.root().attributes.integer("axis"), match.result()))
    return false;
  const ValueId x = front->source;
  const Part rest{x, front->count, 1, width_of(graph.value(x)) - front->count};
  if (*front != Part{x, 0, 1, front->count} || part_of(graph, match.id("rest")) != rest)
    return false;
  return rewriter.replace("FusedRotation", {x, match.id("cos"), match.id("sin")},
                          match.node("turned").attributes);
}

/// Attention absorbs a Transpose below it, and all layers share the transposed tables.
bool turn_before_transposing(Rewriter& rewriter, const Match& match) {
  const Ints permutation = permutation_of(rewriter.graph(), match.node("transposed"));
  const int64_t rank = std::ssize(permutation);
  if (rank == 0 || permutation.back() != rank - 1) return false;
  std::vector<ValueId> inputs{match.id("x")};
  for (const char* name : {"cos", "sin"}) {
    ValueId table = match.id(name);
    if (const int64_t missing = rank - rank_of(match[name]); missing > 0) {
      table = rewriter.add("Unsqueeze", {table, rewriter.constant(identity_permutation(missing))});
    }
    inputs.push_back(rewriter.add("Transpose", {table}, {{"perm", inverse(permutation)}}));
  }
  rewriter.continue_from(match.root());
  const ValueId turned = rewriter.add("FusedRotation", inputs, match.root().attributes);
  return rewriter.replace("Transpose", {turned}, {{"perm", permutation}});
}

#define MI_STACKED(real, imaginary)                \
  "Reshape(stacked:Concat(Unsqueeze|Reshape(" real \
  ", ...), "                                       \
  "Unsqueeze|Reshape(" imaginary ", ...)), ...)"
#define MI_REAL "Sub(Mul(first, cos), Mul(second, sin))"
#define MI_IMAGINARY "Add(Mul(second, cos), Mul(first, sin))"

}  // namespace

Rules rotation_rules() {
  static constexpr Rule rules[] = {
      {"Add(Mul(x, cos), Mul(halves:Concat(Neg(second), first), sin))", fuse_rotation},
      {"Add(Mul(x, cos), Mul(flat:" MI_STACKED("Neg(second)", "first") ", sin))", fuse_rotation},
      {"Concat(" MI_REAL ", " MI_IMAGINARY ")", fuse_rotation},
      {MI_STACKED(MI_REAL, MI_IMAGINARY), fuse_rotation},
      {"Concat(turned:FusedRotation(front, cos, sin), rest)", keep_rest_in_place},
      {"FusedRotation(transposed:Transpose(x), cos, sin)", turn_before_transposing},
  };
  return rules;
}

}  // namespace mi::passes
