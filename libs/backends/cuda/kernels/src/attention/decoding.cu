// One token of a decoder: its heads are prepared, join their KV caches and attend, in one launch. A
// block has one head, and reads its first keys and values while the kernels before it still run.

#include "attention/fresh_rows.h"
#include "attention/query_part.h"

namespace mi::cuda {
namespace {

constexpr int threads = 256;
constexpr int warps = threads / warp_size;
/// The lanes that share a key. Each has every eighth quad of it, and of its value.
constexpr int team_size = 8;
constexpr int teams = threads / team_size;
/// Of keys, and as many of values, that a thread holds.
constexpr int held_quads = 8;
constexpr int widest_head = 4 * held_quads * team_size;
constexpr int blocks_per_multiprocessor = 2;

struct DecodingJob : AttentionJob {
  HeadPreparation preparation;
};

enum FreshPart { fresh_query, fresh_key, fresh_value, fresh_parts };

/// What the masks make of a score: `is_hidden ? term : score + term`.
struct alignas(8) Mask {
  float term;
  int32_t is_hidden;
};

/// For heads of up to `quads` quads in each lane of a team.
template <int quads>
class Decoding {
 public:
  static constexpr int width = 4 * quads * team_size;
  static constexpr int keys_per_team = held_quads / quads;
  static constexpr int round = teams * keys_per_team;
  /// The first warps prepare the fresh rows, and the last ones read the masks meanwhile.
  static constexpr int warps_per_part = quads > 2 ? 2 : 1;
  static_assert(fresh_parts * warps_per_part * warp_size + round <= threads);

  struct Shared {
    float fresh[fresh_parts][width];
    float sums[warps][width];
    /// Of each warp: the highest score, and the total of the weights.
    Vector<float, 2> summaries[warps];
    Mask masks[round];
  };

  MI_DEVICE explicit Decoding(const DecodingJob& job)
      : job_(job),
        shared_(*kept_shared(shared_memory<Shared>())),
        sequence_(block_z()),
        head_(block_y()),
        key_head_(quotient(head_, job.group_size)) {}

  MI_DEVICE void run() {
    let_next_kernel_start();
    prefetch_job(job_);
    // No kernel of this run writes the counts, nor the past of a cache.
    const auto counts = bit_cast<KeyCounts>(
        load_fresh(reinterpret_cast<const float*>(job_.sequences.stored_counts)));
    int first = block_x() * round;
    read_cache(first, counts.past);
    // Narrower heads are padded with zeros.
    for (int i = thread_index(); i < fresh_parts * width; i += threads) {
      shared_.fresh[i / width][i % width] = 0;
    }
    sync_block();

    const HeadPreparation& preparation = job_.preparation;
    if (job_.sequences.lengths.data != nullptr || preparation.rotation.positions.data != nullptr)
      wait_holding_next_kernel();
    const Sequence placed = sequence_at(preparation.sequences, sequence_, counts);
    query_ = query_at(job_, sequence_at(job_.sequences, sequence_, counts), sequence_, head_, 0);
    place_ = kept(fresh_place(preparation, preparation.parts[fresh_key], placed));
    const int splits = kept(lesser(greater(ceil_div(query_.end, round), 1), grid_x()));
    if (place_ < 0 || block_x() >= splits) return wait_holding_next_kernel();
    float* const output = kept(job_.output.row(sequence_, head_, 0));
    const float* const bias = kept(job_.bias.row(sequence_, head_, 0));
    if (warp_index() < fresh_parts * warps_per_part) {
      prepare_after_waiting(placed.first_query);
    } else {
      wait_holding_next_kernel();
    }

    MI_NO_UNROLL
    while (true) {
      read_masks(first, bias);
      sync_block();
      add_keys(first);
      do {
        first += grid_x() * round;
      } while (first + round <= query_.begin);
      if (first >= query_.end) break;
      read_cache(first, place_);
      sync_block();
    }

    QueryPart result = join_warps();
    const bool appends = block_x() == 0 && head_ == key_head_ * job_.group;
    // The first warps are busy with the output.
    if (appends && warp_index() >= warps - 2) store_fresh(warps - warp_index(), counts.cached);
    if (splits > 1 && !join_splits(job_, sequence_ * job_.heads + head_, block_x(), splits, result))
      return;
    if (!write_output(job_, output, result)) attend_again();
  }

 private:
  MI_DEVICE static int team() { return static_cast<unsigned>(thread_index()) / team_size; }
  MI_DEVICE static int column(int quad) {
    return 4 * (quad * team_size + (thread_index() & (team_size - 1)));
  }

