#if defined(__x86_64__)

#include "isa/avx2.h"

#include "isa/routines_for.h"

namespace mi::kernels {

constinit const Routines avx2_routines = routines_for<Avx2>("avx2", narrow_tuning());

}  // namespace mi::kernels

#endif
