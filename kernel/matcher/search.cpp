#include "matcher/search.hpp"

namespace maskwright {
namespace {

// Each byte as a text of its own.
constexpr auto kBytes = [] {
  std::array<char, 256> bytes{};
  for (size_t i = 0; i < bytes.size(); ++i) bytes[i] = static_cast<char>(i);
  return bytes;
}();

// Lower for the bytes that read best as filler.
Cost distaste(uint8_t byte) {
  if (byte >= 'a' && byte <= 'z') return 0;
  if (byte >= '0' && byte <= '9') return 1;
  return byte > ' ' && byte < 0x7F ? 2 : 3;
}

}  // namespace

// Giving up only blocks a token: the path that let the reading in is tried again from here.
bool Search::escapes(const Reading& reading) {
  const Trial trial(output_);
  return descend(reading, 2048 + size_t{16} * output_.size());
}

std::optional<std::vector<Piece>> Search::finish(std::span<const Reading> readings,
                                                 const Vocabulary& vocabulary,
                                                 std::span<const Token> stops) {
  vocabulary_ = &vocabulary;
  stops_ = stops;
  for (const Token stop : stops) {
    if (vocabulary.text(stop).size() == 1) stop_bytes_ |= ByteSet(vocabulary.text(stop));
  }
  Readings starts(readings.begin(), readings.end());
  std::ranges::stable_sort(starts, {}, [&](const Reading& reading) { return cost_of(reading); });
  for (const Reading& start : starts) {
    const Trial trial(output_);
    if (!descend(start, SIZE_MAX)) continue;
    std::vector<Piece> pieces;
    for (const Level& level : levels_) {
      if (level.taken.token != kNone) pieces.emplace_back(level.taken.token);
      if (level.taken.text.empty()) continue;
      if (pieces.empty() || pieces.back().index() != 0) pieces.emplace_back(std::string());
      std::get<std::string>(pieces.back()) += level.taken.text;
    }
    return pieces;
  }
  return std::nullopt;
}

Cost Search::cost_of(const Reading& reading) {
  if (reading.between()) return parser_.cost(reading.rest);
  if (reading.in_lexeme()) {
    const uint32_t least = stepper_.window(reading).after(reading.used).least;
    return plus(lexer_.length(reading.state, least) + 1, parser_.cost(reading.rest));
  }
  Cost best = kNever;
  for (const auto& literal : literals_of(reading, parser_.expand(reading.rest))) {
    best = std::min(best, plus(literal.text.size() - reading.used, parser_.cost(literal.next)));
  }
  return best;
}

// On success `levels_` holds the path.
bool Search::descend(const Reading& start, size_t patience) {
  levels_.clear();
  options_.clear();
  if (start.between() && parser_.expand(start.rest).accepting) return true;
  for (push({0, start}); !levels_.empty() && patience > 0; --patience) {
    budget_.spend(16);
    Level& level = levels_.back();
    const Reading from = level.taken.next;
    if (level.next == options_.size() && !level.listed) {
      Level& start = levels_[level.start];
      // Where the lexeme could have ended, any other byte is a detour.
      const bool closes = level.next > level.first &&
                          lexer_[options_[level.first].next.state].phase == Lexer::kClosed;
      if ((closes || stepper_.may_end(from)) && level.detours == start.allowance) {
        start.cut_short = true;
      } else {
        level.listed = true;
        list_bytes(from, false);
      }
    }
    if (level.next == options_.size() && std::exchange(level.cut_short, false)) {
      ++level.allowance;
      level.next = level.first;
    }
    if (level.next == options_.size()) {
      options_.resize(level.first);
      levels_.pop_back();
      continue;
    }
    const Option option = options_[level.next++];
    if (Level& start = levels_[level.start]; level.detours + option.detour > start.allowance) {
      start.cut_short = true;
      continue;
    }
    output_.truncate(level.output_size);
    budget_.spend(4 * option.text.size());
    output_.append(option.text);
    bool blocked = false;
    if (arrived(option, from, blocked)) return levels_.push_back({option, 0, 0, 0}), true;
    if (!blocked) push(option);
  }
  return false;
}

bool Search::arrived(const Option& option, const Reading& from, bool& blocked) {
  const Reading& to = option.next;
  const bool checks_item = !from.in_lexeme() && to.in_lexeme() && stepper_.role(to).checks;
  const bool checks_string = from.in_lexeme() && !to.in_lexeme() && stepper_.role(from).distinct;
  blocked =
      (checks_item && output_.repeats_item()) || (checks_string && stepper_.repeats(from, output_));
  if (blocked) return false;
  if (to.between() && parser_.expand(to.rest).accepting) return true;
  if (vocabulary_ != nullptr) return false;
  if ((checks_item || checks_string) && !parser_.decides_item(to.rest)) return true;
  return !stepper_.risky(to) || (!to.in_lexeme() && stepper_.can_be_new(to, output_));
}

void Search::push(const Option& option) {
  const Reading& reading = option.next;
  const bool one_way = !reading.in_lexeme() || stepper_.role(reading).punctuation;
  Level level{option, output_.size(), options_.size(), options_.size(), one_way, levels_.size()};
  if (reading.in_lexeme() && !levels_.empty() && levels_.back().taken.next.in_lexeme()) {
    level.start = levels_.back().start;
    level.detours = levels_.back().detours + option.detour;
  }
  levels_.push_back(level);
  if (!reading.in_lexeme()) return list_terminals(reading);
  if (!stepper_.may_end(reading)) return list_bytes(reading, true);
  options_.push_back({0, {reading.rest}});
}

void Search::list_terminals(const Reading& reading) {
  const size_t first = options_.size();
  const Expansion& expansion = parser_.expand(reading.rest);
  const auto add = [&](Cost own, RestId rest, Option option) {
    budget_.spend(6);
    option.cost = plus(own, parser_.cost(rest));
    options_.push_back(option);
  };
  for (const auto& literal : literals_of(reading, expansion)) {
    const std::string_view text = literal.text.substr(reading.used);
    add(text.size(), literal.next, {0, {literal.next}, text});
  }
  if (reading.between()) {
    for (const Expansion::Lexeme& lexeme : expansion.lexemes) {
      // One that may be empty has been stepped over as well, and that is the better way.
      const Cost own = std::max<Cost>(program_.costs[program_.terminals[lexeme.terminal].node], 1);
      add(own, lexeme.next, {0, stepper_.enter(lexeme, output_)});
    }
    for (const Expansion::Tokens& way : expansion.tokens) {
      const Token token = vocabulary_ ? way.set->example(*vocabulary_, stops_) : kNone;
      if (token != kNone) add(1, way.next, {0, {way.next}, {}, token});
    }
  }

  std::ranges::stable_sort(std::span(options_).subspan(first), {}, &Option::cost);
}

// Lists the best byte, or all but the one that was listed as the best.
void Search::list_bytes(const Reading& reading, bool best) {
  const size_t first = options_.size();
  const std::string_view tried = best ? "" : options_[levels_.back().first].text;
  ByteSet possible = lexer_.next_bytes(reading.state);
  const Lexer::State& state = lexer_[reading.state];
  if (best && state.syntax != Lexer::kText && state.phase == Lexer::kBetweenChars &&
      possible.has('"') && reading.used >= stepper_.window(reading).least) {
    possible = ByteSet("\"");
  }
  const auto distance = [&](const Reading& at) {
    return lexer_.distance(at.state, stepper_.window(at).after(at.used).least);
  };
  const Cost here = distance(reading);
  const bool in_number = state.syntax == Lexer::kNumber;
  possible.for_each([&](uint8_t byte) {
    Reading next = reading;
    const std::string_view text(&kBytes[byte], 1);
    budget_.spend(2);
    if (text == tried || !stepper_.step(next, byte)) return;
    const Cost there = distance(next), taste = in_number ? (byte > '9') : distaste(byte);
    const bool same_char = state.phase == Lexer::kInChar && state.pending[0] != '\\' && !in_number;
    const Option option{8 * there + 4 * stop_bytes_.has(byte) + taste, next, text, kNone,
                        !best && !same_char && (there >= here || state.pending[0] == '\\')};
    if (!best || options_.size() == first) {
      options_.push_back(option);
    } else if (option.cost < options_.back().cost) {
      options_.back() = option;
    }
  });
  if (!best) std::ranges::stable_sort(std::span(options_).subspan(first), {}, &Option::cost);
}

}  // namespace maskwright
