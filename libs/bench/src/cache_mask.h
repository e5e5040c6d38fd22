#pragma once

#include <optional>
#include <span>

#include "mi/records/state.h"

namespace mi::bench {

/// A decoder's attention mask, which has to grow with its key-value cache: all ones, with a
/// position for each token in the cache and each new one.
class CacheMask {
 public:
  /// Nothing unless a state grows and an input named "...mask..." has a last size of its own that
  /// is free. `inputs` are those of the first of `steps` runs.
  static Result<std::optional<CacheMask>> find(const Graph& graph, std::span<const StateLink> links,
                                               std::span<const Tensor> inputs, int steps);

  /// Its position among the graph's inputs.
  size_t input() const { return input_; }

  /// The first step is 0. The result borrows from this object.
  Tensor at(int step) const;

 private:
  size_t input_ = 0;
  int64_t first_length_ = 0;
  int64_t growth_ = 0;
  /// That of the last step.
  Tensor longest_;
};

}  // namespace mi::bench
