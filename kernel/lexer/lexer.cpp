#include "lexer/lexer.hpp"

#include <map>
#include <set>

namespace maskwright {
namespace {

std::string_view pending_of(const Lexer::State& state) {
  return {state.pending.data(), state.pending_size};
}

constexpr ByteClasses kOneClass;

const ByteSet kNeverRaw = [] {
  ByteSet bytes;
  for (const CharRange range : kNeedEscapes) bytes.add(range.low, range.high);
  return bytes;
}();

// The characters whose usual escape starts like this.
ByteSet chars_escaped_as(std::string_view start) {
  static const auto by_start = [] {
    std::map<std::string, ByteSet, std::less<>> found;
    kNeverRaw.for_each([&](uint8_t c) {
      for (std::string escape = escape_of(c); !escape.empty(); escape.pop_back())
        found[escape].add(c);
    });
    return found;
  }();
  if (start.size() == 1) return kNeverRaw;
  const auto known = by_start.find(start);
  return known == by_start.end() ? ByteSet() : known->second;
}

}  // namespace

Lexer::Lexer(const Vocabulary& vocabulary, Budget& budget)
    : vocabulary_(vocabulary),
      budget_(budget),
      texts_(vocabulary.alphabet(), budget),
      strings_(vocabulary.string_alphabet(), budget),
      unknown_row_(arena_.keep<StateId>(kNone)) {
  intern({.syntax = kText, .phase = kClosed, .final = true, .next_bytes = ByteSet()});
  rows_[kDead] = {&kOneClass, arena_.keep(kDead)};
}

StateId Lexer::start_text(const Code& code, uint32_t depth) {
  const auto [high, low] = address_of(&code);
  return starts_.get({high, low, depth}, [&] { return between(kText, texts_.load(code, depth)); });
}

StateId Lexer::start_string(const Code& code) {
  const auto [high, low] = address_of(&code);
  return starts_.get({high, low, kNone}, [&] {
    const TermId term = strings_.load(code);
    if (!vocabulary_.can_spell("\"") || strings_.shortest(term) == kNever) return kDead;
    const Syntax syntax = code.is_anything() ? kFreeString : kString;
    return regular_state({.syntax = syntax, .phase = kBeforeQuote, .term = term});
  });
}

StateId Lexer::intern(const State& state) {
  return ids_.get(state.digest, [&] {
    budget_.spend(24);
    // `states_` grows last and sets the size, so running out of memory leaves the three in step.
    summaries_.resize(states_.size());
    rows_.resize(states_.size());
    const Term& term = automaton(state.syntax).term(state.term);
    summaries_.push_back({static_cast<uint32_t>(some_length(state)), term.plain || !term.quotes,
                          state.phase == kBetweenChars, state.phase == kClosed, state.accepting});
    if (!states_.empty()) slack_ = std::max<Cost>(slack_, summaries_.back().enough);
    rows_.push_back({&kOneClass, unknown_row_});
    states_.push_back(arena_.keep(state));
    return static_cast<StateId>(states_.size() - 1);
  });
}

StateId Lexer::regular_state(State state) {
  state.digest = automaton(state.syntax).term(state.term).digest;
  state.digest = state.digest.with(state.syntax, 2 * state.phase + state.settled);
  if (state.phase == kInChar) state.digest = state.digest.with(pending_of(state));
  return intern(state);
}

StateId Lexer::between(Syntax syntax, TermId term) {
  if (automaton(syntax).some_length(term) == kNever) return kDead;
  return regular_state({.syntax = syntax,
                        .phase = kBetweenChars,
                        .accepting = syntax == kText && texts_.term(term).nullable,
                        .final = syntax == kText && term == Terms::kEmpty,
                        .term = term});
}

StateId Lexer::number_state(const NumberRule& rule, const NumberPrefix& prefix) {
  const Digest digest = rule.signature(prefix);
  if (const StateId* known = ids_.find(digest)) return *known;
  if (!rule.can_complete(prefix, budget_)) {
    ids_.insert(digest, kDead);
    return kDead;
  }
  numbers_.push_back({&rule, prefix});
  return intern({.syntax = kNumber,
                 .phase = kInChar,
                 .accepting = rule.is_complete(prefix),
                 .number = static_cast<Id>(numbers_.size() - 1),
                 .digest = digest});
}

const ByteClasses& Lexer::classes_of(StateId id) {
  const State& state = (*this)[id];
  if (state.phase != kBetweenChars || automaton(state.syntax).term(state.term).quotes) {
    const ByteSet& possible = next_bytes(id);
    ByteSet alike;
    if (state.syntax == kNumber) {
      const auto& [rule, prefix] = numbers_[state.number];
      alike = ByteSet::range('0', '9') - rule->special_digits(prefix);
    } else if (state.settled && state.pending_size == 1 &&
               ByteSet("\xC2\xE1\xF1").has(state.pending[0])) {
      alike = possible;
    }
    return *classes_.get(Digest{}.with(possible).with(alike), [&] {
      budget_.spend(32);
      ByteClasses classes;
      classes.add_class(alike);
      classes.add_singles(possible - alike);
      return arena_.keep(classes);
    });
  }
  Automaton& chars = automaton(state.syntax);
  const DecidingSets& deciding = chars.terms().deciding_sets(state.term);
  const std::span<const TermId> sets = deciding.sets;
  const bool is_text = state.syntax == kText;
  return *classes_.get(deciding.name.with(is_text), [&] {
    const auto alphabet = chars.term(sets[0]).chars;
    BytePartition partition = is_text ? BytePartition(alphabet, {}, {})
                                      : BytePartition(alphabet, ByteSet("\"\\"), kNeverRaw);
    for (const TermId set : sets.subspan(1)) {
      budget_.spend(8 + chars.term(set).chars.size());
      partition.split(chars.term(set).chars);
    }
    budget_.spend(48);
    return arena_.keep(partition.finish());
  });
}

const ByteClasses& Lexer::classes(StateId id) {
  if (rows_[id].next == unknown_row_) {
    const ByteClasses& classes = classes_of(id);
    budget_.spend(4 + classes.count / 4);
    const auto next = arena_.filled<StateId>(classes.count, kNone);
    next[0] = kDead;
    rows_[id] = {&classes, next.data()};
  }
  return *rows_[id].classes;
}

StateId Lexer::first_step(StateId from, uint8_t byte) {
  // A quote has a state for nearly every token, and few are met twice, so they get no rows.
  const State& state = (*this)[from];
  const bool is_plain_byte = byte < 0x80 && !needs_escape(byte);
  if (is_plain_byte && state.phase == kBetweenChars &&
      automaton(state.syntax).term(state.term).quotes) {
    return budget_.spend(4), step_regular(from, byte);
  }
  if (classes(from).of[byte] == 0) return kDead;
  budget_.spend(8);
  StateId to = kDead;
  if (state.syntax != kNumber) {
    to = step_regular(from, byte);
  } else if (const NumberRule& rule = *numbers_[state.number].rule;
             const auto longer =
                 rule.extend(numbers_[state.number].prefix, static_cast<char>(byte))) {
    to = number_state(rule, *longer);
  }
  return rows_[from].at(byte) = to;
}

StateId Lexer::step_char(StateId from, Char c) {
  if (c < 0x80) return step(from, static_cast<uint8_t>(c));
  const State& state = (*this)[from];
  if (state.phase != kBetweenChars) return kDead;
  return between(state.syntax, automaton(state.syntax).derive(state.term, c));
}

StateId Lexer::step_regular(StateId id, uint8_t byte) {
  const State& from = (*this)[id];
  if (from.phase == kBeforeQuote) return between(from.syntax, from.term);
  if (from.phase == kBetweenChars) {
    Automaton& chars = automaton(from.syntax);
    if (from.syntax != kText && byte == '"') {
      if (!chars.term(from.term).nullable) return kDead;
      return regular_state({.syntax = kString, .phase = kClosed, .accepting = true, .final = true});
    }
    const bool is_escape = from.syntax != kText && byte == '\\';
    if (byte < 0x80 && !is_escape) return between(from.syntax, chars.derive(from.term, byte));
    if (is_escape && from.syntax == kFreeString && !next_bytes(id).has(byte)) return kDead;
  }
  State state{.syntax = from.syntax,
              .phase = kInChar,
              .settled = from.settled,
              .pending_size = from.pending_size,
              .pending = from.pending,
              .term = from.term};
  state.pending[state.pending_size++] = static_cast<char>(byte);
  if (state.syntax == kText || state.pending[0] != '\\') return step_utf8(state);
  return state.syntax == kFreeString ? step_any_escape(state) : step_escape(state);
}

StateId Lexer::step_utf8(State state) {
  const auto range = utf8_range(pending_of(state));
  if (!range) return kDead;
  const size_t missing = utf8_size(state.pending[0]) - state.pending_size;
  if (!state.settled) {
    const auto moves = automaton(state.syntax).moves(state.term, *range);
    if (moves.empty()) return kDead;
    if (moves[0].chars.low <= range->low && moves[0].chars.high >= range->high) {
      state.settled = true;
      state.term = moves[0].target;
    }
  }
  if (missing == 0) return between(state.syntax, state.term);
  // Where any continuation bytes will do, only their number matters.
  if (state.settled && range->high - range->low + 1 == Char{1} << 6 * missing) {
    state.pending = {"\xC2\xE1\xF1"[missing - 1]};
    state.pending_size = 1;
  }
  return some_length(state) == kNever ? kDead : regular_state(state);
}

// Under a pattern, only the usual escape of a character that needs one.
StateId Lexer::step_escape(State state) {
  bool possible = false;
  TermId last = Terms::kNothing;
  for_each_outcome(state,
                   [&](TermId term) { possible |= strings_.some_length(last = term) != kNever; });
  if (!possible) return kDead;
  const bool whole = state.pending_size == (state.pending[1] == 'u' ? 6 : 2);
  return whole ? between(state.syntax, last) : regular_state(state);
}

// In a free string, any escape. A hex digit is kept only as far as it tells surrogates apart.
StateId Lexer::step_any_escape(State state) {
  state.settled = true;
  const size_t at = state.pending_size - 1;
  char& byte = state.pending[at];
  if (at == 1 && byte != 'u') {
    const bool known = kEscapeLetters.find(byte) != std::string_view::npos;
    return known ? between(state.syntax, state.term) : kDead;
  }
  if (at == 1 && !vocabulary_.is_tiny_and_incomplete() &&
      !vocabulary_.can_spell("u0123456789abcdef"))
    return kDead;
  if (at % 6 < 2) return byte == "\\u"[at % 6] ? regular_state(state) : kDead;
  const int digit = hex_value(byte);
  const bool after_d = at == 3 && state.pending[2] == 'd';
  if (digit < 0 || (after_d && digit >= 12) || (at == 8 && digit != 13) ||
      (at == 9 && digit < 12)) {
    return kDead;
  }
  byte = at == 2 && digit == 13 ? 'd' : after_d && digit >= 8 ? '8' : '0';
  const bool whole = at == (state.pending[3] == '8' ? 11u : 5u);
  return whole ? between(state.syntax, state.term) : regular_state(state);
}

// Visits the terms that the state may stand at once its character is whole.
template <class Visit>
void Lexer::for_each_outcome(const State& state, Visit visit) {
  if (state.phase != kInChar || state.settled) return visit(state.term);
  const std::string_view pending = pending_of(state);
  Automaton& chars = automaton(state.syntax);
  const bool is_escape = pending[0] == '\\';
  const ByteSet escaped = is_escape ? chars_escaped_as(pending) : ByteSet();
  const CharRange range = is_escape ? CharRange{0, '\\'} : *utf8_range(pending);
  chars.any_move(state.term, range, [&](const Move& move) {
    const auto [low, high] = move.chars;
    if (!is_escape || escaped.meets(ByteSet::range(low, std::min(high, range.high))))
      visit(move.target);
    return false;
  });
}

Cost Lexer::some_length(const State& state, uint32_t least) {
  if (state.syntax == kNumber || state.phase == kClosed || state.syntax == kFreeString)
    return length(state, least);
  Cost best = kNever;
  for_each_outcome(state, [&](TermId term) {
    best = std::min(best, automaton(state.syntax).some_length(term, least));
  });
  return best;
}

Cost Lexer::length(const State& state, uint32_t least) {
  if (state.syntax == kNumber) return 0;
  if (state.phase == kClosed) return least == 0 ? 0 : kNever;
  if (state.syntax == kFreeString) return least;
  Cost best = kNever;
  for_each_outcome(state, [&](TermId term) {
    best = std::min(best, automaton(state.syntax).shortest(term, least));
  });
  return best;
}

bool Lexer::is_plain(StateId id) {
  const State& state = (*this)[id];
  return state.syntax != kNumber && automaton(state.syntax).term(state.term).plain;
}

bool Lexer::can_be_swept(StateId id) {
  const State& state = (*this)[id];
  if (state.syntax == kNumber) return true;
  return (state.phase == kBetweenChars || state.pending[0] == '\\') &&
         !automaton(state.syntax).term(state.term).quotes;
}

StateId Lexer::relaxed(StateId id, uint32_t distance, Relaxation how) {
  const State& state = (*this)[id];
  if (state.phase != kBetweenChars) return id;
  const TermId term = automaton(state.syntax).relax(state.term, distance, how);
  return term == state.term ? id : between(state.syntax, term);
}

Cost Lexer::distance(StateId id, uint32_t least) {
  State& state = *states_[id];
  if (state.syntax == kNumber) {
    const Number& number = numbers_[state.number];
    if (!state.distance) state.distance = number.rule->distance(number.prefix, budget_);
    return *state.distance;
  }
  const bool closing = state.syntax != kText && state.phase != kClosed;
  return plus(times(length(id, least), 2), (state.phase == kInChar) + closing);
}

const ByteSet& Lexer::find_next_bytes(StateId id) {
  State& state = *states_[id];
  ByteSet bytes;
  if (state.syntax == kNumber) {
    bytes =
        ByteSet(numbers_[state.number].prefix.phase == NumberPrefix::kStart ? "0123456789-"
                                                                            : "0123456789-+.eE");
  } else if (state.phase == kBeforeQuote) {
    bytes.add('"');
  } else if (state.phase == kInChar) {
    bytes = state.pending[0] != '\\'  ? ByteSet::range(0x80, 0xBF)
            : state.pending_size == 1 ? ByteSet(kEscapeLetters) | ByteSet("u")
                                      : ByteSet("0123456789abcdefABCDEF\\u");
  } else if (state.phase == kBetweenChars) {
    Automaton& chars = automaton(state.syntax);
    for (const auto& [range, target] : chars.moves(state.term)) {
      bytes.add(range.low, std::min<Char>(range.high, 0x7F));
      if (range.high >= 0x80)
        bytes.add(utf8_lead(std::max<Char>(range.low, 0x80)), utf8_lead(range.high));
    }
    if (state.syntax != kText) {
      const bool escapes = bytes.meets(kNeverRaw);
      bytes = bytes - kNeverRaw;
      if (escapes) bytes.add('\\');
      if (chars.term(state.term).nullable) bytes.add('"');
    }
  }
  return state.next_bytes.emplace(bytes);
}

std::optional<Lexer::Loop> Lexer::leading_loop(StateId id, Window window) {
  const State& state = (*this)[id];
  if (state.phase != kBetweenChars) return std::nullopt;
  Automaton& chars = automaton(state.syntax);
  std::optional<Loop> best;
  for (const TermId part : chars.terms().alternatives(state.term)) {
    const Term& term = chars.term(part);
    const bool has_tail = term.kind == Term::kCat;
    const Term& loop = has_tail ? chars.term(term.head) : term;
    if (!term.plain || loop.kind != Term::kRepeat || chars.term(loop.head).kind != Term::kSet)
      continue;
    const Term& tail = chars.term(has_tail ? term.tail : Terms::kEmpty);
    const Lengths after = window.least == 0 ? Lengths{tail.shortest, tail.shortest} : tail.lengths;
    const Cost rest = std::max<Cost>(window.least, plus(loop.count.least, after.from));
    if (rest > window.most) continue;
    const auto most = static_cast<uint32_t>(
        std::min<Cost>(loop.count.most, window.bounded() ? window.most - after.from : kUnbounded));
    if (plus(most, after.to) >= window.least && (!best || most > best->most))
      best = {&chars.term(loop.head), state.syntax != kText, most, rest};
  }
  return best;
}

bool Lexer::endless(StateId id) {
  const State& state = (*this)[id];
  return id != kDead && state.syntax != kNumber && automaton(state.syntax).endless(state.term);
}

bool Lexer::is_inexhaustible(StateId id) {
  const State& state = (*this)[id];
  if (state.syntax == kNumber)
    return numbers_[state.number].rule->is_inexhaustible(numbers_[state.number].prefix);
  return state.syntax != kText && state.phase == kBetweenChars && endless(id);
}

uint32_t Lexer::count_values(StateId id, Window window) {
  constexpr uint32_t kMostNumbers = 64;
  const State& state = (*this)[id];
  if (state.phase == kBeforeQuote)
    return static_cast<uint32_t>(strings_.count(state.term, window, kInexhaustible));
  if (state.syntax != kNumber) return 1;
  if (const StateId one = step(id, '1'); one != kDead && is_inexhaustible(one))
    return kInexhaustible;
  std::set<double> values;  // Numbers that round alike are one value.
  const auto add = [&](std::string_view text) {
    return values.insert(std::atof(std::string(text).c_str())), false;
  };
  numbers_[state.number].rule->can_become("", add, kMostNumbers, budget_);
  return static_cast<uint32_t>(values.size());
}

size_t Lexer::bytes() const {
  return texts_.bytes() + strings_.bytes() + arena_.bytes() + states_.capacity() * 32 +
         starts_.bytes() + ids_.bytes() + classes_.bytes() + numbers_.capacity() * sizeof(Number);
}

}  // namespace maskwright
