#pragma once

#include <optional>

#include "mi/runtime/device.h"

namespace mi::cuda {

/// What the nodes of a graph do. A copy node takes several microseconds longer than a kernel, so
/// small transfers become launches, and neighbouring uploads or downloads share one.
class GraphNodes {
 public:
  /// The host's side of each transfer must be pinned.
  explicit GraphNodes(std::span<const device::Command> commands);

  std::span<const device::Command> commands() const { return nodes_; }

  /// Puts `command` in the place of the one at `index` of those given at first. Gives the node that
  /// has changed, or nothing if it cannot take that command.
  std::optional<size_t> replace(size_t index, const device::Command& command);

 private:
  struct Place {
    device::Command::Kind kind;
    size_t node;
    /// Among the transfers of a launch.
    std::optional<int> part;
  };

  std::vector<device::Command> nodes_;
  std::vector<Place> places_;
};

bool is_contiguous(const device::Transfer& transfer);

/// Whether the command is one node of a graph, whose parameters can be set again.
bool is_replaceable(const device::Command& command);

}  // namespace mi::cuda
