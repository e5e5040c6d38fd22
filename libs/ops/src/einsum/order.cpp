#include "einsum/order.h"

#include <algorithm>
#include <optional>
#include <tuple>

namespace mi {
namespace {

/// How many operands are looked at for each step, so that the search is linear in their number.
constexpr size_t most_candidates = 32;

}  // namespace

ContractionOrder::ContractionOrder(std::span<LabelSet> operands, const LabelSet& output,
                                   const PerLabel& sizes)
    : operands_(operands), output_(output), sizes_(sizes) {
  for (const LabelSet& labels : operands) {
    count(labels, 1);
  }
}

ContractionOrder::Step ContractionOrder::next() {
  Step best;
  std::optional<std::tuple<bool, bool, double, double>> least;
  for (size_t second = 1; second < std::min(operands_.size(), most_candidates); ++second) {
    for (size_t first = 0; first < second; ++first) {
      const LabelSet& a = operands_[first];
      const LabelSet& b = operands_[second];
      const LabelSet needed = output_ | in_three_ | (in_two_ & ~(a & b));
      const LabelSet product = (a | b) & needed;
      const std::tuple cost(product.count() > max_rank, (a & b).none(),
                            elements(product) - elements(a) - elements(b), elements(a | b));
      if (least && !(cost < *least)) continue;
      least = cost;
      best = {first, second, needed, a | b};
    }
  }

  LabelSet& first = operands_[best.first];
  LabelSet& second = operands_[best.second];
  count(first, -1);
  count(second, -1);
  first = best.spanned & best.needed;
  count(first, 1);
  second = operands_.back();
  operands_ = operands_.first(operands_.size() - 1);
  return best;
}

void ContractionOrder::count(const LabelSet& labels, int64_t change) {
  for (int label = 0; label < label_count; ++label) {
    if (!labels[label]) continue;
    uses_[label] += change;
    in_two_[label] = uses_[label] >= 2;
    in_three_[label] = uses_[label] >= 3;
  }
}

double ContractionOrder::elements(const LabelSet& labels) const {
  double product = 1;
  for (int label = 0; label < label_count; ++label) {
    if (labels[label]) product *= static_cast<double>(sizes_[label]);
  }
  return product;
}

}  // namespace mi
