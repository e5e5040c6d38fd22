#include "device/narrowing.h"

#include <algorithm>

#include "bind/segment.h"

namespace mi {
namespace {

template <class Visit>
void for_each_operand(const DeviceStep& step, const Visit& visit) {
  std::ranges::for_each(step.needs.reads, visit);
  std::ranges::for_each(step.needs.writes, visit);
}

/// By `Operand::elements`: whether all that touches them can take either form.
std::vector<bool> find_candidates(const DevicePlan& plan) {
  std::vector<bool> is_candidate;
  is_candidate.reserve(plan.elements.size());
  for (const Elements& elements : plan.elements) {
    is_candidate.push_back(elements.home == Elements::Home::arena &&
                           elements.value->tensor->dtype() == DataType::float32);
  }
  for (const DeviceStep& step : plan.steps) {
    if (step.copied) is_candidate[*step.copied] = false;
    for (const uint32_t index : step.needs.wide) {
      is_candidate[index] = false;
    }
  }
  return is_candidate;
}

/// By `Operand::elements`: whether a step that is no product in bfloat16 reads them.
std::vector<bool> find_reads_of_other_steps(const DevicePlan& plan) {
  std::vector<bool> is_read(plan.elements.size());
  for (const DeviceStep& step : plan.steps) {
    if (step.needs.product) continue;
    for (const uint32_t index : step.needs.reads) {
      is_read[index] = true;
    }
  }
  return is_read;
}

}  // namespace

bool choose_narrow_elements(DevicePlan& plan) {
  const std::vector<bool> is_candidate = find_candidates(plan);
  const auto narrow = [&](uint32_t index) {
    if (!is_candidate[index]) return;
    Elements& elements = plan.elements[index];
    elements.is_narrow = true;
    elements.slot.size = elements.byte_size();
  };
  const std::vector<bool> has_other_reader = find_reads_of_other_steps(plan);
  for (const DeviceStep& step : plan.steps) {
    if (!step.needs.product) continue;
    const auto [input, residual] = *step.needs.product;
    if (!has_other_reader[input]) narrow(input);
    if (!residual || plan.elements[*residual].is_narrow)
      std::ranges::for_each(step.needs.writes, narrow);
  }
  for (DeviceStep& step : plan.steps) {
    for_each_operand(step,
                     [&](uint32_t index) { step.needs_trial |= plan.elements[index].is_narrow; });
  }
  return std::ranges::any_of(plan.steps, &DeviceStep::needs_trial);
}

}  // namespace mi
