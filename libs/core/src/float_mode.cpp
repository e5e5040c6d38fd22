#include "mi/core/float_mode.h"

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace mi {
namespace {

#if defined(__x86_64__)

/// MXCSR's "flush to zero" and "denormals are zero".
constexpr uint64_t flushing_bits = 0x8040;
/// It also records which exceptions have occurred.
constexpr unsigned exception_bits = 0x3f;

uint64_t read_control() { return _mm_getcsr() & ~exception_bits; }
void write_control(uint64_t bits) { _mm_setcsr(bits | (_mm_getcsr() & exception_bits)); }

#elif defined(__aarch64__)

/// FPCR's "flush to zero", which covers operands too.
constexpr uint64_t flushing_bits = 1U << 24U;

uint64_t read_control() {
  uint64_t bits = 0;
  asm volatile("mrs %0, fpcr" : "=r"(bits));
  return bits;
}
void write_control(uint64_t bits) { asm volatile("msr fpcr, %0" : : "r"(bits)); }

#else

constexpr uint64_t flushing_bits = 0;

uint64_t read_control() { return 0; }
void write_control(uint64_t /*bits*/) {}

#endif

/// Writing the register can drain the CPU's pipeline.
void switch_to(FloatMode mode) {
  if (mode != FloatMode::current()) write_control(mode.bits);
}

}  // namespace

FloatMode FloatMode::current() { return {read_control()}; }

FloatMode FloatMode::flushing() const { return {bits | flushing_bits}; }

FloatModeScope::FloatModeScope(FloatMode mode) : outer_(FloatMode::current()) { switch_to(mode); }

FloatModeScope::~FloatModeScope() { switch_to(outer_); }

}  // namespace mi
