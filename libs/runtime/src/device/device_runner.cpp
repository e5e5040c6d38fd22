#include "device/device_runner.h"

#include <algorithm>
#include <cstring>

#include "device/lowering.h"
#include "device/observed_operands.h"
#include "mi/core/arithmetic.h"
#include "mi/runtime/session.h"

namespace mi {
namespace {

using device::Command;
using Home = Elements::Home;

std::span<DeviceStep> steps_of(DevicePlan& plan, const Capture& capture) {
  return std::span(plan.steps).subspan(capture.first, capture.end - capture.first);
}

bool may_fault(const DeviceStep& step) { return !step.faults.empty(); }

Command fault_download(const DevicePlan& plan) {
  return {Command::Kind::download,
          {plan.host_tables.data(), plan.tables.data(), sizeof(device::Fault)}};
}

Command tables_upload(const DevicePlan& plan, const GrowingMemory& from) {
  return {Command::Kind::upload, {plan.tables.data(), from.data(), plan.tables_size}};
}

bool sends_tables(const DevicePlan& plan, const Capture& capture) {
  return capture.first == 0 && plan.sent_tables.data() != nullptr;
}

/// It waits, because the original may change while the steps run.
Status upload_new_tables(DevicePlan& plan, device::Queue& queue) {
  if (plan.has_new_tables) MI_TRY(queue.run(tables_upload(plan, plan.host_tables)));
  plan.has_new_tables = false;
  return {};
}

bool has_room_for_tables(const DevicePlan& plan) {
  return std::min(plan.tables.size(), plan.host_tables.size()) >= plan.tables_size &&
         (plan.sent_tables.data() == nullptr || plan.sent_tables.size() >= plan.tables_size);
}

/// Changes the captured commands that differ. False if the steps have to be captured again.
bool update_recording(Capture& capture, const Command* first, std::span<const DeviceStep> steps,
                      const Command* last) {
  if (!capture.recording) return false;
  size_t count = (first != nullptr ? 1 : 0) + (last != nullptr ? 1 : 0);
  for (const DeviceStep& step : steps) {
    count += step.commands.size();
  }
  if (count != capture.commands.size()) return false;
  const auto update = [&](size_t index, const Command& command) {
    if (command == capture.commands[index]) return true;
    capture.commands[index] = command;
    return capture.recording->replace(index, command);
  };
  size_t index = 0;
  if (first != nullptr && !update(index++, *first)) return false;
  for (const DeviceStep& step : steps) {
    const bool may_differ = step.has_changed || step.captured_at != index;
    for (const Command& command : step.commands) {
      if (may_differ && !update(index, command)) return false;
      ++index;
    }
  }
  return last == nullptr || update(index, *last);
}

}  // namespace

Result<std::byte*> DeviceRunner::on_device(GrowingMemory& memory, int64_t bytes) const {
  return memory.at_least(bytes, [&](int64_t size) { return link_.device().allocate(size); });
}

Status DeviceRunner::prepare(Segment& segment, const Program& program) {
  DevicePlan& plan = *segment.device;
  MI_TRY(fit_caches(segment));
  if (plan.steps.empty()) return find_addresses(plan);
  MI_ASSIGN(device::Queue* const queue, link_.queue());
  MI_ASSIGN(std::byte* const arena, on_device(arena_, plan.arena_size));
  if (std::exchange(plan.arena, arena) != arena) plan.lower_all_again();
  MI_TRY(allocate_tables(plan));
  MI_TRY(find_addresses(plan));
  return lower_steps(plan, program, *queue, pool_);
}

Status DeviceRunner::prepare_while_busy(Segment& segment, const Program& program) {
  DevicePlan& plan = *segment.device;
  const auto fits = [](const Elements& elements) {
    return elements.cache == nullptr || elements.cache->has_room(elements.value->tensor->shape());
  };
  if (plan.arena_size > arena_.size() || !has_room_for_tables(plan) ||
      !std::ranges::all_of(plan.elements, fits))
    return {};
  MI_ASSIGN(device::Queue* const queue, link_.queue());
  MI_TRY(find_addresses(plan));
  MI_TRY(lower_steps(plan, program, *queue, pool_));
  return bring_up_to_date(plan, plan.captures.front());
}

Status DeviceRunner::fit_caches(Segment& segment) {
  DevicePlan& plan = *segment.device;
  for (const Elements& elements : plan.elements) {
    if (elements.cache == nullptr || elements.value->guard) continue;
    MI_TRY(elements.cache->reserve(elements.value->tensor->shape()));
  }
  bool has_other_room = false;
  for (Elements& elements : plan.elements) {
    if (elements.cache == nullptr || elements.room == elements.cache->storage().shape()) continue;
    elements.room = elements.cache->storage().shape();
    has_other_room = true;
  }
  for (DeviceStep& step : plan.steps) {
    step.needs_trial |= has_other_room && !step.copied;
  }
  return std::ranges::any_of(plan.steps, &DeviceStep::needs_trial) ? plan.refit(segment) : Status();
}

Status DeviceRunner::allocate_tables(DevicePlan& plan) const {
  if (has_room_for_tables(plan)) return {};
  plan.lower_all_again();
  plan.has_new_tables = true;
  const auto pinned = [&](int64_t size) { return link_.device().allocate_pinned(size); };
  if (std::ranges::any_of(plan.elements, &Elements::cache))
    MI_TRY(plan.sent_tables.at_least(plan.tables_size, pinned));
  MI_TRY(plan.host_tables.at_least(plan.tables_size, pinned));
  std::memset(plan.host_tables.data(), 0, plan.host_tables.size());
  return on_device(plan.tables, plan.tables_size).status();
}

Status DeviceRunner::find_addresses(DevicePlan& plan) {
  for (const Elements& elements : plan.elements) {
    if (elements.home != Home::carried) continue;
    MI_TRY(on_device(carried_[elements.value->id.index], elements.value->tensor->byte_size()));
  }
  bool has_moved = false;
  for (Elements& elements : plan.elements) {
    std::byte* address = elements.address;
    if (elements.home == Home::arena) {
      address = plan.arena + elements.slot.offset;
    } else if (elements.home == Home::carried) {
      address = carried_[elements.value->id.index].data();
    } else if (elements.home == Home::earlier) {
      address = residences_[elements.value->id.index].address;
    } else if (elements.home == Home::cache) {
      address = elements.cache->storage().mutable_data();
    }
    has_moved |= std::exchange(elements.address, address) != address;
  }
  if (has_moved) plan.lower_all_again();
  return {};
}

/// Gives each upload and download its command for this run, staging what is not pinned.
Status DeviceRunner::aim_copies(const Segment& segment, std::span<DeviceStep> steps) {
  const DevicePlan& plan = *segment.device;
  const auto is_upload = [&](const DeviceStep& step) {
    return segment.steps[step.position].step.kind == StepKind::upload;
  };
  const auto staged_size = [&](const DeviceStep& step) -> int64_t {
    if (!step.copied || !is_upload(step)) return 0;
    const Tensor& tensor = *plan.elements[*step.copied].value->tensor;
    const bool is_pinned = link_.device().is_pinned(tensor.data(), tensor.byte_size());
    return is_pinned ? 0 : round_up(tensor.byte_size(), device::alignment);
  };
  int64_t total = 0;
  for (const DeviceStep& step : steps) {
    total += staged_size(step);
  }
  if (total > 0) {
    MI_TRY(staging_.at_least(total,
                             [&](int64_t size) { return link_.device().allocate_pinned(size); }));
  }
  std::byte* staged = staging_.data();
  for (DeviceStep& step : steps) {
    if (!step.copied) continue;
    const Elements& elements = plan.elements[*step.copied];
    Tensor& tensor = *elements.value->tensor;
    std::byte* host = tensor.mutable_data();
    if (const int64_t size = staged_size(step); size > 0) {
      host = std::exchange(staged, staged + size);
      pool_.for_ranges(tensor.byte_size(), 1, [&](int64_t begin, int64_t end) {
        std::memcpy(host + begin, tensor.data() + begin, end - begin);
      });
    }
    const Command command = copy_command(elements, host, is_upload(step));
    if (!step.commands.empty() && step.commands.front() == command) continue;
    step.commands.assign(1, command);
    step.has_changed = true;
  }
  return {};
}

Status DeviceRunner::bring_up_to_date(DevicePlan& plan, Capture& capture) {
  const std::span<DeviceStep> steps = steps_of(plan, capture);
  if (std::ranges::none_of(steps, &DeviceStep::has_changed)) return {};
  const Command upload = tables_upload(plan, plan.sent_tables);
  const Command download = fault_download(plan);
  const Command* const first = sends_tables(plan, capture) ? &upload : nullptr;
  const Command* const last = std::ranges::any_of(steps, may_fault) ? &download : nullptr;
  if (!update_recording(capture, first, steps, last)) {
    capture.recording = nullptr;
    capture.commands.clear();
    if (first != nullptr) capture.commands.push_back(*first);
    for (const DeviceStep& step : steps) {
      capture.commands.insert(capture.commands.end(), step.commands.begin(), step.commands.end());
    }
    if (last != nullptr) capture.commands.push_back(*last);
    if (!capture.commands.empty()) {
      MI_ASSIGN(device::Queue* const queue, link_.queue());
      MI_ASSIGN(capture.recording, queue->capture(capture.commands));
      ++link_.captures;
    }
  }
  size_t index = first != nullptr ? 1 : 0;
  for (DeviceStep& step : steps) {
    step.has_changed = false;
    step.captured_at = std::exchange(index, index + step.commands.size());
  }
  return {};
}

Status DeviceRunner::replay(const Segment& segment, Capture& capture,
                            FunctionRef<void()> meanwhile) {
  DevicePlan& plan = *segment.device;
  MI_ASSIGN(device::Queue* const queue, link_.queue());
  MI_TRY(aim_copies(segment, steps_of(plan, capture)));
  MI_TRY(bring_up_to_date(plan, capture));
  if (sends_tables(plan, capture)) {
    std::memcpy(plan.sent_tables.data(), plan.host_tables.data(), plan.tables_size);
    plan.has_new_tables = false;
  }
  MI_TRY(upload_new_tables(plan, *queue));
  if (capture.recording) MI_TRY(capture.recording->replay());
  meanwhile();
  return queue->wait();
}

Status DeviceRunner::observe(const Segment& segment, const Capture& capture, StepObserver& observer,
                             const Call& model) {
  DevicePlan& plan = *segment.device;
  MI_ASSIGN(device::Queue* const queue, link_.queue());
  MI_TRY(upload_new_tables(plan, *queue));
  for (DeviceStep& step : steps_of(plan, capture)) {
    const Step& summary = segment.steps[step.position].step;
    ObservedOperands shown(segment, step);
    Call call(shown.operands(), model.kernels(), model.resources(), model.host());
    if (observer.reads_contents()) MI_TRY(shown.fetch_inputs(*queue));
    MI_TRY(observer.before(summary, call));
    MI_TRY(aim_copies(segment, {&step, 1}));
    MI_ASSIGN(const double seconds, queue->time(step.commands));
    if (may_fault(step)) {
      MI_TRY(queue->run(fault_download(plan)));
      MI_TRY(explain_fault(segment));
    }
    observer.device_time(summary, seconds);
    if (observer.reads_contents()) MI_TRY(shown.fetch_outputs(*queue));
    MI_TRY(observer.after(summary, call));
  }
  return {};
}

void DeviceRunner::keep_results(const DevicePlan& plan) {
  for (const DevicePlan::Sides& result : plan.results) {
    residences_[result.value] = {
        result.is_on_device ? plan.elements[result.elements].address : nullptr, result.is_on_host};
  }
}

int64_t DeviceRunner::device_memory_size() const {
  int64_t total = arena_.size();
  for (const auto& [value, memory] : carried_) {
    total += memory.size();
  }
  return total;
}

}  // namespace mi
