// The general way to make a mask, which works for every constraint.
//
// Each list of configurations is a state of a lazily built automaton, whose steps are the
// stepper's. A mask is a sweep of that automaton over the tokens (masks/sweep.hpp).
//
// A count would make a new state after every character. But a token of up to 20 characters cannot
// tell `.{0,30}` from `.*`, so an automaton leaves out the counts that its tokens cannot reach. A
// constraint has one for the short tokens, which are nearly all, and one for the others.
//
// The automaton does not know which keys and items were written. It lists the tokens that get to
// where one could repeat, and the matcher rechecks those.
#pragma once

#include "masks/sweep.hpp"
#include "matcher/stepper.hpp"

namespace maskwright {

class ConfigAutomaton final : public SweptAutomaton {
 public:
  struct Mask {
    const Bitmap* bitmap;  // It may be null.
    std::span<const Token> tokens, rechecks;
  };

  ConfigAutomaton(const Program& program, Tier tier, VocabularyCache& cache, Lexer& lexer,
                  Parser& parser, Uniqueness& uniqueness, Budget& budget);

  // It lives as long as this object.
  const Mask& mask(std::span<const Config> configs);

  size_t bytes() const;

 private:
  // It is marked if the tokens that get here need a recheck.
  struct Position : State {
    std::span<const Config> configs;
    const Mask* mask = nullptr;
  };

  State* first_step(const State& from, Char c) override;
  const Classes* open(State& state) override;
  Position* intern(std::span<const Config> configs);
  Config without_far_counts(Config config);
  StackId without_far_counts(StackId stack, uint32_t depth);
  bool may_repeat(const Config& config);
  bool is_roomy(const Config& config) const;

  const Program& program_;
  const Tier tier_;
  const uint32_t horizon_;  // The most characters of any of its tokens.
  // A token must leave room to finish its lexeme. The states assume that this many characters do.
  Cost slack_ = 0;
  const bool has_distinct_texts_, has_far_rounds_;
  Lexer& lexer_;
  Parser& parser_;
  Uniqueness& uniqueness_;
  Stepper stepper_;
  Output unread_;  // Steps write to an output, but none of them reads this one.
  FlatMap<Digest, Position*> states_;
  FlatMap<Key<1>, StackId> relaxed_stacks_;
  Pins bitmaps_;

  Configs configs_;
  std::vector<const ByteClasses*> deciding_;
};

}  // namespace maskwright
