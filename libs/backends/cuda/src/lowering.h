// The table from operators to kernels. A lowering turns nodes into launches; see `device::Step`.
#pragma once

#include "mi/core/registration.h"
#include "mi/runtime/device_step.h"

namespace mi::cuda {

using device::FaultSlot;
using device::LaunchShape;
using device::Node;
using device::Operand;
using device::Row;
using device::Step;

struct Lowering {
  /// The names of the operators that it runs, separated by spaces. A fusion has none.
  std::string_view operators = {};

  /// Of a fusion: how many of the row's first nodes it runs as one step, or 0. The longest match
  /// whose `lower` succeeds is taken. It must give the same answer for a row that is cut to those
  /// nodes. It is asked at every node of a model, and so should refuse quickly.
  size_t (*match)(Row row) = nullptr;

  /// An error declines the nodes, and says why. A node that all lowerings of its operator decline
  /// runs on the CPU.
  Status (*lower)(Step& step) = nullptr;

  /// Whether it follows `Operand::strides`. If not, it is offered no node that uses a KV cache.
  bool takes_caches = false;

  /// Of a fusion whose launches stay the same while its caches grow.
  device::Growth (*growth)(Row nodes) = nullptr;
};

/// The head of the list that `MI_CUDA_LOWERING` adds to.
inline const Registration<Lowering>*& lowering_registry() {
  static constinit const Registration<Lowering>* head = nullptr;
  return head;
}

}  // namespace mi::cuda

/// Registers the `Lowering` that the argument initialises.
#define MI_CUDA_LOWERING(...) \
  MI_REGISTER(::mi::cuda::Lowering, ::mi::cuda::lowering_registry(), __VA_ARGS__)
