#pragma once

#include <array>
#include <deque>
#include <optional>

#include "bind/segment.h"
#include "memory/growing_memory.h"
#include "mi/runtime/state_link.h"

namespace mi {

/// The outputs that a session feeds back to its inputs, and their values between runs. Each either
/// grows in place, in a `Cache`, or is copied.
class States {
 public:
  bool empty() const { return states_.empty(); }

  Status add(const Graph& graph, std::string_view output, std::string_view input);

  /// Decides which states grow in place from the next run on.
  Caches choose_caches(const Program& program, std::span<const Switch> switches);

  /// `given`, with the value of each state. One that is given starts again from that.
  Result<std::span<const Tensor>> fill_inputs(const Graph& graph, std::span<const Tensor> given);
  /// Keeps the states among the results of a run, and gives the others.
  Result<std::span<const Tensor>> take_outputs(std::span<const Tensor> results);

  /// Whether the latest run made a state larger, so that its shapes are unlikely to come again.
  bool have_grown() const { return have_grown_; }

  Result<Tensor> copy_of(const Graph& graph, std::string_view input) const;
  int64_t memory_size() const;

 private:
  struct State : StateLink {
    /// Set if it is to grow in place, and if it is in `cache` now.
    std::optional<int64_t> axis;
    std::optional<int64_t> held_axis;
    Cache cache;

    /// Of a state in `cache`, only the type and shape are true.
    Tensor value;
    /// Outputs may borrow from the value that a run has read, so the next one lies elsewhere.
    Tensor other_value;
    std::array<GrowingMemory, 2> memory;

    Result<Tensor> copy() const { return held_axis ? cache.copy() : value.clone(); }
    Status restart(const Tensor& contents);
    /// Copies to `other_value`, which `advance` makes the value.
    Status stage(const Tensor& contents);
    void advance();
  };

  /// Steps point at the caches, which therefore must not move.
  std::deque<State> states_;
  /// One for each state.
  std::vector<StateLink> links_;
  std::vector<Tensor> inputs_;
  std::vector<Tensor> outputs_;
  bool have_grown_ = false;
};

}  // namespace mi
