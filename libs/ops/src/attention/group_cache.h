#pragma once

#include "attention/heads.h"

namespace mi {

/// The keys or the values that GroupQueryAttention keeps. The cache may hold only a sliding window
/// of the latest tokens, and may hold them as int8 or as two 4-bit numbers to a byte.
class GroupCache {
 public:
  enum class Side { keys, values };

  static constexpr size_t past_input = 3;
  static constexpr size_t scales_input = 12;

  GroupCache(Call& call, Side side) : call_(call), side_(static_cast<size_t>(side)) {}

  /// How many of a sequence's first `tokens` have left the window.
  int64_t evicted(int64_t tokens) const;

  /// Writes the present cache, with the fresh rows at each sequence's positions in `places`. Gives
  /// the rows to attend to, from the first that was not evicted before this call.
  Heads<const float> extend(const Heads<const float>& fresh, std::span<const Range> places);

 private:
  template <class T>
  Heads<const T> append(const Heads<const T>& fresh, std::span<const Range> places);
  Heads<const uint8_t> quantize(const Heads<const float>& reals);
  Heads<const float> dequantize(const Heads<const uint8_t>& bytes);
  float scale(int64_t channel) const;
  bool is_packed() const { return call_.attributes().integer("kv_cache_bit_width") == 4; }

  Call& call_;
  size_t side_;
};

/// Checks the past cache and its scales, and shapes the present one, which holds `total` tokens.
Status infer_group_cache(Inference& node, HeadDims key, const Dim& total);

}  // namespace mi
