// How the terminals of a grammar compete for a text. It answers languages/grammar/lexer/, which
// decides from this where each terminal may end.
//
// A terminal's "extensions" after a text are what could be appended to make a longer match, of
// itself or of a rival. The longest match wins, so the terminal cannot end before an extension.
#pragma once

#include <string>

#include "regex/automaton.hpp"

namespace maskwright {

class Overlaps {
 public:
  // What a rival matches, compared with a text of the terminal. Sets of these are bit masks.
  enum Relation : uint8_t {
    kSame = 1,
    kLonger = 2,  // A longer text, which the terminal's own longest match does not rule out.
    kShorter = 4
  };
  // Whether a terminal can be written where the extensions must not come.
  enum Verdict : uint8_t {
    kFree,       // It has a text that parts from all of them.
    kUndecided,  // At best it has a text that an extension starts with.
    kBlocked
  };

  // Texts of a terminal that have the same extensions, as far as the next terminal can tell.
  struct Ending {
    TermId extensions;  // kNothing if no follower can spell one.
    // Appended to any of these texts, each of `with` makes a match, and none of `without` does.
    // That tells them from the texts of the other endings.
    std::vector<std::u32string> with{}, without{};
    std::vector<uint32_t> words{};  // Instead, if the terminal's texts were listed: their indices.
  };

  explicit Overlaps(int64_t work);
  Overlaps(const Overlaps&) = delete;

  // Returns the language's index. The methods below name languages by those.
  uint32_t add(const Code& code);
  size_t size() const { return languages_.size(); }
  const Term& term(TermId id) const { return automaton_.term(id); }
  size_t term_count() const { return automaton_.term_count(); }
  std::span<const Move> moves(TermId id) { return automaton_.moves(id); }

  // Each terminal and rival that are related, with the relations.
  std::vector<std::array<uint32_t, 3>> pairs();
  // `rivals` includes the terminal if its own longer matches count.
  std::vector<Ending> endings(uint32_t terminal, std::span<const uint32_t> rivals,
                              std::span<const uint32_t> followers,
                              std::span<const std::u32string> words);
  Verdict verdict(TermId extensions, uint32_t follower);

 private:
  template <class Visit>
  void for_each_step(TermId lead, TermId other, Visit visit);
  TermId step(TermId term, Char c);
  bool is_live(TermId term) { return automaton_.shortest(term) != kNever; }
  uint8_t relate(TermId own, TermId rival);
  std::optional<std::u32string> difference(TermId wide, TermId narrow, TermId follower);
  std::optional<std::u32string> difference(TermId wide, TermId narrow,
                                           std::span<const uint32_t> followers);

  Budget budget_;
  Automaton automaton_;
  std::vector<TermId> languages_;
  FlatMap<Key<3>, bool> seen_, no_difference_;
};

}  // namespace maskwright