  /// The round of keys from `first`, as far as they lie before `end`.
  MI_DEVICE void read_cache(int first, int end) {
    const auto read = [&](const Rows<const float>& rows, int size, auto& held) {
      const float* const own = kept(rows.row(sequence_, key_head_, first + team()) + column(0));
      const int step = kept(teams * rows.position_stride);
      MI_UNROLL
      for (int i = 0; i < held_quads; ++i) {
        const bool exists = first + i / quads * teams + team() < end && column(i % quads) < size;
        Floats& quad = held[i / quads][i % quads] = {};
        if (exists) quad = load_fresh(own + i / quads * step + i % quads * 4 * team_size);
      }
    };
    read(job_.key, job_.key_size, keys_);
    read(job_.value, job_.value_size, values_);
  }

  /// Brings the fresh rows to shared memory. Their addresses are ready before the wait.
  MI_DEVICE void prepare_after_waiting(int position) const {
    constexpr int step = warps_per_part * warp_size;
    const HeadPreparation& preparation = job_.preparation;
    const int number = warp_index() / warps_per_part;
    const HeadPreparation::Part& part = preparation.parts[number];
    const int head = number == fresh_query ? head_ : key_head_;
    const FreshRow row = {part, head, kept(part.fresh.row(sequence_, head, 0)),
                          shared_.fresh[number]};
    const int angles = part.rotates ? angles_of(preparation, sequence_, position, 0) : -1;
    const int size = kept(part.size);
    int index = thread_index() % step;
    const auto [elements, entries] = pair_at(preparation.rotation, size, angles, index);
    Pair pair = {{kept(elements[0]), kept(elements[1])}, {kept(entries[0]), kept(entries[1])}};
    wait_holding_next_kernel();
    const float factor = row.norm_factor();
    MI_NO_UNROLL
    while (2 * index < size) {
      row.write(preparation.rotation, pair, factor);
      if (2 * step >= width) break;
      pair = pair_at(preparation.rotation, size, angles, index += step);
    }
  }

  /// `bias` is the query's row of that mask.
  MI_DEVICE void read_masks(int first, const float* bias) const {
    const int index = thread_index() - (threads - round);
    if (index < 0) return;
    const int key = first + index;
    const Rows<const uint8_t>& visible = job_.visible;
    bool is_hidden = key < query_.begin || key >= query_.end;
    float term[] = {is_hidden ? -INFINITY : 0};
    if (visible.data == nullptr && job_.padding.entries.data == nullptr) {
      if (!is_hidden && job_.bias.data != nullptr) term[0] = bias[key * job_.bias.element_stride];
    } else if (!is_hidden) {
      is_hidden = visible.data != nullptr &&
                  visible.row(sequence_, head_, 0)[key * visible.element_stride] == 0;
      apply_masks(job_, query_, key, term);
    }
    shared_.masks[index] = {term[0], is_hidden ? 1 : 0};
  }

  MI_DEVICE void add_keys(int first) {
    float scores[keys_per_team] = {};
    MI_UNROLL
    for (int quad = 0; quad < quads; ++quad) {
      const Floats q = load<4>(shared_.fresh[fresh_query] + column(quad));
      MI_UNROLL
      for (int i = 0; i < keys_per_team; ++i) {
        if (first + i * teams + team() == place_) {
          keys_[i][quad] = load<4>(shared_.fresh[fresh_key] + column(quad));
          values_[i][quad] = load<4>(shared_.fresh[fresh_value] + column(quad));
        }
        const Floats& k = keys_[i][quad];
        scores[i] += q.at[0] * k.at[0] + q.at[1] * k.at[1] + q.at[2] * k.at[2] + q.at[3] * k.at[3];
      }
    }
    MI_UNROLL
    for (float& score : scores) {
      score = sum_of_lanes<team_size>(score) * job_.scale;
    }
    if (job_.softcap > 0) {
      MI_UNROLL
      for (float& score : scores) {
        score = capped(score, job_.softcap);
      }
    }
    float highest = highest_;
    MI_UNROLL
    for (int i = 0; i < keys_per_team; ++i) {
      const Mask mask = shared_.masks[i * teams + team()];
      scores[i] = mask.is_hidden ? mask.term : scores[i] + mask.term;
      highest = fmaxf(highest, scores[i]);
    }
    highest = fmaxf(highest, shuffle_xor(highest, team_size));
    highest = fmaxf(highest, shuffle_xor(highest, 2 * team_size));
    add_values(scores, highest);
  }

  /// A value that is not finite spoils the sums even if it is not seen. `attend_again` mends that.
  MI_DEVICE void add_values(const float (&scores)[keys_per_team], float highest) {
    const float factor = weight_of(highest_, highest);
    highest_ = highest;
    total_ *= factor;
    MI_UNROLL
    for (int j = 0; j < 4 * quads; ++j) {
      sums_[j / 4].at[j % 4] *= factor;
    }
    MI_UNROLL
    for (int i = 0; i < keys_per_team; ++i) {
      const float weight = weight_of(scores[i], highest);
      total_ += weight;
      MI_UNROLL
      for (int j = 0; j < 4 * quads; ++j) {
        sums_[j / 4].at[j % 4] += weight * values_[i][j / 4].at[j % 4];
      }
    }
  }

