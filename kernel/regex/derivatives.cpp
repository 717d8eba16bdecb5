// Derivatives of terms. A lookahead that is passed over leaves its own derivative behind, as an
// assertion on what remains.
#include "regex/terms.hpp"

namespace maskwright {
namespace {

constexpr CharRange kWordChars[] = {{'0', '9'}, {'A', 'Z'}, {'_', '_'}, {'a', 'z'}};

// A union this wide, such as a list of words, is part of many states. Its sets are remembered.
constexpr size_t kWideUnion = 24;
constexpr Cost kLargeCount = 8;

Before kind_of(Char c) {
  return contains(kWordChars, c)  ? kAfterWord
         : contains(kLineEnds, c) ? kAfterLineEnd
                                  : kAfterOther;
}

}  // namespace

TermId Terms::derive(TermId id, Char c) {
  const Term& term = (*this)[id];
  if (term.kind != Term::kAfter) return derive(id, kAfterOther, c);
  return after(kind_of(c), derive(term.head, Before{term.before}, c));
}

TermId Terms::derive(TermId id, Before before, Char c) {
  const Term& term = (*this)[id];
  budget_.spend(1);
  if (term.kind == Term::kSet) return contains(term.chars, c) ? kEmpty : kNothing;
  if (term.kind == Term::kCat && (*this)[term.head].kind == Term::kSet) {
    return contains((*this)[term.head].chars, c) ? term.tail : kNothing;
  }
  if (term.kind == Term::kExcerpt) return derive_excerpt(term.excerpt, c);
  if (term.kind == Term::kAnd && term.quotes) {  // Most characters are not in the quoted text.
    const auto is_quote = [&](TermId part) { return (*this)[part].kind == Term::kExcerpt; };
    const auto quote = std::ranges::find_if(term.parts, is_quote);
    if (quote != term.parts.end() && derive(*quote, before, c) == kNothing) return kNothing;
  }
  return derivatives_.get({id, before, c}, [&] { return derive_anew(term, before, c); });
}

TermId Terms::derive_anew(const Term& term, Before before, Char c) {
  budget_.spend(8);
  std::vector<TermId> parts;
  switch (term.kind) {
    case Term::kCat: {
      TermId passed = anything_;  // What the heads so far demand for matching the empty text.
      for (const Term* at = &term; passed != kNothing; at = &(*this)[at->tail]) {
        parts.push_back(cat(ahead(passed), spread(derive(at->head, before, c), at->tail)));
        passed = both(passed, condition(at->head, before, c));
        if (passed != kNothing && (*this)[at->tail].kind != Term::kCat) {
          parts.push_back(cat(ahead(passed), derive(at->tail, before, c)));
          break;
        }
      }
      return alt(parts);
    }
    case Term::kAlt:
    case Term::kAnd:
      for (const TermId part : term.parts) parts.push_back(derive(part, before, c));
      return combine(term.kind, parts);
    case Term::kNot:
      return negate(derive(term.head, before, c));
    case Term::kRepeat: {
      const TermId first = derive(term.head, before, c);
      if (first == kNothing) return kNothing;
      const Window left = term.count.after(1);
      const TermId counted = spread(first, repeat(term.head, left));
      if (left.least == 0 || !(*this)[term.head].asserts) return counted;
      // Rounds that match the empty text here can make up the least count.
      const TermId waived = cat(first, repeat(term.head, {0, left.most}));
      return alt(counted, cat(ahead(condition(term.head, before, c)), waived));
    }
    default:
      return kNothing;
  }
}

// `cat`, but `(a|b)c` becomes `ac|bc` if the union has counts. Only at the top of a term can they
// be compared with those of its other alternatives, and be merged or dropped.
TermId Terms::spread(TermId head, TermId tail) {
  const Term& term = (*this)[head];
  if (term.kind != Term::kAlt || term.farthest_count < kLargeCount ||
      term.parts.size() >= kWideUnion || !term.plain)
    return cat(head, tail);
  std::vector<TermId> parts;
  for (const TermId part : term.parts) parts.push_back(cat(part, tail));
  return alt(parts);
}

// The language that the text after `c` must be in, for the term to match the empty text before it.
TermId Terms::condition(TermId id, Before before, Char c) {
  const Term& term = (*this)[id];
  if (!term.asserts) return term.nullable ? anything_ : kNothing;
  return conditions_.get({id, before, c}, [&] {
    budget_.spend(8);
    std::vector<TermId> parts;
    switch (term.kind) {
      case Term::kAhead:
        return derive(term.head, before, c);
      case Term::kBehind:
        return term.before & before ? anything_ : kNothing;
      case Term::kRepeat:
        return term.count.least == 0 ? anything_ : condition(term.head, before, c);
      case Term::kAlt:
        for (const TermId part : term.parts) parts.push_back(condition(part, before, c));
        return alt(parts);
      case Term::kCat: {
        TermId at = id;
        for (; (*this)[at].kind == Term::kCat; at = (*this)[at].tail) {
          parts.push_back(condition((*this)[at].head, before, c));
          if (parts.back() == kNothing) return kNothing;
        }
        parts.push_back(condition(at, before, c));
        return combine(Term::kAnd, parts);
      }
      default:  // With assertions inside, kAnd and kNot reach to the end of the text.
        return kNothing;
    }
  });
}

const std::vector<TermId>& Terms::deciding_sets(TermId id) {
  collected_.clear();
  sets_.clear();
  collect_sets(any_char_);
  if ((*this)[id].looks_behind) {
    collect_sets(set(kWordChars));
    collect_sets(set(kLineEnds));
  }
  collect_sets(id);
  return sets_;
}

std::span<const TermId> Terms::sets_of_union(TermId id) {
  return union_sets_.get({id}, [&] {
    auto outer_sets = std::exchange(sets_, {});
    auto outer_collected = std::exchange(collected_, {});
    for (const TermId part : (*this)[id].parts) collect_sets(part);
    collected_ = std::move(outer_collected);
    return arena_.copy(std::exchange(sets_, std::move(outer_sets)));
  });
}

void Terms::collect_sets(TermId id) {
  while (collected_.insert({id}, true)) {
    budget_.spend(1);
    const Term& term = (*this)[id];
    if (term.kind == Term::kSet) return sets_.push_back(id);
    if (term.kind == Term::kExcerpt) {
      for (const auto [c, target] : text_of(term.excerpt).edges(term.excerpt.state)) {
        collect_sets(set(std::array{CharRange{c, c}}));
      }
    }
    const bool is_wide = term.parts.size() >= kWideUnion;
    for (const TermId part : is_wide ? sets_of_union(id) : term.parts) collect_sets(part);
    if (term.head != kNothing) collect_sets(term.head);
    if (term.kind != Term::kCat) return;
    if (const Term& head = (*this)[term.head]; !head.nullable && !head.asserts) return;
    id = term.tail;
  }
}

}  // namespace maskwright
