// Operators that take parts of a tensor.

#include <algorithm>

#include "expression.h"
#include "mi/core/arithmetic.h"
#include "registry.h"

namespace mi::pnnx {
namespace {

/// pnnx's "no end", and its "no index" in `selects`.
constexpr int64_t unbounded = INT32_MAX;

ValueId gather(Layer& layer, ValueId x, ValueId indices, int64_t axis) {
  return layer.add("Gather", {x, indices}, {{"axis", axis}});
}

/// For the operators to which a negative index is an error. ONNX counts it from the end, so it is
/// moved before the start.
ValueId from_start_only(Layer& layer, ValueId indices, ValueId x, int64_t axis) {
  const ValueId size = layer.cast(layer.size_of(x, axis), layer.dtype(indices));
  const ValueId is_negative = layer.add("Less", {indices, layer.scalar_like(0, indices)});
  return layer.add("Where", {is_negative, layer.add("Sub", {indices, size}), indices});
}

/// Lets shape inference see that a slice reaches the end of an axis of any size.
ValueId open_ended(Layer& layer, ValueId ends) {
  const std::optional<Dims> known = layer.known_elements(ends);
  std::optional<Integers> numbers = known ? numbers_of(*known) : std::nullopt;
  if (!numbers) return ends;
  std::ranges::replace_if(
      *numbers, [](int64_t end) { return end >= unbounded; }, INT64_MAX);
  return layer.list(*numbers);
}

/// What a Tensor.slice of several axes does to each: it takes one index, or else a range.
struct Subscripts {
  Integers selects;
  Integers steps;
  ValueId starts;
  ValueId ends;
};

/// How many of `size` elements the range at `index` takes.
Dim range_length(Layer& layer, const Subscripts& all, size_t index, const Dim& size) {
  const auto bound = [&](ValueId bounds) -> std::optional<int64_t> {
    const Dims known = layer.known_elements(bounds).value_or(Dims());
    if (index >= known.size() || !known[index].is_number()) return std::nullopt;
    const int64_t place = known[index].number();
    return std::clamp<int64_t>(place < 0 ? place + size.number() : place, 0, size.number());
  };
  if (!size.is_number() || all.steps[index] < 1) return Dim::unknown();
  const std::optional<int64_t> start = bound(all.starts);
  const std::optional<int64_t> end = bound(all.ends);
  if (!start || !end) return Dim::unknown();
  return ceil_div(std::max<int64_t>(*end - *start, 0), all.steps[index]);
}

/// Whether subscripts for these axes can give the shape that the file declares.
bool fits_declared(Layer& layer, const Integers& axes, const Subscripts& all) {
  const Dims input = layer.operand(0).declared.value_or(layer.dims(layer.input()));
  const auto rank = std::ssize(input);
  std::map<int64_t, size_t> subscript_of;
  for (size_t index = 0; index < axes.size(); ++index) {
    const int64_t axis = axes[index] < 0 ? axes[index] + rank : axes[index];
    if (axis >= rank || !subscript_of.emplace(axis, index).second) return false;
  }
  const bool assigns = layer.function() == "slice_copy";
  const std::optional<Dims>& part = assigns ? layer.operand(1).declared : layer.declared_output();
  // What is assigned may broadcast, and then it tells nothing.
  if (!part || (assigns && (std::ranges::count(*part, 1) > 0 ||
                            std::ssize(*part) + std::ssize(axes) -
                                    std::ranges::count(all.selects, unbounded) !=
                                rank))) {
    return true;
  }
  const Dims& output = *part;
  size_t kept = 0;
  for (const int64_t axis : range_of(0, rank)) {
    const auto found = subscript_of.find(axis);
    const bool is_whole = found == subscript_of.end();
    if (!is_whole && all.selects[found->second] != unbounded) continue;
    if (kept == output.size()) return false;
    const Dim& size = output[kept++];
    if (is_whole ? !is_declared_alike(input[axis], size)
                 : !may_equal(range_length(layer, all, found->second, input[axis]), size)) {
      return false;
    }
  }
  return true;
}

/// Old versions of pnnx number each axis as if those selected before it were gone already. A file
/// does not name its version, so its shapes must decide.
Integers axes_of_input(Layer& layer, const Integers& written, const Subscripts& all) {
  Integers renumbered;
  int64_t gone = 0;
  for (size_t index = 0; index < written.size(); ++index) {
    renumbered.push_back(written[index] < 0 ? written[index] : written[index] + gone);
    if (all.selects[index] != unbounded) ++gone;
  }
  if (renumbered == written || !fits_declared(layer, renumbered, all)) return written;
  if (fits_declared(layer, written, all)) {
    layer.fail(
        unsupported("versions of pnnx number its axes in two ways, and the shapes fit both; index "
                    "one axis at a "
                    "time, as in x[:, 1].clone()[:, 2]"));
  }
  return renumbered;
}

/// A slice of several axes, of which some may be single indices (`selects`, with a step of 0).
ValueId slice_axes(Layer& layer, ValueId x) {
  const int64_t count = std::ssize(layer.integers("dims"));
  const Integers steps = layer.per_axis("steps", count, 1);
  const Integers selects = layer.per_axis("selects", count, unbounded);
  const ValueId starts = layer.sizes("starts");
  const ValueId ends = open_ended(layer, layer.sizes("ends"));
  const Integers axes =
      axes_of_input(layer, layer.per_axis("dims", count), {selects, steps, starts, ends});

  std::map<int64_t, int64_t, std::greater<>> selected;
  Integers ranges;
  for (const int64_t index : range_of(0, count)) {
    if (selects[index] == unbounded) {
      ranges.push_back(index);
    } else if (!selected.emplace(layer.axis_in(layer.rank(x), axes[index]), selects[index])
                    .second) {
      return layer.fail(invalid("it selects from axis {} twice", axes[index]));
    }
  }
  if (!ranges.empty()) {
    Values inputs = {x};
    for (const ValueId all : {starts, ends, layer.list(axes), layer.list(steps)}) {
      inputs.push_back(selected.empty() ? all : gather(layer, all, layer.list(ranges), 0));
    }
    x = layer.add("Slice", inputs);
  }
  // From the last axis, since each one that is selected goes away.
  for (const auto& [axis, index] : selected) {
    x = gather(layer, x, layer.constant(Tensor::scalar(index)), axis);
  }
  return x;
}

/// The part of `x` that a Tensor.slice or Tensor.slice_copy means.
ValueId sliced(Layer& layer, ValueId x) {
  if (layer.has("dims")) return slice_axes(layer, x);
  const auto bound = [&](std::string_view key, int64_t fallback) {
    return layer.has(key) ? layer.sizes(key) : layer.list({fallback});
  };
  const int64_t axis = layer.integer("dim");
  if (layer.has("select")) return gather(layer, x, layer.tensor("select"), axis);
  const ValueId end = open_ended(layer, bound("end", unbounded));
  return layer.add("Slice", {x, bound("start", 0), end, layer.list({axis}), bound("step", 1)});
}

Values slice(Layer& layer) { return {sliced(layer, layer.input())}; }
MI_REGISTER_PNNX_OPERATOR("Tensor.slice", slice);

/// `x[slice] = source`: slicing the numbers of x's elements tells where each one goes.
Values assign_to_slice(Layer& layer) {
  const ValueId x = layer.input(0);
  const ValueId source = layer.cast(layer.input(1), layer.dtype(x));
  const ValueId shape = layer.shape_of(x);
  const ValueId numbers = layer.add("Reshape", {layer.count_to(layer.add("Size", {x})), shape});
  const ValueId places = sliced(layer, numbers);
  const ValueId updates = layer.add("Expand", {source, layer.shape_of(places)});
  const Values flat = {layer.reshape(x, {-1}), layer.reshape(places, {-1}),
                       layer.reshape(updates, {-1})};
  return {layer.add("Reshape", {layer.add("ScatterElements", flat), shape})};
}
MI_REGISTER_PNNX_OPERATOR("Tensor.slice_copy", assign_to_slice);

Values copy(Layer& layer) {
  const ValueId source = layer.cast(layer.input(1), layer.dtype(layer.input(0)));
  return {layer.add("Expand", {source, layer.shape_of(layer.input(0))})};
}
MI_REGISTER_PNNX_OPERATOR("Tensor.copy", copy);

Values narrow(Layer& layer) {
  const ValueId x = layer.input();
  const int64_t axis = layer.integer("dim");
  const int64_t start = layer.integer("start");
  const int64_t end = start + layer.integer("length");
  return {layer.slice(x, axis, start, start < 0 && end == 0 ? INT64_MAX : end)};
}
MI_REGISTER_PNNX_OPERATOR("torch.narrow", narrow);

Values select(Layer& layer) {
  const ValueId x = layer.input();
  const int64_t axis = layer.integer("dim");
  ValueId index = layer.tensor("index", 1);
  if (layer.function() == "index_select") {
    index = from_start_only(layer, layer.rank(index) == 0 ? layer.unsqueeze(index, {0}) : index, x,
                            axis);
  }
  return {gather(layer, x, index, axis)};
}
MI_REGISTER_PNNX_OPERATOR("Tensor.select torch.index_select", select);

Values gather_elements(Layer& layer) {
  const ValueId x = layer.input();
  const int64_t axis = layer.integer("dim");
  const ValueId indices = from_start_only(layer, layer.tensor("index", 1), x, axis);
  return {layer.add("GatherElements", {x, indices}, {{"axis", axis}})};
}
MI_REGISTER_PNNX_OPERATOR("torch.gather", gather_elements);

/// `x[:, indices]` is `[None,indices]`, in the line itself or in an expression before it.
Values index(Layer& layer) {
  const ValueId x = layer.input();
  const bool is_inline = layer.line().inputs.size() == 1;
  const Operand subscripts = is_inline ? evaluate_expression(layer) : layer.operand(1);
  const Values& items = subscripts.values;
  const auto given = std::ranges::find_if(items, [](ValueId item) { return bool(item); });
  if (std::ssize(items) - std::ranges::count(items, ValueId()) != 1 ||
      !is_integer(layer.dtype(*given)) ||
      layer.dtype(*given) == DataType::uint8) {  // Bytes are a mask.
    return {layer.fail(unsupported("only one tensor of integers is supported as an index"))};
  }
  return {gather(layer, x, *given, given - items.begin())};
}
MI_REGISTER_PNNX_OPERATOR("Tensor.index", index);

Values embedding(Layer& layer) {
  layer.ignore({"num_embeddings", "embedding_dim", "sparse", "scale_grad_by_freq", "padding_idx"});
  const ValueId indices = layer.input();
  const ValueId table = layer.tensor("weight", 1);
  return {gather(layer, table, from_start_only(layer, indices, table, 0), 0)};
}
MI_REGISTER_PNNX_OPERATOR("nn.Embedding F.embedding", embedding);

Values flip(Layer& layer) {
  const Integers axes = layer.integers("dims");
  const auto all = [&](int64_t number) { return layer.list(Integers(axes.size(), number)); };
  return {layer.add("Slice", {layer.input(), all(-1), all(INT64_MIN), layer.list(axes), all(-1)})};
}
MI_REGISTER_PNNX_OPERATOR("torch.flip", flip);

Values roll(Layer& layer) {
  ValueId x = layer.input();
  if (!layer.has("dims")) return {layer.fail(unsupported("it must name the axes to roll"))};
  const Integers axes = layer.integers("dims");
  const Integers shifts = layer.per_axis("shifts", std::ssize(axes));
  for (size_t index = 0; index < axes.size(); ++index) {
    const int64_t axis = layer.axis_in(layer.rank(x), axes[index]);
    const ValueId size = layer.shape_of(x, axis, axis + 1);
    const ValueId cut = layer.add("Mod", {layer.list({-shifts[index]}), size});
    const ValueId tail = layer.add("Slice", {x, cut, size, layer.list({axis})});
    const ValueId head = layer.add("Slice", {x, layer.list({0}), cut, layer.list({axis})});
    x = layer.add("Reshape", {layer.concat({tail, head}, axis), layer.shape_of(x)});
  }
  return {x};
}
MI_REGISTER_PNNX_OPERATOR("torch.roll", roll);

/// One part for each output of the line. An empty `sizes` makes them equal, but for the last.
Values split_by(Layer& layer, ValueId sizes) {
  const auto count = std::ssize(layer.line().outputs);
  Attributes attributes = {{"axis", layer.integer("dim", 0)}};
  if (!sizes) attributes.set("num_outputs", count);
  return layer.add_with_outputs(count, "Split", {layer.input(), sizes}, attributes);
}

/// Parts of `length`, then what is left.
Values split_every(Layer& layer, int64_t length) {
  const int64_t axis = layer.axis_in(layer.rank(layer.input()), layer.integer("dim", 0));
  const Dim size = layer.dim(layer.input(), axis);
  const int64_t full_parts = std::ssize(layer.line().outputs) - 1;
  const Dim rest = size - Dim(length) * full_parts;
  if (length <= 0 || (size.is_number() && (!rest.is_number() || rest.number() > length))) {
    return {layer.fail(invalid("parts of {} do not make {} of {}", length, full_parts + 1, size))};
  }
  const ValueId whole = layer.shape_of(layer.input(), axis, axis + 1);
  const ValueId last = layer.add("Sub", {whole, layer.list({(Dim(length) * full_parts).number()})});
  return split_by(layer, layer.concat({layer.list(Integers(full_parts, length)), last}, 0));
}

Values split_sections(Layer& layer) {
  layer.input();
  const ValueId sizes = layer.sizes("split_size_or_sections");
  if (layer.fixed_dim(sizes, 0) > 1) return split_by(layer, sizes);
  return split_every(layer, layer.integer("split_size_or_sections"));
}
MI_REGISTER_PNNX_OPERATOR("torch.split", split_sections);

/// There may be fewer parts than `chunks`: 4 elements in 3 chunks make two of 2.
Values chunk(Layer& layer) {
  const int64_t chunks = layer.integer("chunks");
  if (chunks == std::ssize(layer.line().outputs)) return split_by(layer, {});
  const int64_t size = layer.fixed_dim(layer.input(), layer.integer("dim", 0));
  return split_every(layer, chunks > 0 ? ceil_div(size, chunks) : 0);
}
MI_REGISTER_PNNX_OPERATOR("torch.chunk", chunk);

/// Cuts at `indices`, or into `sections` of which the first are one longer than the rest.
Values tensor_split(Layer& layer) {
  const ValueId x = layer.input();
  const int64_t axis = layer.integer("dim", 0);
  Integers cuts;
  if (layer.has("indices")) {
    cuts = layer.integers("indices");
  } else {
    const int64_t sections = layer.integer("sections");
    if (sections != std::ssize(layer.line().outputs)) {
      return {layer.fail(invalid("it does not have {} outputs", sections))};
    }
    const int64_t size = layer.fixed_dim(x, axis);
    for (const int64_t part : range_of(1, sections)) {
      cuts.push_back(size / sections * part + std::min(part, size % sections));
    }
  }
  cuts.push_back(INT64_MAX);
  Values parts;
  int64_t start = 0;
  for (const int64_t end : cuts) {
    parts.push_back(layer.slice(x, axis, std::exchange(start, end), end));
  }
  return parts;
}
MI_REGISTER_PNNX_OPERATOR("torch.tensor_split", tensor_split);

Values unbind(Layer& layer) {
  const int64_t axis = layer.integer("dim", 0);
  Values parts = split_by(layer, layer.list(Integers(layer.line().outputs.size(), 1)));
  for (ValueId& part : parts) {
    part = layer.squeeze(part, {axis});
  }
  return parts;
}
MI_REGISTER_PNNX_OPERATOR("torch.unbind", unbind);

}  // namespace
}  // namespace mi::pnnx
