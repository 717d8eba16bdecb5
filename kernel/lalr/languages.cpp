#include "lalr/languages.hpp"

#include <map>
#include <set>

namespace maskwright {
namespace {

constexpr Char kAfterAscii = 0x80, kFirstSurrogate = 0xD800, kLastSurrogate = 0xDFFF;

void append_range(std::vector<CharRange>& ranges, CharRange range) {
  const bool touches =
      !ranges.empty() &&
      (ranges.back().high + 1 == range.low ||
       (ranges.back().high + 1 == kFirstSurrogate && range.low == kLastSurrogate + 1));
  touches ? void(ranges.back().high = range.high) : ranges.push_back(range);
}

}  // namespace

Languages::Languages(std::span<const Code* const> codes, Budget& budget)
    : budget_(budget), alphabet_(find_alphabet(codes)), automaton_(alphabet_, budget) {}

// Sweeps over the bounds of all classes. The digests of those that hold a range add up to its name.
std::vector<CharRange> Languages::find_alphabet(std::span<const Code* const> codes) {
  std::vector<std::pair<Char, uint64_t>> bounds{{kAfterAscii, 0}, {kLastChar + 1, 0}};
  FlatMap<Digest, bool> seen;
  const auto add = [&](std::span<const uint32_t> ends) {
    if (ends.empty() || ends.back() < kAfterAscii) return;
    while (ends[1] < kAfterAscii) ends = ends.subspan(2);
    Digest digest = Digest{}.with(std::max(ends[0], kAfterAscii));
    for (const Char end : ends.subspan(1)) digest = digest.with(end);
    if (!seen.insert(digest, true)) return;
    for (size_t i = 0; i < ends.size(); ++i)
      bounds.emplace_back(std::max<Char>(ends[i] + i % 2, kAfterAscii), digest.a);
  };
  add(std::array{kFirstSurrogate, kLastSurrogate});
  add(std::array<Char, 2>{0x2028, 0x2029});  // These end a line for an assertion.
  for (const Code* code : codes) {
    code->for_each_row([&](const Code::Row& row) {
      if (row.kind == Code::kChars) add(row.numbers);
      if (row.kind != Code::kText) return;
      for (const Char c : row.numbers) add(std::array{c, c});
    });
  }
  budget_.spend(4 * bounds.size());
  std::ranges::sort(bounds);
  std::vector<CharRange> alphabet{{0, kAfterAscii - 1}};
  std::map<uint64_t, Char> stand_ins;
  uint64_t inside = 0;
  for (size_t i = 0; i + 1 < bounds.size(); ++i) {
    inside ^= bounds[i].second;
    const Char low = bounds[i].first, next = bounds[i + 1].first;
    if (low == next || (low >= kFirstSurrogate && low <= kLastSurrogate)) continue;
    const auto [at, is_new] = stand_ins.emplace(inside, low);
    stretches_.push_back({{low, next - 1}, at->second});
    if (is_new) append_range(alphabet, {low, low});
  }
  return alphabet;
}

TermId Languages::after(TermId term, std::u32string_view text) {
  for (const Char c : text) {
    if (term == Terms::kNothing || term == anything()) break;
    term = automaton_.derive(term, c);
  }
  return term;
}

ByteSet Languages::firsts(TermId term) {
  ByteSet found;
  for (const Move& move : automaton_.moves(term))
    found.add(std::min(move.chars.low, kAfterAscii), std::min(move.chars.high, kAfterAscii));
  return found;
}

ByteSet Languages::watched(TermId guard) { return firsts(terms().negate(guard)); }

// What must follow for `own` to match the empty text here.
TermId Languages::ending(TermId own, Before before) {
  const Term& term = automaton_.term(own);
  if (term.kind == Term::kAfter) return ending(term.head, Before{term.before});
  if (!term.asserts) return term.nullable ? anything() : Terms::kNothing;
  switch (term.kind) {
    case Term::kAhead:
      return term.head;
    case Term::kRepeat:
      return term.count.least == 0 ? anything() : ending(term.head, before);
    case Term::kCat: {
      const TermId first = ending(term.head, before);
      return first == Terms::kNothing ? first : terms().both(first, ending(term.tail, before));
    }
    case Term::kAlt: {
      TermId any = Terms::kNothing;
      for (const TermId part : term.parts) any = terms().alt(any, ending(part, before));
      return any;
    }
    default:
      return term.nullable & before ? anything() : Terms::kNothing;
  }
}

TermId Languages::both_guards(TermId a, TermId b) {
  const TermId guard = terms().both(a, b), any = anything();
  if (guard == any || guard == Terms::kNothing) return guard;
  return guards_.get({guard}, [&] {
    if (!is_live(guard)) return Terms::kNothing;
    if (!is_live(terms().negate(guard))) return any;
    bool loses = false;
    Digest digest;
    for (const DfaState& state : minimal(explore({any, any, Terms::kNothing, guard}, loses))) {
      digest = digest.with(state.guard, state.rest).with(state.edges.size());
      for (const auto& [target, chars] : state.edges) digest = digest.with(target, chars);
    }
    return guards_by_automaton_.get(digest, [&] { return guard; });
  });
}

TermId Languages::guard_at(const Match& match) {
  const TermId own = ending(match.own, kAfterOther);
  if (own == Terms::kNothing || !automaton_.term(match.only).nullable) return Terms::kNothing;
  const TermId extensions = extensions_.get({match.longer}, [&] {
    std::map<TermId, std::vector<CharRange>> by_rest;
    for (const Move& move : automaton_.moves(match.longer))
      append_range(by_rest[starting_with(move.target)], move.chars);
    TermId all = Terms::kNothing;
    for (const auto& [rest, chars] : by_rest)
      all = terms().alt(all, terms().cat(terms().set(chars), rest));
    return all;
  });
  return both_guards(own, difference(match.condition, extensions));
}

TermId Languages::guard_after(Match match, std::u32string_view text) {
  for (TermId* term : {&match.own, &match.condition, &match.longer, &match.only})
    *term = after(*term, text);
  return guard_at(match);
}

// Where the lookaheads are at the end, they are the guards, and counts stay as they are.
bool Languages::split_by_shape(TermId own, std::vector<GuardedTexts>& found) {
  const Term& term = automaton_.term(own);
  budget_.spend(4);
  if (term.looks_behind) return false;
  if (!term.asserts || term.kind == Term::kAhead) {
    found.push_back(term.asserts ? GuardedTexts{Terms::kEmpty, term.head}
                                 : GuardedTexts{own, anything()});
    return true;
  }
  if (term.kind == Term::kAlt)
    return std::ranges::all_of(term.parts,
                               [&](TermId part) { return split_by_shape(part, found); });
  std::vector<GuardedTexts> heads, tails;
  if (term.kind != Term::kCat || !split_by_shape(term.head, heads) ||
      !split_by_shape(term.tail, tails)) {
    return false;
  }
  for (const auto [head, between] : heads) {
    for (const auto [tail, guard] : tails) {
      const bool is_free = between == anything() || (!automaton_.term(tail).nullable &&
                                                     !watched(between).meets(firsts(tail)));
      if (!is_free && tail != Terms::kEmpty) return false;
      const TermId texts = terms().cat(head, tail);
      const TermId last = both_guards(guard, is_free ? anything() : between);
      const auto same = std::ranges::find(found, last, &GuardedTexts::guard);
      if (same != found.end()) same->texts = terms().alt(same->texts, texts);
      if (same == found.end() && last != Terms::kNothing) found.push_back({texts, last});
    }
  }
  return true;
}

std::vector<GuardedTexts> Languages::split(const Match& match, bool& loses) {
  std::vector<GuardedTexts> found;
  const bool is_alone = match.condition == anything() && match.longer == Terms::kNothing;
  if (is_alone && match.only == anything() && split_by_shape(match.own, found)) return found;
  found.clear();
  const bool has_lookaheads = automaton_.term(match.own).asserts;
  const TermId wide = has_lookaheads ? match.own : widened(match.own);
  bool lost = false;
  auto states = explore({wide, match.condition, match.longer, match.only}, lost);
  for (const DfaState& state : states) {
    if (state.guard != Terms::kNothing &&
        std::ranges::count(found, state.guard, &GuardedTexts::guard) == 0) {
      found.push_back({match.own, state.guard});
    }
  }
  loses |= lost;
  if (found.size() == 1 && !lost && !has_lookaheads) return found;
  states = minimal(states);
  for (auto& [texts, guard] : found) {
    texts = texts_ending_in(states, guard);
    if (wide != match.own) texts = terms().both(match.own, texts);
  }
  std::erase_if(found, [&](const GuardedTexts& piece) { return !is_live(piece.texts); });
  return found;
}

// The automaton of the match, as far as anything but `own` still matters.
std::vector<Languages::DfaState> Languages::explore(const Match& start, bool& loses) {
  std::vector<DfaState> states;
  FlatMap<Key<4>, Id> ids;
  const auto id_of = [&](const Match& match) {
    return ids.get({match.own, match.condition, match.longer, match.only}, [&] {
      states.push_back({match});
      return static_cast<Id>(states.size() - 1);
    });
  };
  for (Id id = id_of(start); id < states.size(); ++id) {
    const Match match = states[id].match;
    if (match.condition == anything() && match.longer == Terms::kNothing &&
        match.only == anything() && !automaton_.term(match.own).asserts) {
      states[id].guard = is_live(match.own) ? anything() : Terms::kNothing;
      states[id].rest = match.own;
      continue;
    }
    states[id].guard = guard_at(match);
    loses |= states[id].guard == Terms::kNothing && automaton_.term(match.own).nullable;
    std::map<Id, std::vector<CharRange>> targets;
    for (const auto [chars, own] : automaton_.moves(match.own)) {
      for (Char low = chars.low, high; low <= chars.high; low = high + 1) {
        budget_.spend(16);
        high = chars.high;
        // Also narrows the range to the characters that have the same target.
        const auto step = [&](TermId term) {
          const auto moves = automaton_.moves(term, {low, high});
          const bool takes = !moves.empty() && moves[0].chars.low <= low;
          if (!moves.empty())
            high = std::min(high, takes ? moves[0].chars.high : moves[0].chars.low - 1);
          return takes ? moves[0].target : Terms::kNothing;
        };
        const Match next{own, step(match.condition), step(match.longer), step(match.only)};
        const bool is_dead = next.condition == Terms::kNothing || next.only == Terms::kNothing;
        is_dead ? void(loses = true) : append_range(targets[id_of(next)], {low, high});
      }
    }
    for (const auto& [target, chars] : targets)
      states[id].edges.emplace_back(target, terms().set(chars));
    std::ranges::sort(states[id].edges, {},
                      [&](const auto& edge) { return terms()[edge.second].chars[0].low; });
  }
  return states;
}

// Moore's algorithm. The states that are left can all end, and are in an order that depends only on
// the language.
std::vector<Languages::DfaState> Languages::minimal(const std::vector<DfaState>& states) {
  std::vector<bool> is_alive(states.size());
  for (bool again = true; std::exchange(again, false);) {
    budget_.spend(states.size());
    for (size_t id = states.size(); id-- > 0;) {
      const auto lives = [&](const auto& edge) { return is_alive[edge.first]; };
      if (is_alive[id] ||
          (states[id].guard == Terms::kNothing && std::ranges::none_of(states[id].edges, lives)))
        continue;
      is_alive[id] = again = true;
    }
  }
  std::vector<Id> classes(states.size()), finer(states.size());
  // The characters that lead to each class, in the order of their first ones.
  const auto edges_of = [&](Id id) {
    std::vector<std::pair<Id, TermId>> edges;
    for (const auto& [target, chars] : states[id].edges) {
      if (!is_alive[target]) continue;
      budget_.spend(4);
      const auto same = std::ranges::find(edges, classes[target], &std::pair<Id, TermId>::first);
      if (same == edges.end()) {
        edges.emplace_back(classes[target], chars);
        continue;
      }
      std::vector<CharRange> both, joined;
      std::ranges::merge(terms()[same->second].chars, terms()[chars].chars,
                         std::back_inserter(both), {}, &CharRange::low, &CharRange::low);
      for (const CharRange range : both) append_range(joined, range);
      same->second = terms().set(joined);
    }
    return edges;
  };
  std::vector<Id> examples;
  for (size_t count = SIZE_MAX; std::exchange(count, examples.size()) != examples.size();) {
    FlatMap<Digest, Id> ids;
    examples.clear();
    for (Id id = 0; id < states.size(); ++id) {
      if (!is_alive[id] && id > 0) continue;
      Digest digest = Digest{}.with(states[id].guard, states[id].rest);
      for (const auto& [target, chars] : edges_of(id)) digest = digest.with(target, chars);
      finer[id] = ids.get(digest, [&] { return examples.push_back(id), Id(examples.size() - 1); });
    }
    classes.swap(finer);
  }
  std::vector<DfaState> found;
  for (const Id id : examples)
    found.push_back({states[id].match, states[id].guard, states[id].rest, edges_of(id)});
  return found;
}

// Solves the automaton's equations by Arden's rule, from the last state to the first.
TermId Languages::texts_ending_in(const std::vector<DfaState>& states, TermId guard) {
  std::vector<std::map<Id, TermId>> edges(states.size());
  std::vector<std::set<Id>> sources(states.size());
  std::vector<TermId> ends(states.size(), Terms::kNothing);
  for (Id id = 0; id < states.size(); ++id) {
    if (states[id].guard == guard) ends[id] = states[id].rest;
    for (const auto& [target, chars] : states[id].edges) {
      edges[id][target] = chars;
      sources[target].insert(id);
    }
  }
  for (auto id = static_cast<Id>(states.size()); id-- > 0;) {
    const auto own = edges[id].extract(id);
    const TermId loop = own ? terms().repeat(own.mapped(), {}) : Terms::kEmpty;
    ends[id] = terms().cat(loop, ends[id]);
    for (const Id source : sources[id]) {
      if (source >= id) break;
      const TermId lead = edges[source].extract(id).mapped();
      ends[source] = terms().alt(ends[source], terms().cat(lead, ends[id]));
      for (const auto& [target, texts] : edges[id]) {
        budget_.spend(32);
        TermId& all = edges[source][target];
        all = terms().alt(all, terms().cat(lead, terms().cat(loop, texts)));
        sources[target].insert(source);
      }
    }
  }
  return ends[0];
}

std::vector<uint32_t> Languages::code_of(TermId term) {
  std::vector<uint32_t> words;
  FlatMap<Key<1>, Id> rows;
  write(term, words, rows, 0);
  return words;
}

Id Languages::write(TermId id, std::vector<uint32_t>& words, FlatMap<Key<1>, Id>& rows,
                    uint32_t depth) {
  if (depth + 8 >= Code::kDeepest) throw OutOfWork();
  return rows.get({id}, [&] {
    const Term& term = automaton_.term(id);
    std::vector<uint32_t> parts, numbers;
    const auto add = [&](TermId part) { parts.push_back(write(part, words, rows, depth + 1)); };
    Code::Kind kind = Code::kText;
    if (term.kind == Term::kSet) {
      kind = Code::kChars;
      std::vector<CharRange> ranges;
      for (const auto [low, high] : term.chars) {
        if (low < kAfterAscii) append_range(ranges, {low, std::min(high, kAfterAscii - 1)});
      }
      const bool is_ascii = term.chars.empty() || term.chars.back().high < kAfterAscii;
      for (const Stretch& stretch : std::span(stretches_).first(is_ascii ? 0 : stretches_.size())) {
        if (contains(term.chars, stretch.stand_in)) append_range(ranges, stretch.chars);
      }
      budget_.spend(is_ascii ? 0 : stretches_.size());
      for (const auto [low, high] : ranges) numbers.insert(numbers.end(), {low, high});
    } else if (term.kind == Term::kCat) {
      kind = Code::kConcat;
      TermId at = id;
      for (; automaton_.term(at).kind == Term::kCat; at = automaton_.term(at).tail)
        add(automaton_.term(at).head);
      add(at);
    } else if (term.kind == Term::kAlt || term.kind == Term::kAnd) {
      kind = term.kind == Term::kAlt ? Code::kUnion : Code::kIntersection;
      std::ranges::for_each(term.parts, add);
    } else if (term.kind != Term::kEmpty) {
      require(term.kind == Term::kRepeat || term.kind == Term::kNot, "a piece has an assertion");
      kind = term.kind == Term::kRepeat ? Code::kRepeat : Code::kComplement;
      if (term.kind == Term::kRepeat) numbers = {term.count.least, term.count.most};
      add(term.head);
    }
    words.insert(words.end(), {kind, uint32_t(parts.size()), uint32_t(numbers.size())});
    words.insert(words.end(), parts.begin(), parts.end());
    words.insert(words.end(), numbers.begin(), numbers.end());
    return static_cast<Id>(rows.size());
  });
}

}  // namespace maskwright
