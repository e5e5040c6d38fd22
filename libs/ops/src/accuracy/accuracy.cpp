#include "mi/ops/accuracy.h"

#include "accuracy/rewrites.h"

namespace mi {

Status keep_accuracy(Graph& graph) {
  MI_TRY(widen_halves(graph));
  return take_logarithms_early(graph);
}

}  // namespace mi
