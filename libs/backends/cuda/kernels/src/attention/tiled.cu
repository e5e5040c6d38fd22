// Attention on tensor cores, with a running softmax. A block takes a tile of queries that share
// their keys, numbered by position and then by head, and each warp 16 of those. Where there are few
// queries, several warps have the same ones and split the keys. They join their parts in order.

#include "attention/tile_products.h"

namespace mi::cuda {
namespace {

struct TiledJob : AttentionJob {
  Divisor tiles;
  Divisor key_heads;
  /// Of a block.
  uint32_t threads;
  int32_t queries;
  int32_t staged_keys;
  /// Whether the scores need only a scale, and perhaps a bias that can be read 16 bytes at a time.
  bool has_simple_scores;
};

template <class Products>
class QueryTile {
 public:
  MI_DEVICE explicit QueryTile(const TiledJob& job) : job_(job) {
    uint32_t rest = block_x();
    // Later queries see more keys, so they start first.
    first_row_ = (job.tiles.value - 1 - take_coordinate(rest, job.tiles)) * job.queries;
    key_head_ = take_coordinate(rest, job.key_heads);
    sequence_number_ = rest;
    rest = warp_index();
    split_ = take_coordinate(rest, job.splits);
    warp_row_ = rest * queries_per_warp;
    prefetch_job(job);
    wait_for_previous_kernel();
    sequence_ = sequence_at(job.sequences, sequence_number_);
  }

  MI_DEVICE void run() {
    const int begin = query(0).begin & ~3;
    const int end = query(job_.queries - 1).end;
    stage_queries();
    stage_keys(begin, end, 0);
    stage_keys(begin + job_.staged_keys, end, 1);
    attend(begin, end);
    wait_for_copies<0>();
    sync_block();
    leave_parts();
    sync_block();
    const int splits = lesser(ceil_div(end - begin, keys_per_step), job_.splits.value);
    MI_NO_UNROLL
    for (int row = 8 * warp_index(); row < job_.queries && has_row(row); row += job_.threads / 4) {
      join_parts(row + lane_row(), greater(splits, 1));
    }
  }

 private:
  using Element = typename Products::Element;
  static constexpr int width = Products::width;
  static constexpr int pitch = Products::form.pitch;
  static constexpr int part_pitch = Products::form.part_pitch();
  static constexpr int per_copy = 16 / sizeof(Element);
  static constexpr unsigned copies_per_row = width / per_copy;

  MI_DEVICE int row_count() const { return job_.sequences.queries * job_.group; }
  MI_DEVICE bool has_row(int row) const { return first_row_ + row < row_count(); }
  MI_DEVICE Query own_query(int lower) const { return query(warp_row_ + 8 * lower + lane_row()); }

  /// Rows past the last repeat it.
  MI_DEVICE Query query(int row) const {
    uint32_t position = lesser(first_row_ + row, row_count() - 1);
    const int head = key_head_ * job_.group + take_coordinate(position, job_.group_size);
    return query_at(job_, sequence_, sequence_number_, head, position);
  }

  MI_DEVICE static Element* queries() { return shared_memory<Element>(); }
  /// Each step's keys are followed by its values.
  MI_DEVICE Element* keys(int stage, int first) const {
    return queries() + (job_.queries + 2 * (stage * job_.staged_keys + first)) * pitch;
  }
  MI_DEVICE static float* part(int warp, int row) {
    return shared_memory<float>() + (warp * queries_per_warp + row) * part_pitch;
  }

  MI_DEVICE static void copy(Element* to, const Rows<const float>& from, int32_t offset,
                             bool exists) {
    copy_async<16>(to, reinterpret_cast<const Element*>(from.data) + (exists ? offset : 0), exists);
  }

  MI_DEVICE void stage_queries() const {
    const int column = thread_index() % copies_per_row * per_copy;
    MI_NO_UNROLL
    for (int row = thread_index() / copies_per_row; row < job_.queries;
         row += job_.threads / copies_per_row) {
      const Query own = query(row);
      copy(queries() + Products::query_index(row, column), job_.query,
           job_.query.offset(own.sequence, own.head, own.position) + column,
           column < job_.key_size);
    }
  }

  MI_DEVICE void stage_keys(int first, int end, int stage) const {
    const int column = thread_index() % copies_per_row * per_copy;
    const int count = lesser(job_.staged_keys, (end - first + keys_per_step - 1) & -keys_per_step);
    MI_NO_UNROLL
    for (int row = thread_index() / copies_per_row; row < count;
         row += job_.threads / copies_per_row) {
      Element* const step = keys(stage, row & -keys_per_step);
      const int in_step = row & (keys_per_step - 1);
      const bool exists = first + row < end;
      const int position = exists ? first + row : 0;
      copy(step + Products::key_index(in_step, column), job_.key,
           job_.key.offset(sequence_number_, key_head_, position) + column,
           exists && column < job_.key_size);
      copy(step + keys_per_step * pitch + Products::value_index(in_step, column), job_.value,
           job_.value.offset(sequence_number_, key_head_, position) + column,
           exists && column < job_.value_size);
    }
    commit_copies();
  }

