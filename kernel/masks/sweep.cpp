#include "masks/sweep.hpp"

namespace maskwright {
namespace {

// A state's table has room for the steps of this many wide symbols.
constexpr size_t kWideInTable = 12;
// Where this many blocks take this many steps for each column, as under a list of banned words,
// the results are worth remembering.
constexpr size_t kManyBlocks = 32, kManySteps = 4;

// With more states than this at once, most of them have only a few tokens.
constexpr size_t kManyStates = 8;

}  // namespace

// It is large, and most constraints sweep only a few times, so a thread has one for them all.
struct SweptAutomaton::Scratch {
  std::vector<const Lanes*> taken;  // By block. Null if there are none.
  std::vector<Lanes> some;          // Where those are kept, unless they are all.
  std::vector<Mark> marks;
  std::vector<Live> now, next, second;
};

SweptAutomaton::Sweep SweptAutomaton::sweep(State& start, Tier tier, std::string_view prefix) {
  thread_local const auto thread_scratch = std::make_unique<Scratch>();
  Scratch& scratch = *thread_scratch;
  const std::span<const Block> blocks = alphabet_->blocks;
  scratch.taken.assign(blocks.size(), nullptr);
  scratch.some.reserve(blocks.size());
  scratch.some.clear();
  scratch.marks.clear();
  if (costly_blocks_ < kManyBlocks) costly_blocks_ = 0;
  if (start.next == nullptr) open_state(start);
  AsciiSet possible;
  for (const uint8_t c : start.classes->examples) {
    if (&step(start, c) != &dead_) possible |= start.classes->members[start.classes->of[c]];
  }
  const bool takes_wide = alphabet_->examples.size() != 1 || &step(start, kFirstWide) != &dead_;

  Cost reach = start.slack + prefix.size();
  for (auto [id, end] = cache_.vocabulary().blocks().range(tier); id < end; ++id) {
    const Block& block = blocks[id];
    if (prefix.empty() ? !block.starts.meets(possible) && !(block.is_wide && takes_wide)
                       : !block.starts.has(prefix[0])) {
      continue;
    }
    const Lanes& all = block.all();
    Lanes tokens = prefix.empty() ? all : block.longer_than(prefix);
    const bool is_cut = start.is_in_string && prefix.empty() && block.unquotable != nullptr;
    if (is_cut && !(tokens -= *block.unquotable).any()) continue;
    reach = std::max(reach, run(id, start, static_cast<uint32_t>(prefix.size()), tokens, scratch));
    if (!tokens.any()) continue;
    scratch.taken[id] = (all - tokens).any() ? &scratch.some.emplace_back(tokens) : &all;
  }
  return {by_ids(scratch.taken), scratch.marks, reach - prefix.size()};
}

// Takes the tokens that die out of `taken`, and returns the reach.
Cost SweptAutomaton::run(Id id, State& start, uint32_t position, Lanes& taken, Scratch& scratch) {
  const Block& block = alphabet_->blocks[id];
  std::vector<Mark>& marks = scratch.marks;
  std::vector<Live>&now = scratch.now, &next = scratch.next, &second = scratch.second;
  const size_t first_mark = marks.size();
  const bool remembers = costly_blocks_ >= kManyBlocks;
  const auto key_of = [&](const Live& live) {
    const auto [high, low] = address_of(live.state);
    return Key<3>{high, low, id};
  };
  size_t steps = 0;
  Cost reach = 0;
  if (start.is_marked && wanted_ == kMarksOfTaken) marks.push_back({taken, &block, position});

  // Most blocks never split.
  State* whole = &start;
  for (; position < block.columns.size(); ++steps) {
    if (whole->next == nullptr) open_state(*whole);
    const bool loops = block.columns.size() - position <= whole->most;
    if (loops && position >= whole->strays->from[id].size()) {
      reach = std::max<Cost>(reach, block.columns.size() + whole->slack);
      position = static_cast<uint32_t>(block.columns.size());
      break;
    }
    State* const to = remembers || loops ? nullptr : step_all(*whole, block.columns[position]);
    if (to == &dead_ && steps == 0) return marks.resize(first_mark), taken = {}, reach;
    if (to == nullptr || to == &dead_) break;
    whole = to;
    reach = std::max<Cost>(reach, ++position + to->slack);
    if (to->is_marked) marks.push_back({taken, &block, position});
  }

  if (position >= block.columns.size() && marks.size() == first_mark) return reach;

  second.clear();
  now.assign(1, {taken, whole});
  while (position < block.columns.size() && !now.empty()) {
    const Column& column = block.columns[position];
    const auto arrive = [&](State& to, const Lanes& tokens) __attribute__((always_inline)) {
      ++steps;
      if (&to == &dead_) {
        taken -= tokens;
      } else if (to.slot < next.size() && next[to.slot].state == &to) {
        next[to.slot].tokens |= tokens;
      } else {
        to.slot = static_cast<uint32_t>(next.size());
        next.push_back({tokens, &to});
      }
    };
    next.clear();
    for (const Live& live : now) {
      State& state = *live.state;
      Lanes tokens = live.tokens;
      if (column.is_ragged && !(tokens &= column.all()).any()) continue;
      if (state.next == nullptr) open_state(state);
      if (block.columns.size() - position <= state.most) {
        const std::span<const Lanes> strays = state.strays->from[id];
        reach = std::max<Cost>(reach, block.columns.size() + state.slack);
        if (position >= strays.size() || !(tokens &= strays[position]).any()) continue;
      }
      State* const to = step_all(state, column);
      to ? arrive(*to, tokens) : split(state, column, tokens, now.size() > kManyStates, arrive);
    }
    now.swap(next);
    ++position;
    for (const Live& live : now) {
      reach = std::max<Cost>(reach, position + live.state->slack);
      if (live.state->is_marked) marks.push_back({live.tokens, &block, position});
    }
    if (position > 1 || !remembers) continue;
    second = now;
    std::erase_if(now, [&](Live& live) {
      const auto* known = known_.find(key_of(live));
      if (known != nullptr) reach = std::max(reach, (*known)->reach);
      return known != nullptr && !(live.tokens -= (*known)->tokens).any();
    });
  }
  budget_.spend(1 + steps);

  Lanes settled = taken;
  size_t kept = first_mark;
  for (Mark& mark : std::span(marks).subspan(first_mark)) {
    if (wanted_ == kMarksOfTaken) settled -= mark.tokens;
    wanted_ == kMarksOfTaken ? mark.tokens &= taken : mark.tokens -= taken;
    if (mark.tokens.any()) marks[kept++] = mark;
  }
  marks.resize(kept);
  if (steps <= kManySteps * block.columns.size()) return reach;
  ++costly_blocks_;
  for (const Live& live : second) {
    Known& known = *known_.get(key_of(live), [&] { return arena_.keep(Known{}); });
    known.tokens |= live.tokens & settled;
    known.reach = std::max(known.reach, reach);
  }
  return reach;
}

// The state that all of the column leads to, if it is plain to see that there is just one.
inline SweptAutomaton::State* SweptAutomaton::step_all(State& from, const Column& column) {
  if (column.ascii_count == 0) return column.has_plain_wide ? &step(from, kFirstWide) : nullptr;
  const Classes& classes = *from.classes;
  if (!column.ascii.within(classes.members[classes.of[column.first]])) return nullptr;
  if (column.count == column.ascii_count) return &step(from, column.first);
  State* const to = column.has_plain_wide ? &step(from, column.first) : nullptr;
  return to != nullptr && to == &step(from, kFirstWide) ? to : nullptr;
}

// Takes a range of characters at a time. Few tokens say themselves which ranges they need.
template <class Arrive>
inline void SweptAutomaton::split(State& from, const Column& column, const Lanes& all, bool are_few,
                                  Arrive arrive) {
  for (uint32_t rank = column.ascii_count; rank < column.count; ++rank) {
    const Lanes part = all & column.between(rank, rank + 1);
    if (part.any()) arrive(step(from, column.wide_at(rank)), part);
  }
  const Classes& classes = *from.classes;
  if (are_few) {
    for (Lanes left = all & column.below[column.ascii_count]; left.any();) {
      const Symbol c = column.cells[left.first()];
      const Lanes part = left & column.between(column.ascii.rank(classes.low[c]),
                                               column.ascii.rank(classes.high[c]));
      left -= part;
      arrive(step(from, c), part);
    }
    return;
  }
  for (uint32_t low = 0, high, end = 0; low < column.ascii_count; low = high) {
    const Symbol c = column.ascii.first_from(end);
    high = column.ascii.rank(end = classes.high[c]);
    const Lanes part = all & column.between(low, high);
    if (part.any()) arrive(step(from, c), part);
  }
}

void SweptAutomaton::open_state(State& state) {
  state.classes = open(state);
  const size_t wide = std::min(alphabet_->examples.size(), kWideInTable);
  state.next = arena_.filled<State*>(state.classes->members.size() + wide, nullptr).data();
}

inline SweptAutomaton::State& SweptAutomaton::step(State& from, Symbol symbol) {
  State* const known = symbol < kFirstWide + kWideInTable ? slot(from, symbol) : nullptr;
  return known != nullptr ? *known : unknown_step(from, symbol);
}

SweptAutomaton::State& SweptAutomaton::unknown_step(State& from, Symbol symbol) {
  const Classes& classes = *from.classes;
  if (symbol < kFirstWide)
    return *(slot(from, symbol) = first_step(from, classes.examples[classes.of[symbol]]));
  if (symbol < kFirstWide + kWideInTable)
    return *(slot(from, symbol) = first_wide_step(from, symbol));
  const auto [high, low] = address_of(&from);
  return *rare_steps_.get({high, low, symbol}, [&] { return first_wide_step(from, symbol); });
}

// A character that is cut short ends its token, so any way to finish it will do.
SweptAutomaton::State* SweptAutomaton::first_wide_step(const State& from, Symbol symbol) {
  for (const Char c : alphabet_->examples[symbol - kFirstWide]) {
    if (State* const to = first_step(from, c); to != &dead_) return to;
  }
  return &dead_;
}

const SweptAutomaton::Classes* SweptAutomaton::classes_of(std::span<const ByteClasses* const> all,
                                                          const ByteSet& singles) {
  Digest key = Digest{}.with(singles);
  for (const ByteClasses* other : all) key = key.with(reinterpret_cast<uintptr_t>(other));
  return classes_.get(key, [&] {
    budget_.spend(32 * (2 + all.size()));
    Classes classes;
    std::vector<AsciiSet> members;
    std::vector<uint8_t> examples;
    for (uint8_t c = 0; c < kFirstWide; ++c) {
      const auto is_alike = [&](uint8_t other) {
        const auto agrees = [&](const ByteClasses* one) { return one->of[c] == one->of[other]; };
        return !singles.has(c) && !singles.has(other) && std::ranges::all_of(all, agrees);
      };
      const bool goes_on = c > 0 && is_alike(c - 1);
      const size_t own =
          goes_on ? classes.of[c - 1] : std::ranges::find_if(examples, is_alike) - examples.begin();
      if (own == members.size()) members.emplace_back(), examples.push_back(c);
      members[classes.of[c] = static_cast<uint8_t>(own)].add(c);
      classes.low[c] = goes_on ? classes.low[c - 1] : c;
    }
    for (uint8_t high = kFirstWide, c = high; c-- > 0;) {
      classes.high[c] = high;
      if (classes.low[c] == c) high = c;
    }
    classes.members = arena_.copy(members);
    classes.examples = arena_.copy(examples);
    return arena_.keep(classes);
  });
}

// A loop without the commonest letters would spare few tokens.
void SweptAutomaton::add_loop(State& state, const Lexer::Loop& loop) {
  const std::span<const CharRange> set = loop.set->chars;
  if (!std::ranges::all_of(std::string_view("et"), [&](char c) { return contains(set, c); }))
    return;
  const Digest key = alphabet_->name.with(loop.set->digest).with(loop.is_in_string);
  const Strays* const strays = strays_.get(key, [&] {
    return pins_.pin(
        cache_.get<Strays>(key, [&] { return find_strays(*alphabet_, set, loop.is_in_string); }));
  });
  const auto worth = [&](const Strays* some, uint32_t most) {
    return std::pair(std::min(most, cache_.vocabulary().blocks().longest(Tier::kShort)),
                     ~some->count);
  };
  if (state.most > 0 && worth(strays, loop.most) <= worth(state.strays, state.most)) return;
  state.strays = strays;
  state.most = loop.most;
  state.slack = std::max(state.slack, static_cast<uint32_t>(loop.rest));
}

// Equal bitmaps are made and stored once.
TokenUnion SweptAutomaton::by_ids(std::span<const Lanes* const> sets) {
  const Vocabulary& vocabulary = cache_.vocabulary();
  Digest name;
  size_t count = 0;
  for (Id id = 0; id < sets.size(); ++id) {
    if (sets[id] == nullptr) continue;
    Digest one = Digest{}.with(id);
    if (sets[id] != &kAllLanes) {
      for (uint32_t i = 0; i < Lanes::kWords; ++i) one = one.with(sets[id]->word(i));
    }
    count += sets[id] == &kAllLanes ? Lanes::kCount : sets[id]->size();
    name = name + one;
  }
  TokenUnion found;
  if (count > vocabulary.words() / 8) {
    found.bitmap =
        cache_.get<Bitmap>(name.with("swept"), [&] { return vocabulary.blocks().to_bitmap(sets); });
    return found;
  }
  found.tokens.reserve(count);
  for (Id id = 0; found.tokens.size() < count; ++id) {
    const std::span<const Token> tokens = alphabet_->blocks[id].tokens;
    if (sets[id]) sets[id]->for_each([&](Id lane) { found.tokens.push_back(tokens[lane]); });
  }
  return found;
}

size_t SweptAutomaton::bytes() const {
  return bytes_of(*alphabet_) + arena_.bytes() + pins_.bytes() + classes_.bytes() +
         strays_.bytes() + rare_steps_.bytes() + known_.bytes();
}

}  // namespace maskwright
