// Scan's body takes the carried values and a slice of each scanned input, and gives the next
// carried values and a slice of each stacked output.

#include "containers/slices.h"
#include "control/iterations.h"

namespace mi {
namespace {

/// An entry of one of the lists of axes and directions, which default to zeros.
int64_t setting(const Attributes& attributes, std::string_view list, size_t index) {
  const std::span<const int64_t> values = attributes.integers(list);
  return values.empty() ? 0 : values[index];
}

Status check_lists(const Attributes& attributes, size_t scanned, size_t stacked) {
  for (const auto& [list, length] : {std::pair{"scan_input_axes", scanned},
                                     {"scan_input_directions", scanned},
                                     {"scan_output_axes", stacked},
                                     {"scan_output_directions", stacked}}) {
    const size_t found = attributes.integers(list).size();
    if (found != 0 && found != length) {
      return invalid("{} has {} entries, but needs {}", list, found, length);
    }
  }
  return {};
}

Result<int64_t> scanned_axis(const Attributes& attributes, size_t index, int64_t rank) {
  return checked_axis(setting(attributes, "scan_input_axes", index), rank)
      .context("scanned input {}", index);
}

/// Turns the facts of the scanned inputs into those of their slices, and gives their length.
Result<Dim> take_slices(const Attributes& attributes, std::span<Fact> scanned) {
  Dim length = Dim::unknown();
  for (size_t i = 0; i < scanned.size(); ++i) {
    scanned[i] = {scanned[i].type};
    std::optional<Dims>& shape = scanned[i].type.shape;
    if (!shape) continue;
    MI_ASSIGN(const int64_t axis, scanned_axis(attributes, i, std::ssize(*shape)));
    if (!may_equal(length, (*shape)[axis])) {
      return invalid("the scanned inputs are {} and {} long", length, (*shape)[axis]);
    }
    if (!length.is_number()) length = (*shape)[axis];
    shape->erase(shape->begin() + axis);
  }
  return length;
}

Status infer_scan(Inference& node) {
  const Attributes& attributes = node.attributes();
  MI_ASSIGN(const size_t own, count_own_inputs(node, 1));
  const int64_t scanned = attributes.integer("num_scan_inputs");
  if (scanned < 1 || std::cmp_greater(scanned, own) || own - scanned > node.output_count()) {
    return invalid("num_scan_inputs is {}, which does not fit {} inputs and {} outputs", scanned,
                   own, node.output_count());
  }
  const size_t carried = own - scanned;
  MI_TRY(check_lists(attributes, scanned, node.output_count() - carried));
  MI_TRY(check_body(node, "body", node.input_count(), node.output_count()));

  std::vector<Fact> inputs = facts_from(node, 0);
  MI_ASSIGN(const Dim length, take_slices(attributes, std::span(inputs).subspan(carried, scanned)));
  MI_ASSIGN(const LoopTypes types,
            infer_iterations(*attributes.body("body"), std::move(inputs), {0, 0, carried}));
  for (size_t slot = 0; slot < carried; ++slot) {
    node.set_type(slot, types.carried[slot]);
  }
  for (size_t i = 0; i < types.slices.size(); ++i) {
    MI_ASSIGN(Type type,
              stacked_type(types.slices[i], length, setting(attributes, "scan_output_axes", i)));
    node.set_type(carried + i, std::move(type));
  }
  return {};
}

struct ScannedInput {
  const Tensor* whole;
  int64_t axis;
  bool reversed;
  Tensor slice;

  int64_t length() const { return whole->dim(axis); }
};

Result<ScannedInput> scanned_input(const Attributes& attributes, size_t index,
                                   const Tensor& whole) {
  if (is_container(whole.dtype())) return invalid("cannot scan a {}", whole.dtype());
  MI_ASSIGN(const int64_t axis, scanned_axis(attributes, index, whole.rank()));
  // Zeros, because without an iteration the slice is still read to infer the outputs' types.
  MI_ASSIGN(const Tensor slice, Tensor::zeros(whole.dtype(), without_axis(whole.shape(), axis)));
  return ScannedInput{&whole, axis, setting(attributes, "scan_input_directions", index) != 0,
                      slice};
}

Status run_scan(Call& call) {
  const Attributes& attributes = call.attributes();
  const size_t own = own_input_count(call);
  const size_t carried = own - attributes.integer("num_scan_inputs");
  std::vector<Tensor> inputs = tensors_from(call, 0);
  std::vector<ScannedInput> scanned;
  for (size_t slot = carried; slot < own; ++slot) {
    MI_ASSIGN(scanned.emplace_back(), scanned_input(attributes, slot - carried, call.input(slot)));
    if (scanned.back().length() != scanned.front().length()) {
      return invalid("the scanned inputs are {} and {} long", scanned.front().length(),
                     scanned.back().length());
    }
    inputs[slot] = scanned.back().slice;
  }

  Iterations iterations(call, std::move(inputs), {0, 0, carried});
  const int64_t length = scanned.front().length();
  for (int64_t i = 0; i < length; ++i) {
    for (ScannedInput& input : scanned) {
      read_slice(call, *input.whole, input.axis, input.reversed ? length - 1 - i : i, input.slice);
    }
    MI_TRY(iterations.next());
  }
  MI_TRY(iterations.emit_carried());
  for (size_t i = 0; carried + i < call.output_count(); ++i) {
    MI_TRY(iterations.emit_stack(i, setting(attributes, "scan_output_axes", i),
                                 setting(attributes, "scan_output_directions", i) != 0));
  }
  return {};
}

MI_REGISTER_OPERATOR({
    .name = "Scan",
    .signature = "(values: any...) -> (outputs: any...?)",
    .attributes = "body: graph; captures: int = 0; num_scan_inputs: int; scan_input_axes: ints?; "
                  "scan_input_directions: ints?; scan_output_axes: ints?; "
                  "scan_output_directions: ints?",
    .infer = infer_scan,
    .forward = run_scan,
    .traits = {.sizes_outputs = true,
               .accepts_unknown = true,
               .batch = {.bodies = batching::Bodies::scan}},
});

}  // namespace
}  // namespace mi
