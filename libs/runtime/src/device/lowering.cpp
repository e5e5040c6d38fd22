#include "device/lowering.h"

#include <algorithm>
#include <cstring>

#include "bind/segment.h"
#include "mi/core/arithmetic.h"
#include "mi/ops/guarded.h"

namespace mi {
namespace {

using device::Command;
using device::Operand;
using device::Row;
using Make = FunctionRef<Result<Tensor>()>;

void insert_sorted(std::vector<uint32_t>& list, uint32_t elements) {
  const auto place = std::ranges::lower_bound(list, elements);
  if (place == list.end() || *place != elements) list.insert(place, elements);
}

bool has_address(const Operand& operand) {
  return operand && (operand.size() > 0 || operand.is_cache());
}

/// What a trial and a real lowering have in common.
class PlannedStep : public device::Step {
 public:
  PlannedStep(Row nodes, const DevicePlan& plan) : nodes_(nodes), device_(*plan.device) {}

  Status lower_with(const device::Method& method) {
    const Status lowered = guarded([&] { return method.lower(*this); });
    return failure_.ok() ? lowered : failure_;
  }

  Row nodes() const override { return nodes_; }
  const device::Properties& device() const override { return device_.properties(); }

  const void* repacked(const Operand& input, std::string_view form, int64_t bytes,
                       Repack repack) override {
    if (!has_address(input)) return nullptr;
    if (input.is_weight) return repacked_weight(input, form, bytes, repack);
    void* const destination = scratch_bytes(bytes);
    repack(address(input, false), destination);
    return destination;
  }

  const void* derived(const Operand& input, std::string_view form, Make make) override {
    if (!has_address(input)) return nullptr;
    if (input.is_weight) return derived_weight(input, form, make);
    const Result<Tensor> made = make();
    if (!made.ok()) return fail(made.status());
    return table_bytes({made->data(), static_cast<size_t>(made->byte_size())});
  }

 protected:
  virtual const void* repacked_weight(const Operand& input, std::string_view form, int64_t bytes,
                                      Repack repack) = 0;
  virtual const void* derived_weight(const Operand& input, std::string_view form, Make make) = 0;

  std::byte* fail(const Status& status) {
    if (failure_.ok()) failure_ = status;
    return nullptr;
  }
  bool has_failed() const { return !failure_.ok(); }

 private:
  Row nodes_;
  const device::Device& device_;
  Status failure_;
};

class Trial final : public PlannedStep {
 public:
  Trial(Row nodes, const DevicePlan& plan) : PlannedStep(nodes, plan), plan_(plan) {}

  Needs needs;

  device::FaultSlot fault(const device::Node& /*node*/, Explanation /*explain*/) override {
    if (++faults_ > faults_per_step) fail(unsupported("it can fail in too many ways"));
    return {static_cast<device::Fault*>(made_up(0)), 1};
  }
  void add_launch(const void* /*kernel*/, const device::LaunchShape& /*shape*/,
                  Bytes /*parameters*/) override {
    ++needs.launches;
  }
  void multiplies_in_bfloat16(const Operand& input, const Operand& residual) override {
    needs.product = {input.elements, residual ? std::optional(residual.elements) : std::nullopt};
  }
  void copy(void* /*destination*/, const void* /*source*/, int64_t /*bytes*/) override {}
  void zero(void* /*destination*/, int64_t /*bytes*/) override {}

 private:
  static void* made_up(uintptr_t number) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): nothing is ever read there
    return reinterpret_cast<void*>((number + 1) * device::alignment);
  }

  void* address(const Operand& operand, bool is_written) override {
    const auto [data, is_narrow] = floats(operand, is_written);
    if (is_narrow) return fail(unsupported("its kernel cannot take an operand in bfloat16"));
    if (data != nullptr) insert_sorted(needs.wide, operand.elements);
    return data;
  }
  device::Floats floats(const Operand& operand, bool is_written) override {
    if (!has_address(operand)) return {};
    if (!operand.is_weight)
      insert_sorted(is_written ? needs.writes : needs.reads, operand.elements);
    const Elements& elements = plan_.elements[operand.elements];
    const auto cache = reinterpret_cast<uintptr_t>(elements.cache);
    return {made_up(cache != 0 ? cache : operand.elements + 1), elements.is_narrow};
  }
  void* scratch_bytes(int64_t bytes) override {
    needs.scratch = round_up(needs.scratch, device::alignment) + bytes;
    return bytes > 0 ? made_up(0) : nullptr;
  }
  void* table_bytes(Bytes contents) override {
    needs.tables.push_back(std::ssize(contents));
    return made_up(0);
  }
  void add_call(const device::Library& /*library*/, Status (* /*function*/)(void*, const void*),
                Bytes /*parameters*/) override {
    ++needs.launches;
  }
  const void* repacked_weight(const Operand& input, std::string_view /*form*/, int64_t /*bytes*/,
                              Repack /*repack*/) override {
    return address(input, false);
  }
  const void* derived_weight(const Operand& input, std::string_view /*form*/,
                             Make /*make*/) override {
    return address(input, false);
  }

