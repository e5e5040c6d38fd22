#include "containers/members.h"
#include "control/body.h"
#include "mi/ops/infer.h"

namespace mi {
namespace {

constexpr std::string_view branch_name(bool condition) {
  return condition ? "then_branch" : "else_branch";
}

Status set_common_types(Inference& node, std::span<const Fact> a, std::span<const Fact> b) {
  for (size_t slot = 0; slot < node.output_count(); ++slot) {
    if (types_conflict(a[slot].type, b[slot].type)) {
      return invalid("output {} is {} in one branch but {} in the other", slot, a[slot].type,
                     b[slot].type);
    }
    node.set_type(slot, common_type(a[slot].type, b[slot].type));
  }
  return {};
}

Status infer_if(Inference& node) {
  MI_ASSIGN(const size_t own, count_own_inputs(node, 1));
  if (own != 1) return invalid("it takes one input, the condition, but has {}", own);
  const std::vector<Fact> captures = facts_from(node, 1);
  const Tensor& known = node.fact(0).data;
  std::vector<std::vector<Fact>> outcomes;
  Status failure;
  for (const bool condition : {true, false}) {
    const std::string_view name = branch_name(condition);
    MI_TRY(check_body(node, name, captures.size(), node.output_count()));
    if (known.defined()) {
      MI_ASSIGN(const bool taken, truth_of(known));
      if (taken != condition) continue;
    }
    auto outputs = infer_body(*node.attributes().body(name), captures).context("{}", name);
    if (outputs.status().code() == ErrorCode::unsupported) return outputs.status();
    // A branch often exists to avoid the shapes that the other cannot take, so one that fails is no
    // error until it is taken.
    if (outputs.ok()) {
      outcomes.push_back(*std::move(outputs));
    } else {
      failure = outputs.status();
    }
  }
  return outcomes.empty() ? failure : set_common_types(node, outcomes.front(), outcomes.back());
}

Status run_if(Call& call) {
  MI_ASSIGN(const bool condition, truth_of(call.input(0)));
  const std::string_view name = branch_name(condition);
  const std::vector<Tensor> captures = tensors_from(call, 1);
  MI_ASSIGN(const std::span<const Tensor> outputs, call.run_body(name, captures));
  for (size_t slot = 0; slot < outputs.size(); ++slot) {
    MI_TRY(emit(call, slot, outputs[slot]));
  }
  return {};
}

MI_REGISTER_OPERATOR({
    .name = "If",
    .signature = "(condition: bool, captures: any...) -> (outputs: any...?)",
    .attributes = "then_branch: graph; else_branch: graph; captures: int = 0",
    .infer = infer_if,
    .forward = run_if,
    .traits = {.sizes_outputs = true,
               .accepts_unknown = true,
               .batch = {.bodies = batching::Bodies::branch}},
});

}  // namespace
}  // namespace mi
