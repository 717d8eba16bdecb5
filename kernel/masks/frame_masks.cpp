#include "masks/frame_masks.hpp"

namespace maskwright {
namespace {

// A union with more than this is written into one bitmap.
constexpr size_t kMostBitmaps = 1, kMostListed = 1024;

}  // namespace

FrameMasks::FrameMasks(const Program& program, Scans& scans, Lexer& lexer, Budget& budget)
    : program_(program),
      scans_(scans),
      budget_(budget),
      parser_(program, lexer, budget),
      uniqueness_(program, scans.vocabulary(), lexer, parser_, budget),
      walk_(program, scans, lexer, parser_, uniqueness_, budget) {}

FrameMasks::PlaceSetId FrameMasks::intern(std::span<const Place> places, NodeId guard) {
  Digest digest = Digest{}.with(guard);
  for (const Place& place : places) digest = digest.with(place.key());
  return set_ids_.get(digest, [&] {
    budget_.spend(4 + 2 * places.size());
    sets_.push_back({arena_.copy(places), guard});
    return PlaceSetId(sets_.size() - 1);
  });
}

FrameMasks::Step FrameMasks::first_step(PlaceSetId id, Parser::Frame frame) {
  const PlaceSet from = sets_[id];
  if (program_.nodes[frame.node].kind == Node::kGuarded) {
    return {nullptr, arena_.copy(std::array{intern(from.places, frame.node)})};
  }
  frame.below = Parser::kEmptyStack;
  const StackId stack = parser_.guarded(from.guard, parser_.frame(frame));
  walk_.begin();
  returns_.clear();
  accepted_.clear();
  for (const Place& place : from.places) walk_.enqueue(place, stack);
  while (const auto visit = walk_.next()) {
    if (is_settled(visit->place)) continue;
    note_returns(*visit);
    walk_.visit(*visit);
  }
  std::erase_if(returns_, [&](const Return& back) { return is_settled(back.place); });
  const auto below = group_returns(from);
  return {walk_.found().empty() ? nullptr : walk_.found().store(arena_), below};
}

// The frame is finished wherever the stack that stands on it can be empty.
void FrameMasks::note_returns(const TrieWalk::Visit& visit) {
  const auto members = parser_.members(visit.stack);
  const bool has_guards =
      std::ranges::any_of(members, [&](StackId id) { return parser_.is_guard(id); });
  for (StackId stack : has_guards ? members : std::span(&visit.stack, 1)) {
    NodeId guard = kNone;
    if (parser_.is_guard(stack)) {
      guard = parser_.top(stack).node;
      stack = parser_.top(stack).below;
    }
    if (parser_.expand(stack).accepting) returns_.push_back({guard, visit.place});
  }
}

// The places that the step started from, which are there again if the frame can be skipped, make a
// set of their own. They are the costly ones, and this way each frame is run on them only once.
std::span<const FrameMasks::PlaceSetId> FrameMasks::group_returns(const PlaceSet& from) {
  const auto group_of = [&](const Return& back) {
    return std::pair(back.guard,
                     std::ranges::binary_search(from.places, back.place.key(), {}, &Place::key));
  };
  budget_.spend(8 * returns_.size());
  std::ranges::sort(returns_, {}, [&](const Return& back) {
    return std::pair(group_of(back), back.place.key());
  });
  std::vector<PlaceSetId> sets;
  std::vector<Place> places;
  for (size_t i = 0; i < returns_.size(); places.clear()) {
    const auto group = group_of(returns_[i]);
    for (; i < returns_.size() && group_of(returns_[i]) == group; ++i) {
      const Place& place = returns_[i].place;
      if (places.empty() || places.back().key() != place.key()) places.push_back(place);
    }
    sets.push_back(intern(places, group.first));
  }
  return arena_.copy(sets);
}

// Whether the step has already accepted every token under the place. One parse is enough, so this
// is what ends the walk of `****` where every star can both open and close.
bool FrameMasks::is_settled(const Place& place) {
  const MaskDraft& found = walk_.found();
  if (found.empty()) return false;
  auto& [bitmaps, lists, loose] = counted_;
  if (accepted_.empty()) {
    accepted_.resize(scans_.vocabulary().words());
    counted_ = {};
  }
  for (; bitmaps < found.bitmaps.size(); ++bitmaps) {
    budget_.spend(accepted_.size() / 32);
    add_bits(accepted_, *found.bitmaps[bitmaps]);
  }
  for (; lists < found.lists.size(); ++lists) {
    for (const Token token : found.lists[lists]) set_bit(accepted_, token);
  }
  for (; loose < found.loose.size(); ++loose) set_bit(accepted_, found.loose[loose]);
  const auto tokens = place.trie->all(*place.node).subspan(place.trie->own(*place.node).size());
  const auto missing =
      std::ranges::find_if(tokens, [&](Token t) { return !has_bit(accepted_, t); });
  budget_.spend(1 + (missing - tokens.begin()) / 8);
  return missing == tokens.end();
}

const StackMask* FrameMasks::unite(std::vector<const StackMask*>& masks) {
  if (masks.empty()) return nullptr;
  std::ranges::sort(masks);
  masks.erase(std::unique(masks.begin(), masks.end()), masks.end());
  Digest digest;
  for (const StackMask* mask : masks) digest = digest.with(reinterpret_cast<uintptr_t>(mask));
  return unions_.get(digest, [&] {
    MaskDraft& all = walk_.found();
    all.clear();
    for (const StackMask* mask : masks) all.add(*mask);
    size_t listed = 0;
    for (const auto tokens : all.lists) listed += tokens.size();
    budget_.spend(2 * all.lists.size() + listed / 8);
    if (all.bitmaps.size() > kMostBitmaps || listed > kMostListed) {
      Bitmap joined(scans_.vocabulary().words());
      budget_.spend((4 + all.bitmaps.size()) * joined.size() / 32);
      write_union(joined, all.bitmaps, all.lists);
      all.bitmaps = {scans_.intern(std::move(joined))};
      all.lists.clear();
    }
    return all.store(arena_);
  });
}

size_t FrameMasks::bytes() const {
  return parser_.bytes() + uniqueness_.bytes() + arena_.bytes() +
         sets_.capacity() * sizeof(PlaceSet) + set_ids_.bytes() + steps_.bytes() + unions_.bytes();
}

}  // namespace maskwright
