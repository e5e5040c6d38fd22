// The operators that surround a part of a tensor with filling: Pad, CenterCropPad and Trilu.
#include <algorithm>
#include <cstring>

#include "mi/ops/operator.h"
#include "movement/region.h"
#include "shape/symbolic.h"

namespace mi {
namespace {

/// Pads output 0 along one axis, where everything on the later axes is already in place.
class Border {
 public:
  /// `extent` and `walk` span the filled part. `first` is its position on `axis`.
  Border(Call& call, const Shape& extent, const Walk& walk, int axis, int64_t first)
      : call_(call),
        extent_(extent),
        walk_(walk),
        axis_(axis),
        size_(call.output(0).dim(axis)),
        begin_(first),
        end_(first + extent[axis]) {
    walk_.start -= first * walk.strides[axis];
  }

  void fill_with(const Tensor& value) {
    fill_region(call_, slab(begin_), value, call_.output(0), walk_from(0));
    fill_region(call_, slab(size_ - end_), value, call_.output(0), walk_from(end_));
  }

  void repeat_edges() {
    copy(begin_, 0, 0, begin_);
    copy(end_ - 1, 0, end_, size_ - end_);
  }

  void wrap() { extend_with_period(end_ - begin_); }

  void reflect() {
    const int64_t mirrored = end_ - begin_ - 1;
    if (mirrored == 0) return repeat_edges();
    const int64_t before = std::min(begin_, mirrored);
    const int64_t after = std::min(size_ - end_, mirrored);
    copy(begin_ + before, -1, begin_ - before, before);
    copy(end_ - 2, -1, end_, after);
    begin_ -= before;
    end_ += after;
    extend_with_period(2 * mirrored);
  }

 private:
  Shape slab(int64_t thickness) const {
    Shape shape = extent_;
    shape[axis_] = thickness;
    return shape;
  }

  Walk walk_from(int64_t position, int64_t step = 1) const {
    Walk walk = walk_;
    walk.start += position * walk.strides[axis_];
    walk.strides[axis_] *= step;
    return walk;
  }

  void copy(int64_t from, int64_t step, int64_t to, int64_t count) {
    Tensor& y = call_.output(0);
    copy_region(call_, slab(count), y, walk_from(from, step), y, walk_from(to));
  }

  /// Copies as many whole periods as there are, so the filled part doubles each time.
  void extend_with_period(int64_t period) {
    while (begin_ > 0 || end_ < size_) {
      const int64_t shift = (end_ - begin_) / period * period;
      const int64_t before = std::min(begin_, shift);
      const int64_t after = std::min(size_ - end_, shift);
      copy(begin_ - before + shift, 1, begin_ - before, before);
      copy(end_ - shift, 1, end_, after);
      begin_ -= before;
      end_ += after;
    }
  }