  const DevicePlan& plan_;
  int faults_ = 0;
};

/// What the steps that are lowered together share.
struct Surroundings {
  DevicePlan& plan;
  const Program& program;
  ThreadPool& pool;
  device::WeightLoader loader;
};

class Lowering final : public PlannedStep {
 public:
  Lowering(DeviceStep& step, Surroundings& around)
      : PlannedStep(step.nodes, around.plan), step_(step), plan_(around.plan), around_(around) {
    step.commands.clear();
    step.faults.clear();
  }

  device::FaultSlot fault(const device::Node& node, Explanation explain) override {
    step_.faults.push_back({&node, std::move(explain)});
    const auto code = (&step_ - plan_.steps.data()) * faults_per_step + std::ssize(step_.faults);
    return {reinterpret_cast<device::Fault*>(plan_.tables.data()), static_cast<int32_t>(code)};
  }
  void add_launch(const void* kernel, const device::LaunchShape& shape, Bytes parameters) override {
    if (shape.blocks.x == 0 || shape.blocks.y == 0 || shape.blocks.z == 0) return;
    step_.commands.push_back(
        {.kernel = kernel, .shape = shape, .parameters = {parameters.begin(), parameters.end()}});
  }
  void multiplies_in_bfloat16(const Operand& /*input*/, const Operand& /*residual*/) override {}
  void copy(void* destination, const void* source, int64_t bytes) override {
    if (bytes > 0) step_.commands.push_back({Command::Kind::copy, {destination, source, bytes}});
  }
  void zero(void* destination, int64_t bytes) override {
    if (bytes > 0) step_.commands.push_back({Command::Kind::zero, {destination, nullptr, bytes}});
  }

 private:
  std::byte* differs_from_trial() {
    return fail(system_failure("its lowering asks for memory that it did not in its trial"));
  }

  void* address(const Operand& operand, bool /*is_written*/) override {
    if (!has_address(operand)) return nullptr;
    Elements& elements = plan_.elements[operand.elements];
    const Tensor& whole = *elements.value->tensor;
    if (elements.home == Elements::Home::tables) {
      return fill_table(elements.slot, {whole.data(), static_cast<size_t>(whole.byte_size())});
    }
    if (elements.address != nullptr) return elements.address;
    if (!operand.is_weight) return differs_from_trial();
    return elements.address = with_sources({&operand}, [&](Sources sources) {
             return around_.loader.load(std::move(sources), std::to_string(whole.byte_size()),
                                        [&] { return Result<Tensor>(whole); });
           });
  }

  device::Floats floats(const Operand& operand, bool is_written) override {
    if (!has_address(operand)) return {};
    return {address(operand, is_written), plan_.elements[operand.elements].is_narrow};
  }

  void* scratch_bytes(int64_t bytes) override {
    const int64_t offset = round_up(scratch_used_, device::alignment);
    scratch_used_ = offset + bytes;
    if (scratch_used_ > step_.scratch.size) return differs_from_trial();
    return bytes > 0 ? plan_.arena + step_.scratch.offset + offset : nullptr;
  }

  void* table_bytes(Bytes contents) override {
    if (tables_used_ == step_.tables.size()) return differs_from_trial();
    return fill_table(step_.tables[tables_used_++], contents);
  }

  std::byte* fill_table(const Slot& slot, Bytes contents) {
    if (std::ssize(contents) > slot.size) return differs_from_trial();
    std::byte* const original = plan_.host_tables.data() + slot.offset;
    if (!std::ranges::equal(contents, Bytes(original, contents.size()))) {
      std::ranges::copy(contents, original);
      plan_.has_new_tables = true;
    }
    return plan_.tables.data() + slot.offset;
  }

  void add_call(const device::Library& library, Status (*function)(void*, const void*),
                Bytes parameters) override {
    step_.commands.push_back({.kind = Command::Kind::call,
                              .library = &library,
                              .function = function,
                              .parameters = {parameters.begin(), parameters.end()}});
  }

