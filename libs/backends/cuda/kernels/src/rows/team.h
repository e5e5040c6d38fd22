#pragma once

#include "common/offsets.h"
#include "mi/cuda/lines.h"

namespace mi::cuda {

/// A thread's place among those that share a line.
class Team {
 public:
  /// For each thread of a block: enough for `fold` and for a value from each member.
  static constexpr int shared_bytes = line_block_threads * 16;

  /// Threads past the last line repeat it, so that they reach every barrier.
  MI_DEVICE Team(Teams teams, int32_t lines, int threads = line_block_threads)
      : size_(teams.size), spacing_(teams.are_interleaved ? threads / size_ : 1) {
    const int thread = thread_index();
    member_ = thread / spacing_ % size_;
    const int in_block = teams.are_interleaved ? thread % spacing_ : thread / size_;
    const int64_t line = int64_t{block_x()} * (threads / size_) + in_block;
    has_line_ = line < lines;
    line_ = has_line_ ? static_cast<int32_t>(line) : lines - 1;
  }

  static unsigned blocks(Teams teams, int32_t lines) {
    return blocks_for(lines, teams.in_a_block());
  }

  MI_DEVICE int size() const { return size_; }
  MI_DEVICE int member() const { return member_; }
  MI_DEVICE int32_t line() const { return line_; }
  /// If not, it must write nothing.
  MI_DEVICE bool has_line() const { return has_line_; }
  MI_DEVICE bool is_writer() const { return has_line_ && member_ == 0; }
  MI_DEVICE int thread_of(int member) const {
    return thread_index() + (member - member_) * spacing_;
  }

  /// Gives every member the fold of their values, in an order that never changes. All threads of
  /// the block must call it together.
  template <class T, class Combine>
  MI_DEVICE T fold(T value, const Combine& combine) const {
    const int member_bits = (size_ - 1) * spacing_;
    MI_UNROLL
    for (int mask = warp_size / 2; mask > 0; mask /= 2) {
      const T other = exchanged(value, mask);
      if ((member_bits & mask) != 0) value = combine(value, other);
    }
    const int warp_bits = member_bits & -warp_size;
    if (warp_bits == 0) return value;

    T* const values = shared_memory<T>();
    values[thread_index()] = value;
    sync_block();
    const T* const first = values + (thread_index() & ~warp_bits);
    const int step = warp_bits & -warp_bits;
    value = *first;
    for (int other = step; other <= warp_bits; other += step) {
      value = combine(value, first[other]);
    }
    sync_block();
    return value;
  }

  /// Calls `visit(index, offset, read(offset))` for this member's share of the elements from
  /// `begin` to `end`, with several reads under way at once.
  template <class Read, class Visit>
  MI_DEVICE void for_each(const Walk<1>& elements, int32_t begin, int32_t end, const Read& read,
                          const Visit& visit) const {
    constexpr int depth = 4;
    for (int32_t first = begin + member_; first < end; first += depth * size_) {
      int32_t offsets[depth];
      decltype(read(0)) values[depth];
      MI_UNROLL
      for (int i = 0; i < depth; ++i) {
        const int32_t index = lesser(first + i * size_, end - 1);
        offsets[i] = elements.rank == 1 ? index * elements.axes[0].strides[0]
                                        : offsets_at(elements, index)[0];
      }
      MI_UNROLL
      for (int i = 0; i < depth; ++i) {
        values[i] = read(offsets[i]);
      }
      MI_UNROLL
      for (int i = 0; i < depth; ++i) {
        if (first + i * size_ < end) visit(first + i * size_, offsets[i], values[i]);
      }
    }
  }

 private:
  template <class T>
  static MI_DEVICE T exchanged(T value, int mask) {
    if constexpr (std::is_arithmetic_v<T>) {
      return shuffle_xor(value, mask);
    } else {
      MI_UNROLL
      for (auto& element : value.at) {
        element = shuffle_xor(element, mask);
      }
      return value;
    }
  }

  int size_;
  /// Between the threads of neighbouring members.
  int spacing_;
  int member_;
  int32_t line_;
  bool has_line_;
};

}  // namespace mi::cuda
