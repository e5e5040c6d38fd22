#include "tested_kernels.h"

#include "isa/routines_for.h"
#include "portable_isa.h"
#include "vector_kernels.h"

namespace mi::testing {
namespace {

constexpr int64_t tiny_block = kernels::half_of_l2(16 << 10);
using Portable16 = Portable<Floats16, Integers16, 32>;
constexpr kernels::Routines like_zen4 = kernels::pairing_routines_for<Portable16>(
    "portable_paired", kernels::zen4_tuning(4 * tiny_block));
constexpr kernels::Routines like_avx512 = kernels::routines_for<Portable16>(
    "portable_avx512", kernels::sapphire_rapids_tuning(tiny_block));
constexpr kernels::Routines like_avx2 = kernels::routines_for<Portable<Floats8, Integers8, 16>>(
    "portable_avx2", kernels::narrow_tuning(tiny_block));

}  // namespace

std::vector<const kernels::KernelSet*> tested_kernels() {
  static const kernels::VectorKernels portable_avx512(like_avx512);
  static const kernels::VectorKernels portable_paired(like_zen4);
  static const kernels::VectorKernels portable_avx2(like_avx2);
  std::vector<const kernels::KernelSet*> sets{&portable_avx512, &portable_paired, &portable_avx2};
  for (const kernels::KernelSet* set : kernels::available_kernel_sets()) {
    if (set != &kernels::reference_kernels()) sets.push_back(set);
  }
  return sets;
}

const kernels::Routines& portable_routines(int lanes) {
  return lanes == 16 ? like_avx512 : like_avx2;
}

std::vector<std::string> tested_kernel_names() {
  std::vector<std::string> names;
  for (const kernels::KernelSet* set : tested_kernels()) {
    names.emplace_back(set->name());
  }
  return names;
}

const kernels::KernelSet& KernelTest::tested() {
  const std::vector<const kernels::KernelSet*> sets = tested_kernels();
  return **std::ranges::find(sets, GetParam(), &kernels::KernelSet::name);
}

}  // namespace mi::testing