  Call& call_;
  Shape extent_;
  Walk walk_;
  int axis_;
  int64_t size_;
  int64_t begin_;
  int64_t end_;
};

/// Puts input 0 in output 0 at `offsets`, which crop where they are negative, and fills the rest.
Status pad(Call& call, const Shape& offsets, std::string_view mode, const Tensor& value) {
  const Tensor& x = call.input(0);
  Tensor& y = call.output(0);
  Shape extent;
  Shape first;
  Walk from{x.shape().strides()};
  Walk to{y.shape().strides()};
  for (int axis = 0; axis < x.rank(); ++axis) {
    first.push_back(std::max<int64_t>(offsets[axis], 0));
    extent.push_back(std::min(x.dim(axis) + offsets[axis], y.dim(axis)) - first[axis]);
    if (extent[axis] <= 0) {
      if (mode != "constant") return invalid("axis {} has no elements left to {}", axis, mode);
      fill(call, value, y);
      return {};
    }
    from.start += (first[axis] - offsets[axis]) * from.strides[axis];
    to.start += first[axis] * to.strides[axis];
  }
  copy_region(call, extent, x, from, y, to);

  for (int axis = x.rank() - 1; axis >= 0; --axis) {
    if (extent[axis] == y.dim(axis)) continue;
    Border border(call, extent, to, axis, first[axis]);
    if (mode == "constant") border.fill_with(value);
    if (mode == "edge") border.repeat_edges();
    if (mode == "reflect") border.reflect();
    if (mode == "wrap") border.wrap();
    extent[axis] = y.dim(axis);
    to.start -= first[axis] * to.strides[axis];
  }
  return {};
}

Status infer_pad(Inference& node) {
  MI_TRY(check_single(node, 2, "constant_value"));
  MI_ASSIGN(const std::optional<Dims> pads, list_input(node, 1, "pads"));
  const auto listed = node.has_input(3) ? node.integers(3) : first_axes(node.rank(0));
  if (!pads || !listed) {
    node.set_shape(0, unknown_sizes(node.rank(0)));
    return {};
  }
  MI_ASSIGN(const auto axes, checked_axes(*listed, node.rank(0)));
  if (pads->size() != 2 * axes.size()) {
    return invalid("\"pads\" has {} entries, but {} axes need two each", pads->size(), axes.size());
  }
  Dims shape = node.shape(0);
  for (size_t i = 0; i < pads->size(); ++i) {
    const Dim& amount = (*pads)[i];
    if (is_less(amount, -max_elements) == 1 || is_less(max_elements, amount) == 1) {
      return invalid("a padding of {} is past the limit of {} elements", amount, max_elements);
    }
    Dim& size = shape[axes[i % axes.size()]];
    size = size + amount;
  }
  std::ranges::transform(shape, shape.begin(), as_size);
  node.set_shape(0, std::move(shape));
  return {};
}

Status forward_pad(Call& call) {
  const std::span<const int64_t> pads = call.input(1).values<int64_t>();
  Shape offsets = Shape::filled(call.input(0).rank(), 0);
  for (int64_t i = 0; i < std::ssize(pads) / 2; ++i) {
    offsets[call.has_input(3) ? call.input(3).data<int64_t>()[i] : i] = pads[i];
  }
  return pad(call, offsets, call.attributes().text("mode"), call.input(2));
}

/// Pads that cancel out shift an axis.
batching::Answer pad_batch_axis(const batching::Question& node) {
  const auto pads = node.numbers(1);
  const auto axes = node.numbers(3);
  if (node.input != 0 || !pads || !axes) return {};
  const std::optional<size_t> place = node.place_in(*axes);
  return batching::answer_if(!place || (*pads)[*place] == 0, node.axis);
}

MI_REGISTER_OPERATOR({
    .name = "Pad",
    .signature = "(x: T, pads: int64, constant_value: T?, axes: int64?) -> (y: T)",
    .types = "T: tensor",
    .attributes = "mode: string = constant|reflect|edge|wrap",
    .infer = infer_pad,
    .forward = forward_pad,
    .traits = {.rearranges = true,
               .batch = {.axis = pad_batch_axis, .keeps_bits = batching::always}},
});

Status infer_center_crop_pad(Inference& node) {
  const std::vector<int64_t> all = first_axes(node.rank(0));
  const Attributes& attributes = node.attributes();
  MI_ASSIGN(const auto axes,
            checked_axes(attributes.has("axes") ? attributes.integers("axes") : all, node.rank(0)));
  MI_ASSIGN(const std::optional<Dims> sizes, list_input(node, 1, "shape"));
  if (sizes && sizes->size() != axes.size()) {
    return invalid("\"shape\" has {} entries for {} axes", sizes->size(), axes.size());
  }
  Dims shape = node.shape(0);
  for (size_t i = 0; i < axes.size(); ++i) {
    shape[axes[i]] = sizes ? as_size((*sizes)[i]) : Dim::unknown();
  }
  node.set_shape(0, std::move(shape));
  return {};
}

Status forward_center_crop_pad(Call& call) {
  Shape offsets;
  for (int axis = 0; axis < call.input(0).rank(); ++axis) {
    offsets.push_back((call.output(0).dim(axis) - call.input(0).dim(axis)) / 2);
  }
  return pad(call, offsets, "constant", Tensor());
}

MI_REGISTER_OPERATOR({
    .name = "CenterCropPad",
    .signature = "(x: T, shape: int64) -> (y: T)",
    .types = "T: tensor",
    .attributes = "axes: ints?",
    .infer = infer_center_crop_pad,
    .forward = forward_center_crop_pad,
});

Status infer_trilu(Inference& node) {
  if (node.rank(0) < 2) return invalid("the input must be matrices, not {}", node.shape(0));
  MI_TRY(check_single(node, 1, "k"));
  return infer_same_shape(node);
}

Status forward_trilu(Call& call) {
  Tensor& y = call.output(0);
  const int64_t rows = y.dim(-2);
  const int64_t columns = y.dim(-1);
  const int64_t size = size_of(y.dtype());
  const bool upper = call.attributes().flag("upper");
  const int64_t diagonal =
      call.has_input(1) ? std::clamp(*call.input(1).data<int64_t>(), -rows, columns) : 0;
  start_from_first_input(call);
  call.pool().for_ranges(y.size() / columns, columns, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      const int64_t cut = std::clamp<int64_t>(row % rows + diagonal + (upper ? 0 : 1), 0, columns);
      std::memset(y.mutable_data() + (row * columns + (upper ? 0 : cut)) * size, 0,
                  (upper ? cut : columns - cut) * size);
    }
  });
  return {};
}

batching::Answer before_matrices(const batching::Question& node) {
  return batching::answer_if(node.input == 0 && node.axis < node.rank() - 2, node.axis);
}

MI_REGISTER_OPERATOR({
    .name = "Trilu",
    .signature = "(x: T, k: int64?) -> (y: T)",
    .types = "T: tensor",
    .attributes = "upper: int = 1",
    .infer = infer_trilu,
    .forward = forward_trilu,
    .traits = {.overwrites = 0, .batch = {.axis = before_matrices, .keeps_bits = batching::always}},
});

}  // namespace
}  // namespace mi
