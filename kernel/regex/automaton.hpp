// The deterministic automaton over characters whose states are terms, built as it is explored.
#pragma once

#include <optional>

#include "regex/terms.hpp"

namespace maskwright {

struct Move {
  CharRange chars;
  TermId target;
};

class Automaton {
 public:
  Automaton(std::span<const CharRange> alphabet, Budget& budget)
      : alphabet_(alphabet), terms_(alphabet, budget), budget_(budget) {}

  TermId load(const Code& code, uint32_t depth = Code::kLeastDepth) {
    return terms_.load(code, depth);
  }
  const Term& term(TermId id) const { return terms_[id]; }
  TermId anything() const { return terms_.anything(); }
  Terms& terms() { return terms_; }
  TermId set(std::span<const CharRange> ranges) { return terms_.set(ranges); }

  TermId relax(TermId term, uint32_t distance, Relaxation how) {
    return terms_.relax(term, distance, how);
  }

  // The target of one move, without working out the others. The alphabet must have `c`.
  TermId derive(TermId term, Char c) {
    return facts(term).moves ? step(term, c) : terms_.derive(term, c);
  }

  // The length of some text with at least `least` characters, or kNever. For excerpts, that is far
  // quicker to find than the shortest.
  Cost some_length(TermId term, uint32_t least = 0);
  // Sorted and disjoint. A target may still have no text: `shortest` tells.
  std::span<const Move> moves(TermId term);
  // The moves that take any of these characters, without working out the others.
  std::vector<Move> moves(TermId term, CharRange chars);
  // The same, though neighbours with one target are not joined. It stops once `visit` returns true.
  template <class Visit>
  bool any_move(TermId term, CharRange chars, Visit visit) {
    const std::span<const Piece> all = pieces(term);
    std::array<std::pair<Char, TermId>, 2> recent;  // Two classes often take turns, as in `\w`.
    recent.fill({kNone, kNone});
    auto piece =
        std::ranges::partition_point(all, [&](const Piece& p) { return p.chars.high < chars.low; });
    for (; piece != all.end() && piece->chars.low <= chars.high; ++piece) {
      if (recent[0].first != piece->example) std::swap(recent[0], recent[1]);
      if (recent[0].first != piece->example)
        recent[0] = {piece->example, terms_.derive(term, piece->example)};
      const Move move{piece->chars, recent[0].second};
      if (move.target != Terms::kNothing && visit(move)) return true;
    }
    return false;
  }

  // The length of the term's shortest text, of those with at least `least` characters.
  Cost shortest(TermId term, uint32_t least = 0);
  // How many texts it has with a length in the window, up to `cap`. Excerpts are too many to visit
  // but too few to reach most caps, so for those it stops at a lower bound of about a thousand.
  uint64_t count(TermId term, Window window, uint64_t cap);

  // Whether every prefix of its texts is known to have infinitely many completions.
  bool endless(TermId term);

  size_t bytes() const;

 private:
  // The alphabet, cut into the classes that some deciding sets make. Many terms have the same.
  struct Piece {
    CharRange chars;
    Char example;  // The same for all pieces of a class.
  };
  struct Facts {
    std::span<const Piece> pieces;
    std::optional<std::span<const Move>> moves;
    std::optional<Cost> shortest, some_length;
    Cost at_least = 0;
    Cost stretch = kNever;  // It is known to have a text of this length, and of every greater one.
    std::optional<bool> endless;
  };

  Facts& facts(TermId term);
  std::span<const Piece> pieces(TermId term);

  // In lengths.cpp.
  Cost at_least(TermId term);
  bool is_known_length(TermId term, Cost length);
  Cost shortest_of_union(TermId term, uint32_t least);
  bool finds_length(TermId start, Cost length);
  Cost search_shortest(TermId start);
  Cost search_longer(TermId start, uint32_t least);

  // In excerpts.cpp.
  // These settle for the first length that is `enough`.
  Cost shortest_excerpt(TermId term, uint32_t least, Cost enough = 0);
  Cost search_text(const Term& excerpt, TermId condition, uint32_t least, Cost enough);
  Cost distance_to_end(Excerpt excerpt, TermId term, uint32_t start);
  TermId step(TermId term, Char c);

  std::span<const CharRange> alphabet_;
  Terms terms_;
  Budget& budget_;
  Arena arena_;
  std::vector<Facts> facts_;
  FlatMap<Digest, std::span<const Piece>> pieces_;
  FlatMap<Key<2>, Cost> longer_;
  FlatMap<Key<2>, bool> found_lengths_;
  FlatMap<Key<3>, uint32_t> ends_;  // From a text, a term and an offset: see `distance_to_end`.
};

}  // namespace maskwright
