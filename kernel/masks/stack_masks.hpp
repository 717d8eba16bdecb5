// The part of a mask that depends on the stack, cached per constraint.
//
// A scan (masks/scan.hpp) settles the tokens that stay inside a lexeme. A token that goes past the
// lexeme's end, or starts between terminals, is allowed or not depending on what the stack expects.
// Those are found here. The frames of a grammar's rules are looked up one by one (frame_masks.hpp).
// From the frame of an object or an array on, the whole stack is walked (trie_walk.hpp): JSON's
// stacks are shallow and come up again, so splitting them would only add work.
//
// A cached mask does not know which keys and items were already written. It lists the tokens that
// could repeat one, and the matcher checks those one by one: see unique/uniqueness.hpp.
#pragma once

#include "base/id_sets.hpp"
#include "masks/frame_masks.hpp"

namespace maskwright {

class StackMasks {
 public:
  StackMasks(const Program& program, Scans& scans, FrameMasks& frames, Lexer& lexer, Parser& parser,
             Uniqueness& uniqueness, Budget& budget)
      : program_(program),
        tokens_(scans.vocabulary().trie()),
        scans_(scans),
        frames_(frames),
        parser_(parser),
        budget_(budget),
        walk_(program, scans, lexer, parser, uniqueness, budget, false),
        leaf_sets_(budget) {}

  // For a configuration in a lexeme: the tokens that stay in it, and those that go on past its end.
  const Scan& inside(const Config& config) {
    return scans_.at(tokens_, tokens_.root(), config.terminal, config.state, config.used);
  }
  const StackMask& leaving(const Config& config, const Exits& exits);
  // For any other configuration.
  const StackMask& whole(const Config& config);

  size_t bytes() const;

 private:
  using PlaceSetId = FrameMasks::PlaceSetId;
  // What going down a stack arrives at: a frame's tokens or, if `mask` is null, a stack that must
  // be walked whole from some places.
  struct Leaf {
    const StackMask* mask;
    PlaceSetId places{};
    StackId stack{};
  };

  const StackMask* finish_walk();
  const StackMask* join_masks(IdSets::SetId leaves);
  bool goes_by_frames(StackId stack) const;
  IdSets::SetId descend(PlaceSetId places, StackId stack);
  IdSets::SetId leaf_set(const Leaf& leaf);

  const Program& program_;
  const Trie& tokens_;
  Scans& scans_;
  FrameMasks& frames_;
  Parser& parser_;
  Budget& budget_;
  TrieWalk walk_;
  Arena arena_;
  FlatMap<Key<4>, const StackMask*> leaving_;
  FlatMap<Key<3>, const StackMask*> whole_;
  std::vector<Leaf> leaves_;
  IdSets leaf_sets_;
  FlatMap<Key<4>, IdSets::SetId> single_leaves_;
  FlatMap<Key<2>, IdSets::SetId> descents_;   // By set of places and stack.
  FlatMap<Key<1>, const StackMask*> joined_;  // By set of leaves.
  Pins pins_;

  // The mask under way.
  FlatMap<Key<1>, bool> walked_leaves_;
  std::vector<std::pair<PlaceSetId, StackId>> pending_;
  MaskBuilder union_;
};

}  // namespace maskwright
