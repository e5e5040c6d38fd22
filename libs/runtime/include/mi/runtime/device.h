// An accelerator with memory of its own, as the runtime sees it. A backend's module implements
// these classes; planning, copies, weights and caches are the runtime's work.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "mi/core/precision.h"
#include "mi/runtime/device_step.h"

namespace mi::device {

/// `rows` runs of `bytes` bytes each, which start a pitch apart.
struct Transfer {
  void* destination = nullptr;
  const void* source = nullptr;
  int64_t bytes = 0;
  int64_t rows = 1;
  int64_t destination_pitch = 0;
  int64_t source_pitch = 0;

  bool operator==(const Transfer&) const = default;
};

/// One thing for a queue to do. It is plain data, so that two can be compared.
struct Command {
  enum class Kind { launch, call, upload, download, copy, zero };

  Kind kind = Kind::launch;
  /// Of the last four kinds.
  Transfer transfer = {};
  const void* kernel = nullptr;
  LaunchShape shape = {};
  const Library* library = nullptr;
  Status (*function)(void* handle, const void* parameters) = nullptr;
  std::vector<std::byte> parameters = {};

  bool operator==(const Command&) const = default;
};

/// Captured commands, which their queue replays with one call.
class Recording {
 public:
  virtual ~Recording() = default;

  /// Puts `command` in the place of the one at `index`. False if that needs a new capture.
  virtual bool replace(size_t index, const Command& command) = 0;
  virtual Status replay() = 0;
};

/// Does commands in order, and is done with them when `wait` returns. For one thread at a time.
class Queue {
 public:
  virtual ~Queue() = default;

  virtual Status enqueue(const Command& command) = 0;
  virtual Status wait() = 0;

  /// Runs nothing. The host's side of each transfer must be pinned. The queue outlives the result.
  virtual Result<std::unique_ptr<Recording>> capture(std::span<const Command> commands) = 0;

  /// Does the commands, and gives the seconds that they took by the device's clock.
  virtual Result<double> time(std::span<const Command> commands) = 0;

  /// Does the commands and waits. It also waits if one fails, so their memory can then be freed.
  Status run(std::span<const Command> commands);
  Status run(const Command& command) { return run(std::span(&command, 1)); }
};

/// One way to run the first `count` nodes of a row as a step.
struct Method {
  size_t count = 1;
  /// An error declines the nodes.
  Status (*lower)(Step& step) = nullptr;
  /// Of a fusion: gives `count` for as long as the method suits the nodes' shapes.
  size_t (*match)(Row row) = nullptr;
  bool takes_caches = false;
  Growth (*growth)(Row nodes) = nullptr;
};

class WeightStore;

/// Any thread may use it.
class Device {
 public:
  Device();
  virtual ~Device();

  virtual const Properties& properties() const = 0;
  /// The most FLOPs in a second that its maker states for a precision, or 0 if that is not known.
  virtual double peak_flops(Precision /*precision*/) const { return 0; }

  /// Memory that the host must not touch. An error names the bytes wanted and the bytes free.
  virtual Result<std::shared_ptr<std::byte>> allocate(int64_t bytes) const = 0;
  /// Host memory that the device can copy from and to while the host does other work.
  virtual Result<std::shared_ptr<std::byte>> allocate_pinned(int64_t bytes) const = 0;
  virtual bool is_pinned(const void* address, int64_t bytes) const = 0;

  virtual Result<std::unique_ptr<Queue>> new_queue() const = 0;

  /// What to try for the front of a row: the longest fusion first, and the first node alone last.
  virtual std::vector<Method> methods(Row row) const = 0;
  /// Whether it has any method for nodes of this operator.
  virtual bool knows(const Operator& op) const = 0;

  /// Engines on one device share the weights that they have in common.
  WeightStore& weights() const { return *weights_; }

 private:
  std::unique_ptr<WeightStore> weights_;
};

}  // namespace mi::device
