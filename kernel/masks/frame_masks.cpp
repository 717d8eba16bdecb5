#include "masks/frame_masks.hpp"

namespace maskwright {

FrameMasks::Scratch::Scratch(FrameMasks& owner)
    : parser(owner.program_, owner.lexer_, owner.lr_, owner.budget_, owner.horizon_),
      uniqueness(owner.program_, owner.scans_.vocabulary(), owner.lexer_, parser, owner.budget_),
      walk(owner.program_, owner.scans_, owner.lexer_, parser, uniqueness, owner.budget_, true) {}

FrameMasks::Step FrameMasks::step(PlaceSetId from, Parser::Frame frame) {
  if (const Node& node = program_.nodes[frame.node];
      node.kind == Node::kRepeat && frame.stage == Parser::kParts) {
    frame.index = Parser::canonical_count(frame.index, node.count, horizon_);
  }
  return steps_.get({from, frame.node, frame.stage, frame.index},
                    [&] { return first_step(from, frame); });
}

FrameMasks::PlaceSetId FrameMasks::intern(std::span<const Place> places, Id guard) {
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
  const auto hand_down = [&](Id guard) {
    return Step{nullptr, arena_.copy(std::array{intern(from.places, guard)})};
  };
  if (frame.stage == Parser::kGuard) return hand_down(frame.index);
  if (from.guard != kNone && lr_.guard(from.guard).pops > 0) {
    LrSteps::Guard popped = lr_.guard(from.guard);
    if (--popped.pops > 0 || popped.rule != LrTable::kAccept) return hand_down(lr_.id_of(popped));
    return hand_down(kNone);
  }
  if (!scratch_ || scratch_->bytes() > scratch_bytes_) scratch_ = std::make_unique<Scratch>(*this);
  frame.below = Parser::kEmptyStack;
  const StackId stack = scratch_->parser.guarded(from.guard, scratch_->parser.frame(frame));
  scratch_->walk.begin();
  returns_.clear();
  accepted_.clear();
  for (const Place& place : from.places) scratch_->walk.enqueue(place, stack);
  while (const auto visit = scratch_->walk.next()) {
    if (is_settled(visit->place)) continue;
    const Expansion& expansion = scratch_->walk.visit(*visit);
    if (expansion.accepting) returns_.push_back({kNone, visit->place});
    for (const Id guard : expansion.returns) {
      const ByteSet firsts = lr_.firsts(lr_.guard(guard));
      const auto bytes = visit->place.trie->child_bytes(*visit->place.node);
      if (std::ranges::any_of(bytes, [&](uint8_t byte) { return firsts.has(byte); }))
        returns_.push_back({guard, visit->place});
    }
  }
  std::erase_if(returns_, [&](const Return& back) { return is_settled(back.place); });
  const auto below = group_returns(from);
  return {scratch_->walk.found().empty() ? nullptr : scratch_->walk.found().store(arena_), below};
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
  const MaskBuilder& found = scratch_->walk.found();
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
  // A token that is not UTF-8 can be taken only where it starts by finishing a character.
  const Vocabulary& vocabulary = scans_.vocabulary();
  const bool is_root = place.node == &vocabulary.trie().root();
  const auto missing = std::ranges::find_if(tokens, [&](Token token) {
    if (has_bit(accepted_, token)) return false;
    return vocabulary.form(token) != Utf8::kBroken ||
           (!is_root && is_continuation(vocabulary.text(token)[0]));
  });
  budget_.spend(1 + (missing - tokens.begin()) / 8);
  return missing == tokens.end();
}

size_t FrameMasks::bytes() const {
  return (scratch_ ? scratch_->bytes() : 0) + arena_.bytes() + sets_.capacity() * sizeof(PlaceSet) +
         set_ids_.bytes() + steps_.bytes();
}

}  // namespace maskwright
