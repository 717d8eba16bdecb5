#include "regex/automaton.hpp"

#include <map>
#include <queue>
#include <set>

namespace maskwright {
namespace {

// For a lower least length, a search is as quick as looking for a loop.
constexpr uint32_t kShortestStretch = 8;
constexpr size_t kMostLookedUp = 64;
// Characters that a text can mostly be padded with. Trying them first only saves time.
constexpr Char kFillers[] = {' ', '0'};
constexpr uint64_t kMostExcerptsCounted = 1024;

}  // namespace

Automaton::Facts& Automaton::facts(TermId term) {
  if (term >= facts_.size()) facts_.resize(2 * term + 32);
  return facts_[term];
}

std::span<const Move> Automaton::moves(TermId term) {
  if (const auto known = facts(term).moves) return *known;
  const auto found = find_moves(term);
  facts(term).moves = found;
  return found;
}

std::span<const Move> Automaton::moves(TermId term, CharRange chars) {
  const auto all = moves(term);
  const auto begin = std::ranges::partition_point(
      all, [&](const Move& move) { return move.chars.high < chars.low; });
  return {begin, std::partition_point(begin, all.end(), [&](const Move& move) {
            return move.chars.low <= chars.high;
          })};
}

// Sweeps over the bounds of the deciding sets, and derives once per combination of them.
std::span<const Move> Automaton::find_moves(TermId term) {
  std::vector<std::pair<Char, TermId>> bounds;
  const std::vector<TermId>& sets = terms_.deciding_sets(term);
  const TermId alphabet = sets[0];
  for (const TermId set : sets) {
    for (const CharRange range : terms_[set].chars) {
      bounds.emplace_back(range.low, set);
      bounds.emplace_back(range.high + 1, set);
    }
  }
  budget_.spend(8 + 2 * bounds.size());
  std::ranges::sort(bounds);

  std::vector<Move> found;
  std::vector<std::pair<Digest, TermId>> derived;
  Digest inside;
  bool in_alphabet = false;
  for (size_t i = 0; i + 1 < bounds.size(); ++i) {
    const auto [low, set] = bounds[i];
    inside = {inside.a ^ terms_[set].digest.a, inside.b ^ terms_[set].digest.b};
    in_alphabet ^= set == alphabet;
    if (!in_alphabet || bounds[i + 1].first == low) continue;
    // Among very many sets, as at the start of a Chinese excerpt, deriving beats looking up.
    const bool skips = derived.size() > kMostLookedUp && bounds[i + 1].first == low + 1;
    budget_.spend(skips ? 0 : derived.size() / 8);
    auto known = skips ? derived.end()
                       : std::ranges::find(derived, inside, &std::pair<Digest, TermId>::first);
    if (known == derived.end()) known = derived.emplace(known, inside, terms_.derive(term, low));
    const Move move{{low, bounds[i + 1].first - 1}, known->second};
    if (!found.empty() && found.back().target == move.target &&
        found.back().chars.high + 1 == low) {
      found.back().chars.high = move.chars.high;
    } else if (move.target != Terms::kNothing) {
      found.push_back(move);
    }
  }
  return arena_.copy(found);
}

Cost Automaton::shortest(TermId id, uint32_t least) {
  const Term& term = terms_[id];
  Cost length = term.shortest;
  if (!term.plain && term.nullable && !term.quotes) {
    length = 0;
  } else if (!term.plain) {
    const std::optional<Cost> known = facts(id).shortest;
    if (known || term.quotes) {
      length = known ? *known : shortest_excerpt(id, 0);
    } else if (!meets_lower_bound(id, 2)) {
      length = search_shortest(id);
    }
    facts(id).shortest = length;
  }
  if (length >= least) return length;
  if (id == anything() && id != Terms::kEmpty) return least;
  if (least >= kShortestStretch && least >= stretch(id)) return least;
  return longer_.get({id, least}, [&] {
    return term.quotes ? shortest_excerpt(id, least) : search_longer(id, least);
  });
}

// Whether a few fillers lead to a term whose shortest text is known, with no character to spare.
// Under a lookahead that bans words they mostly do, and then no search is needed.
bool Automaton::meets_lower_bound(TermId id, uint32_t steps) {
  const Cost bound = terms_[id].shortest;
  if (terms_[id].plain || terms_[id].nullable) return true;
  if (const auto known = facts(id).shortest) return *known == bound;
  if (steps == 0 || bound == 0 || bound >= kMaxCost || terms_[id].quotes) return false;
  return std::ranges::any_of(kFillers, [&](Char filler) {
    if (!contains(alphabet_, filler)) return false;
    const TermId next = derive(id, filler);
    return terms_[next].shortest == bound - 1 && meets_lower_bound(next, steps - 1);
  });
}

// A* search. It also records the answer for every term on the path that it finds, or, if there is
// no path, for every term that it visited.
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
  std::map<TermId, Cost> depths;
  using Entry = std::tuple<Cost, int64_t, Id>;  // The deepest wins a tie.
  std::priority_queue<Entry, std::vector<Entry>, std::greater<>> queue;
  const auto reach = [&](Visit visit) {
    const Cost left = exact(visit.term).value_or(std::max<Cost>(terms_[visit.term].shortest, 1));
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
      for (Id at = index; at != kNone; at = visits[at].parent) {
        facts(visits[at].term).shortest = std::min(total - visits[at].depth, kMaxCost);
      }
      return std::min(total, kMaxCost);
    }
    const auto onward = moves(visit.term);
    budget_.spend(onward.size());
    for (const Move& move : onward) reach({move.target, index, visit.depth + 1});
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
      if (left == kNever) continue;
      slack = std::max(slack, left);
      if (depth + left >= least) {
        best = std::min(best, depth + left);
        continue;
      }
      const auto onward = moves(term);
      budget_.spend(2 + onward.size());
      for (const Move& move : onward) {
        if (move.target == term) return least;
        next.push_back(move.target);
      }
    }
    std::ranges::sort(next);
    next.erase(std::unique(next.begin(), next.end()), next.end());
    level.swap(next);
  }
  return best;
}

