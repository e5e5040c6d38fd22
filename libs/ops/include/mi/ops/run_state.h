// What a few operators have to remember from one call to the next. The session holds it.
#pragma once

#include <map>
#include <memory>

#include "mi/ops/call.h"

namespace mi {

/// The memory of sequences. It has room at both ends, and sequences share it, so that adding or
/// removing a first or last member copies none of the others.
class SequenceStore {
 public:
  /// An equal sequence that keeps its memory alive. It is a copy unless it came from this store.
  Tensor share(const Tensor& sequence);
  Tensor insert(const Tensor& sequence, int64_t position, const Tensor* member);
  Tensor erase(const Tensor& sequence, int64_t position);

 private:
  struct Block;
  using Members = std::span<const Tensor* const>;

  /// Null if the members are not in a block.
  std::shared_ptr<Block> block_of(Members members) const;
  /// The parts one after the other, in a new block.
  Tensor joined(std::initializer_list<Members> parts);

  /// By the address of their first place.
  std::map<const Tensor* const*, std::weak_ptr<Block>> blocks_;
  size_t blocks_after_sweep_ = 0;
};

/// A `Host` that lasts from call to call.
class RunState : public Host {
 public:
  /// Numbers the calls of the running node. It is 0 for its first call in the first run, and
  /// depends only on the number of the run and on the node's calls within it.
  virtual uint64_t count_call() = 0;
  virtual SequenceStore& sequences() = 0;
};

inline RunState& run_state(const Call& call) { return dynamic_cast<RunState&>(call.host()); }

}  // namespace mi
