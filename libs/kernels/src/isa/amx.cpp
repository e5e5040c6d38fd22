#if defined(__x86_64__)

#include "isa/amx.h"

#include "isa/avx512_reduced.h"
#include "quantized/amx/amx_kernel.h"

namespace mi::kernels {

ReducedRoutines amx_reduced_routines() {
  return with_amx<ReducedAvx512, Amx>(avx512_reduced_routines(true, true));
}

}  // namespace mi::kernels

#endif