  MI_DEVICE void attend(int begin, int end) {
    MI_UNROLL
    for (int row = 0; row < 2; ++row) {
      const Query own = own_query(row);
      begins_[row] = own.begin;
      ends_[row] = own.end;
      bias_rows_[row] = job_.bias.offset(own.sequence, own.head, own.position);
      highest_[row] = split_ == 0 ? sink_of(job_, own.head) : -INFINITY;
      totals_[row] = lane_in_row() == 0 ? weight_of(highest_[row], highest_[row]) : 0;
    }
    const int own_end = has_row(warp_row_) ? query(warp_row_ + queries_per_warp - 1).end : 0;
    const int stride = job_.splits.value * keys_per_step;
    int next = begin + split_ * keys_per_step;
    fetch_bias(next);
    MI_NO_UNROLL
    for (int first = begin, stage = 0; first < end; first += job_.staged_keys, stage ^= 1) {
      wait_for_copies<1>();
      sync_block();
      MI_NO_UNROLL
      for (; next < lesser(first + job_.staged_keys, own_end); next += stride) {
        add_keys(keys(stage, next - first), next, stride);
      }
      if (first + 2 * job_.staged_keys < end) sync_block();
      stage_keys(first + 2 * job_.staged_keys, end, stage);
    }
  }

  MI_DEVICE static int own_key(int first, int half) {
    return first + 16 * half + 4 * lane_in_row();
  }

  /// It is read a step ahead of its use.
  MI_DEVICE void fetch_bias(int first) {
    if (job_.bias.data == nullptr || !job_.has_simple_scores) return;
    MI_UNROLL
    for (int i = 0; i < 4; ++i) {
      const int key = own_key(first, i / 2);
      if (key < ends_[i % 2])
        bias_[i / 2][i % 2] = load<4>(job_.bias.data + (bias_rows_[i % 2] + key));
    }
  }

  /// Calls `update(score, half, row, i)` for each of the lane's scores.
  template <class Update>
  MI_DEVICE static void for_each(KeyQuads& scores, const Update& update) {
    MI_UNROLL
    for (int i = 0; i < 16; ++i) {
      update(scores[i / 8][i / 4 % 2].at[i % 4], i / 8, i / 4 % 2, i % 4);
    }
  }

  MI_DEVICE void turn_into_scores(KeyQuads& x, int first) {
    if (!job_.has_simple_scores) {
      MI_UNROLL
      for (int i = 0; i < 4; ++i) {
        x[i / 2][i % 2] = scores_of(job_, own_query(i % 2), own_key(first, i / 2), x[i / 2][i % 2]);
      }
      // This frees their registers during the calls above.
      for_each(bias_, [](float& bias, int, int, int) { bias = 0; });
      return;
    }
    for_each(x, [&](float& score, int half, int row, int i) {
      score = score * job_.scale + bias_[half][row].at[i];
    });
    if (first >= greater(begins_[0], begins_[1]) &&
        first + keys_per_step <= lesser(ends_[0], ends_[1]))
      return;
    for_each(x, [&](float& score, int half, int row, int i) {
      const int key = own_key(first, half) + i;
      if (key < begins_[row] || key >= ends_[row]) score = -INFINITY;
    });
  }

  MI_DEVICE void add_keys(const Element* keys, int first, int stride) {
    float products[4][4] = {};
    Products::multiply_keys(queries() + warp_row_ * pitch, keys, job_.key_size, products);
    KeyQuads x;
    for_each(x, [&](float& score, int half, int row, int i) {
      score = products[2 * half + i / 2][2 * row + i % 2];
    });
    turn_into_scores(x, first);
    fetch_bias(first + stride);
    float highest[2] = {highest_[0], highest_[1]};
    for_each(x, [&](float score, int, int row, int) { highest[row] = fmaxf(highest[row], score); });
    raise_highest(0, max_of_lanes<4>(highest[0]));
    raise_highest(1, max_of_lanes<4>(highest[1]));
    for_each(x, [&](float& score, int, int row, int) {
      score = weight_of(score, highest_[row]);
      totals_[row] += score;
    });
    Products::add_values(keys + keys_per_step * pitch, job_.value_size, x, sums_);
  }

  MI_DEVICE void raise_highest(int row, float highest) {
    const float factor = weight_of(highest_[row], highest);
    highest_[row] = highest;
    totals_[row] *= factor;
    MI_UNROLL
    for (int i = 0; i < width / 4; ++i) {
      sums_[i / 8][i / 2 % 4][2 * row + i % 2] *= factor;
    }
  }

  MI_DEVICE void leave_parts() const {
    MI_UNROLL
    for (int lower = 0; lower < 2; ++lower) {
      float* const row = part(warp_index(), 8 * lower + lane_row());
      Products::store_row(sums_, lower, row);
      const float total = sum_of_lanes<4>(totals_[lower]);
      if (lane_in_row() == 0) store<2>(row + width, {highest_[lower], total});
    }
  }

