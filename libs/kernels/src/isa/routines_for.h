#pragma once

#include "attention/running_softmax.h"
#include "conv/depthwise_kernel.h"
#include "conv/winograd/line_transforms.h"
#include "conv/winograd/transforms.h"
#include "elementwise/expression_kernel.h"
#include "elementwise/rows.h"
#include "gemm/dots_kernel.h"
#include "gemm/matrix_vector.h"
#include "gemm/paired/paired_kernel.h"
#include "gemm/shallow_kernel.h"
#include "gemm/strassen/strip_kernel.h"
#include "gemm/tile_tables.h"

namespace mi::kernels {

/// Every routine but the paired product's, compiled for `Isa`.
template <class Isa>
constexpr Routines routines_for(std::string_view name, Tuning tuning) {
  tuning.lanes = Isa::lanes;
  tuning.tile_vectors = Isa::registers / 8;
  tuning.tile_rows = tile_rows_for<Isa>();
  return {
      .name = name,
      .tuning = tuning,
      .tiles = tiles_for<Isa, FloatArithmetic<Isa>>(),
      .copying_tiles = copying_tiles_for<Isa>(),
      .bfloat16_panels = half_panel_routines_for<Isa, Element::bfloat16>(),
      .float16_panels = half_panel_routines_for<Isa, Element::float16>(),
      .dots = dot_kernels_for<Isa>(),
      .shallow = shallow_routines_for<Isa>(),
      .few_rows = few_row_routines_for<Isa>(),
      .pack = pack<Isa>,
      .depthwise = depthwise_routines_for<Isa, FloatAccess<Isa>>(),
      .narrow_groups = narrow_group_routines_for<Isa>(),
      .multiply_add = multiply_add<Isa>,
      .fold_rows = fold_rows<Isa>,
      .winograd = winograd_methods_for<Isa>(),
      .line_winograd = line_winograd_for<Isa>(),
      .advance_softmax = advance_softmax<Isa>,
      .activate = activate<Isa>,
      .expression = expression<Isa>,
      .unary = unary<Isa>,
      .binary = binary<Isa>,
      .softmax = softmax<Isa>,
      .log_softmax = log_softmax<Isa>,
      .normalize = normalize<Isa>,
      .reduce = reduce<Isa>,
      .transpose = transpose<Isa>,
      .strassen = strassen_routines_for<Isa>(),
  };
}

/// For a tuning that pairs.
template <class Isa>
constexpr Routines pairing_routines_for(std::string_view name, const Tuning& tuning) {
  Routines routines = routines_for<Isa>(name, tuning);
  routines.paired = paired_routines_for<Isa>();
  return routines;
}

}  // namespace mi::kernels
