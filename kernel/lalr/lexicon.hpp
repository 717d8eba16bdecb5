// Which texts Lark's lexer reads as a terminal, given the others that it tries at the same place.
//
// Lark tries the terminals in a fixed order, and takes the first that matches. If that is a regex
// and its text is also a literal of the grammar, the literal is the terminal. llguidance takes the
// longest match instead, and so do the grammars that only it can read.
#pragma once

#include <deque>
#include <optional>

#include "base/id_sets.hpp"
#include "lalr/languages.hpp"

namespace maskwright {

struct LarkTerminal {
  // languages/grammar/lexer/terminals.py has the same numbers, and says what they mean.
  enum Flag : uint32_t {
    kIgnored = 1 << 0,
    kAnyCase = 1 << 1,
    kLazy = 1 << 2,
    kLongest = 1 << 3,
    kPlain = 1 << 4,
    kLooksAhead = 1 << 5,
    kOpaque = 1 << 6,
    kStop = 1 << 7,
    kIndent = 1 << 8,
    kDedent = 1 << 9,
    kNewline = 1 << 10,
    kOpens = 1 << 11,
    kCloses = 1 << 12,
  };

  uint32_t flags;
  int64_t priority;
  uint32_t rank;                      // Its place in Lark's order.
  std::vector<std::u32string> words;  // Empty unless it is a literal, or a list of literals.
  // All that its pattern can match, and the match that Python's `re` prefers. With a lookbehind,
  // there is such a pair for each class of the character before. With no text, there is none.
  std::vector<std::pair<Code, Code>> forms;

  bool is(uint32_t flag) const { return flags & flag; }
  bool is_literal() const { return !words.empty(); }
};

class Lexicon {
 public:
  using SetId = IdSets::SetId;

  // Texts of a terminal that leave one guard.
  struct Piece {
    TermId texts;           // kNone if it has `words`.
    std::vector<Id> words;  // Indices into the terminal's.
    TermId guard;
    Id behind = 0;  // The class of their last character.
  };
  struct Reading {
    std::vector<Piece> pieces;
    bool loses = false;  // Whether the terminal has texts that it cannot be read as here.
  };
  enum Rule : uint32_t {
    kFirstMatch,
    kLongestMatch,
    kSharingTies,  // The longest match, for a terminal that would otherwise never be read.
  };

  // `behinds` are the classes of characters that lookbehinds tell apart. With `parts_keywords`, a
  // keyword cannot run into a name even where no name can come.
  Lexicon(std::span<const LarkTerminal> terminals, std::span<const Code> behinds,
          bool parts_keywords, Budget& budget);

  Languages& languages() { return languages_; }
  IdSets& sets() { return sets_; }
  // One that has no pattern counts as having some.
  bool has_texts(Id terminal) {
    return terminals_[terminal].forms.empty() || terms_[matches_[terminal]].asserts ||
           languages_.is_live(matches_[terminal]);
  }
  // Those of the `tried` terminals that can match where this one does.
  SetId rivals(Id terminal, SetId tried);
  // After text that left this guard, and whose last character was of this class.
  const Reading& read(Id terminal, SetId rivals, Rule rule, TermId guard, Id behind);
  // The texts that the terminal has on its own.
  TermId isolated(Id terminal);
  bool has_large_count(Id terminal) {
    return matches_[terminal] != terms_.load(terminals_[terminal].forms[0].first);
  }
  // Whether it is like `[ \t]+`, and the guard is its own, so that two in a row are one.
  bool repeats_itself(Id terminal, TermId guard);

 private:
  struct Contest {
    TermId condition, only, longer;  // As in `Languages::Match`.
    TermId taken = Terms::kNothing;  // The texts that rivals get.
  };

  static std::vector<const Code*> codes_of(std::span<const LarkTerminal> terminals,
                                           std::span<const Code> behinds);
  const std::vector<GuardedTexts>& alone(Id terminal, Id behind);
  TermId pattern(Id terminal, Id behind);
  bool overlap(Id a, Id b);
  bool has_keyword(Id regex, Id literal);
  TermId names_after(Id keyword);
  void read_first_match(Id terminal, std::span<const Id> rivals, TermId guard, Id behind,
                        Reading& reading);
  void read_longest_match(Id terminal, std::span<const Id> rivals, Rule rule, TermId guard,
                          Id behind, Reading& reading);
  void add_pieces(Id terminal, Id matcher, const Contest& contest, Id behind, Reading& reading);
  void add_piece(Piece piece, std::u32string_view word, Reading& reading);

  const std::span<const LarkTerminal> terminals_;
  const bool parts_keywords_;
  Budget& budget_;
  Languages languages_;
  Terms& terms_ = languages_.terms();
  IdSets sets_;
  std::vector<TermId> behinds_;
  std::vector<TermId> matches_;  // By terminal: its texts, whatever stands before it.
  std::vector<ByteSet> firsts_;  // By terminal.
  std::vector<SetId> overlapping_;
  uint64_t separators_ = 0;  // The characters below 64 that are ignored one by one.
  std::deque<Reading> readings_;
  std::deque<std::vector<GuardedTexts>> alone_;
  FlatMap<Key<5>, const Reading*> reading_ids_;
  FlatMap<Key<2>, const std::vector<GuardedTexts>*> alone_ids_;
  FlatMap<Key<2>, TermId> patterns_;
  FlatMap<Key<2>, SetId> rivals_;
  FlatMap<Key<2>, bool> keywords_;
  bool has_lookaheads_ = false;
  FlatMap<Key<1>, ByteSet> watched_;
};

}  // namespace maskwright
