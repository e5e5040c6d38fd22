#include "device/device_plan.h"

#include <algorithm>
#include <cstring>

#include "bind/segment.h"
#include "device/lowering.h"
#include "mi/core/arithmetic.h"
#include "mi/ops/infer.h"

namespace mi {
namespace {

using Home = Elements::Home;

int64_t padded(int64_t bytes) { return round_up(bytes, device::alignment); }

/// Says whether the slot had to grow. It doubles, since what grows once will do so again.
bool enlarge(Slot& slot, int64_t bytes) {
  if (bytes <= slot.size) return false;
  slot.size = 2 * bytes;
  return true;
}

/// Calls `visit(slot, buffer)` for all that lies in the arena. `Plan` may be const.
template <class Plan, class Visit>
void for_each_buffer(Plan& plan, const Visit& visit) {
  for (auto& elements : plan.elements) {
    if (elements.home != Home::arena) continue;
    const auto [offset, size] = elements.slot;
    visit(elements.slot,
          Buffer{{elements.value->id}, offset, size, elements.first_step, elements.last_step});
  }
  for (auto& step : plan.steps) {
    const auto [offset, size] = step.scratch;
    if (size > 0) visit(step.scratch, Buffer{{}, offset, size, step.position, step.position});
  }
}

/// Gives the step's new needs, which must be of the same operands as before.
Result<Needs> try_again(const DeviceStep& step, const DevicePlan& plan) {
  if (step.method.match != nullptr && step.method.match(step.nodes) != step.nodes.size())
    return unsupported("its fusion does not suit the new shapes");
  MI_ASSIGN(Needs needs, try_method(step.method, step.nodes, plan));
  if (needs.reads == step.needs.reads && needs.writes == step.needs.writes) return needs;
  return unsupported("it needs other operands at the new shapes");
}

/// Says whether a slot had to grow.
bool take_needs(DeviceStep& step, Needs needs) {
  step.needs = std::move(needs);
  step.needs_lowering = true;
  bool has_outgrown = enlarge(step.scratch, step.needs.scratch);
  step.tables.resize(std::max(step.tables.size(), step.needs.tables.size()));
  for (size_t table = 0; table < step.needs.tables.size(); ++table) {
    has_outgrown |= enlarge(step.tables[table], step.needs.tables[table]);
  }
  return has_outgrown;
}

/// Gives a step its new lengths. False if that is not all that changes.
bool follow_growth(const DeviceStep& step, DevicePlan& plan) {
  const auto [lengths, sizes] = step.method.growth(step.nodes);
  // What binding works out, such as a mask, reaches the tables only through a lowering.
  const auto is_worked_out = [&](uint32_t index) {
    return plan.elements[index].home == Home::tables;
  };
  if (step.needs_lowering || sizes != step.growth.sizes ||
      std::ranges::any_of(step.needs.reads, is_worked_out))
    return false;
  std::memcpy(plan.host_tables.data() + step.tables.front().offset, &lengths, sizeof(lengths));
  plan.has_new_tables = true;
  return true;
}

}  // namespace

int64_t Elements::byte_size() const { return value->tensor->byte_size() / (is_narrow ? 2 : 1); }

bool DevicePlan::admits(std::span<const Residence> residences) const {
  return std::ranges::all_of(guards, [&](const Sides& guard) {
    const Residence& residence = residences[guard.value];
    return residence.is_on_host == guard.is_on_host &&
           (residence.address != nullptr) == guard.is_on_device;
  });
}

void DevicePlan::change_node(size_t node, int64_t new_flops) {
  flops[node] = new_flops;
  if (!step_of[node]) return;
  DeviceStep& step = steps[*step_of[node]];
  const bool is_covered = step.method.growth != nullptr && uses_cache(nodes[node]);
  (is_covered ? step.has_grown : step.needs_trial) = true;
}

Status DevicePlan::refit(Segment& segment) {
  bool has_outgrown = false;
  for (Elements& some : elements) {
    if (some.value == nullptr) continue;
    const int64_t bytes = some.byte_size();
    if (some.was_empty && bytes > 0) return unsupported("a value is no longer empty");
    if (some.home == Home::arena || some.home == Home::tables)
      has_outgrown |= enlarge(some.slot, bytes);
  }
  for (DeviceStep& step : steps) {
    BoundStep& bound = segment.steps[step.position];
    if (step.copied) bound.step.bytes = elements[*step.copied].value->tensor->byte_size();
    if (!step.needs_trial && !step.has_grown) continue;
    if (step.needs_trial || !follow_growth(step, *this)) {
      Result<Needs> needs = try_again(step, *this);
      if (!needs.ok())
        return needs.status().context("{}", describe(*bound.node->instruction->node));
      has_outgrown |= take_needs(step, *std::move(needs));
    }
    step.needs_trial = step.has_grown = false;
    bound.step.bytes = operand_bytes(step.nodes);
    bound.step.launches = step.needs.launches;
    bound.step.flops = 0;
    for (const device::Node& node : step.nodes) {
      bound.step.flops += flops[&node - nodes.data()];
    }
  }
  if (has_outgrown) lay_out();
  return {};
}

device::Fault DevicePlan::take_fault() {
  device::Fault fault = {};
  std::memcpy(&fault, host_tables.data(), sizeof(fault));
  if (fault.code == 0) return fault;
  std::memset(host_tables.data(), 0, sizeof(fault));
  has_new_tables = true;
  return fault;
}

void DevicePlan::take_recordings(DevicePlan& former) {
  for (size_t i = 0; i < std::min(captures.size(), former.captures.size()); ++i) {
    captures[i].commands = std::move(former.captures[i].commands);
    captures[i].recording = std::move(former.captures[i].recording);
  }
}

void DevicePlan::lay_out() {
  std::vector<std::pair<Slot*, Buffer>> wanted;
  for_each_buffer(
      *this, [&](Slot& slot, Buffer buffer) { wanted.emplace_back(&slot, std::move(buffer)); });
  std::ranges::stable_sort(wanted, {}, [](const auto& entry) { return entry.second.first_step; });
  std::vector<Buffer> placed;
  placed.reserve(wanted.size());
  for (auto& [slot, buffer] : wanted) {
    placed.push_back(std::move(buffer));
  }
  arena_size = place_buffers(placed, device::alignment);
  for (size_t i = 0; i < placed.size(); ++i) {
    wanted[i].first->offset = placed[i].offset;
  }

  tables_size = padded(sizeof(device::Fault));
  const auto append = [&](Slot& slot) {
    slot.size = padded(slot.size);
    slot.offset = std::exchange(tables_size, tables_size + slot.size);
  };
  for (Elements& some : elements) {
    if (some.home == Home::tables) append(some.slot);
  }
  for (DeviceStep& step : steps) {
    std::ranges::for_each(step.tables, append);
  }
  has_new_tables = true;
  lower_all_again();
}

void DevicePlan::lower_all_again() {
  for (DeviceStep& step : steps) {
    step.needs_lowering = true;
  }
}

std::vector<Buffer> DevicePlan::buffers() const {
  std::vector<Buffer> all;
  for_each_buffer(*this, [&](const Slot&, Buffer buffer) { all.push_back(std::move(buffer)); });
  std::ranges::stable_sort(all, {}, &Buffer::first_step);
  return all;
}

device::Command copy_command(const Elements& elements, std::byte* host, bool is_upload) {
  const Tensor& tensor = *elements.value->tensor;
  const auto kind = is_upload ? device::Command::Kind::upload : device::Command::Kind::download;
  if (elements.cache != nullptr) {
    return {kind, is_upload ? elements.cache->transfer_from(host, tensor.shape())
                            : elements.cache->transfer_to(host, tensor.shape())};
  }
  if (is_upload) return {kind, {elements.address, host, elements.byte_size()}};
  return {kind, {host, elements.address, elements.byte_size()}};
}

Status explain_fault(const Segment& segment) {
  DevicePlan& plan = *segment.device;
  const device::Fault fault = plan.take_fault();
  if (fault.code == 0) return {};
  const DeviceStep& step = plan.steps[(fault.code - 1) / faults_per_step];
  const DeviceStep::Fault& cause = step.faults[(fault.code - 1) % faults_per_step];
  const Node& node = *segment.nodes[cause.node - plan.nodes.data()].instruction->node;
  return cause.explain(fault.first, fault.second).context("{}", describe(node));
}

int64_t operand_bytes(device::Row nodes) {
  std::vector<uint32_t> made;
  int64_t bytes = 0;
  for (const device::Node& node : nodes) {
    for (const device::Operand& input : node.inputs) {
      if (input && std::ranges::count(made, input.elements) == 0) bytes += input.byte_size();
    }
    for (const device::Operand& output : node.outputs) {
      if (!output) continue;
      made.push_back(output.elements);
      if (&node == &nodes.back() || is_read_after(output, nodes)) bytes += output.byte_size();
    }
  }
  return bytes;
}

}  // namespace mi
