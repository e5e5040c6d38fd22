// The operators that find where the largest or smallest elements are.
#include <algorithm>
#include <optional>

#include "elementwise/combine.h"
#include "indexing/order_keys.h"
#include "mi/core/arithmetic.h"
#include "mi/ops/operator.h"
#include "movement/region.h"
#include "reduction/fold.h"
#include "shape/symbolic.h"

namespace mi {
namespace {

using kernels::Binary;

Status infer_arg_extreme(Inference& node) {
  MI_ASSIGN(const int64_t axis, checked_axis(node.attributes().integer("axis"), node.rank(0)));
  Dims shape = node.shape(0);
  const Dim length = std::exchange(shape[axis], 1);
  if (length == 0 && is_zero(product(shape)) == 0) {
    return invalid("axis {} of {} has no element to choose", axis, node.shape(0));
  }
  if (!node.attributes().flag("keepdims")) shape.erase(shape.begin() + axis);
  node.set_shape(0, std::move(shape));
  node.set_flops(product(node.shape(0)));
  return {};
}

/// How many of a row's first elements are neither `sought` nor NaN, in whole groups, and not all.
template <class T>
int64_t skip_others(const T* row, int64_t length, T sought) {
  constexpr int64_t group = 64;
  int64_t skipped = 0;
  while (skipped + group < length && vectorized_all(group, [x = row + skipped, sought](int64_t i) {
           return (x[i] < sought) | (x[i] > sought);
         })) {
    skipped += group;
  }
  return skipped;
}

/// Finds the extremes with a vector fold, and then looks for them. A NaN beats every number.
template <class T>
void locate_extremes(Call& call, Binary function) {
  const Tensor& x = call.input(0);
  const Shape layout = around_axis(x.shape(), axis_of(call));
  Tensor extremes = call.scratch_tensor(x.dtype(), call.output(0).shape());
  fold_axes(call, function, x, AxisSet().set(axis_of(call)), extremes);

  const bool from_end = call.attributes().flag("select_last_index");
  const int64_t step = from_end ? -1 : 1;
  const int64_t columns = layout[2];
  call.pool().for_ranges(extremes.size(), layout[1], [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const T* line = x.data<T>() + i / columns * layout[1] * columns + i % columns;
      const T extreme = extremes.data<T>()[i];
      int64_t index = from_end ? layout[1] - 1 : 0;
      if (columns == 1 && !from_end) index = skip_others(line, layout[1], extreme);
      for (int64_t left = layout[1] - 1 - (from_end ? 0 : index); left > 0; --left, index += step) {
        if (line[index * columns] == extreme || std::isnan(line[index * columns])) break;
      }
      call.output(0).mutable_data<int64_t>()[i] = index;
    }
  });
}

batching::Answer arg_extreme_batch_axis(const batching::Question& node) {
  if (node.axis == node.own_axis()) return {};
  return node.axis - (node.axis > node.own_axis() && node.output_rank < node.rank() ? 1 : 0);
}

template <Binary function>
constexpr Operator arg_extreme(std::string_view name) {
  const auto forward = [](Call& call) {
    with_arithmetic_type(call.input(0).dtype(),
                         [&]<class T>(T) { locate_extremes<T>(call, function); });
    return Status();
  };
  return {.name = name,
          .signature = "(x: T) -> (indices: int64)",
          .types = arithmetic_types,
          .attributes = "axis: int = 0; keepdims: int = 1; select_last_index: int = 0",
          .infer = infer_arg_extreme,
          .forward = forward,
          .traits = {.batch = {.axis = arg_extreme_batch_axis, .keeps_bits = batching::always}}};
}

MI_REGISTER_OPERATOR(arg_extreme<Binary::max>("ArgMax"));
MI_REGISTER_OPERATOR(arg_extreme<Binary::min>("ArgMin"));

Status infer_top_k(Inference& node) {
  MI_ASSIGN(const int64_t axis, checked_axis(node.attributes().integer("axis"), node.rank(0)));
  MI_TRY(check_single(node, 1, "k"));
  const std::optional<Dims> given = node.symbols(1);
  const Dim k = given ? given->at(0) : Dim::unknown();
  if (is_less(k, 0) == 1 || is_less(node.dim(0, axis), k) == 1) {
    return invalid("k = {} is out of range for axis {} of {}", k, axis, node.shape(0));
  }
  Dims shape = node.shape(0);
  shape[axis] = as_size(k);
  node.set_shape(0, shape);
  node.set_shape(1, shape);
  return {};
}

/// The smallest comes first: the key, and among equal keys the index.
using Candidate = std::pair<uint64_t, int64_t>;

/// Keeps the `k` best of those offered in order of index. It lets losers pile up and drops them
/// all at once, so that most offers cost one comparison and none more than a constant on average.
class Shortlist {
 public:
  static int64_t capacity(int64_t k) { return 2 * k + 64; }

  Shortlist(Candidate* storage, int64_t k) : first_(storage), end_(storage), k_(k) {}

  /// Whether it has `k`, so that an offer has to beat the one with the `worst_index`.
  bool has_limit() const { return has_limit_; }
  int64_t worst_index() const { return first_[k_ - 1].second; }

