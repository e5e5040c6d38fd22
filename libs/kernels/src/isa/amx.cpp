#if defined(__x86_64__)

#include "isa/amx.h"

#include "isa/avx512_reduced.h"
#include "vector/amx.h"

namespace mi::kernels {

ReducedRoutines amx_reduced_routines() {
  return with_amx<ReducedAvx512, Amx>(avx512_reduced_routines(true, true));
}

}  // namespace mi::kernels

#endif
