#include <list>

#include "apply_rule.h"
#include "mi/kernels/kernel_set.h"
#include "mi/ops/execute.h"
#include "mi/ops/infer.h"
#include "mi/ops/run_state.h"
#include "mi/ops/slot_mask.h"

namespace mi {
namespace {

class HeapHost final : public RunState {
 public:
  Result<Tensor> allocate_output(size_t, DataType dtype, const Shape& shape) override {
    return Tensor::allocate(dtype, shape);
  }

  const Tensor* keep(Tensor tensor) override { return &kept_.emplace_back(std::move(tensor)); }

  Result<std::span<const Tensor>> run_body(std::string_view, std::span<const Tensor>) override {
    return unsupported("a body can only run in a session");
  }

  uint64_t count_call() override { return 0; }
  SequenceStore& sequences() override { return sequences_; }

 private:
  std::list<Tensor> kept_;
  SequenceStore sequences_;
};

Result<Inferred> infer_from_tensors(const Operator& op, const Attributes& attributes,
                                    std::span<const Tensor> inputs,
                                    std::span<const bool> has_output) {
  std::vector<Fact> facts(inputs.size());
  std::vector<const Fact*> present(inputs.size());
  for (size_t slot = 0; slot < inputs.size(); ++slot) {
    if (!inputs[slot].defined()) continue;
    facts[slot] = {Type::of(inputs[slot]), inputs[slot]};
    present[slot] = &facts[slot];
  }
  return apply_rule(op, attributes, present, has_output);
}

Result<Tensor> make_output(const Operator& op, const Type& type) {
  if (op.traits.sizes_outputs) return Tensor::view(type.dtype, {0}, nullptr);
  if (!type.is_concrete()) return invalid("an output's type is only known as {}", type);
  return Tensor::allocate(type.dtype, Shape(*numbers_of(*type.shape)));
}

}  // namespace

Result<std::vector<Tensor>> evaluate(const Operator& op, Attributes attributes,
                                     std::span<const Tensor> inputs,
                                     std::span<const bool> has_output) {
  MI_TRY(complete_attributes(op, attributes));
  MI_ASSIGN(const Inferred inferred, infer_from_tensors(op, attributes, inputs, has_output));
  MI_ASSIGN(const Prepared prepared, prepare(op, {attributes, inputs}));

  std::vector<const Tensor*> input_slots;
  for (const Tensor& input : inputs) {
    input_slots.push_back(input.defined() ? &input : nullptr);
  }
  std::vector<Tensor> outputs(has_output.size());
  std::vector<Tensor*> output_slots(has_output.size());
  for (size_t slot = 0; slot < outputs.size(); ++slot) {
    if (!has_output[slot]) continue;
    MI_ASSIGN(outputs[slot], make_output(op, inferred.outputs[slot].type));
    output_slots[slot] = &outputs[slot];
  }

  ThreadPool pool(1);
  Workspace workspace;
  HeapHost host;
  const Operands operands{&attributes, input_slots, output_slots, prepared.get()};
  const kernels::Resources resources{pool, workspace};
  Call call(operands, kernels::reference_kernels(), resources, host);
  MI_TRY(execute(op, inferred.working_types, call));

  // Strings and members still belong to the inputs or to the host.
  for (Tensor& output : outputs) {
    if (is_numeric(output.dtype())) continue;
    MI_ASSIGN(output, output.clone());
  }
  return outputs;
}

Result<std::vector<Tensor>> evaluate(const Operator& op, Attributes attributes,
                                     std::span<const Tensor> inputs, size_t output_count) {
  return evaluate(op, std::move(attributes), inputs, SlotMask(output_count));
}

}  // namespace mi
