#if defined(__x86_64__)

#include "isa/avx512.h"

#include "isa/routines_for.h"

namespace mi::kernels {

constinit const Routines avx512_routines = routines_for<Avx512>("avx512", avx512_tuning());
constinit const Routines sapphire_rapids_routines =
    routines_for<Avx512>("avx512", sapphire_rapids_tuning());
constinit const Routines zen4_routines = pairing_routines_for<Avx512>("avx512", zen4_tuning());
constinit const Routines zen5_routines = pairing_routines_for<Avx512>("avx512", zen5_tuning());

}  // namespace mi::kernels

#endif