// Under a lookahead every move is costly to work out, and a common filler mostly finds a loop.
Cost Automaton::stretch_by_padding(TermId start) {
  constexpr Cost kMostSteps = 2;
  for (const Char filler : kFillers) {
    if (!contains(alphabet_, filler)) continue;
    TermId term = start;
    for (Cost depth = 0; depth <= kMostSteps; ++depth) {
      const TermId next = derive(term, filler);
      if (next == term && shortest(term) != kNever) return plus(depth, shortest(term));
      term = next;
    }
  }
  return kNever;
}

// Breadth-first search for a term that some character leads back to: a text can be padded there.
Cost Automaton::stretch(TermId start) {
  if (const auto known = facts(start).stretch) return *known;
  constexpr size_t kMostExplored = 48;
  Cost found = terms_[start].universal_suffix;
  if (found == kNever && !terms_[start].plain && !terms_[start].quotes) {
    found = stretch_by_padding(start);
  }
  std::vector<std::pair<TermId, Cost>> reached{{start, 0}};
  for (size_t i = 0; i < reached.size() && found == kNever && !terms_[start].quotes; ++i) {
    const auto [term, depth] = reached[i];
    const auto onward = moves(term);
    budget_.spend(2 + onward.size());
    if (std::ranges::count(onward, term, &Move::target) > 0) found = plus(depth, shortest(term));
    for (const Move& move : onward) {
      if (reached.size() < kMostExplored &&
          std::ranges::count(reached, move.target, &std::pair<TermId, Cost>::first) == 0) {
        reached.emplace_back(move.target, depth + 1);
      }
    }
  }
  facts(start).stretch = found;
  return found;
}

// A prefix with finitely many completions leads to a term from which no move goes on.
bool Automaton::endless(TermId start) {
  if (terms_[start].endless) return true;
  if (const auto known = facts(start).endless) return *known;
  constexpr size_t kMostExplored = 32;
  std::vector<TermId> reached{start};
  bool goes_on = true;
  for (size_t i = 0; goes_on && i < reached.size(); ++i) {
    goes_on = terms_[reached[i]].endless;
    if (goes_on) continue;
    for (const Move& move : moves(reached[i])) {
      if (shortest(move.target) == kNever) continue;
      goes_on = true;
      if (std::ranges::find(reached, move.target) == reached.end()) reached.push_back(move.target);
    }
    goes_on &= reached.size() <= kMostExplored;
  }
  facts(start).endless = goes_on;
  return goes_on;
}

uint64_t Automaton::count(TermId start, Window window, uint64_t cap) {
  std::map<TermId, uint64_t> level{{start, 1}}, next;
  std::set<TermId> seen;
  uint64_t total = 0;
  if (terms_[start].quotes) cap = std::min(cap, kMostExcerptsCounted);
  for (uint32_t depth = 0; !level.empty(); ++depth) {
    const Window left = window.after(depth);
    uint64_t prefixes = 0;  // Each of them leads to a text of its own.
    next.clear();
    for (const auto& [term, ways] : level) {
      if (shortest(term, left.least) > left.most) continue;
      if (total + (prefixes += ways) >= cap) return cap;
      seen.insert(term);
      // A path with more steps than there are terms has a loop.
      if (!window.bounded() && (terms_[term].endless || depth >= seen.size())) return cap;
      if (terms_[term].nullable && left.least == 0) total += ways, prefixes -= ways;
      if (left.most == 0) continue;
      for (const Move& move : moves(term)) {
        budget_.spend(4);
        uint64_t& onward = next[move.target];
        onward = std::min(cap, onward + ways * (move.chars.high - move.chars.low + 1));
      }
    }
    level.swap(next);
  }
  return total;
}

size_t Automaton::bytes() const {
  return terms_.bytes() + arena_.bytes() + facts_.size() * sizeof(Facts) + longer_.bytes() +
         ends_.bytes();
}

}  // namespace maskwright
