// Interned sets of ids, with their unions remembered. Equal sets have the same `SetId`.
#pragma once

#include <iterator>

#include "base/arena.hpp"
#include "base/flat_map.hpp"
#include "base/types.hpp"

namespace maskwright {

class IdSets {
 public:
  using SetId = TypedId<struct IdSetTable>;
  static constexpr SetId kEmpty{0};

  explicit IdSets(Budget& budget) : budget_(budget) {}

  std::span<const Id> operator[](SetId id) const {
    return id == kEmpty ? std::span<const Id>() : sets_[id - 1];
  }
  SetId single(Id member) { return intern({&member, 1}); }

  SetId unite(SetId a, SetId b) {
    if (a == kEmpty || b == kEmpty || a == b) return std::max(a, b);
    return unions_.get({std::min(a, b), std::max(a, b)}, [&] {
      merged_.clear();
      std::ranges::set_union((*this)[a], (*this)[b], std::back_inserter(merged_));
      budget_.spend(8 + merged_.size() / 2);
      if (merged_.size() == (*this)[a].size()) return a;
      return merged_.size() == (*this)[b].size() ? b : intern(merged_);
    });
  }

  size_t bytes() const {
    return arena_.bytes() + sets_.capacity() * sizeof(sets_[0]) + ids_.bytes() + unions_.bytes();
  }

  SetId intern(std::span<const Id> sorted) {
    if (sorted.empty()) return kEmpty;
    Digest digest;
    for (const Id member : sorted) digest = digest.with(member);
    return ids_.get(digest, [&] {
      sets_.push_back(arena_.copy(sorted));
      return SetId(sets_.size());
    });
  }

 private:
  Budget& budget_;
  Arena arena_;
  std::vector<std::span<const Id>> sets_;  // Without the empty one.
  FlatMap<Digest, SetId> ids_;
  FlatMap<Key<2>, SetId> unions_;
  std::vector<Id> merged_;
};

}  // namespace maskwright
