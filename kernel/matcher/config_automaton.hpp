// The general way to make a mask, which works for every constraint.
//
// Each list of configurations is a state of a lazily built automaton, whose steps are the
// stepper's. A mask is a walk of that automaton over the tokens, taken by classes
// (masks/class_trie.hpp).
//
// A count would make a new state after every character. But a token of up to 20 characters cannot
// tell `.{0,30}` from `.*`, so an automaton leaves out the counts that its tokens cannot reach. A
// constraint has one for the short tokens, which are nearly all, and one for the others.
//
// The automaton does not know which keys and items were written. It lists the tokens that get to
// where one could repeat, and the matcher rechecks those.
#pragma once

#include "masks/class_trie.hpp"
#include "matcher/stepper.hpp"

namespace maskwright {

class ConfigAutomaton {
 public:
  struct Mask {
    const Bitmap* bitmap;
    std::span<const Token> rechecks;
  };

  ConfigAutomaton(const Program& program, const CharTrie& tokens, VocabularyCache& cache,
                  Lexer& lexer, Parser& parser, Uniqueness& uniqueness, Budget& budget);

  // It lives as long as this object.
  const Mask& mask(std::span<const Config> configs);

  size_t bytes() const;

 private:
  struct State {
    std::span<const Config> configs;
    bool may_repeat;  // Whether the tokens that get here need a recheck.
    bool knows_own_loop = false;
    // These are set when a walk first goes on from the state.
    const StateClasses* classes = nullptr;
    State** next = nullptr;         // By class. Null where it is not yet known.
    const ByteSet* loop = nullptr;  // If not null: any text of these characters can come.
    const Mask* mask = nullptr;
  };

  void walk(ClassTrie::Node& node, State& state, bool rechecks);
  State& step(State& from, Symbol symbol);
  State* first_step(const State& from, std::string_view bytes);
  State* intern(std::span<const Config> configs);
  Config without_far_counts(Config config);
  StackId without_far_counts(StackId stack, uint32_t depth);
  bool may_repeat(const Config& config);
  void open(State& state);
  bool is_roomy(const Config& config) const;
  bool is_loop(const State& from, const State& to) const;
  void find_own_loop(State& state);
  void widen_loop(State& state, const ByteSet& loop);

  const Program& program_;
  const Vocabulary& vocabulary_;
  const uint32_t horizon_;  // The most characters of any of its tokens.
  // A token must leave room to finish its lexeme. The states assume that this many characters do.
  Cost slack_ = 0;
  const bool has_distinct_texts_;
  Lexer& lexer_;
  Parser& parser_;
  Uniqueness& uniqueness_;
  Budget& budget_;
  Stepper stepper_;
  Output unread_;  // Steps write to an output, but none of them reads this one.
  const Partition likely_;
  ClassTrie trie_;
  Arena arena_;
  State dead_{};
  FlatMap<Digest, State*> states_;
  FlatMap<Key<3>, State*> wide_steps_;
  FlatMap<Digest, const StateClasses*> classes_;
  FlatMap<Digest, const ByteSet*> loops_;
  FlatMap<Key<1>, StackId> relaxed_stacks_;

  Configs configs_;
  std::vector<const ByteClasses*> deciding_;
  std::vector<Token> rechecks_;  // Of the walk under way.
};

}  // namespace maskwright