  /// Four lanes share a query.
  MI_DEVICE void join_parts(unsigned row, int splits) const {
    const float* const first =
        part(row / queries_per_warp * job_.splits.value, row % queries_per_warp);
    const auto part_of = [&](int split) { return first + split * queries_per_warp * part_pitch; };
    float highest = -INFINITY;
    MI_NO_UNROLL
    for (int split = lane_in_row(); split < splits; split += 4) {
      highest = fmaxf(highest, part_of(split)[width]);
    }
    highest = max_of_lanes<4>(highest);
    float total = 0;
    Floats sums[width / 16] = {};
    MI_NO_UNROLL
    for (int split = 0; split < splits; ++split) {
      const Vector<float, 2> softmax = load<2>(part_of(split) + width);
      const float factor = weight_of(softmax.at[0], highest);
      total += factor * softmax.at[1];
      MI_UNROLL
      for (int i = 0; i < width / 16; ++i) {
        const Floats x = load<4>(part_of(split) + 16 * i + 4 * lane_in_row());
        MI_UNROLL
        for (int lane = 0; lane < 4; ++lane) {
          sums[i].at[lane] += factor * x.at[lane];
        }
      }
    }
    const Query own = query(row);
    redo(own, has_row(row) && !write(own, sums, 1 / total));
  }

  /// Says whether all that it has written is finite.
  MI_DEVICE bool write(const Query& own, Floats (&sums)[width / 16], float factor) const {
    const int32_t offset = job_.output.offset(own.sequence, own.head, own.position);
    bool is_finite = true;
    MI_UNROLL
    for (int i = 0; i < width / 16; ++i) {
      const int column = 16 * i + 4 * lane_in_row();
      MI_UNROLL
      for (float& x : sums[i].at) {
        x *= factor;
        is_finite &= isfinite(x);
      }
      if (column < job_.value_size) store_floats(output_of(job_), offset + column, sums[i]);
    }
    return is_finite;
  }

  /// Does each query again of which one of its four lanes has a result that is not finite.
  MI_DEVICE void redo(const Query& own, bool is_flawed) const {
    if (!any_lane(is_flawed)) return;
    sync_warp();
    MI_NO_UNROLL
    for (int lane = 0; lane < warp_size; lane += 4) {
      if (!any_lane(is_flawed && lane_row() == lane / 4)) continue;
      attend_plainly(job_, {sequence_number_, shuffle(own.head, lane), shuffle(own.position, lane),
                            shuffle(own.begin, lane), shuffle(own.end, lane)});
    }
  }

  const TiledJob& job_;
  Sequence sequence_;
  int sequence_number_;
  int key_head_;
  int first_row_;
  /// The first of the warp's rows in the tile.
  int warp_row_;
  int split_;
  // For rows g and g + 8. The totals are of this lane's weights.
  int begins_[2];
  int ends_[2];
  int bias_rows_[2];
  float highest_[2];
  float totals_[2];
  KeyQuads bias_ = {};
  typename Products::Sums sums_ = {};
};

template <class Products>
MI_DEVICE void attend_in_tiles(const TiledJob& job) {
  QueryTile<Products>(job).run();
}

bool has_simple_scores(const Attention& attention) {
  const Rows<const float>& bias = attention.bias;
  return attention.softcap <= 0 && attention.visible.data == nullptr &&
         attention.padding.entries.data == nullptr &&
         (bias.data == nullptr || (bias.element_stride == 1 && are_aligned(bias, 4)));
}

template <class Products>
void launch_form(const AttentionJob& job, const Launcher& launcher) {
  constexpr TileForm form = Products::form;
  const auto splits = static_cast<int>(job.splits.value);
  const int threads = form.warps(splits) * warp_size;
  const TiledJob tiled = {
      job,
      Divisor::of(ceil_div(job.sequences.queries * job.group, form.queries(splits))),
      Divisor::of(job.heads / job.group),
      static_cast<uint32_t>(threads),
      form.queries(splits),
      form.staged_keys(splits),
      has_simple_scores(job)};
  const Launch how = {.grid = blocks_for(count_tiles(job, form, splits), 1),
                      .shared_bytes = form.shared_bytes(splits, job.capacity),
                      .threads = threads};
  launch<attend_in_tiles<Products>, most_warps * warp_size, form.resident, Start::early>(
      launcher, how, tiled);
}

template <template <int> class Products>
void launch_width(const AttentionJob& job, const Launcher& launcher) {
  switch (tile_form(job, job.has_narrow_inputs).width) {
    case 32: return launch_form<Products<32>>(job, launcher);
    case 64: return launch_form<Products<64>>(job, launcher);
    default: return launch_form<Products<widest_tiled_head>>(job, launcher);
  }
}

}  // namespace

void launch_tiled(const AttentionJob& job, const Launcher& launcher) {
  job.has_narrow_inputs ? launch_width<Bfloat16Products>(job, launcher)
                        : launch_width<Float32Products>(job, launcher);
}

}  // namespace mi::cuda
