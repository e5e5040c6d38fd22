// Cutting a tensor into a sequence, and joining a sequence into a tensor.

#include "containers/members.h"
#include "containers/slices.h"
#include "mi/core/arithmetic.h"

namespace mi {
namespace {

Status check_lengths(std::span<const int64_t> lengths, const Dim& total) {
  int64_t sum = 0;
  for (const int64_t length : lengths) {
    if (length < 0 || length > max_elements - sum)
      return invalid("a part cannot be {} long", length);
    sum += length;
  }
  if (may_equal(sum, total)) return {};
  return invalid("the parts add up to {}, but the axis is {} long", sum, total);
}

Status infer_split(Inference& node) {
  Type member{node.dtype(0), node.shape(0)};
  Dims& shape = *member.shape;
  MI_ASSIGN(const int64_t axis, checked_axis(node.attributes().integer("axis"), node.rank(0)));
  const Dim total = std::exchange(shape[axis], Dim::unknown());
  Dim count = Dim::unknown();
  if (!node.has_input(1)) {
    count = total;
    shape[axis] = 1;
    if (!node.attributes().flag("keepdims")) shape.erase(shape.begin() + axis);
  } else if (node.rank(1) > 1) {
    return invalid("split must be a number or a list, but has shape {}", node.shape(1));
  } else if (const auto lengths = node.integers(1); lengths && node.rank(1) == 1) {
    MI_TRY(check_lengths(*lengths, total));
    count = node.dim(1, 0);
  } else if (lengths) {
    if (lengths->front() <= 0) return invalid("split must be positive, not {}", lengths->front());
    count = ceil_div(total, Dim(std::min(lengths->front(), max_elements)));
  }
  node.set_type(0, container_type(DataType::sequence, count, member));
  return {};
}

/// Small parts share allocations. Those are small too, since one part keeps its neighbours alive.
class PartMemory {
 public:
  Result<Tensor> take(DataType dtype, const Shape& shape) {
    const int64_t bytes = round_up(shape.element_count() * size_of(dtype), buffer_alignment);
    if (bytes == 0 || bytes > shared_bytes / 4) return Tensor::allocate(dtype, shape);
    if (bytes > left_) {
      MI_ASSIGN(const Tensor room, Tensor::allocate(DataType::uint8, {shared_bytes}));
      shared_ = std::make_shared<Tensor>(room);
      left_ = shared_bytes;
    }
    const std::byte* const data =
        shared_->data() + (shared_bytes - std::exchange(left_, left_ - bytes));
    return Tensor::view(dtype, shape, data, shared_);
  }

 private:
  static constexpr int64_t shared_bytes = 16 << 10;

  std::shared_ptr<const Tensor> shared_;
  int64_t left_ = 0;
};

Status split_to_sequence(Call& call) {
  const Tensor& whole = call.input(0);
  const Tensor& split = call.input(1);
  const int64_t axis = positive_axis(call.attributes().integer("axis"), whole.rank());
  const bool drops_axis = !split.defined() && !call.attributes().flag("keepdims");
  const std::span<const Tensor*> members = call.output(0).mutable_values<const Tensor*>();
  PartMemory memory;
  int64_t start = 0;
  for (size_t i = 0; i < members.size(); ++i) {
    const int64_t length = split.defined() ? split.data<int64_t>()[split.rank() == 0 ? 0 : i] : 1;
    Shape shape = whole.shape();
    shape[axis] = std::min(length, whole.dim(axis) - start);
    MI_ASSIGN(Tensor part,
              memory.take(whole.dtype(), drops_axis ? without_axis(shape, axis) : shape));
    read_slice(call, whole, axis, start, part);
    members[i] = call.keep(std::move(part));
    start += shape[axis];
  }
  return {};
}

MI_REGISTER_OPERATOR({
    .name = "SplitToSequence",
    .signature = "(tensor: T, split: int64?) -> (sequence: sequence)",
    .types = "T: tensor",
    .attributes = "axis: int = 0; keepdims: int = 1",
    .infer = infer_split,
    .forward = split_to_sequence,
});

Result<int64_t> joining_axis(const Attributes& attributes, int64_t member_rank) {
  return checked_axis(attributes.integer("axis"), member_rank + attributes.flag("new_axis"));
}

Status infer_join(Inference& node) {
  Type joined = member_type(node.type(0));
  const Dim length = length_of(node.type(0));
  if (joined.shape) {
    Dims& shape = *joined.shape;
    MI_ASSIGN(const int64_t axis, joining_axis(node.attributes(), std::ssize(shape)));
    if (node.attributes().flag("new_axis")) shape.insert(shape.begin() + axis, 1);
    shape[axis] = shape[axis].is_number() ? shape[axis] * length : Dim::unknown();
  }
  node.set_type(0, joined);
  return {};
}

Status join_sequence(Call& call) {
  const auto members = call.input(0).members();
  if (members.empty()) return invalid("cannot join an empty sequence");
  const Tensor& first = *members.front();
  if (is_container(first.dtype())) return invalid("cannot join a sequence of {}", first.dtype());
  MI_ASSIGN(const int64_t axis, joining_axis(call.attributes(), first.rank()));
  const bool stacks = call.attributes().flag("new_axis");
  const auto shape_of = [&](const Tensor& member) {
    return stacks ? with_axis(member.shape(), axis, 1) : member.shape();
  };

  Shape joined = shape_of(first);
  joined[axis] = 0;
  for (const Tensor* member : members) {
    if (member->dtype() != first.dtype() || member->rank() != first.rank() ||
        without_axis(shape_of(*member), axis) != without_axis(joined, axis)) {
      return invalid("cannot join {} and {} on axis {}", describe(first), describe(*member), axis);
    }
    joined[axis] += shape_of(*member)[axis];
    MI_TRY(Shape::checked(joined.dims()));
  }
  MI_TRY(call.allocate_output(0, first.dtype(), joined));
  int64_t start = 0;
  for (const Tensor* member : members) {
    write_slice(call, *member, call.output(0), axis, start);
    start += stacks ? 1 : member->dim(axis);
  }
  return {};
}

MI_REGISTER_OPERATOR({
    .name = "ConcatFromSequence",
    .signature = "(sequence: sequence) -> (tensor: any)",
    .attributes = "axis: int; new_axis: int = 0",
    .infer = infer_join,
    .forward = join_sequence,
    .traits = {.sizes_outputs = true, .accepts_unknown = true},
});

}  // namespace
}  // namespace mi