  MI_DEVICE QueryPart join_warps() {
    MI_UNROLL
    for (int mask = team_size; mask < warp_size; mask *= 2) {
      total_ += shuffle_xor(total_, mask);
      MI_UNROLL
      for (int j = 0; j < 4 * quads; ++j) {
        sums_[j / 4].at[j % 4] += shuffle_xor(sums_[j / 4].at[j % 4], mask);
      }
    }
    if (lane_index() < team_size) {
      MI_UNROLL
      for (int quad = 0; quad < quads; ++quad) {
        store(shared_.sums[warp_index()] + column(quad), sums_[quad]);
      }
    }
    if (lane_index() == 0) shared_.summaries[warp_index()] = {highest_, total_};
    sync_block();
    const float sink = block_x() == 0 ? sink_of(job_, head_) : -INFINITY;
    QueryPart result = {sink, weight_of(sink, sink)};
    if (4 * thread_index() >= job_.value_size) return result;
    QueryPart parts[warps];
    MI_UNROLL
    for (int warp = 0; warp < warps; ++warp) {
      const auto [highest, total] = shared_.summaries[warp].at;
      parts[warp] = {highest, total, load<4>(shared_.sums[warp] + 4 * thread_index())};
    }
    result.join(parts);
    return result;
  }

  /// A warp writes one of the fresh rows to its result, and zeros after it up to the row `end`.
  MI_DEVICE void store_fresh(int number, int end) const {
    const HeadPreparation::Part& part = job_.preparation.parts[number];
    const int place = number == fresh_query ? 0 : place_;
    MI_NO_UNROLL
    for (int row = place; row == place || row < end; ++row) {
      float* const y = part.result.row(sequence_, number == fresh_query ? head_ : key_head_, row);
      MI_NO_UNROLL
      for (int i = 4 * lane_index(); i < part.size; i += 4 * warp_size) {
        store(y + i, row == place ? load<4>(shared_.fresh[number] + i) : Floats{});
      }
    }
  }

  /// The plain form reads the fresh rows from memory, where another block may not have put them
  /// yet.
  MI_DEVICE void attend_again() const {
    if (warp_index() < fresh_parts) store_fresh(warp_index(), 0);
    sync_block();
    if (warp_index() == 0) attend_plainly(job_, query_);
  }

  const DecodingJob& job_;
  Shared& shared_;
  int sequence_;
  int head_;
  int key_head_;
  Query query_ = {};
  /// Of the fresh key.
  int place_ = 0;
  Floats keys_[keys_per_team][quads];
  Floats values_[keys_per_team][quads];
  /// The teams of a warp share their highest score.
  float highest_ = -INFINITY;
  float total_ = 0;
  Floats sums_[quads] = {};
};

template <int quads>
MI_DEVICE void decode(const DecodingJob& job) {
  Decoding<quads>(job).run();
}

template <int quads>
void launch_for(const DecodingJob& job, const Launcher& launcher) {
  const dim3 grid(job.splits.value, job.heads, job.sequences.count);
  Launch how = {grid, sizeof(typename Decoding<quads>::Shared)};
  how.prefers_shared_memory = true;
  launch<decode<quads>, threads, 1, Start::early>(launcher, how, job);
}

int quads_for(const Attention& attention) {
  const int size = greater(attention.key_size, attention.value_size);
  return size <= Decoding<2>::width ? 2 : size <= Decoding<4>::width ? 4 : 8;
}

}  // namespace

bool is_decoding(const Attention& attention, const HeadPreparation& preparation) {
  constexpr int most_blocks_along_y_or_z = 65535;
  const auto appends_one = [](const HeadPreparation::Part& part) {
    return part.is_cache && part.fresh_count == 1 && part.past.data == part.result.data &&
           part.size > 0 && part.size % 4 == 0 && part.size <= widest_head &&
           are_aligned(part.result, 4);
  };
  const auto& [query, key, value] = preparation.parts;
  return attention.sequences.queries == 1 && appends_one(key) && appends_one(value) &&
         greater(attention.heads, attention.sequences.count) <= most_blocks_along_y_or_z;
}

AttentionPlan plan_decoding(const Attention& attention, int multiprocessors) {
  const int round = teams * held_quads / quads_for(attention);
  const int64_t queries = int64_t{attention.sequences.count} * attention.heads;
  const int wanted = static_cast<int>(multiprocessors * blocks_per_multiprocessor / queries);
  return {.splits = greater(lesser(ceil_div(attention.capacity, round), wanted), 1)};
}

void launch_decoding(const Attention& attention, const HeadPreparation& preparation,
                     AttentionPlan plan, Meeting meeting, const Launcher& launcher) {
  const DecodingJob job = {
      {attention, Divisor::of(attention.group), Divisor::of(plan.splits), meeting, true},
      preparation};
  const int quads = quads_for(attention);
  quads == 2   ? launch_for<2>(job, launcher)
  : quads == 4 ? launch_for<4>(job, launcher)
               : launch_for<8>(job, launcher);
}

}  // namespace mi::cuda
