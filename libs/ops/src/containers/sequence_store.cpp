#include <algorithm>

#include "mi/ops/run_state.h"

namespace mi {

/// A place is null until it is written, and never changes after that.
struct SequenceStore::Block {
  std::vector<const Tensor*> places;
};

namespace {

Tensor sequence_in(std::shared_ptr<const void> block, std::span<const Tensor* const> members) {
  return Tensor::view(DataType::sequence, {std::ssize(members)}, members.data(), std::move(block));
}

}  // namespace

Tensor SequenceStore::share(const Tensor& sequence) {
  const Members members = sequence.members();
  const std::shared_ptr<Block> block = block_of(members);
  return block ? sequence_in(block, members) : joined({members});
}

Tensor SequenceStore::insert(const Tensor& sequence, int64_t position, const Tensor* member) {
  const Members members = sequence.members();
  const std::shared_ptr<Block> block = block_of(members);
  const bool appends = position == std::ssize(members);
  if (block && (appends || position == 0)) {
    const int64_t first = members.data() - block->places.data();
    const int64_t place = appends ? first + position : first - 1;
    if (place >= 0 && place < std::ssize(block->places) && block->places[place] == nullptr) {
      block->places[place] = member;
      return sequence_in(block, {&block->places[std::min(first, place)], members.size() + 1});
    }
  }
  return joined({members.first(position), {&member, 1}, members.subspan(position)});
}

Tensor SequenceStore::erase(const Tensor& sequence, int64_t position) {
  const Members before = sequence.members().first(position);
  const Members after = sequence.members().subspan(position + 1);
  const std::shared_ptr<Block> block = block_of(sequence.members());
  if (block && (before.empty() || after.empty()))
    return sequence_in(block, before.empty() ? after : before);
  return joined({before, after});
}

std::shared_ptr<SequenceStore::Block> SequenceStore::block_of(Members members) const {
  const auto next = blocks_.upper_bound(members.data());
  if (members.empty() || next == blocks_.begin()) return nullptr;
  std::shared_ptr<Block> block = std::prev(next)->second.lock();
  return block && std::less_equal()(&members.back(), &block->places.back()) ? block : nullptr;
}

Tensor SequenceStore::joined(std::initializer_list<Members> parts) {
  size_t count = 0;
  for (const Members part : parts) {
    count += part.size();
  }
  const size_t room = count / 2 + 1;
  const auto block = std::make_shared<Block>(Block{std::vector<const Tensor*>(count + 2 * room)});
  const Tensor** next = &block->places[room];
  for (const Members part : parts) {
    next = std::ranges::copy(part, next).out;
  }

  // An entry within the new block is of one that is gone, and would hide this one.
  blocks_.erase(blocks_.lower_bound(block->places.data()),
                blocks_.upper_bound(&block->places.back()));
  if (blocks_.size() > 2 * blocks_after_sweep_) {
    std::erase_if(blocks_, [](const auto& entry) { return entry.second.expired(); });
    blocks_after_sweep_ = blocks_.size();
  }
  blocks_[block->places.data()] = block;
  return sequence_in(block, {&block->places[room], count});
}

}  // namespace mi
