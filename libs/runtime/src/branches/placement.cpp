#include "branches/placement.h"

#include <algorithm>
#include <map>

#include "memory/memory_planner.h"

namespace mi {
namespace {

/// Buffers that are placed among themselves, and then as one block.
struct Group {
  std::vector<Buffer*> members;
  Buffer block;
};

Buffer extent_of(const Buffer& buffer) {
  return {.size = buffer.size, .first_step = buffer.first_step, .last_step = buffer.last_step};
}

Group pack(std::vector<Buffer*> members, const Fork& fork) {
  std::vector<Buffer> extents;
  extents.reserve(members.size());
  for (const Buffer* member : members) {
    extents.push_back(extent_of(*member));
  }
  const int64_t size = place_buffers(extents);
  for (size_t i = 0; i < members.size(); ++i) {
    members[i]->offset = extents[i].offset;
  }
  return {std::move(members),
          {.size = size, .first_step = fork.first_step, .last_step = fork.last_step}};
}

Group widen(Buffer& buffer, std::span<const Lane> lanes) {
  if (const Fork* fork = lanes[buffer.first_step].fork) buffer.first_step = fork->first_step;
  if (const Fork* fork = lanes[buffer.last_step].fork) buffer.last_step = fork->last_step;
  buffer.offset = 0;
  return {{&buffer}, extent_of(buffer)};
}

}  // namespace

std::vector<Lane> lanes_of(std::span<const BranchSchedule> forks, size_t step_count) {
  std::vector<Lane> lanes(step_count);
  for (const BranchSchedule& fork : forks) {
    for (int branch = 0; branch < std::ssize(fork.branches); ++branch) {
      for (const BranchSchedule::Entry& entry : fork.branches[branch]) {
        lanes[entry.step] = {&fork, branch};
      }
    }
  }
  return lanes;
}

int64_t place_buffers_on_branches(std::span<Buffer> buffers, std::span<const Lane> lanes,
                                  const std::vector<bool>& is_private) {
  std::vector<Group> groups;
  std::map<std::pair<const Fork*, int>, std::vector<Buffer*>> by_lane;
  for (size_t i = 0; i < buffers.size(); ++i) {
    const Lane& lane = lanes[buffers[i].first_step];
    if (is_private[i]) {
      by_lane[{lane.fork, lane.branch}].push_back(&buffers[i]);
    } else {
      groups.push_back(widen(buffers[i], lanes));
    }
  }
  for (auto& [lane, members] : by_lane) {
    groups.push_back(pack(std::move(members), *lane.first));
  }

  std::ranges::sort(groups, {}, [](const Group& group) {
    return std::pair(group.block.first_step, group.members.front());
  });
  std::vector<Buffer> blocks;
  blocks.reserve(groups.size());
  for (const Group& group : groups) {
    blocks.push_back(group.block);
  }
  const int64_t arena_size = place_buffers(blocks);
  for (size_t i = 0; i < groups.size(); ++i) {
    for (Buffer* member : groups[i].members) {
      member->offset += blocks[i].offset;
    }
  }
  return arena_size;
}

}  // namespace mi
