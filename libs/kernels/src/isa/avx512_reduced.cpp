#if defined(__x86_64__)

#include "isa/avx512_reduced.h"

#include "isa/reduced_routines_for.h"

namespace mi::kernels {
namespace {

struct VnniAvx512 : ReducedAvx512 {
  MI_INLINE static Vec dot_shorts(Vec a, Vec b, Vec sum) {
    asm("vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    return sum;
  }
};

}  // namespace

ReducedRoutines avx512_reduced_routines(bool has_vnni, bool has_bf16) {
  ReducedRoutines routines = reduced_routines_for<ReducedAvx512>();
  if (has_vnni) {
    routines.int8 = routines.small_int8 = word_tiles<ReducedAvx512, Int8Dot>();
    routines.int16 = tiles_for<VnniAvx512, Int16Dot<VnniAvx512>>();
    routines = with_digits<ReducedAvx512, true>(routines);
  }
  if (has_bf16) routines.bf16 = word_tiles<ReducedAvx512, Bf16Dot>();
  return routines;
}

}  // namespace mi::kernels

#endif
