#include "regex/automaton.hpp"

#include <map>
#include <set>

namespace maskwright {
namespace {

constexpr uint64_t kMostExcerptsCounted = 1024;

}  // namespace

Automaton::Facts& Automaton::facts(TermId term) {
  if (term >= facts_.size()) facts_.resize(2 * term + 32);
  return facts_[term];
}

std::span<const Move> Automaton::moves(TermId term) {
  if (const auto known = facts(term).moves) return *known;
  const std::span<const Move> found = arena_.copy(moves(term, {0, kLastChar}));
  facts(term).moves = found;
  return found;
}

std::vector<Move> Automaton::moves(TermId term, CharRange chars) {
  std::vector<Move> found;
  any_move(term, chars, [&](const Move& move) {
    const bool goes_on = !found.empty() && found.back().target == move.target &&
                         found.back().chars.high + 1 == move.chars.low;
    goes_on ? void(found.back().chars.high = move.chars.high) : found.push_back(move);
    return false;
  });
  budget_.spend(8 + found.size());
  return found;
}

std::span<const Automaton::Piece> Automaton::pieces(TermId term) {
  if (const auto known = facts(term).pieces; !known.empty()) return known;
  const DecidingSets& deciding = terms_.deciding_sets(term);
  const std::span<const TermId> sets = deciding.sets;
  const auto toggle = [&](Digest& digest, TermId set) {
    digest = {digest.a ^ terms_[set].digest.a, digest.b ^ terms_[set].digest.b};
  };
  return facts(term).pieces = pieces_.get(deciding.name, [&] {
    std::vector<std::pair<Char, TermId>> bounds;
    for (const TermId set : sets) {
      for (const CharRange range : terms_[set].chars) {
        bounds.emplace_back(range.low, set);
        bounds.emplace_back(range.high + 1, set);
      }
    }
    budget_.spend(8 + 4 * bounds.size());
    std::ranges::sort(bounds);
    std::vector<Piece> found;
    FlatMap<Digest, Char> examples;
    Digest inside;
    bool in_alphabet = false;
    for (size_t i = 0; i + 1 < bounds.size(); ++i) {
      const Char low = bounds[i].first, end = bounds[i + 1].first;
      toggle(inside, bounds[i].second);
      in_alphabet ^= bounds[i].second == sets[0];
      if (in_alphabet && end > low)
        found.push_back({{low, end - 1}, examples.get(inside, [&] { return low; })});
    }
    return arena_.copy(found);
  });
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
         pieces_.bytes() + found_lengths_.bytes() + ends_.bytes();
}

}  // namespace maskwright
