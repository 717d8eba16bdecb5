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
Cost filler_rank(uint8_t byte) {
  if (byte >= 'a' && byte <= 'z') return 0;
  if (byte >= '0' && byte <= '9') return 1;
  return byte > ' ' && byte < 0x7F ? 2 : 3;
}

}  // namespace

// The search is bounded. Giving up masks a token that may have been fine, but makes no dead end:
// the path that was found for the previous token is still there to be found again.
bool Search::avoids_repeat(const Config& config) {
  const Checkpoint checkpoint(output_);
  return descend(config, 2048 + size_t{16} * output_.size());
}

std::optional<std::vector<Piece>> Search::finish(std::span<const Config> configs,
                                                 const Vocabulary& vocabulary,
                                                 std::span<const Token> stops) {
  vocabulary_ = &vocabulary;
  stops_ = stops;
  for (const Token stop : stops) {
    if (vocabulary.text(stop).size() == 1) stop_bytes_ |= ByteSet(vocabulary.text(stop));
  }
  Configs starts(configs.begin(), configs.end());
  std::ranges::stable_sort(starts, {}, [&](const Config& config) { return cost_of(config); });
  for (const Config& start : starts) {
    const Checkpoint checkpoint(output_);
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

Cost Search::cost_of(const Config& config) {
  if (config.between()) return parser_.cost(config.stack);
  if (config.in_lexeme()) {
    const uint32_t least = stepper_.window(config).after(config.used).least;
    return plus(lexer_.length(config.state, least) + 1, parser_.cost(config.stack));
  }
  Cost best = kNever;
  for (const auto& literal : literals_of(config, parser_.expand(config.stack))) {
    best = std::min(best, plus(literal.text.size() - config.used, parser_.cost_after(literal)));
  }
  return best;
}

// On success `levels_` holds the path.
bool Search::descend(const Config& origin, size_t steps_left) {
  levels_.clear();
  options_.clear();
  if (origin.between() && parser_.expand(origin.stack).accepting) return true;
  for (push({0, origin}); !levels_.empty() && steps_left > 0; --steps_left) {
    budget_.spend(16);
    Level& level = levels_.back();
    const Config from = level.taken.next;
    output_.truncate(level.output_size);
    Level& start = scope_of(level);
    const uint32_t detours = scope_in(level).detours;
    if (level.next == options_.size() && !level.listed && !from.in_lexeme()) {
      level.listed = true;
      list_terminals(from, false);
    } else if (level.next == options_.size() && !level.listed) {
      // Where the lexeme could have ended, any other byte is a detour.
      const bool closes = level.next > level.first &&
                          lexer_[options_[level.first].next.state].phase == Lexer::kClosed;
      if ((closes || stepper_.may_end(from)) && detours == start.allowance) {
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
    Option option = options_[level.next++];
    if (option.literal != nullptr) option.next.stack = parser_.after(*option.literal);
    if (detours + option.detour > start.allowance) {
      start.cut_short = true;
      continue;
    }
    if (vocabulary_ != nullptr && goes_in_circle(option.next)) continue;
    budget_.spend(4 * option.text.size());
    output_.append(option.text);
    bool blocked = false;
    if (arrived(option, from, blocked)) return levels_.push_back({option, 0, 0, 0}), true;
    if (!blocked) push(option);
  }
  return false;
}

// Costs ignore guards. Where a guard bars the cheapest way, the next cheapest may be a loop.
bool Search::goes_in_circle(const Config& config) const {
  // An item that must be new may need a loop.
  if (!config.between() || uniqueness_.is_in_item(config.stack)) return false;
  const auto recent = std::span(levels_).last(std::min<size_t>(levels_.size(), 64));
  return std::ranges::any_of(recent, [&](const Level& level) {
    return level.taken.next.between() && level.taken.next.stack == config.stack;
  });
}

bool Search::arrived(const Option& option, const Config& from, bool& blocked) {
  const Config& to = option.next;
  const bool checks_item = !from.in_lexeme() && to.in_lexeme() && stepper_.role(to).checks_item;
  const bool checks_string = from.in_lexeme() && !to.in_lexeme() && stepper_.role(from).distinct;
  blocked = (checks_item && uniqueness_.bars_start(to.terminal, output_)) ||
            (checks_string && uniqueness_.bars_end(from, {}, true, output_));
  const std::optional<bool> is_unused = uniqueness_.has_unused_number(to, output_);
  if ((blocked |= is_unused == false)) return false;
  if (to.between() && parser_.expand(to.stack).accepting) return true;
  if (vocabulary_ != nullptr) return false;
  if (is_unused == true) return true;
  if ((checks_item || checks_string) && !uniqueness_.decides_item(to.stack)) return true;
  return !uniqueness_.may_dead_end(to) || (!to.in_lexeme() && uniqueness_.can_be_new(to, output_));
}

void Search::push(const Option& option) {
  const Config& config = option.next;
  // Unless a text must be new, no other spelling of it leads any further.
  const bool one_way = config.in_lexeme() && lexer_[config.state].syntax == Lexer::kText &&
                       !stepper_.role(config).distinct;
  const Scope own{levels_.size()};
  Level level{option, output_.size(), options_.size(), options_.size(), one_way, own, own};
  if (!levels_.empty()) {
    const Level& last = levels_.back();
    const bool is_byte = last.taken.next.in_lexeme();
    if (is_byte && config.in_lexeme())
      level.lexeme = {last.lexeme.start, last.lexeme.detours + option.detour};
    if (uniqueness_.is_in_item(config.stack))
      level.item = {last.item.start, last.item.detours + (option.detour && !is_byte)};
  }
  levels_.push_back(level);
  if (!config.in_lexeme()) return list_terminals(config, true);
  if (!stepper_.may_end(config)) return list_bytes(config, true);
  options_.push_back({0, {config.stack}});
}

// Lists the best terminal, or all the others.
void Search::list_terminals(const Config& config, bool best) {
  const size_t first = options_.size();
  const Expansion& expansion = parser_.expand(config.stack);
  const auto add = [&](Cost own, Cost after, Option option) {
    budget_.spend(2);
    option.cost = plus(own, after);
    offer(option, first, best);
  };
  for (const auto& literal : literals_of(config, expansion)) {
    const std::string_view text = literal.text.substr(config.used);
    add(text.size(), parser_.cost_after(literal),
        {0, {literal.next}, text, kNone, false, &literal});
  }
  if (config.between()) {
    for (const Expansion::Lexeme& lexeme : expansion.lexemes) {
      // One that may be empty has been stepped over as well, and that is the better way.
      const Cost own = std::max<Cost>(program_.costs[program_.terminals[lexeme.terminal].node], 1);
      add(own, parser_.cost(lexeme.next), {0, stepper_.enter(lexeme, output_)});
    }
    for (const Expansion::Tokens& way : expansion.tokens) {
      const Token token = vocabulary_ ? way.set->example(*vocabulary_, stops_) : kNone;
      if (token != kNone) add(1, parser_.cost(way.next), {0, {way.next}, {}, token});
    }
  }
  if (best || options_.size() == first) return;
  std::ranges::stable_sort(std::span(options_).subspan(first), {}, &Option::cost);
  options_.erase(options_.begin() + first);
  for (Option& option : std::span(options_).subspan(first)) {
    option.detour = option.next.in_lexeme() && stepper_.role(option.next).separator &&
                    uniqueness_.is_in_item(option.next.stack);
  }
}

// With `best`, the options from `first` on are kept to the cheapest one.
void Search::offer(const Option& option, size_t first, bool best) {
  if (!best || options_.size() == first) {
    options_.push_back(option);
  } else if (option.cost < options_.back().cost) {
    options_.back() = option;
  }
}

// Lists the best byte, or all but the one that was listed as the best.
void Search::list_bytes(const Config& config, bool best) {
  const size_t first = options_.size();
  const std::string_view tried = best ? "" : options_[levels_.back().first].text;
  ByteSet possible = lexer_.next_bytes(config.state);
  const Lexer::State& state = lexer_[config.state];
  if (best && state.syntax != Lexer::kText && state.phase == Lexer::kBetweenChars &&
      possible.has('"') && config.used >= stepper_.window(config).least) {
    possible = ByteSet("\"");
  }
  const auto distance = [&](const Config& at) {
    return lexer_.distance(at.state, stepper_.window(at).after(at.used).least);
  };
  const Cost here = distance(config);
  const bool in_number = state.syntax == Lexer::kNumber;
  // No byte beats an `a` that brings the end a whole character nearer.
  if (Config next = config; best && !in_number && possible.has('a') && !stop_bytes_.has('a') &&
                            stepper_.step(next, 'a') && distance(next) + 2 <= here &&
                            state.phase == Lexer::kBetweenChars) {
    possible = ByteSet("a");
  }
  possible.for_each([&](uint8_t byte) {
    Config next = config;
    const std::string_view text(&kBytes[byte], 1);
    budget_.spend(2);
    if (text == tried || !stepper_.step(next, byte)) return;
    const Cost there = distance(next), rank = in_number ? (byte > '9') : filler_rank(byte);
    const bool same_char = state.phase == Lexer::kInChar && state.pending[0] != '\\' && !in_number;
    const Option option{8 * there + 4 * stop_bytes_.has(byte) + rank, next, text, kNone,
                        !best && !same_char && (there >= here || state.pending[0] == '\\')};
    offer(option, first, best);
  });
  if (!best) std::ranges::stable_sort(std::span(options_).subspan(first), {}, &Option::cost);
}

}  // namespace maskwright
