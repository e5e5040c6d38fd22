#include "movement/copier.h"

#include <algorithm>

#include "arrays/operands.h"
#include "arrays/walks.h"
#include "step_launcher.h"

namespace mi::cuda {

const void* Copier::source_of(const Region& region) {
  return step_.read<std::byte>(*region.operand) + region.start * size_of(region.operand->dtype());
}

Destination Copier::destination_of(const Region& region) {
  auto* const data = step_.write<std::byte>(*region.operand);
  const int64_t shift = region.start * size_of(region.operand->dtype());
  if (!region.operand->is_cache()) return {data + shift, nullptr};
  return {data, step_.table(std::span(&shift, 1))};
}

/// Launches the kernel for it, if the copy is a transposition that fills a good part of its tiles.
bool Copier::transpose(Walk<2> walk, const Region& from, const Region& to) {
  constexpr uint32_t least_side = TranspositionJob::tile / 2;
  const std::span axes(walk.axes, walk.rank);
  const Walk<2>::Axis rows = axes[0];
  const auto found = std::ranges::find(axes, 1, [](const auto& axis) { return axis.strides[0]; });
  if (found == axes.begin() || found == axes.end() || rows.strides[1] != 1) return false;
  const Walk<2>::Axis columns = *found;
  if (std::min(rows.size.value, columns.size.value) < least_side) return false;

  axes[0].size = found->size = Divisor::of(1);
  walk.count /= static_cast<int32_t>(rows.size.value * columns.size.value);
  launch_transposition({.source = static_cast<const uint32_t*>(source_of(from)),
                        .destination = static_cast<uint32_t*>(destination_of(to).data),
                        .matrices = walk,
                        .rows = static_cast<int32_t>(rows.size.value),
                        .columns = static_cast<int32_t>(columns.size.value),
                        .source_stride = rows.strides[0],
                        .destination_stride = columns.strides[1]},
                       StepLauncher(step_));
  return true;
}

void Copier::add(const CopyJob::Part& part) {
  copies_.parts[copies_.part_count++] = part;
  if (copies_.part_count == CopyJob::max_parts)
    launch_copy(std::exchange(copies_, {}), StepLauncher(step_));
}

Status Copier::copy(const Shape& shape, const Region& from, const Region& to) {
  MI_ASSIGN(const int64_t bytes, moved_bytes(*to.operand));
  if (shape.element_count() == 0) return {};
  if (turns_ && to.operand->dtype() == DataType::float32 &&
      has_contiguous_rows(shape, from.strides) && has_contiguous_rows(shape, to.strides))
    return turn(shape, from, to, nullptr);
  MI_ASSIGN(Walk<2> walk, walk_of<2>(shape, {from.strides, to.strides}));
  if (bytes == sizeof(uint32_t) && !to.operand->is_cache() && transpose(walk, from, to)) return {};
  const int32_t unit_bytes = widen_units(walk, 2, bytes, from.start | to.start);
  add({source_of(from), destination_of(to), 0, walk, unit_bytes});
  return {};
}

Status Copier::fill(const Shape& shape, uint64_t pattern, const Region& to) {
  MI_ASSIGN(const int64_t bytes, moved_bytes(*to.operand));
  if (shape.element_count() == 0) return {};
  MI_ASSIGN(Walk<2> walk, walk_of<2>(shape, {to.strides, to.strides}));
  const int32_t unit_bytes = widen_units(walk, 2, bytes, to.start);
  add({nullptr, destination_of(to), pattern, walk, unit_bytes});
  return {};
}

Status Copier::turn(const Shape& shape, const Region& from, const Region& to, const Turn* how) {
  if (shape.element_count() == 0) return {};
  MI_TRY(check_positions(shape.element_count()));
  RotationJob::Part& part = rotations_.parts[rotations_.part_count++];
  std::array<Shape, 4> strides = {from.strides, to.strides};
  part.source = static_cast<const float*>(source_of(from));
  part.destination = destination_of(to);
  part.width = Divisor::of(shape[-1]);
  if (how != nullptr) {
    std::ranges::copy(how->strides, strides.begin() + 2);
    part.cosines = step_.read<float>(*how->cosines);
    part.sines = step_.read<float>(*how->sines);
    part.pairs = static_cast<int32_t>(how->pairs);
    part.is_interleaved = how->is_interleaved;
    part.has_wide_tables = how->has_wide_tables;
    part.counts_from_end = how->counts_from_end;
  }
  if (how != nullptr && how->positions != nullptr) {
    MI_TRY(check_positions(how->cosines->size()));
    part.positions = step_.read<int64_t>(*how->positions);
    part.table_rows = static_cast<int32_t>(how->cosines->dim(0));
    const FaultSlot fault = position_fault(step_, *how->node);
    part.fault.record = fault.record;
    part.fault.code = fault.code;
  }
  MI_ASSIGN(part.rows, walk_of<4>(shape.slice(0, shape.rank() - 1), strides));
  if (rotations_.part_count == RotationJob::max_parts)
    launch_rotation(std::exchange(rotations_, {}), StepLauncher(step_));
  return {};
}

void Copier::finish() {
  if (copies_.part_count > 0) launch_copy(copies_, StepLauncher(step_));
  if (rotations_.part_count > 0) launch_rotation(rotations_, StepLauncher(step_));
}

}  // namespace mi::cuda
