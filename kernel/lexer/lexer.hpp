// One lazily built automaton over bytes for all of a constraint's texts, strings and numbers.
//
// Every state but kDead can be completed. Bounds on a length are not part of a state: the caller
// counts characters, and asks `fits`.
#pragma once

#include <memory>

#include "lexer/byte_classes.hpp"
#include "lexer/number.hpp"
#include "regex/automaton.hpp"
#include "tokens/vocabulary.hpp"

namespace maskwright {

class Lexer {
 public:
  static constexpr StateId kDead{0};

  enum Syntax : uint8_t { kText, kString, kFreeString, kNumber };
  enum Phase : uint8_t { kBetweenChars, kInChar, kBeforeQuote, kClosed };

  struct State {
    Syntax syntax;
    Phase phase;
    bool accepting = false;
    bool final = false;    // No byte can follow.
    bool settled = false;  // Inside a character, all of whose endings lead to `term`.
    uint8_t pending_size = 0;
    std::array<char, 12> pending{};  // The bytes of the character so far.
    TermId term{};                   // Unless it is in a number.
    Id number = 0;                   // In a number: an index into `numbers_`.
    Digest digest{};                 // The same in every constraint.
    std::optional<ByteSet> next_bytes{};
    std::optional<Cost> distance{};
  };

  // What a walk asks about a state at every byte, packed close.
  struct Summary {
    uint32_t enough;  // The characters of some completion. Meaningless for kDead.
    bool is_shortest, between, closed, accepting;
  };

  // Any text of up to `most` of the set's characters can come, in a string unless they need an
  // escape.
  struct Loop {
    const Term* set;
    bool is_in_string;
    uint32_t most;
    Cost rest;  // At least the characters that it takes to finish after such a text.
  };

  Lexer(const Vocabulary& vocabulary, Budget& budget);

  // The code must not move while this object lives.
  StateId start_text(const Code& code, uint32_t depth = Code::kLeastDepth);
  StateId start_string(const Code& code);
  StateId start_number(const NumberRule& rule) { return number_state(rule, {}); }

  const State& operator[](StateId id) const { return *states_[id]; }
  const Summary& summary(StateId id) const { return summaries_[id]; }

  StateId step(StateId from, uint8_t byte) {
    const StateId to = rows_[from].at(byte);
    return to != kNone ? to : first_step(from, byte);
  }
  // The same for a whole character of the alphabet, from a state that `can_be_swept`.
  StateId step_char(StateId from, Char c);
  const ByteClasses& classes(StateId state);
  // Whether a step from `from` to `to` starts a character.
  bool counts(StateId from, StateId to) const {
    return summary(from).between & !summary(to).closed;
  }
  // The fewest characters that complete the state, of the ways that take at least `least`.
  Cost length(StateId state, uint32_t least) {
    if (state == kDead) return kNever;
    const Summary& known = summary(state);
    return known.is_shortest && known.enough >= least ? known.enough
                                                      : length((*this)[state], least);
  }
  // At least `length`, and quicker where that takes a search.
  Cost enough(StateId state, uint32_t least) {
    if (state == kDead) return kNever;
    return summary(state).enough >= least ? summary(state).enough
                                          : some_length((*this)[state], least);
  }
  bool fits(StateId state, Window window, uint32_t used) {
    if (window.open()) return true;
    if (used > window.most) return false;
    const auto [least, most] = window.after(used);
    return enough(state, least) <= most || length(state, least) <= most;
  }
  // The greatest `enough(state, 0)` of all the states that were made so far.
  Cost slack() const { return slack_; }
  // Lower is nearer to the end. Always taking the byte that lowers it most gets there.
  Cost distance(StateId state, uint32_t least);

  // At least the bytes that `step` takes.
  const ByteSet& next_bytes(StateId id) {
    return states_[id]->next_bytes ? *states_[id]->next_bytes : find_next_bytes(id);
  }
  // Whether every prefix from here on has infinitely many completions.
  bool endless(StateId state);
  // Whether the completions from here have more values than any output can use up.
  bool is_inexhaustible(StateId state);
  // A lower bound on the values of a string or a number, up to kInexhaustible.
  uint32_t count_values(StateId start, Window window);
  // False inside a wide character, and in a quote, where each token leads to a state of its own.
  bool can_be_swept(StateId state);
  // Whether it is in a regular language with no assertion, intersection or complement.
  bool is_plain(StateId state);
  // A state without far counts that agrees with this one for `distance` characters: see
  // regex/relax.cpp.
  StateId relaxed(StateId state, uint32_t distance, Relaxation how);
  // Whether it is the start of a text like `x+`, of which two in a row always make one.
  bool is_loop(StateId state) const {
    const Term& term = texts_.term((*this)[state].term);
    return term.kind == Term::kRepeat && !term.count.bounded() && !term.asserts;
  }
  // If the state is like `[a-z]{0,9}x`, or has such an alternative.
  std::optional<Loop> leading_loop(StateId state, Window window);
  bool takes_anything(StateId state) const { return (*this)[state].syntax == kFreeString; }

  size_t bytes() const;

 private:
  // A state's transitions, by the class of the byte. kNone is one that is not yet known.
  struct Row {
    const ByteClasses* classes;
    StateId* next;

    StateId& at(uint8_t byte) const { return next[classes->of[byte]]; }
  };
  struct Number {
    const NumberRule* rule;
    NumberPrefix prefix;
  };

  Automaton& automaton(Syntax syntax) { return syntax == kText ? texts_ : strings_; }
  StateId intern(const State& state);
  StateId regular_state(State state);
  StateId between(Syntax syntax, TermId term);
  StateId number_state(const NumberRule& rule, const NumberPrefix& prefix);
  const ByteClasses& classes_of(StateId id);
  StateId first_step(StateId from, uint8_t byte);
  StateId step_regular(StateId id, uint8_t byte);
  StateId step_utf8(State state);
  StateId step_escape(State state);
  StateId step_any_escape(State state);
  template <class Visit>
  void for_each_outcome(const State& state, Visit visit);
  Cost length(const State& state, uint32_t least);
  Cost some_length(const State& state, uint32_t least = 0);
  const ByteSet& find_next_bytes(StateId id);

  const Vocabulary& vocabulary_;
  Budget& budget_;
  Automaton texts_, strings_;
  Arena arena_;
  std::vector<State*> states_;
  std::vector<Summary> summaries_;
  std::vector<Row> rows_;  // States share `unknown_row_` until a step from them is taken.
  StateId* unknown_row_;
  Cost slack_ = 0;
  FlatMap<Key<3>, StateId> starts_;
  FlatMap<Digest, StateId> ids_;
  FlatMap<Digest, const ByteClasses*> classes_;
  std::vector<Number> numbers_;
};

}  // namespace maskwright
