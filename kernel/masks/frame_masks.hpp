// Masks for a grammar, one stack frame at a time.
//
// In a programming language nearly every position has a stack of its own, so a mask cached under
// the whole stack is seldom used twice. But the frames repeat. A step here runs one frame, alone on
// an empty stack, from a set of places in the tokens. It yields the tokens that end within the
// frame, and the places at which the frame is finished and the frame below takes over. A stack's
// mask is the union of such steps from its top down, which stops when no place is left. In effect
// this is a lazily built automaton that reads stacks.
#pragma once

#include "masks/trie_walk.hpp"

namespace maskwright {

class FrameMasks {
 public:
  using PlaceSetId = TypedId<struct PlaceSetTable>;

  struct PlaceSet {
    std::span<const Place> places;  // Sorted by key.
    NodeId guard;                   // The `Guarded` node that ended there, or kNone.
  };
  struct Step {
    const StackMask* mask;              // Null if it has no token.
    std::span<const PlaceSetId> below;  // Where the frame below goes on.
  };

  FrameMasks(const Program& program, Scans& scans, Lexer& lexer, Budget& budget);

  PlaceSetId set_of(const Place& place) { return intern({&place, 1}, kNone); }
  const PlaceSet& operator[](PlaceSetId id) const { return sets_[id]; }
  // The frame is of a series, a repeat or a guard. What is below it is ignored.
  Step step(PlaceSetId from, const Parser::Frame& frame) {
    return steps_.get({from, frame.node, frame.stage, frame.index},
                      [&] { return first_step(from, frame); });
  }
  // The union of steps' masks, in a form that is quick to write. It reorders `masks`.
  const StackMask* unite(std::vector<const StackMask*>& masks);

  size_t bytes() const;

 private:
  struct Return {
    NodeId guard;
    Place place;
  };

  PlaceSetId intern(std::span<const Place> places, NodeId guard);
  Step first_step(PlaceSetId from, Parser::Frame frame);
  void note_returns(const TrieWalk::Visit& visit);
  std::span<const PlaceSetId> group_returns(const PlaceSet& from);
  bool is_settled(const Place& place);

  const Program& program_;
  Scans& scans_;
  Budget& budget_;
  Parser parser_;  // Its stacks stand on the frame that a step runs, and belong to no output.
  Uniqueness uniqueness_;
  TrieWalk walk_;
  Arena arena_;
  std::vector<PlaceSet> sets_;
  FlatMap<Digest, PlaceSetId> set_ids_;
  FlatMap<Key<4>, Step> steps_;
  FlatMap<Digest, const StackMask*> unions_;

  // The step under way.
  std::vector<Return> returns_;
  Bitmap accepted_;  // The walk's tokens, up to these numbers of its bitmaps, lists and loose ones.
  std::array<size_t, 3> counted_{};
};

}  // namespace maskwright
