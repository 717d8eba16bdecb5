// Each question is a breadth-first search over the product of two or three automata.
#include "regex/overlaps.hpp"

namespace maskwright {
namespace {

constexpr CharRange kScalarValues[] = {{0, 0xD7FF}, {0xE000, kLastChar}};

}  // namespace

Overlaps::Overlaps(int64_t work) : budget_(INT64_MAX), automaton_(kScalarValues, budget_) {
  budget_.reset(work);
}

uint32_t Overlaps::add(const Code& code) {
  languages_.push_back(automaton_.load(code));
  return static_cast<uint32_t>(languages_.size() - 1);
}

TermId Overlaps::step(TermId term, Char c) {
  const auto found = automaton_.moves(term, {c, c});
  return found.empty() ? Terms::kNothing : found[0].target;
}

// Visits each range of characters that `lead` takes, with where it leads both terms.
template <class Visit>
void Overlaps::for_each_step(TermId lead, TermId other, Visit visit) {
  const auto own = moves(lead), others = moves(other);
  budget_.spend(1 + own.size() / 8);
  auto at = others.begin();
  for (const Move& move : own) {
    if (!is_live(move.target)) continue;
    for (Char low = move.chars.low; low <= move.chars.high;) {
      while (at != others.end() && at->chars.high < low) ++at;
      const bool shared = at != others.end() && at->chars.low <= low;
      const Char limit = shared               ? at->chars.high
                         : at == others.end() ? kLastChar
                                              : at->chars.low - 1;
      const CharRange range{low, std::min(limit, move.chars.high)};
      visit(range, move.target, shared ? at->target : Terms::kNothing);
      low = range.high + 1;
    }
  }
}

std::vector<std::array<uint32_t, 3>> Overlaps::pairs() {
  // By first character, with all beyond ASCII counted as one: the languages that start with it.
  std::vector<std::vector<uint32_t>> starting(128);
  std::vector<std::vector<Char>> firsts(size());
  for (uint32_t i = 0; i < size(); ++i) {
    for (const Move& move : moves(languages_[i])) {
      for (Char c = std::min(move.chars.low, 127u); c <= std::min(move.chars.high, 127u); ++c) {
        if (!firsts[i].empty() && firsts[i].back() == c) continue;
        firsts[i].push_back(c);
        starting[c].push_back(i);
      }
    }
  }
  std::vector<std::array<uint32_t, 3>> found;
  std::vector<uint32_t> compared_with(size(), kNone);
  for (uint32_t own = 0; own < size(); ++own) {
    compared_with[own] = own;
    for (const Char c : firsts[own]) {
      for (const uint32_t rival : starting[c]) {
        if (std::exchange(compared_with[rival], own) == own) continue;
        const uint8_t relations = relate(languages_[own], languages_[rival]);
        if (relations != 0) found.push_back({own, rival, relations});
      }
    }
  }
  return found;
}

uint8_t Overlaps::relate(TermId own, TermId rival) {
  struct Place {
    TermId own, rival;
    bool matched;  // The terminal has matched a prefix of the text so far.
  };
  uint8_t relations = 0;
  seen_.clear();
  std::vector<Place> places{{own, rival, false}};
  for (size_t i = 0; i < places.size(); ++i) {
    const Place from = places[i];
    for_each_step(from.rival, from.own, [&](CharRange, TermId theirs, TermId ours) {
      if (!is_live(ours)) {
        if (from.matched) relations |= kLonger;
        return;
      }
      const bool accepts = term(ours).nullable, matched = from.matched || accepts;
      if (!seen_.insert({ours, theirs, matched}, true)) return;
      budget_.spend(2);
      if (term(theirs).nullable) {
        relations |= accepts ? kSame : matched ? kLonger : 0;
        if (automaton_.shortest(ours, 1) != kNever) relations |= kShorter;
      }
      places.push_back({ours, theirs, matched});
    });
  }
  return relations;
}

// A text that a follower can start with, that `wide` matches, and of which `narrow` matches no
// prefix. No shorter prefix of it matches `wide`.
std::optional<std::u32string> Overlaps::difference(TermId wide, TermId narrow, TermId follower) {
  struct Place {
    TermId wide, narrow, follower;
    size_t parent;
    Char last;
  };
  if (wide == narrow || wide == Terms::kNothing || no_difference_.find({wide, narrow, follower})) {
    return std::nullopt;
  }
  seen_.clear();
  std::vector<Place> places{{wide, narrow, follower, 0, 0}};
  for (size_t i = 0; i < places.size(); ++i) {
    const Place from = places[i];
    if (i > 0 && term(from.wide).nullable) {
      std::u32string text;
      for (size_t at = i; at != 0; at = places[at].parent) text += places[at].last;
      return std::u32string(text.rbegin(), text.rend());
    }
    for_each_step(from.follower, from.wide, [&](CharRange range, TermId next, TermId longer) {
      if (!is_live(longer)) return;
      const auto reach = [&](Char c, TermId other) {
        if (term(other).nullable || other == longer) return;
        if (!seen_.insert({longer, other, next}, true)) return;
        budget_.spend(2);
        places.push_back({longer, other, next, i, c});
      };
      Char low = range.low;
      for (const Move& move : automaton_.moves(from.narrow, range)) {
        if (move.chars.low > low) reach(low, Terms::kNothing);
        reach(std::max(low, move.chars.low), move.target);
        low = move.chars.high + 1;
      }
      if (low <= range.high) reach(low, Terms::kNothing);
    });
  }
  no_difference_.insert({wide, narrow, follower}, true);
  return std::nullopt;
}

std::optional<std::u32string> Overlaps::difference(TermId wide, TermId narrow,
                                                   std::span<const uint32_t> followers) {
  if (wide == Terms::kNothing || wide == Terms::kEmpty) return std::nullopt;
  for (const uint32_t follower : followers) {
    budget_.spend(1);
    if (auto text = difference(wide, narrow, languages_[follower])) return text;
  }
  return std::nullopt;
}

std::vector<Overlaps::Ending> Overlaps::endings(uint32_t terminal, std::span<const uint32_t> rivals,
                                                std::span<const uint32_t> followers,
                                                std::span<const std::u32string> words) {
  std::vector<TermId> parts;
  for (const uint32_t rival : rivals) parts.push_back(languages_[rival]);
  const TermId matches = automaton_.any_of(parts);

  std::vector<Ending> found;
  FlatMap<Key<1>, uint32_t> indices;
  const auto ending_of = [&](TermId extensions) {
    return indices.get({extensions}, [&] {
      if (!difference(extensions, Terms::kNothing, followers)) extensions = Terms::kNothing;
      const auto same = std::ranges::find_if(found, [&](const Ending& other) {
        return !difference(extensions, other.extensions, followers) &&
               !difference(other.extensions, extensions, followers);
      });
      const auto index = static_cast<uint32_t>(same - found.begin());
      if (same == found.end()) found.push_back({extensions});
      return index;
    });
  };

  for (uint32_t i = 0; i < words.size(); ++i) {
    TermId left = matches;
    for (const Char c : words[i]) left = step(left, c);
    const uint32_t index = ending_of(left);
    found[index].words.push_back(i);
  }
  if (!words.empty()) return found;

  FlatMap<Key<2>, bool> reached;
  std::vector<std::pair<TermId, TermId>> places{{languages_[terminal], matches}};
  for (size_t i = 0; i < places.size(); ++i) {
    const auto [own, left] = places[i];
    if (i > 0 && term(own).nullable) ending_of(left);
    for_each_step(own, left, [&](CharRange, TermId ours, TermId theirs) {
      if (reached.insert({ours, theirs}, true)) places.emplace_back(ours, theirs);
    });
  }
  for (Ending& ending : found) {
    for (const Ending& other : found) {
      if (auto more = difference(other.extensions, ending.extensions, followers)) {
        ending.without.push_back(*more);
      } else if (auto less = difference(ending.extensions, other.extensions, followers)) {
        ending.with.push_back(*less);
      }
    }
  }
  return found;
}

Overlaps::Verdict Overlaps::verdict(TermId extensions, uint32_t follower) {
  struct Place {
    TermId follower, extensions;
    bool doubtful;  // An extension has matched, unless a lookahead in it fails.
  };
  Verdict best = kBlocked;
  seen_.clear();
  std::vector<Place> places{{languages_[follower], extensions, false}};
  for (size_t i = 0; i < places.size() && best != kFree; ++i) {
    const Place from = places[i];
    for_each_step(from.follower, from.extensions, [&](CharRange, TermId next, TermId left) {
      if (!is_live(left)) {
        best = std::min(best, from.doubtful ? kUndecided : kFree);
        return;
      }
      if (term(left).nullable && !term(left).asserts) return;
      const bool doubtful = from.doubtful || term(left).nullable;
      if (!seen_.insert({next, left, doubtful}, true)) return;
      if (term(next).nullable) best = std::min(best, kUndecided);
      places.push_back({next, left, doubtful});
    });
  }
  return best;
}

}  // namespace maskwright