  void offer(uint64_t key, int64_t index) {
    if (key >= limit_ && has_limit_) return;
    if (k_ <= most_kept_in_order) return insert({key, index});
    *end_++ = {key, index};
    if (end_ - first_ == capacity(k_)) prune();
  }

  std::span<const Candidate> sorted() {
    if (k_ > most_kept_in_order) {
      prune();
      std::sort(first_, end_);
    }
    return {first_, end_};
  }

 private:
  /// For so few, moving each newcomer to its place is faster.
  static constexpr int64_t most_kept_in_order = 32;

  void insert(const Candidate& newcomer) {
    Candidate* place = has_limit_ ? end_ - 1 : end_++;
    for (; place != first_ && newcomer.first < place[-1].first; --place) {
      *place = place[-1];
    }
    *place = newcomer;
    limit_ = end_[-1].first;
    has_limit_ = end_ - first_ == k_;
  }

  void prune() {
    std::nth_element(first_, first_ + k_ - 1, end_);
    end_ = first_ + k_;
    limit_ = end_[-1].first;
    has_limit_ = true;
  }

  Candidate* first_;
  Candidate* end_;
  int64_t k_;
  uint64_t limit_ = 0;
  bool has_limit_ = false;
};

/// A value that at least `k` elements of a line are as good as: the worst of the best ones in `k`
/// parts. Few are better. It may be NaN, which rules out nothing.
template <class T>
T bound_of_top(const Combiner& best_of, const T* line, int64_t length, int64_t k) {
  const auto worse =
      best_of.function == Binary::max ? combined<Binary::min, T> : combined<Binary::max, T>;
  T bound{};
  for (int64_t part = 0; part < k; ++part) {
    T best{};
    best_of.fold(line + part * (length / k), length / k, &best);
    bound = part == 0 ? best : worse(bound, best);
  }
  return bound;
}

/// Offers the elements of a line that may be among the best. Most cost only one comparison.
template <bool largest, class T>
void offer_line(const T* line, int64_t length, int64_t step, std::optional<T> bound,
                Shortlist& shortlist) {
  const auto offer = [&](int64_t index) {
    const uint64_t key = order_key(line[index * step]);
    shortlist.offer(largest ? ~key : key, index);
  };
  int64_t index = 0;
  for (; index < length && !shortlist.has_limit(); ++index) {
    if (!bound || !(largest ? line[index * step] < *bound : line[index * step] > *bound))
      offer(index);
  }
  while (index < length) {
    const T worst = line[shortlist.worst_index() * step];
    while (index < length &&
           (largest ? line[index * step] <= worst : line[index * step] >= worst)) {
      ++index;
    }
    if (index < length) offer(index++);
  }
}

template <class T>
void find_top(Call& call) {
  const Shape layout = around_axis(call.input(0).shape(), axis_of(call));
  const int64_t length = layout[1];
  const int64_t columns = layout[2];
  const int64_t lines = layout[0] * columns;
  const int64_t k = call.output(0).dim(axis_of(call));
  const bool largest = call.attributes().flag("largest");
  const Combiner best_of{call.kernels(), largest ? Binary::max : Binary::min, data_type_of<T>};
  const bool is_bounded = columns == 1 && length >= 32 * k;
  const int64_t capacity = Shortlist::capacity(k);
  const std::span<Candidate> storage = call.scratch<Candidate>(capacity * call.pool().size());

  const int64_t group = ceil_div(8192, length);
  call.pool().for_each(ceil_div(lines, group), [&](int64_t task, int worker) {
    for (int64_t i = task * group; i < std::min(lines, (task + 1) * group); ++i) {
      const T* line = call.input(0).data<T>() + i / columns * length * columns + i % columns;
      Shortlist shortlist(&storage[worker * capacity], k);
      const auto bound =
          is_bounded ? std::optional(bound_of_top(best_of, line, length, k)) : std::nullopt;
      (largest ? offer_line<true, T> : offer_line<false, T>)(line, length, columns, bound,
                                                             shortlist);
      int64_t place = i / columns * k * columns + i % columns;
      for (const Candidate& winner : shortlist.sorted()) {
        call.output(0).mutable_data<T>()[place] = line[winner.second * columns];
        call.output(1).mutable_data<int64_t>()[place] = winner.second;
        place += columns;
      }
    }
  });
}

Status forward_top_k(Call& call) {
  with_arithmetic_type(call.input(0).dtype(), [&]<class T>(T) { find_top<T>(call); });
  return {};
}

// The results are always sorted, which "sorted = 0" allows too.
MI_REGISTER_OPERATOR({
    .name = "TopK",
    .signature = "(x: T, k: int64) -> (values: T, indices: int64)",
    .types = arithmetic_types,
    .attributes = "axis: int = -1; largest: int = 1; sorted: int = 1",
    .infer = infer_top_k,
    .forward = forward_top_k,
    .traits = {.batch = {.axis = batching::beside_own_axis, .keeps_bits = batching::always}},
});

}  // namespace
}  // namespace mi
