// The second way to make a mask, for where the walk in masks/ takes too much work.
//
// That walk runs the parser at every place in a token where a terminal can end. In a grammar such
// as `root ::= . root . | ""`, that is every node of the trie. The sweep instead takes each list of
// configurations as one state of a lazily built automaton, and runs that over the whole trie. It
// always takes a millisecond or so, but asks the parser only once for each state and byte.
// It is for programs with `steps_by_bytes` only.
#pragma once

#include "masks/pins.hpp"
#include "matcher/stepper.hpp"

namespace maskwright {

class StateSweep {
 public:
  StateSweep(VocabularyCache& cache, Stepper& stepper, Budget& budget)
      : cache_(cache), stepper_(stepper), budget_(budget) {}

  // Whether it has made a mask for this constraint before.
  bool has_served() const { return has_served_; }
  // The mask if it has been made before, and otherwise null.
  const Bitmap* known_mask(std::span<const Config> configs) const;
  // Valid for as long as this object lives.
  const Bitmap* mask(std::span<const Config> configs);

  size_t bytes() const;

 private:
  using SweepStateId = TypedId<struct SweepStateTable>;
  static constexpr SweepStateId kUnknown{0}, kRefused{1};

  struct State {
    std::span<const Config> configs;
    const Bitmap* mask = nullptr;
  };

  SweepStateId intern(std::span<const Config> configs);
  SweepStateId first_step(SweepStateId from, uint8_t byte);

  VocabularyCache& cache_;
  Stepper& stepper_;
  Budget& budget_;
  Arena arena_;
  std::vector<State> states_;
  std::vector<SweepStateId> targets_;  // By state and byte.
  FlatMap<Digest, SweepStateId> ids_;
  Pins pins_;
  Output unread_;  // Steps write to an output, but none of them reads this one.
  bool has_served_ = false;
};

}  // namespace maskwright
