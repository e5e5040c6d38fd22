#if defined(__aarch64__)

#include "isa/neon.h"

#include "isa/routines_for.h"

namespace mi::kernels {

constinit const Routines neon_routines = routines_for<Neon>("neon", narrow_tuning());

}  // namespace mi::kernels

#endif
