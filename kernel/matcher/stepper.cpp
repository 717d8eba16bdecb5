#include "matcher/stepper.hpp"

#include "matcher/search.hpp"

namespace maskwright {

std::span<const Config> Stepper::take(std::span<const Config> from, Token token, Output& output) {
  const std::string_view text = vocabulary_.text(token);
  take(text.empty() ? from.first(0) : from, text, output);
  if (program_.limits_tokens) count_token();
  if (program_.token_sets.empty()) return now_;
  next_ = now_;
  for (const Config& config : from) {
    if (!config.between()) continue;
    for (const Expansion::Tokens& way : parser_.expand(config.stack).tokens) {
      if (way.set->has(token, vocabulary_)) next_.push_back({way.next});
    }
  }
  merge();
  now_.swap(next_);
  return now_;
}

std::span<const Config> Stepper::take(std::span<const Config> from, std::string_view bytes,
                                      Output& output) {
  read(from, bytes, output);
  std::erase_if(now_, [&](const Config& config) { return !can_complete(config, output); });
  return now_;
}

bool Stepper::allows(std::span<const Config> from, Token token, Output& output) {
  if (!program_.token_sets.empty()) {
    const Checkpoint checkpoint(output);
    return !take(from, token, output).empty();
  }
  const auto is_safe = [&](const Config& config) { return !uniqueness_.may_dead_end(config); };
  const auto completes = [&](const Config& config) { return can_complete(config, output); };
  return std::ranges::any_of(from, [&](const Config& config) {
    const Checkpoint checkpoint(output);
    read({&config, 1}, vocabulary_.text(token), output);
    return std::ranges::any_of(now_, is_safe) || std::ranges::any_of(now_, completes);
  });
}

bool Stepper::can_complete(const Config& config, Output& output) {
  if (!uniqueness_.may_dead_end(config)) return true;
  if (const auto known = uniqueness_.can_complete(config, output)) return *known;
  std::optional<bool>* const verdict = uniqueness_.remembered_search(config, output);
  if (verdict == nullptr) return Search(*this, output).avoids_repeat(config);
  if (!*verdict) *verdict = Search(*this, output).avoids_repeat(config);
  return **verdict;
}

std::span<const Config> Stepper::read(std::span<const Config> from, std::string_view bytes,
                                      Output& output) {
  now_.assign(from.begin(), from.end());
  for (size_t at = 0; at < bytes.size() && !now_.empty(); ++at) {
    if (now_.size() == 1 && now_[0].in_lexeme()) {  // Most bytes are in the middle of a string.
      const size_t start = at;
      for (Config next = now_[0];
           at < bytes.size() && step(next, bytes[at]) && !lexer_[next.state].accepting; ++at) {
        now_[0] = next;
      }
      output.append(bytes.substr(start, at - start));
      if (at == bytes.size()) break;
    }
    step_all(bytes[at], output);
  }
  return now_;
}

void Stepper::step_all(uint8_t byte, Output& output) {
  next_.clear();
  for (const Config& config : now_) {
    if (config.in_lexeme()) {
      step_lexeme(config, byte, output);
      continue;
    }
    const Expansion& expansion = parser_.expand(config.stack);
    step_literals(config, expansion, byte);
    if (!config.between()) continue;
    for (const Expansion::Lexeme& lexeme : expansion.lexemes) {
      if (!lexer_.next_bytes(lexeme.start).has(byte)) continue;
      if (bars_repeats_ && uniqueness_.bars_start(lexeme.terminal, output)) continue;
      step_lexeme(enter(lexeme, output), byte, output);
    }
  }
  output.append(static_cast<char>(byte));
  merge();
  now_.swap(next_);
}

Config Stepper::enter(const Expansion::Lexeme& lexeme, const Output& output) const {
  const bool compared = uniqueness_.is_compared(lexeme);
  return {lexeme.next, lexeme.terminal, lexeme.start, 0, compared ? output.size() : 0};
}

bool Stepper::step(Config& config, uint8_t byte) {
  const StateId next = lexer_.step(config.state, byte);
  if (next == Lexer::kDead) return false;
  const Window bounds = window(config);
  if (bounds.bounded() ? config.used != kUnbounded : config.used < bounds.least) {
    config.used += lexer_.counts(config.state, next);
    if (!lexer_.fits(next, bounds, config.used)) return false;
  }
  config.state = next;
  return true;
}

// Where the lexeme may end and may also go on, both configurations are kept.
void Stepper::step_lexeme(Config config, uint8_t byte, Output& output) {
  if (!step(config, byte)) return;
  if (!lexer_[config.state].final) next_.push_back(config);
  const auto unwritten = static_cast<char>(byte);
  const bool ends = may_end(config);
  if (!(bars_repeats_ && uniqueness_.bars_end(config, {&unwritten, 1}, ends, output)) && ends) {
    next_.push_back({config.stack});
  }
}

void Stepper::step_literals(const Config& config, const Expansion& expansion, uint8_t byte) {
  Literals left = narrow(literals_of(config, expansion), config.used, byte);
  if (!left.empty() && left[0].text.size() == config.used + 1) {
    next_.push_back({parser_.after(left[0])});
    left = left.subspan(1);
  }
  if (left.empty()) return;
  next_.push_back({.stack = config.stack,
                   .used = config.used + 1,
                   .first_literal = static_cast<uint32_t>(left.data() - expansion.literals.data()),
                   .literal_count = static_cast<uint32_t>(left.size())});
}

// Configurations that differ only in what follows their lexeme become one.
void Stepper::merge() {
  if (next_.size() < 2) return;
  const auto place = [](const Config& config) {
    const bool in_literal = !config.in_lexeme() && !config.between();
    return std::tuple(config.terminal, config.state, config.start, config.used,
                      config.first_literal, in_literal ? config.stack : StackId());
  };
  if (next_.size() == 2 && next_[0].terminal != next_[1].terminal) return;
  budget_.spend(2 * next_.size());
  std::ranges::sort(next_, {}, place);
  size_t kept = 0;
  for (size_t i = 0; i < next_.size();) {
    Config first = next_[i];
    stacks_.clear();
    for (; i < next_.size() && place(next_[i]) == place(first); ++i)
      stacks_.push_back(next_[i].stack);
    if (first.in_lexeme() || first.between()) first.stack = parser_.unite(stacks_);
    if (kept == 0 || !takes_all_of(next_[kept - 1], first)) next_[kept++] = first;
  }
  next_.resize(kept);
}

// In `(.{1,200})+`, a round may have started at each of the last 200 characters. The newest start
// leaves the most room, so the others add nothing.
bool Stepper::takes_all_of(const Config& shorter, const Config& longer) {
  if (!longer.in_lexeme() || shorter.terminal != longer.terminal || shorter.state != longer.state ||
      shorter.start != longer.start || !window(shorter).bounded() ||
      shorter.used < window(shorter).least) {
    return false;
  }
  if (longer.used == kUnbounded) return false;
  return shorter.stack == longer.stack ||
         parser_.unite(std::array{shorter.stack, longer.stack}) == shorter.stack;
}

bool Stepper::accepting(std::span<const Config> configs) {
  return std::ranges::any_of(configs, [&](const Config& config) {
    return config.between() && parser_.expand(config.stack).accepting;
  });
}

ByteSet Stepper::next_bytes(std::span<const Config> configs) {
  ByteSet bytes;
  for (const Config& config : configs) {
    if (config.in_lexeme()) {
      bytes |= lexer_.next_bytes(config.state);
    } else if (const Expansion& expansion = parser_.expand(config.stack); config.between()) {
      bytes |= expansion.first;
    } else {
      bytes |= bytes_at(literals_of(config, expansion), config.used);
    }
  }
  return bytes;
}

std::vector<const TokenSet*> Stepper::token_sets(std::span<const Config> configs) {
  std::vector<const TokenSet*> sets;
  for (const Config& config : configs) {
    if (!config.between()) continue;
    for (const Expansion::Tokens& way : parser_.expand(config.stack).tokens)
      sets.push_back(way.set);
  }
  return sets;
}

}  // namespace maskwright
