#pragma once

#include <cstdint>

namespace mi {

/// How a thread's arithmetic rounds, and what it makes of subnormal numbers.
struct FloatMode {
  static FloatMode current();
  /// The same, but taking subnormal operands and results as zero.
  FloatMode flushing() const;

  bool operator==(const FloatMode&) const = default;

  /// Of the CPU's control register.
  uint64_t bits = 0;
};

/// Gives the calling thread a mode for as long as it lasts. A `ThreadPool` runs each loop in the
/// mode of its caller.
class FloatModeScope {
 public:
  explicit FloatModeScope(FloatMode mode);
  FloatModeScope(const FloatModeScope&) = delete;
  FloatModeScope& operator=(const FloatModeScope&) = delete;
  ~FloatModeScope();

 private:
  FloatMode outer_;
};

/// Many CPUs take tens of times longer over a subnormal number.
inline FloatModeScope flush_subnormals() { return FloatModeScope(FloatMode::current().flushing()); }

}  // namespace mi
