// Regular expressions over characters, in a normal form, with their derivatives.
//
// Equal terms are one term, so a term serves as the state of an automaton. Its digest depends on
// its structure alone, which lets different constraints share what they learn about it.
#pragma once

#include "base/arena.hpp"
#include "base/flat_map.hpp"
#include "regex/code.hpp"

namespace maskwright {

// A state of a suffix automaton, which stands for the ways to finish an excerpt from there.
struct Excerpt {
  Id text = 0;  // See `Terms::text_of`.
  SuffixAutomaton::State state{};
};

// The texts of the kExcerpt term `excerpt`, if it is not kNone, that also match `condition`.
struct ExcerptCase {
  TermId excerpt, condition;
};

// From one length to another, both included. kNever stands for no end.
struct Lengths {
  Cost from = 0, to = 0;

  bool has(Cost length) const { return from <= length && length <= to; }
};

// Sets such that characters in the same ones have the same derivative. The alphabet is first.
struct DecidingSets {
  Digest name;
  std::span<const TermId> sets;
};

struct Term {
  enum Kind : uint8_t {
    kEmpty,
    kSet,
    kCat,
    kAlt,
    kAnd,
    kNot,
    kRepeat,
    kAhead,
    kBehind,
    kAfter,
    kExcerpt
  };

  Kind kind;
  uint8_t nullable = 0;  // After which `Before`s it matches the empty text, at the very end.
  bool plain = true;     // It has no assertion, intersection or complement: `shortest` is exact.
  bool asserts = false;
  bool looks_behind = false;
  bool endless = false;   // Every prefix of its texts has infinitely many completions.
  bool quotes = false;    // It is a kExcerpt, or a kAlt, kAnd or kAfter directly over such a term.
  Cost shortest = 0;      // A lower bound on the length of its texts.
  Cost to_end = 0;        // One on the rest of the whole text, which a lookahead reaches too.
  Cost longest = kNever;  // An upper bound, or kNever if there is none.
  Lengths lengths{};      // It has a text of each of these lengths: surely if it is plain.
  Cost farthest_count = 0;  // The most characters that any count in it takes to matter.
  // Set if every string is a prefix of a match, as for `.*abc`: then at most this many more
  // characters complete the match (3 there). Otherwise kNever.
  Cost universal_suffix = kNever;
  // Bit sets of the characters below 64: those that may occur in a match, and those that make a
  // match when appended to any string, as `!` does for the complement of `[a-z]*`.
  uint64_t uses = 0, finishing_chars = 0;
  TermId head{}, tail{};  // Only kCat has a tail, and its head is never a kCat.
  Window count{};         // kRepeat
  uint8_t before = 0;     // kBehind, and kAfter, which tells its head what came before it.
  std::span<const TermId> parts{};     // kAlt, kAnd
  std::span<const CharRange> chars{};  // kSet
  Excerpt excerpt{};                   // kExcerpt
  Digest digest{};
  mutable const DecidingSets* deciding = nullptr;  // Once they are asked for.
  uint64_t outline = 0;  // The same for sequences that differ only in their counts. Zero if none.
};

enum class Relaxation : uint8_t {
  kWiden,          // Drops upper bounds.
  kWidenTexts,     // Drops more of them, and keeps the same texts but not the same prefixes.
  kWidenPrefixes,  // Lowers least counts too, which shortens completions. For plain terms only.
  kNarrow,         // Under a complement: drops the repeats that cannot end so soon.
};

class Terms {
 public:
  static constexpr TermId kNothing{0}, kEmpty{1};

  Terms(std::span<const CharRange> alphabet, Budget& budget);

  // The language at the start of a text, with its indentation as inside `depth` JSON containers.
  TermId load(const Code& code, uint32_t depth = Code::kLeastDepth);
  // What must follow `c`, for a text that starts with it to match.
  TermId derive(TermId term, Char c);
  const DecidingSets& deciding_sets(TermId term);

  // A term that `quotes`, as a union of cases.
  std::vector<ExcerptCase> excerpt_cases(TermId term);
  const SuffixAutomaton& text_of(Excerpt excerpt) const { return *quoted_[excerpt.text].text; }

  // One character from the ranges, which are sorted and disjoint.
  TermId set(std::span<const CharRange> ranges);
  // These take no term of the kind kAfter.
  TermId cat(TermId head, TermId tail);
  TermId alt(std::span<const TermId> parts) { return combine(Term::kAlt, parts); }
  TermId alt(TermId a, TermId b) { return alt(std::array{a, b}); }
  TermId both(TermId a, TermId b) { return combine(Term::kAnd, std::array{a, b}); }
  TermId negate(TermId term);
  TermId repeat(TermId body, Window count);
  TermId ahead(TermId body);

  // The term without the counts that matter only `distance` or more characters on. In relax.cpp.
  TermId relax(TermId term, uint32_t distance, Relaxation how);

  const Term& operator[](TermId id) const { return *terms_[id]; }
  // Terms whose union it is. They are valid for as long as `id` is.
  std::span<const TermId> alternatives(const TermId& id);
  TermId anything() const { return anything_; }
  size_t bytes() const;

 private:
  struct Quoted {
    std::shared_ptr<const SuffixAutomaton> text;
    bool in_alphabet;  // Whether the vocabulary can spell all of it.
  };

  TermId intern(Term term);
  void find_lengths(Term& term) const;  // In lengths.cpp.
  TermId link(TermId head, TermId tail);
  TermId combine(Term::Kind kind, std::span<const TermId> parts);
  void merge_counts();
  void drop_covered();
  bool covers(TermId wide, TermId narrow) const;
  TermId behind(uint8_t before);
  TermId after(Before before, TermId term);
  TermId load_row(const Code::Row& row, std::span<const TermId> parts, uint32_t depth);
  bool always_nullable(TermId id) const { return (*this)[id].nullable && !(*this)[id].asserts; }

  TermId relax_anew(TermId term, uint32_t distance, Relaxation how);

  // In derivatives.cpp.
  TermId derive(TermId term, Before before, Char c);
  TermId derive_anew(const Term& term, Before before, Char c);
  TermId spread(TermId head, TermId tail);
  TermId condition(TermId term, Before before, Char c);

  // In excerpts.cpp.
  TermId load_excerpts(const std::shared_ptr<const SuffixAutomaton>& text);
  TermId excerpt(Excerpt at);
  TermId derive_excerpt(Excerpt at, Char c);
  void collect_cases(TermId term, TermId condition, std::vector<ExcerptCase>& cases);

  std::span<const CharRange> alphabet_;
  Budget& budget_;
  Arena arena_;
  std::vector<const Term*> terms_;
  FlatMap<Digest, TermId> ids_;
  FlatMap<Key<3>, TermId> derivatives_, conditions_;
  FlatMap<Key<3>, TermId> relaxed_;
  FlatMap<Key<1>, std::span<const TermId>> alternatives_;
  FlatMap<Digest, const DecidingSets*> deciding_;  // By their parts, and by name.
  std::vector<TermId> members_, scratch_;
  std::vector<CharRange> ranges_;
  std::vector<Quoted> quoted_;
  TermId any_char_ = kNothing, anything_ = kNone;
};

}  // namespace maskwright
