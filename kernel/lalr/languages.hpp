// Regular languages for a grammar's lexer, and how a terminal's texts split by their guards.
//
// Characters that no pattern tells apart are one character here, so a class such as Unicode's `\w`
// costs no more than `[a-z]`. A *guard* is the language of all that may follow, up to the end of
// the output: after a number, `~([0-9].*)`.
#pragma once

#include <string>

#include "regex/automaton.hpp"

namespace maskwright {

// Texts, and the guard that each of them leaves.
struct GuardedTexts {
  TermId texts, guard;
};

class Languages {
 public:
  // A match in progress. It counts where `own` and `only` both end, if the text from here on is in
  // `condition`, and if `longer` does not match any more of it.
  struct Match {
    TermId own, condition, longer, only;
  };

  // Only these codes can be loaded.
  Languages(std::span<const Code* const> codes, Budget& budget);
  Languages(const Languages&) = delete;

  Terms& terms() { return automaton_.terms(); }
  TermId anything() const { return automaton_.anything(); }
  bool is_live(TermId term) { return automaton_.shortest(term) != kNever; }
  Cost shortest(TermId term) { return automaton_.shortest(term); }
  TermId starting_with(TermId term) { return terms().cat(term, anything()); }
  TermId difference(TermId term, TermId removed) {
    return terms().both(term, terms().negate(removed));
  }
  TermId character(Char c) { return terms().set(std::array{CharRange{c, c}}); }
  TermId after(TermId term, std::u32string_view text);
  // With no upper bounds on its large counts, which keeps its automaton small.
  TermId widened(TermId term) { return terms().relax(term, kLongestCount, Relaxation::kWiden); }
  // The first characters of its texts, with 128 for all beyond ASCII.
  ByteSet firsts(TermId term);
  // The same for the characters that do not satisfy the guard for good.
  ByteSet watched(TermId guard);

  // The guard if the match ends after the text. kNothing if it cannot.
  TermId guard_after(Match match, std::u32string_view text);
  // The texts of the match, with no lookahead left in them. Sets `loses` if `own` has others.
  std::vector<GuardedTexts> split(const Match& match, bool& loses);
  // The guard for both, as one term for all that are equal.
  TermId both_guards(TermId a, TermId b);

  // The term as `Code`, over all characters again.
  std::vector<uint32_t> code_of(TermId term);

 private:
  static constexpr uint32_t kLongestCount = 32;

  // A range beyond ASCII, and the character that stands for all of it.
  struct Stretch {
    CharRange chars;
    Char stand_in;
  };
  struct DfaState {
    Match match;
    TermId guard = Terms::kNothing, rest = Terms::kEmpty;  // It ends after `rest`, with this guard.
    std::vector<std::pair<Id, TermId>> edges{};
  };

  std::vector<CharRange> find_alphabet(std::span<const Code* const> codes);
  TermId ending(TermId own, Before before);
  TermId guard_at(const Match& match);
  bool split_by_shape(TermId own, std::vector<GuardedTexts>& found);
  std::vector<DfaState> explore(const Match& start, bool& loses);
  std::vector<DfaState> minimal(const std::vector<DfaState>& states);
  TermId texts_ending_in(const std::vector<DfaState>& states, TermId guard);
  Id write(TermId term, std::vector<uint32_t>& words, FlatMap<Key<1>, Id>& rows, uint32_t depth);

  Budget& budget_;
  std::vector<Stretch> stretches_;
  const std::vector<CharRange> alphabet_;
  Automaton automaton_;
  FlatMap<Key<1>, TermId> extensions_;
  FlatMap<Key<1>, TermId> guards_;
  FlatMap<Digest, TermId> guards_by_automaton_;
};

}  // namespace maskwright
