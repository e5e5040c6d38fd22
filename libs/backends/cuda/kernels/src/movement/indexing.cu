#include "mi/cuda/indexing.h"

#include "activation.h"
#include "common/elements.h"
#include "common/indices.h"
#include "common/offsets.h"

namespace mi::cuda {
namespace {

template <class T>
MI_DEVICE void fold_into(const IndexingJob& job, int64_t place, uint32_t position) {
  const T total = combined(job.fold, read_number<T>(job.destination, job.type, place),
                           read_number<T>(job.source, job.type, position));
  write_number(job.destination, job.type, place, total);
}

MI_DEVICE void act(const IndexingJob& job, uint32_t position) {
  using Action = IndexingJob::Action;
  const auto [start, first] = offsets_at(job.walk, position);
  const int64_t place = locate(job.indices, first, start);
  const auto claim = static_cast<int32_t>(position + 1);
  if (job.action == Action::gather) {
    const void* const source = place == nowhere ? nullptr : job.source;
    move_unit(job.unit_bytes, job.destination, position, source, place);
  } else if (place == nowhere) {
    return;
  } else if (job.action == Action::claim) {
    atomic_max(job.claims + place, claim);
  } else if (job.action == Action::scatter) {
    if (job.claims[place] == claim)
      move_unit(job.unit_bytes, job.destination, place, job.source, position);
  } else if (domain_of(job.type) == Domain::float32) {
    fold_into<float>(job, place, position);
  } else {
    fold_into<int64_t>(job, place, position);
  }
}

MI_HOST_DEVICE uint32_t threads_of(const IndexingJob& job) { return job.walk.count / job.turns; }

MI_DEVICE void move_indexed(const IndexingJob& job) {
  const uint32_t thread = position_in_grid();
  if (thread >= threads_of(job)) return;
  uint32_t position = thread;
  if (job.turns > 1) position += thread / job.inner * job.inner * (job.turns - 1);
  MI_NO_UNROLL
  for (int32_t turn = 0; turn < job.turns; ++turn, position += job.inner) {
    act(job, position);
  }
}

MI_DEVICE void update_cache(const CacheUpdateJob& job) {
  const uint32_t position = position_in_grid();
  if (position >= static_cast<uint32_t>(job.walk.count)) return;
  const auto [offset, step, sequence] = offsets_at(job.walk, position);
  int64_t start = job.starts != nullptr ? job.starts[sequence] : 0;
  if (job.wraps) {
    start = start % job.capacity + job.capacity;
  } else if (start < 0 || start > job.capacity - job.step_count) {
    if (raise_fault(job.fault)) job.fault.record->first = start;
    return;
  }
  const int64_t place = offset + (start + step) % job.capacity * job.stride;
  move_unit(job.unit_bytes, job.cache, place, job.steps, position);
}

/// A grid's coordinate on an axis of `size` pixels. Only padding with zeros leaves it outside.
MI_DEVICE float in_pixels(const GridSamplingJob& job, float coordinate, int32_t size) {
  using Padding = GridSamplingJob::Padding;
  // Rounded as on the CPU, which decides the pixel that is nearest to a point halfway.
  float place = job.aligns_corners ? exact_multiply((coordinate + 1) / 2, size - 1)
                                   : (exact_multiply(coordinate + 1, size) - 1) / 2;
  if (job.padding == Padding::reflection) {
    const float low = job.aligns_corners ? 0 : -0.5F;
    const float span = job.aligns_corners ? size - 1 : size;
    const float turn = span > 0 ? fmodf(fabsf(place - low), 2 * span) : 0;
    place = low + lesser(turn, 2 * span - turn);
  }
  if (job.padding != Padding::zeros) place = clip(place, 0, size - 1);
  return job.takes_nearest ? rintf(place) : place;
}

MI_DEVICE void sample_grid(const GridSamplingJob& job) {
  const uint32_t position = position_in_grid();
  if (position >= static_cast<uint32_t>(job.walk.count)) return;
  const auto [plane, point] = offsets_at(job.walk, position);
  const float across = in_pixels(job, job.grid[point], job.width);
  const float down = in_pixels(job, job.grid[point + 1], job.height);
  float total = is_nan(across) || is_nan(down) ? NAN : 0;
  MI_UNROLL
  for (int tap = 0; tap < 4; ++tap) {
    const float column = floorf(across) + (tap & 1);
    const float row = floorf(down) + (tap >> 1);
    const bool is_read = column >= 0 && column < job.width && row >= 0 && row < job.height;
    if (!is_read || (job.takes_nearest && tap > 0)) continue;
    const int32_t pixel = static_cast<int32_t>(row) * job.width + static_cast<int32_t>(column);
    total += job.x[plane + pixel] * ((1 - fabsf(across - column)) * (1 - fabsf(down - row)));
  }
  job.y[position] = total;
}

/// The offset of a row's byte or element, among rows that are interleaved in runs of `run`.
template <int run>
MI_DEVICE int64_t interleaved(const Divisor& panel, uint32_t row, int32_t length, int32_t column) {
  const int32_t in_panel = take_coordinate(row, panel);
  return (int64_t{row} * length + column / run * run) * panel.value + in_panel * run + column % run;
}

template <int run>
MI_DEVICE int32_t field_at(const QuantizedLookupJob::Fields& fields, const Divisor& panel,
                           uint32_t row, int32_t column) {
  const int64_t bit = int64_t{column} * fields.bits;
  const int32_t byte = fields.bytes[interleaved<run>(panel, row, fields.row_bytes, bit / 8)];
  const int32_t sign = fields.is_signed ? 1 << (fields.bits - 1) : 0;
  return (((byte >> bit % 8) & ((1 << fields.bits) - 1)) ^ sign) - sign;
}

MI_DEVICE void look_up(const QuantizedLookupJob& job) {
  const uint32_t position = position_in_grid();
  uint32_t entry = position;
  const int32_t column = take_coordinate(entry, job.width);
  if (entry >= static_cast<uint32_t>(job.indices.count)) return;
  const int64_t row = locate(job.indices, entry, 0);
  if (row == nowhere) {
    job.y[position] = 0;
    return;
  }
  const int32_t block = quotient(column, job.block_size);
  const int32_t zero_point = job.zero_points.bytes == nullptr
                                 ? job.default_zero_point
                                 : field_at<1>(job.zero_points, job.panel, row, block);
  const auto scale = read_number<float>(job.scales, job.scale_type,
                                        interleaved<1>(job.panel, row, job.blocks, block));
  job.y[position] = (field_at<4>(job.table, job.panel, row, column) - zero_point) * scale;
}

MI_DEVICE void look_up_column(const ColumnLookupJob& job) {
  const uint32_t position = position_in_grid();
  uint32_t entry = position;
  const int32_t row = take_coordinate(entry, job.width);
  if (entry >= static_cast<uint32_t>(job.indices.count)) return;
  const int64_t column = locate(job.indices, entry, 0);
  if (column == nowhere) {
    job.y[position] = 0;
    return;
  }
  const int64_t place = job.type == Element::float32
                            ? interleaved<1>(job.panel, column, job.length, row)
                            : interleaved<2>(job.panel, column, job.length, row);
  job.y[position] = read_number<float>(job.weight, job.type, place);
}

template <auto kernel, class Job>
void launch_threads(int64_t count, const Job& job, const Launcher& launcher) {
  launch<kernel, walk_block_threads>(launcher, {blocks_for(count, walk_block_threads)}, job);
}

}  // namespace

void launch_indexing(const IndexingJob& job, const Launcher& launcher) {
  launch_threads<move_indexed>(threads_of(job), job, launcher);
}

void launch_cache_update(const CacheUpdateJob& job, const Launcher& launcher) {
  launch_threads<update_cache>(job.walk.count, job, launcher);
}

void launch_grid_sampling(const GridSamplingJob& job, const Launcher& launcher) {
  launch_threads<sample_grid>(job.walk.count, job, launcher);
}

void launch_quantized_lookup(const QuantizedLookupJob& job, const Launcher& launcher) {
  launch_threads<look_up>(int64_t{job.indices.count} * job.width.value, job, launcher);
}

void launch_column_lookup(const ColumnLookupJob& job, const Launcher& launcher) {
  launch_threads<look_up_column>(int64_t{job.indices.count} * job.width.value, job, launcher);
}

}  // namespace mi::cuda
