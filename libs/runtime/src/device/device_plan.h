// The device's part of a segment: which steps run there, and where their operands lie.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "memory/growing_memory.h"
#include "mi/runtime/device.h"
#include "mi/runtime/plan.h"

namespace mi {

struct BoundValue;
struct Segment;
class Cache;

/// Where a value is between segments. It may be on both sides.
struct Residence {
  /// Null unless it is on the device.
  std::byte* address = nullptr;
  bool is_on_host = true;
};

/// Room in one of a plan's blocks of device memory.
struct Slot {
  int64_t offset = 0;
  int64_t size = 0;
};

/// The elements that a value and its views share.
struct Elements {
  enum class Home {
    nowhere,  ///< The device has no use for them.
    weights,
    tables,  ///< Binding has worked them out.
    arena,
    carried,  ///< A later segment reads them.
    earlier,  ///< They were on the device before the segment began.
    cache
  };

  /// The value that they were made for.
  const BoundValue* value = nullptr;
  Home home = Home::nowhere;
  /// In the arena or among the tables.
  Slot slot;
  size_t first_step = 0;
  size_t last_step = 0;
  Cache* cache = nullptr;
  /// Of a cache: the shape of its storage.
  Shape room;
  /// No step copies or writes what was empty at binding.
  bool was_empty = false;
  /// Whether they are float32, and stored as bfloat16.
  bool is_narrow = false;
  std::byte* address = nullptr;

  /// On the device.
  int64_t byte_size() const;
};

/// What a lowering has asked for in its trial.
struct Needs {
  /// The operands of `device::Step::multiplies_in_bfloat16`.
  struct Product {
    uint32_t input;
    std::optional<uint32_t> residual;
  };

  /// Each is an `Operand::elements`. Weights are not among them.
  std::vector<uint32_t> reads;
  std::vector<uint32_t> writes;
  /// Those of them that it cannot take narrow.
  std::vector<uint32_t> wide;
  std::optional<Product> product;
  int64_t scratch = 0;
  std::vector<int64_t> tables;
  int launches = 0;
};

/// A fault's code holds the position of its step, and this much room for its place in the step.
inline constexpr int32_t faults_per_step = 64;

struct DeviceStep {
  struct Fault {
    const device::Node* node;
    device::Step::Explanation explain;
  };

  /// Its position among the segment's steps.
  size_t position = 0;
  /// The `Operand::elements` that an upload or download copies.
  std::optional<uint32_t> copied;

  device::Row nodes;
  device::Method method;
  Needs needs;
  Slot scratch;
  std::vector<Slot> tables;

  std::vector<device::Command> commands;
  std::vector<Fault> faults;
  /// Whether its shapes have changed since its trial, and whether anything has since its lowering.
  bool needs_trial = false;
  bool needs_lowering = true;
  /// Whether shapes have changed that its method's `growth` covers, and that at its lowering.
  bool has_grown = false;
  device::Growth growth = {};
  /// Whether `commands` may differ from what has been captured.
  bool has_changed = true;
  /// The position of its first command in its capture.
  size_t captured_at = 0;
};

/// Device steps with no host step between them, which are replayed as one.
struct Capture {
  /// Positions in `DevicePlan::steps`.
  size_t first = 0;
  size_t end = 0;
  /// What `recording` does.
  std::vector<device::Command> commands;
  std::unique_ptr<device::Recording> recording;
};

struct DevicePlan {
  /// The sides on which a value has to be, or will be.
  struct Sides {
    uint32_t value;
    uint32_t elements;
    bool is_on_host;
    bool is_on_device;
  };

  const device::Device* device = nullptr;
  /// One for each of the segment's nodes.
  std::vector<device::Node> nodes;
  std::vector<int64_t> flops;
  /// By node: the position in `steps` of its step, if that is on the device.
  std::vector<std::optional<size_t>> step_of;
  /// By `SegmentMemory::Id`.
  std::vector<Elements> elements;
  std::vector<DeviceStep> steps;
  std::vector<Capture> captures;
  std::vector<Sides> guards;
  std::vector<Sides> results;

  int64_t arena_size = 0;
  /// The tables start with the record of a fault. `host_tables` is their pinned original, to which
  /// the record is downloaded.
  int64_t tables_size = 0;
  GrowingMemory tables;
  GrowingMemory host_tables;
  bool has_new_tables = true;
  /// A decoder's tables change in each run, so its first capture uploads them. It reads this pinned
  /// copy, because looking ahead changes the original meanwhile. Other plans have none.
  GrowingMemory sent_tables;
  /// Where the arena was when the steps were lowered.
  std::byte* arena = nullptr;
  /// The addresses of weights in other forms, by the step that reads them and their name.
  std::map<std::pair<size_t, std::string>, std::byte*> forms;

  /// Whether the values from before the segment are on the sides that it was planned for.
  bool admits(std::span<const Residence> residences) const;

  /// Notes that a node's shapes, or the contents that it knows, have changed.
  void change_node(size_t node, int64_t new_flops);
  /// Makes room for all that has grown since the last call. An error means that a step no longer
  /// suits its nodes.
  Status refit(Segment& segment);

  /// The record that has been downloaded. It is cleared for the next run.
  device::Fault take_fault();

  /// Takes over the recordings of a plan that has been outgrown. Most commands will be the same.
  void take_recordings(DevicePlan& former);

  /// Gives each slot its offset.
  void lay_out();
  void lower_all_again();

  /// The buffers of the arena, for a `Plan`. One without values is a step's scratch.
  std::vector<Buffer> buffers() const;
};

/// Copies elements, as they are stored, to or from a dense tensor at `host`.
device::Command copy_command(const Elements& elements, std::byte* host, bool is_upload);

/// The error of the fault that has been downloaded, if there is one.
Status explain_fault(const Segment& segment);

/// The size of the operands that cross the border of a step.
int64_t operand_bytes(device::Row nodes);

}  // namespace mi
