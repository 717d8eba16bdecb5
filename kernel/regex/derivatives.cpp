// Derivatives of terms. A lookahead that is passed over leaves its own derivative behind, as an
// assertion on what remains.
#include "regex/terms.hpp"

namespace maskwright {
namespace {

constexpr CharRange kWordChars[] = {{'0', '9'}, {'A', 'Z'}, {'_', '_'}, {'a', 'z'}};

// A union this wide, such as a list of words, stays whole.
constexpr size_t kWideUnion = 24;
constexpr Cost kLargeCount = 8;

// A list on top of a stack that nested calls share, which saves each of them an allocation.
class Parts {
 public:
  explicit Parts(std::vector<TermId>& stack) : stack_(stack), start_(stack.size()) {}
  Parts(const Parts&) = delete;
  ~Parts() { stack_.resize(start_); }

  void push_back(TermId part) { stack_.push_back(part); }
  TermId back() const { return stack_.back(); }
  operator std::span<const TermId>() const { return std::span(stack_).subspan(start_); }

 private:
  std::vector<TermId>& stack_;
  const size_t start_;
};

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
  Parts parts(scratch_);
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
  Parts parts(scratch_);
  for (const TermId part : term.parts) parts.push_back(cat(part, tail));
  return alt(parts);
}

// The language that the text after `c` must be in, for the term to match the empty text before it.
TermId Terms::condition(TermId id, Before before, Char c) {
  const Term& term = (*this)[id];
  if (!term.asserts) return term.nullable ? anything_ : kNothing;
  return conditions_.get({id, before, c}, [&] {
    budget_.spend(8);
    Parts parts(scratch_);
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

const DecidingSets& Terms::deciding_sets(TermId id) {
  const Term& term = (*this)[id];
  if (term.deciding != nullptr) return *term.deciding;
  std::vector<TermId> own;
  if (term.kind == Term::kSet) own = {id};
  if (term.kind == Term::kAfter) own = {set(kWordChars), set(kLineEnds)};
  if (term.kind == Term::kExcerpt) {
    for (const auto [c, target] : text_of(term.excerpt).edges(term.excerpt.state))
      own.push_back(set(std::array{CharRange{c, c}}));
  }
  const auto for_each_first_part = [&](auto visit) {
    std::ranges::for_each(term.parts, visit);
    for (const Term* at = &term; at->head != kNothing; at = &(*this)[at->tail]) {
      visit(at->head);
      const Term& head = (*this)[at->head];
      if (at->kind != Term::kCat || (!head.nullable && !head.asserts)) break;
      if ((*this)[at->tail].kind != Term::kCat) return visit(at->tail);
    }
  };
  Digest key = own.empty() ? Digest{} : term.digest;
  for_each_first_part([&](TermId part) {
    budget_.spend(1);
    key = key.with(reinterpret_cast<uintptr_t>(&deciding_sets(part)));
  });
  term.deciding = deciding_.get(key, [&] {
    std::vector<TermId> sets = std::move(own);
    std::erase(sets, kNothing);
    sets.push_back(any_char_);
    for_each_first_part([&](TermId part) {
      std::ranges::copy((*this)[part].deciding->sets, std::back_inserter(sets));
    });
    budget_.spend(8 + sets.size());
    std::ranges::sort(sets);
    sets.erase(std::unique(sets.begin(), sets.end()), sets.end());
    Digest name;
    for (const TermId one : sets) name = name + (*this)[one].digest;
    return deciding_.get(name.with("sets"),
                         [&] { return arena_.keep(DecidingSets{name, arena_.copy(sets)}); });
  });
  return *term.deciding;
}

}  // namespace maskwright
