// The terms that stand for the rest of an excerpt, and the search for their shortest text.
//
// The general searches would visit most of a suffix automaton for each state that a mask passes.
// The search here reads on in the quoted text instead, from each place where the excerpt can be.
#include "regex/automaton.hpp"

namespace maskwright {
namespace {

// A walk along a text records its result at every offset that is a multiple of this. Later walks
// stop at the first record that they meet, so each part of the text is read about once.
constexpr uint32_t kRecordEvery = 16;

// Searching a text takes work in proportion to it, which the budget for patterns does not cover.
// The longest text that is loaded adds this much to it.
int64_t allowance(const SuffixAutomaton& text) {
  return std::min<int64_t>(int64_t{100} * text.size(), 16'000'000);
}

}  // namespace

TermId Terms::load_excerpts(const std::shared_ptr<const SuffixAutomaton>& text) {
  auto known = std::ranges::find(quoted_, text, &Quoted::text);
  if (known == quoted_.end()) {
    int64_t more = allowance(*text);
    for (const Quoted& other : quoted_) {
      more = std::min(more, allowance(*text) - allowance(*other.text));
    }
    if (more > 0 && budget_.left() < INT64_MAX - more) budget_.reset(budget_.left() + more);
    budget_.spend(quoted_.size() + text->characters().size());
    const auto in_alphabet = [&](Char c) { return contains(alphabet_, c); };
    known = quoted_.insert(known, {text, std::ranges::all_of(text->characters(), in_alphabet)});
  }
  return excerpt({static_cast<Id>(known - quoted_.begin()), SuffixAutomaton::State::kStart});
}

TermId Terms::excerpt(Excerpt at) {
  const auto& [text, in_alphabet] = quoted_[at.text];
  const Cost shortest = text->shortest(at.state);
  if (shortest == kNever) return kNothing;
  if (text->edges(at.state).empty()) return kEmpty;
  return intern({.kind = Term::kExcerpt,
                 .nullable = shortest == 0 ? kAfterAnything : uint8_t{0},
                 .plain = in_alphabet,
                 .quotes = true,
                 .shortest = shortest,
                 .uses = ~uint64_t{0},
                 .excerpt = at});
}

TermId Terms::derive_excerpt(Excerpt at, Char c) {
  const auto edges = text_of(at).edges(at.state);
  TermId derivative = kNothing;
  for (const auto& edge :
       std::ranges::equal_range(edges, c, {}, &SuffixAutomaton::Edge::character)) {
    const TermId next = excerpt({at.text, edge.target});
    derivative = derivative == kNothing ? next : alt(derivative, next);
  }
  return derivative;
}

std::vector<ExcerptCase> Terms::excerpt_cases(TermId id) {
  std::vector<ExcerptCase> cases;
  const Term& term = (*this)[id];
  const bool wrapped = term.kind == Term::kAfter;
  collect_cases(wrapped ? term.head : id, anything_, cases);
  if (wrapped) {
    for (ExcerptCase& one : cases) one.condition = after(Before{term.before}, one.condition);
  }
  return cases;
}

void Terms::collect_cases(TermId id, TermId condition, std::vector<ExcerptCase>& cases) {
  budget_.spend(1);
  const Term& term = (*this)[id];
  if (!term.quotes) {
    cases.push_back({kNone, both(id, condition)});
  } else if (term.kind == Term::kExcerpt) {
    cases.push_back({id, condition});
  } else if (term.kind == Term::kAlt) {
    for (const TermId part : term.parts) collect_cases(part, condition, cases);
  } else {
    std::vector<TermId> others(term.parts.begin(), term.parts.end());
    const auto first = std::ranges::find_if(others, [&](TermId p) { return (*this)[p].quotes; });
    const TermId quoting = std::exchange(*first, condition);
    collect_cases(quoting, combine(Term::kAnd, others), cases);
  }
}

Cost Automaton::some_length(TermId id, uint32_t least) {
  if (!terms_[id].quotes || (terms_[id].plain && least == 0)) return shortest(id, least);
  const std::optional<Cost> known = facts(id).some_length;
  if (known && *known >= least) return *known;
  const Cost length = shortest_excerpt(id, least, kMaxCost);
  if (length != kNever || least == 0) facts(id).some_length = length;
  return length;
}

Cost Automaton::shortest_excerpt(TermId id, uint32_t least, Cost enough) {
  Cost best = kNever;
  for (const auto [excerpt, condition] : terms_.excerpt_cases(id)) {
    if (condition == Terms::kNothing) continue;
    best =
        std::min(best, excerpt == kNone ? shortest(condition, least)
                                        : search_text(terms_[excerpt], condition, least, enough));
  }
  return best;
}

// Tries each place where the excerpt can be, until one gives the shortest length that any could.
Cost Automaton::search_text(const Term& excerpt, TermId condition, uint32_t least, Cost enough) {
  const SuffixAutomaton& text = terms_.text_of(excerpt.excerpt);
  const Cost bound = std::max({Cost{least}, excerpt.shortest, terms_[condition].shortest});
  Cost best = kNever;
  for (const uint32_t start : text.positions(excerpt.excerpt.state)) {
    budget_.spend(1);
    if (bound > text.size() - start) continue;
    // No text is shorter than `bound`, so the walk need not look for an end before that.
    const auto first_end = static_cast<uint32_t>(start + bound);
    TermId term = condition;
    for (uint32_t at = start; at < first_end && term != Terms::kNothing; ++at) {
      if (term == anything() && excerpt.plain) break;
      term = step(term, text[at]);
    }
    best = std::min(best, plus(bound, distance_to_end(excerpt.excerpt, term, first_end)));
    if (best <= std::max(bound, enough)) break;
  }
  return best;
}

// How far the text goes on from `start` until both an excerpt and `term` can end.
Cost Automaton::distance_to_end(Excerpt excerpt, TermId term, uint32_t start) {
  const SuffixAutomaton& text = terms_.text_of(excerpt);
  std::vector<Key<3>> passed;
  uint32_t end = kUnbounded;
  for (uint32_t at = start; term != Terms::kNothing; term = step(term, text[at++])) {
    if (terms_[term].nullable && text.may_end_at(at)) {
      end = at;
      break;
    }
    if (at == text.size()) break;
    if (at % kRecordEvery != 0) continue;
    if (const uint32_t* known = ends_.find({excerpt.text, term, at})) {
      end = *known;
      break;
    }
    budget_.spend(4);
    passed.push_back({excerpt.text, term, at});
  }
  for (const Key<3>& place : passed) ends_.insert(place, end);
  return end == kUnbounded ? kNever : end - start;
}

TermId Automaton::step(TermId term, Char c) {
  budget_.spend(1);
  const auto all = moves(term);
  const auto move = std::ranges::partition_point(all, [&](Move m) { return m.chars.high < c; });
  return move != all.end() && move->chars.low <= c ? move->target : Terms::kNothing;
}

}  // namespace maskwright