  using Sources = device::WeightLoader::Sources;
  using Load = FunctionRef<Result<std::byte*>(Sources)>;

  /// Checks the weights against their checksums first: the device reads all rows of a table.
  std::byte* with_sources(const std::vector<const Operand*>& weights, Load load) {
    if (has_failed()) return nullptr;
    Sources sources;
    for (const Operand* weight : weights) {
      const BoundValue& value = *plan_.elements[weight->elements].value;
      const std::optional<Constant>& constant = around_.program.graph.value(value.id).constant;
      const StoredWeight* const stored = constant ? constant->stored() : nullptr;
      if (stored != nullptr) {
        const Status checked = stored->guard->check(std::array{stored->bytes()}, around_.pool);
        if (!checked.ok()) return fail(checked);
      }
      sources.push_back({*value.tensor, constant && !stored ? constant->identity() : nullptr});
    }
    const Result<std::byte*> address = load(std::move(sources));
    return address.ok() ? *address : fail(address.status());
  }

  /// Another form of a weight may be made from any weights of its node.
  const void* form_of(const Operand& input, std::string_view form,
                      FunctionRef<Result<std::byte*>(Sources, std::string)> load) {
    const auto is_input = [&](const Operand& other) { return other.tensor == input.tensor; };
    std::vector<const Operand*> weights = {&input};
    std::string name = fmt::format("{} of {}", form, describe(*input.tensor));
    for (const device::Node& node : nodes()) {
      if (std::ranges::none_of(node.inputs, is_input)) continue;
      for (const Operand& other : node.inputs) {
        if (other.is_weight && other.size() > 0 && !is_input(other)) weights.push_back(&other);
      }
    }
    std::byte*& address = plan_.forms[{step_.position, fmt::format("{} {}", input.elements, name)}];
    if (address != nullptr) return address;
    return address = with_sources(weights,
                                  [&](Sources sources) { return load(std::move(sources), name); });
  }

  const void* repacked_weight(const Operand& input, std::string_view form, int64_t bytes,
                              Repack repack) override {
    const auto commands = [&](const void* source, void* destination) {
      std::vector<Command> own = std::exchange(step_.commands, {});
      repack(source, destination);
      return std::exchange(step_.commands, std::move(own));
    };
    return form_of(input, form, [&](Sources sources, std::string name) {
      return around_.loader.repack(std::move(sources), std::move(name), bytes, commands);
    });
  }

  const void* derived_weight(const Operand& input, std::string_view form, Make make) override {
    return form_of(input, form, [&](Sources sources, std::string name) {
      return around_.loader.load(std::move(sources), std::move(name), make);
    });
  }

  DeviceStep& step_;
  DevicePlan& plan_;
  Surroundings& around_;
  int64_t scratch_used_ = 0;
  size_t tables_used_ = 0;
};

Status lower_stale_steps(Surroundings& around) {
  for (DeviceStep& step : around.plan.steps) {
    if (!step.needs_lowering || step.copied) continue;
    step.has_changed = true;
    MI_TRY(Lowering(step, around).lower_with(step.method));
    step.needs_lowering = false;
    if (step.method.growth != nullptr) step.growth = step.method.growth(step.nodes);
  }
  return around.loader.finish();
}

}  // namespace

Result<Needs> try_method(const device::Method& method, Row nodes, const DevicePlan& plan) {
  if (!method.takes_caches && std::ranges::any_of(nodes, device::uses_cache))
    return unsupported("its kernel cannot use a KV cache");
  Trial trial(nodes, plan);
  MI_TRY(trial.lower_with(method));
  for (const device::Node& node : nodes) {
    for (const Operand& output : node.outputs) {
      if (is_read_after(output, nodes) && output.size() > 0 &&
          !std::ranges::binary_search(trial.needs.writes, output.elements))
        return unsupported("its kernel does not give output {}", &output - node.outputs.data());
    }
  }
  return std::move(trial.needs);
}

Status lower_steps(DevicePlan& plan, const Program& program, device::Queue& queue,
                   ThreadPool& pool) {
  Surroundings around{plan, program, pool, {*plan.device, queue, program.device_weights}};
  Status status = lower_stale_steps(around);
  if (status.ok()) return {};
  // The weights that were on their way are gone.
  for (Elements& elements : plan.elements) {
    if (elements.home == Elements::Home::weights) elements.address = nullptr;
  }
  plan.forms.clear();
  plan.lower_all_again();
  return status;
}

}  // namespace mi
