#include "host/graph_nodes.h"

#include <algorithm>
#include <cstring>

#include "mi/cuda/transfers.h"

namespace mi::cuda {
namespace {

using device::Command;
using device::Transfer;

/// The copy engines are faster for more.
constexpr int64_t most_launched_bytes = 1 << 20;

bool is_small_transfer(const Command& command) {
  const Transfer& transfer = command.transfer;
  return command.kind != Command::Kind::launch && is_replaceable(command) &&
         transfer.rows * transfer.bytes <= most_launched_bytes;
}

/// Makes a command of the launch that it is given.
class CommandLauncher final : public Launcher {
 public:
  explicit CommandLauncher(Command& command) : command_(command) {}

  void add(const void* kernel, int threads, const Launch& how,
           std::span<const std::byte> job) const override {
    command_.kernel = kernel;
    command_.shape = {{how.grid.x, how.grid.y}, {static_cast<uint32_t>(threads)}};
    command_.parameters.assign(job.begin(), job.end());
  }

 private:
  Command& command_;
};

/// Changes or adds a transfer of a launch, which may have none yet.
void set_part(Command& launch, int part, const Transfer& transfer) {
  TransferJob job = {};
  if (!launch.parameters.empty()) std::memcpy(&job, launch.parameters.data(), sizeof(job));
  job.parts[part] = {transfer.destination, transfer.source, transfer.rows * transfer.bytes};
  job.part_count = std::max<int64_t>(job.part_count, part + 1);
  launch_transfers(job, CommandLauncher(launch));
}

}  // namespace

GraphNodes::GraphNodes(std::span<const Command> commands) {
  // A copy on the device may read what the one before it writes.
  const auto has_room_for = [&](Command::Kind kind) {
    return (kind == Command::Kind::upload || kind == Command::Kind::download) && !places_.empty() &&
           places_.back().kind == kind && places_.back().part &&
           *places_.back().part + 1 < TransferJob::max_parts;
  };
  for (const Command& command : commands) {
    if (!is_small_transfer(command)) {
      places_.push_back({command.kind, nodes_.size(), std::nullopt});
      nodes_.push_back(command);
      continue;
    }
    const int part = has_room_for(command.kind) ? *places_.back().part + 1 : 0;
    if (part == 0) nodes_.emplace_back();
    places_.push_back({command.kind, nodes_.size() - 1, part});
    set_part(nodes_.back(), part, command.transfer);
  }
}

std::optional<size_t> GraphNodes::replace(size_t index, const Command& command) {
  const auto [kind, node, part] = places_[index];
  if (command.kind != kind || !is_replaceable(command)) return std::nullopt;
  if (!part && command.shape.cluster != nodes_[node].shape.cluster) return std::nullopt;
  if (part) {
    set_part(nodes_[node], *part, command.transfer);
  } else {
    nodes_[node] = command;
  }
  return node;
}

bool is_contiguous(const Transfer& transfer) {
  return transfer.rows == 1 ||
         (transfer.destination_pitch == transfer.bytes && transfer.source_pitch == transfer.bytes);
}

bool is_replaceable(const Command& command) {
  return command.kind != Command::Kind::call && is_contiguous(command.transfer);
}

}  // namespace mi::cuda
