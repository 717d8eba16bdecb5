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
    Id guard;  // For an LR state: what the frames above have left to it. Otherwise kNone.
  };
  struct Step {
    const StackMask* mask;              // Null if it has no token.
    std::span<const PlaceSetId> below;  // Where the frame below goes on.
  };

  // The stacks that working out steps leaves behind are dropped once they pass `scratch_bytes`.
  FrameMasks(const Program& program, Scans& scans, Lexer& lexer, LrSteps& lr, Budget& budget,
             size_t scratch_bytes)
      : program_(program),
        scans_(scans),
        lexer_(lexer),
        lr_(lr),
        budget_(budget),
        horizon_(scans.vocabulary().trie().root().height),
        scratch_bytes_(scratch_bytes) {}

  PlaceSetId set_of(const Place& place) { return intern({&place, 1}, kNone); }
  const PlaceSet& operator[](PlaceSetId id) const { return sets_[id]; }
  // The frame is of a series, a repeat or an `Lr` node. What is below it is ignored.
  Step step(PlaceSetId from, Parser::Frame frame);

  size_t bytes() const;

 private:
  // A parser whose stacks stand on the frame that a step runs, and belong to no output. No step
  // refers to them once it is worked out: they only make later steps quicker to work out.
  struct Scratch {
    explicit Scratch(FrameMasks& owner);
    size_t bytes() const { return parser.bytes() + uniqueness.bytes(); }

    Parser parser;
    Uniqueness uniqueness;
    TrieWalk walk;
  };
  struct Return {
    Id guard;
    Place place;
  };

  PlaceSetId intern(std::span<const Place> places, Id guard);
  Step first_step(PlaceSetId from, Parser::Frame frame);
  std::span<const PlaceSetId> group_returns(const PlaceSet& from);
  bool is_settled(const Place& place);

  const Program& program_;
  Scans& scans_;
  Lexer& lexer_;
  LrSteps& lr_;
  Budget& budget_;
  const uint32_t horizon_;  // The bytes of the longest token.
  const size_t scratch_bytes_;
  std::unique_ptr<Scratch> scratch_;
  Arena arena_;
  std::vector<PlaceSet> sets_;
  FlatMap<Digest, PlaceSetId> set_ids_;
  FlatMap<Key<4>, Step> steps_;

  // The step under way.
  std::vector<Return> returns_;
  Bitmap accepted_;  // The walk's tokens, up to these numbers of its bitmaps, lists and loose ones.
  std::array<size_t, 3> counted_{};
};

}  // namespace maskwright
