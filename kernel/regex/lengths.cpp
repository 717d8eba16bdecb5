// The lengths of a term's texts: from its structure where that tells, and else by a search.
#include <queue>
#include <unordered_map>

#include "regex/automaton.hpp"

namespace maskwright {
namespace {

// Characters that a text can mostly be padded with. Trying them first only saves time.
constexpr Char kFillers[] = {' ', '0'};
// A longer text is left to the searches, which skip what repeats, unless its start can be padded.
constexpr size_t kLongestGuess = 4096, kLongestStart = 64;

// Some rounds of `a` to `b` characters leave no gaps from the count on at which `k * b + 1` reaches
// `(k + 1) * a`.
Lengths repeated(Lengths round, Window count) {
  const auto [a, b] = round;
  if (b == 0 || (a == b && a > 1)) return {times(a, count.least), times(a, count.least)};
  const Cost gapless = a <= 1 ? 0 : (a - 2) / (b - a) + 1;
  const auto rounds = static_cast<uint32_t>(std::clamp<Cost>(gapless, count.least, count.most));
  return {times(a, rounds), count.bounded() ? times(b, count.most) : kNever};
}

Lengths either(Lengths a, Lengths b) {
  if (a.to < b.to) std::swap(a, b);
  return {a.from <= plus(b.to, 1) ? std::min(a.from, b.from) : a.from, a.to};
}

}  // namespace

void Terms::find_lengths(Term& term) const {
  term.lengths = {term.shortest, term.shortest};
  if (term.kind == Term::kEmpty || term.kind == Term::kAhead || term.kind == Term::kBehind) {
    term.longest = 0;
  } else if (term.kind == Term::kSet) {
    term.longest = 1;
  } else if (term.kind == Term::kAfter) {
    term.longest = (*this)[term.head].longest;
    term.lengths = (*this)[term.head].lengths;
  } else if (term.kind == Term::kNot) {
    term.lengths.to = kNever;
  } else if (term.kind == Term::kCat) {
    const Term &head = (*this)[term.head], &tail = (*this)[term.tail];
    term.longest = plus(head.longest, tail.longest);
    term.lengths = {plus(head.lengths.from, tail.lengths.from),
                    plus(head.lengths.to, tail.lengths.to)};
  } else if (term.kind == Term::kRepeat) {
    if (term.count.bounded()) term.longest = times((*this)[term.head].longest, term.count.most);
    term.lengths = repeated((*this)[term.head].lengths, term.count);
  } else if (term.kind == Term::kAlt) {
    term.longest = 0;
    for (const TermId part : term.parts) {
      term.longest = std::max(term.longest, (*this)[part].longest);
      term.lengths = either(term.lengths, (*this)[part].lengths);
    }
  } else if (term.kind == Term::kAnd) {
    term.lengths.to = kNever;
    for (const TermId id : term.parts) {
      const Term& part = (*this)[id];
      term.longest = std::min(term.longest, part.longest);
      term.lengths = {std::max(term.lengths.from, part.lengths.from),
                      std::min(term.lengths.to, part.lengths.to)};
    }
  }
  if (term.longest >= kMaxCost) term.longest = kNever;

  const Term* head = term.head == kNothing ? nullptr : &(*this)[term.head];
  const bool needs_head =
      term.kind == Term::kRepeat ? term.count.least > 0 : term.kind != Term::kNot;
  term.to_end = term.kind == Term::kAlt ? kNever : head && needs_head ? head->to_end : 0;
  if (term.kind == Term::kCat)
    term.to_end = std::max(term.to_end, plus(head->shortest, (*this)[term.tail].to_end));
  for (const TermId part : term.parts) {
    const Cost own = (*this)[part].to_end;
    term.to_end = term.kind == Term::kAlt ? std::min(term.to_end, own) : std::max(term.to_end, own);
  }
  term.to_end = std::max(term.to_end, term.shortest);
}

Cost Automaton::shortest(TermId id, uint32_t least) {
  const Term& term = terms_[id];
  Cost length = term.shortest;
  if (!term.quotes && terms_.alternatives(id).size() > 1 &&
      (least > length || (!term.plain && !term.nullable)))
    return shortest_of_union(id, least);
  if (!term.plain && term.nullable && !term.quotes) {
    length = 0;
  } else if (!term.plain) {
    const std::optional<Cost> known = facts(id).shortest;
    if (known || term.quotes) {
      length = known ? *known : shortest_excerpt(id, 0);
    } else if (!finds_length(id, length = at_least(id))) {
      length = search_shortest(id);
    }
    facts(id).shortest = length;
  }
  if (length >= least) return length;
  if (term.longest < least) return kNever;
  if (is_known_length(id, least)) return least;
  return longer_.get({id, least}, [&]() -> Cost {
    if (term.quotes) return shortest_excerpt(id, least);
    return finds_length(id, least) ? least : search_longer(id, least);
  });
}

// Each alternative is asked by itself. There are far fewer of those than there are unions of them.
Cost Automaton::shortest_of_union(TermId id, uint32_t least) {
  if (is_known_length(id, least)) return least;
  return longer_.get({id, least}, [&] {
    Cost best = kNever;
    for (const TermId part : terms_.alternatives(id)) {
      budget_.spend(1);
      if (std::max<Cost>(at_least(part), least) < best)
        best = std::min(best, shortest(part, least));
    }
    return best;
  });
}

// A lower bound on `shortest(id)`, from all that is known so far.
Cost Automaton::at_least(TermId id) {
  const Term& term = terms_[id];
  if (term.plain) return term.shortest;
  return facts(id).shortest.value_or(
      std::max({term.to_end, facts(id).at_least, Cost{!term.nullable}}));
}

// True only if the term has a text of this length.
bool Automaton::is_known_length(TermId id, Cost length) {
  const Term& term = terms_[id];
  if (length == 0) return term.nullable && !term.quotes;
  if (term.plain && (term.shortest == length || term.lengths.has(length))) return true;
  return length >= term.universal_suffix || length >= facts(id).stretch ||
         facts(id).shortest == length;
}

// Writes one text, taking at each point the first character after which the length may still work
// out. Mostly it does, and then no search is needed. False means only that this text failed.
bool Automaton::finds_length(TermId id, Cost length) {
  std::vector<Key<2>> path;
  // Of the alternatives that may have that length, one whose structure says so is the likeliest.
  const auto choose = [&]() -> TermId {
    TermId possible = Terms::kNothing, likely = Terms::kNothing;
    const auto consider = [&](TermId whole) {
      for (const TermId next : terms_.alternatives(whole)) {
        const Term& term = terms_[next];
        const Cost fewest = at_least(next);
        if (fewest >= length || length - 1 > term.longest) continue;
        if (possible == Terms::kNothing) possible = next;
        if (fewest == length - 1 || term.lengths.has(length - 1)) return likely = next, true;
      }
      return false;
    };
    for (const Char filler : kFillers) {
      if (contains(alphabet_, filler) && consider(derive(id, filler))) return likely;
    }
    const auto is_likely = [&](const Move& move) { return consider(move.target); };
    return any_move(id, {0, kLastChar}, is_likely) ? likely : possible;
  };
  const size_t most = length > kLongestGuess ? kLongestStart : kLongestGuess;
  bool is_found = false;
  for (; !(is_found = is_known_length(id, length)); --length) {
    if (id == Terms::kNothing || length == 0 || length >= kMaxCost || path.size() == most) break;
    const Key<2> key{id, static_cast<uint32_t>(length)};
    if (const bool* known = found_lengths_.find(key)) {
      is_found = *known;
      break;
    }
    budget_.spend(8);
    const TermId next = choose();
    if (next == id) {  // The text can be padded here.
      const Cost stretch = shortest(id);
      is_found = (facts(id).stretch = stretch) <= length;
      break;
    }
    path.push_back(key);
    id = next;
  }
  // What a lookahead still needs can be more than the bounds say. Then the text was padded too far.
  const bool was_padded = !path.empty() && facts(TermId(path[0][0])).shortest;
  for (size_t at = path.size(); !is_found && was_padded && at-- > 0;) {
    const Cost left = shortest(TermId(path[at][0]));
    if (left < path[at][1] || path.size() - at > kLongestStart) break;
    if ((is_found = left == path[at][1])) id = TermId(path[at][0]), path.resize(at);
  }
  for (Cost stretch = facts(id).stretch; !path.empty(); path.pop_back()) {
    Cost& own = facts(TermId(path.back()[0])).stretch;
    stretch = own = std::min(own, plus(stretch, 1));
    found_lengths_.insert(path.back(), is_found);
  }
  return is_found;
}

// A* search. It also records the answer for every term on the path that it finds, and a lower bound
// for every other that it visited.
Cost Automaton::search_shortest(TermId start) {
  struct Visit {
    TermId term;
    Id parent;
    Cost depth;
  };
  const auto exact = [&](TermId id) -> std::optional<Cost> {
    const Term& term = terms_[id];
    if (term.plain) return term.shortest;
    return term.nullable ? std::optional<Cost>(0) : facts(id).shortest;
  };
  std::vector<Visit> visits;
  std::unordered_map<uint32_t, Cost> depths;
  using Entry = std::tuple<Cost, int64_t, Id>;  // The deepest wins a tie.
  std::priority_queue<Entry, std::vector<Entry>, std::greater<>> queue;
  const auto reach = [&](Visit visit) {
    const Cost left = at_least(visit.term);
    const auto [at, fresh] = depths.emplace(visit.term, visit.depth);
    if (left == kNever || (!fresh && at->second <= visit.depth)) return;
    budget_.spend(16);
    at->second = visit.depth;
    queue.emplace(visit.depth + left, -static_cast<int64_t>(visit.depth), visits.size());
    visits.push_back(visit);
  };
  for (reach({start, kNone, 0}); !queue.empty();) {
    const auto [total, tie, index] = queue.top();
    queue.pop();
    const Visit visit = visits[index];
    if (exact(visit.term)) {
      for (const Visit& other : visits) {
        Cost& known = facts(other.term).at_least;
        known = std::max(known, total - std::min(total, other.depth));
      }
      for (Id at = index; at != kNone; at = visits[at].parent) {
        facts(visits[at].term).shortest = std::min(total - visits[at].depth, kMaxCost);
      }
      return std::min(total, kMaxCost);
    }
    const auto onward = moves(visit.term);
    budget_.spend(onward.size());
    for (const Move& move : onward) {
      for (const TermId next : terms_.alternatives(move.target))
        reach({next, index, visit.depth + 1});
    }
  }
  for (const Visit& visit : visits) facts(visit.term).shortest = kNever;
  return kNever;
}

// Breadth-first search for a text of at least `least` characters. A term is expanded only while its
// own shortest text would end too early.
Cost Automaton::search_longer(TermId start, uint32_t least) {
  Cost best = kNever, slack = 0, saved_depth = 0;
  std::vector<TermId> level{start}, next, saved;
  for (Cost depth = 0; !level.empty() && best != least; ++depth) {
    if (level == saved) {  // The levels repeat: skip the rounds in which nothing can end.
      const Cost period = depth - saved_depth,
                 room = least - std::min<Cost>(least, depth + slack + 1);
      depth += room / period * period;
      saved.clear();
    } else if (depth > 2 * saved_depth) {
      saved = level;
      saved_depth = depth;
    }
    next.clear();
    for (const TermId term : level) {
      const Cost left = shortest(term);
      if (left == kNever || plus(depth, terms_[term].longest) < least) continue;
      if (depth <= least && is_known_length(term, least - depth)) return least;
      slack = std::max(slack, left);
      if (depth + left >= least) {
        best = std::min(best, depth + left);
        continue;
      }
      const auto onward = moves(term);
      budget_.spend(2 + onward.size());
      for (const Move& move : onward) {
        for (const TermId part : terms_.alternatives(move.target)) {
          if (part == term) return least;
          next.push_back(part);
        }
      }
    }
    std::ranges::sort(next);
    next.erase(std::unique(next.begin(), next.end()), next.end());
    level.swap(next);
  }
  return best;
}

}  // namespace maskwright
