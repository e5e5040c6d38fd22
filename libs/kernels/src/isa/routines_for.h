#pragma once

#include "attention/running_softmax.h"
#include "conv/depthwise_kernel.h"
#include "conv/winograd/transforms.h"
#include "elementwise/expression_kernel.h"
#include "elementwise/rows.h"
#include "gemm/matrix_vector.h"
#include "gemm/strassen/strip_kernel.h"
#include "gemm/tile_tables.h"

namespace mi::kernels {

/// Every routine, compiled for `Isa`, whose CPUs have at least `l2_size` bytes of L2 for each core.
template <class Isa>
constexpr Routines routines_for(std::string_view name, int64_t l2_size,
                                const PairedRoutines* paired = nullptr) {
  constexpr int tile_vectors = Isa::registers / 8;
  const int64_t block_size = l2_size / 2 / sizeof(float);
  return {
      .name = name,
      .tuning = {.lanes = Isa::lanes,
                 .tile_vectors = tile_vectors,
                 .tile_rows = tile_rows_for<Isa>(),
                 .block_depth = block_size / 64,
                 .block_size = block_size},
      .tiles = tiles_for<Isa, FloatArithmetic<Isa>>(),
      .copying_tiles = copying_tiles_for<Isa>(),
      .add_vector_product = add_vector_product<Isa>,
      .pack = pack<Isa>,
      .depthwise = depthwise_routines_for<Isa, FloatAccess<Isa>>(),
      .multiply_add = multiply_add<Isa>,
      .fold_rows = fold_rows<Isa>,
      .winograd = winograd_methods_for<Isa>(),
      .advance_softmax = advance_softmax<Isa>,
      .activate = activate<Isa>,
      .expression = expression<Isa>,
      .unary = unary<Isa>,
      .binary = binary<Isa>,
      .softmax = softmax<Isa>,
      .normalize = normalize<Isa>,
      .reduce = reduce<Isa>,
      .transpose = transpose<Isa>,
      .paired = paired,
      .strassen = strassen_routines_for<Isa>(),
  };
}

constexpr Routines tuned_for_xeon(Routines routines) {
  routines.tuning.is_xeon = true;
  return routines;
}

}  // namespace mi::kernels
