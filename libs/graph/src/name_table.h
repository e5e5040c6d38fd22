#pragma once

#include <memory>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "mi/graph/graph.h"

namespace mi {

/// The nodes or the values of one graph, by handle and by name. A large graph spends its time on
/// cache misses, so both lookups go through flat arrays.
template <class Item>
class NameTable {
 public:
  using Id = Handle<Item>;

  explicit NameTable(uint32_t graph) : graph_(graph) {}

  /// A copy whose handles belong to `graph`. Handles inside the items are not changed.
  NameTable copy_for(uint32_t graph) const {
    NameTable copy(graph);
    copy.items_.reserve(items_.size());
    for (const std::unique_ptr<Item>& item : items_) {
      copy.items_.push_back(item ? std::make_unique<Item>(*item) : nullptr);
    }
    copy.buckets_ = buckets_;
    copy.count_ = count_;
    copy.last_suffix_ = last_suffix_;
    return copy;
  }

  /// Null for a stale or foreign handle.
  Item* find(Id id) {
    return id.graph == graph_ && id.index < items_.size() ? items_[id.index].get() : nullptr;
  }

  Id find(std::string_view name) const {
    const Bucket& bucket = buckets_[position_of(name)];
    return bucket.is_empty() ? Id() : Id{graph_, bucket.index};
  }

  /// Adds a blank item under `wanted`, or under a numbered form of it or of `fallback`.
  Id add(std::string_view wanted, std::string_view fallback) {
    const Id id{graph_, static_cast<uint32_t>(items_.size())};
    const std::string stem(wanted.empty() ? fallback : wanted);
    std::string name(wanted);
    while (name.empty() || find(name)) {
      name = fmt::format("{}_{}", stem, ++last_suffix_[stem]);
    }
    items_.emplace_back(std::make_unique<Item>())->name = std::move(name);
    enter_name(id.index);
    return id;
  }

  void remove(Id id) {
    erase_name(id.index);
    items_[id.index].reset();
  }

  void rename(Id id, const std::string& name) {
    erase_name(id.index);
    items_[id.index]->name = name;
    enter_name(id.index);
  }

  std::vector<Id> ids() const {
    std::vector<Id> live;
    live.reserve(count_);
    for (uint32_t index = 0; index < items_.size(); ++index) {
      if (items_[index]) live.push_back({graph_, index});
    }
    return live;
  }

  size_t index_limit() const { return items_.size(); }

 private:
  struct Bucket {
    uint32_t hash = 0;
    uint32_t index = UINT32_MAX;

    bool is_empty() const { return index == UINT32_MAX; }
  };

  static uint32_t hash_of(std::string_view name) { return std::hash<std::string_view>()(name); }
  size_t wrap(size_t position) const { return position & (buckets_.size() - 1); }

  /// The bucket that holds the name, or else the empty one where it would go.
  size_t position_of(std::string_view name) const {
    const uint32_t hash = hash_of(name);
    for (size_t position = wrap(hash);; position = wrap(position + 1)) {
      const Bucket& bucket = buckets_[position];
      if (bucket.is_empty() || (bucket.hash == hash && items_[bucket.index]->name == name))
        return position;
    }
  }

  void place(Bucket bucket) {
    size_t position = wrap(bucket.hash);
    while (!buckets_[position].is_empty()) {
      position = wrap(position + 1);
    }
    buckets_[position] = bucket;
  }

  void enter_name(uint32_t index) {
    if (2 * ++count_ > buckets_.size()) {
      for (const Bucket bucket :
           std::exchange(buckets_, std::vector<Bucket>(2 * buckets_.size()))) {
        if (!bucket.is_empty()) place(bucket);
      }
    }
    place({hash_of(items_[index]->name), index});
  }

  /// The names that follow are placed again, so that no search stops short at the gap.
  void erase_name(uint32_t index) {
    size_t position = position_of(items_[index]->name);
    buckets_[position] = {};
    --count_;
    for (position = wrap(position + 1); !buckets_[position].is_empty();
         position = wrap(position + 1)) {
      place(std::exchange(buckets_[position], {}));
    }
  }

  uint32_t graph_;
  /// Null where one has been removed.
  std::vector<std::unique_ptr<Item>> items_;
  /// A hash table with linear probing: a power of two long, and at most half full.
  std::vector<Bucket> buckets_ = std::vector<Bucket>(16);
  size_t count_ = 0;
  std::unordered_map<std::string, int> last_suffix_;
};

}  // namespace mi
