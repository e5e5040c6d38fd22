#if defined(__x86_64__)

#include "isa/avx512.h"

#include "gemm/paired/paired_kernel.h"
#include "isa/routines_for.h"

namespace mi::kernels {
namespace {

constexpr int64_t l2_size = 1 << 20;
// Zen 4 takes two turns for each vector, so it has time for more instructions than Zen 5 has.
constexpr PairedRoutines zen4_pairing = paired_routines_for<Avx512>(64, 0.3F);
constexpr PairedRoutines zen5_pairing = paired_routines_for<Avx512>(128, 0.22F);

}  // namespace

constinit const Routines avx512_routines = routines_for<Avx512>("avx512", l2_size);
constinit const Routines xeon_routines = tuned_for_xeon(routines_for<Avx512>("avx512", l2_size));
constinit const Routines zen4_routines = routines_for<Avx512>("avx512", l2_size, &zen4_pairing);
constinit const Routines zen5_routines = routines_for<Avx512>("avx512", l2_size, &zen5_pairing);

}  // namespace mi::kernels

#endif
