#include "probes.h"

#include "layer/hopper.h"

namespace mi::cuda::testing {
namespace {

template <Word word>
MI_DEVICE void multiply(const MatrixProbe& probe) {
  using Sum = SumOf<word>;
  const int g = lane_index() / 4;
  const int t = lane_index() % 4;
  const uint32_t* const row = probe.a + 8 * g + t;
  const uint32_t a[1][4] = {{row[0], row[64], row[4], row[68]}};
  const uint32_t b[1][1][2] = {{{probe.b[8 * t + g], probe.b[8 * (t + 4) + g]}}};
  Sum* const results = reinterpret_cast<Sum*>(probe.sums) + 8 * g + 2 * t;
  Sum sums[1][4] = {{results[0], results[1], results[64], results[65]}};
  if (probe.is_plain) {
    const auto plain =
        multiply_add_plainly<word>(bit_cast<Vector<Sum, 4>>(sums), bit_cast<Vector<uint32_t, 4>>(a),
                                   bit_cast<Vector<uint32_t, 2>>(b));
    memcpy(sums, &plain, sizeof(sums));
  } else {
    multiply_add<word>(sums, a, b);
  }
  store<2>(results, {sums[0][0], sums[0][1]});
  store<2>(results + 64, {sums[0][2], sums[0][3]});
}

MI_DEVICE void probe_matrix(const MatrixProbe& probe) {
  if (probe.instruction == Instruction::tf32) multiply<Word::tf32>(probe);
  if (probe.instruction == Instruction::bf16) multiply<Word::bf16_pair>(probe);
  if (probe.instruction == Instruction::bytes) multiply<Word::four_bytes>(probe);
}

MI_DEVICE void probe_lanes(const LaneProbe& probe) {
  const float x = probe.x[thread_index()];
  probe.results[thread_index()] = {shuffle_xor(x, warp_size - 1),
                                   sum_of_lanes(x),
                                   fast_exp2(x),
                                   to_float(to_half(x)),
                                   to_bf16_pair(x, 1),
                                   any_lane(x < 0),
                                   sync_block_any(x < 0),
                                   atomic_add(probe.counter, 1)};
}

MI_DEVICE void reverse(const Reversal& probe) {
  float* const staged = shared_memory<float>();
  const int own = 4 * thread_index();
  const int shift = probe.mistake == Mistake::read_past_end ? 4
                    : probe.mistake == Mistake::misaligned  ? 1
                                                            : 0;
  copy_async<16>(staged + own, probe.x + own + shift, own > 0);
  commit_copies();
  if (probe.mistake != Mistake::no_wait) wait_for_copies<0>();
  if (probe.mistake == Mistake::lone_shuffle && own == 0) shuffle(own, 1);
  if (probe.mistake != Mistake::no_barrier) sync_block();
  store(probe.y + own, load<4>(staged + 4 * (probe_threads - 1) - own));
  wait_for_copies<0>();
}

MI_DEVICE void pass_round([[maybe_unused]] const Ring& probe) {
#ifdef MI_ON_HOPPER
  float* const staged = shared_memory<float>() + 4 * thread_index();
  float* const inbox = staged + 4 * probe_threads;
  Gate& gate = *reinterpret_cast<Gate*>(shared_memory<float>() + 8 * probe_threads);
  const int own = 4 * (block_x() * probe_threads + thread_index());
  if (thread_index() == 0) set_up(gate, probe_threads);
  probe.mistake == Mistake::no_barrier ? sync_block() : sync_cluster();
  copy_async<16>(staged, probe.x + own);
  arrive_when_copied(gate);
  if (probe.mistake != Mistake::no_wait) wait_for_end_of_phase(gate, 0);
  store_in_block(inbox, (block_x() + 1) % ring_blocks, load<4>(staged));
  sync_cluster();
  store(probe.y + own, load<4>(inbox));
#endif
}

}  // namespace

void launch_probe(const MatrixProbe& probe, const Launcher& launcher) {
  launch<probe_matrix, warp_size>(launcher, {}, probe);
}

void launch_probe(const LaneProbe& probe, const Launcher& launcher) {
  launch<probe_lanes, probe_threads>(launcher, {}, probe);
}

void launch_probe(const Reversal& probe, const Launcher& launcher) {
  launch<reverse, probe_threads>(launcher, {.shared_bytes = probe.shared_bytes}, probe);
}

void launch_probe(const Ring& probe, const Launcher& launcher) {
  launch<pass_round, probe_threads>(launcher, {ring_blocks, 32 * probe_threads + 8, ring_blocks},
                                    probe);
}

}  // namespace mi::cuda::testing
