#include "matcher/stepper.hpp"

#include "matcher/search.hpp"
#include "matcher/values.hpp"

namespace maskwright {

std::span<const Reading> Stepper::take(std::span<const Reading> from, Token token, Output& output) {
  const std::string_view text = vocabulary_.text(token);
  take(text.empty() ? from.first(0) : from, text, output);
  if (program_.token_sets.empty()) return now_;
  next_ = now_;
  for (const Reading& reading : from) {
    if (!reading.between()) continue;
    for (const Expansion::Tokens& way : parser_.expand(reading.rest).tokens) {
      if (way.set->has(token, vocabulary_)) next_.push_back({way.next});
    }
  }
  merge();
  now_.swap(next_);
  return now_;
}

std::span<const Reading> Stepper::take(std::span<const Reading> from, std::string_view bytes,
                                       Output& output) {
  read(from, bytes, output);
  std::erase_if(now_, [&](const Reading& reading) { return !can_complete(reading, output); });
  return now_;
}

bool Stepper::allows(std::span<const Reading> from, Token token, Output& output) {
  if (!program_.token_sets.empty()) {
    const Trial trial(output);
    return !take(from, token, output).empty();
  }
  const auto is_safe = [&](const Reading& reading) { return !risky(reading); };
  const auto escapes = [&](const Reading& reading) { return can_complete(reading, output); };
  return std::ranges::any_of(from, [&](const Reading& reading) {
    const Trial trial(output);
    read({&reading, 1}, vocabulary_.text(token), output);
    return std::ranges::any_of(now_, is_safe) || std::ranges::any_of(now_, escapes);
  });
}

bool Stepper::can_complete(const Reading& reading, Output& output) {
  if (!risky(reading)) return true;
  if (reading.in_lexeme() && !window(reading).bounded() && lexer_.has_plenty(reading.state))
    return true;
  return can_be_new(reading, output) ||
         Search(*this, program_, lexer_, parser_, budget_, output).escapes(reading);
}

void Stepper::read(std::span<const Reading> from, std::string_view bytes, Output& output) {
  now_.assign(from.begin(), from.end());
  for (size_t at = 0; at < bytes.size() && !now_.empty(); ++at) {
    if (now_.size() == 1 && now_[0].in_lexeme()) {  // Most bytes are in the middle of a string.
      const size_t start = at;
      for (Reading next = now_[0];
           at < bytes.size() && step(next, bytes[at]) && !lexer_[next.state].accepting; ++at) {
        now_[0] = next;
      }
      output.append(bytes.substr(start, at - start));
      if (at == bytes.size()) break;
    }
    step_all(bytes[at], output);
  }
}

void Stepper::step_all(uint8_t byte, Output& output) {
  next_.clear();
  std::optional<bool> repeated;
  for (const Reading& reading : now_) {
    if (reading.in_lexeme()) {
      step_lexeme(reading, byte, output);
      continue;
    }
    const Expansion& expansion = parser_.expand(reading.rest);
    step_literals(reading, expansion, byte);
    if (!reading.between()) continue;
    for (const Expansion::Lexeme& lexeme : expansion.lexemes) {
      if (!lexer_.next_bytes(lexeme.start).has(byte)) continue;
      if (program_.terminals[lexeme.terminal].checks) {
        if (!repeated) repeated = output.repeats_item();
        if (*repeated) continue;
      }
      step_lexeme(enter(lexeme, output), byte, output);
    }
  }
  output.append(static_cast<char>(byte));
  merge();
  now_.swap(next_);
}

Reading Stepper::enter(const Expansion::Lexeme& lexeme, const Output& output) const {
  const bool compared =
      program_.terminals[lexeme.terminal].distinct || parser_.ends_item(lexeme.next) ||
      (parser_.item_depth(lexeme.next) > 0 && !program_.terminals[lexeme.terminal].punctuation);
  return {lexeme.next, lexeme.terminal, lexeme.start, 0, compared ? output.size() : 0};
}

bool Stepper::step(Reading& reading, uint8_t byte) {
  const StateId next = lexer_.step(reading.state, byte);
  if (next == Lexer::kDead) return false;
  const Window bounds = window(reading);
  if (bounds.bounded() || reading.used < bounds.least) {
    reading.used += lexer_.counts(reading.state, next);
    if (!lexer_.fits(next, bounds, reading.used)) return false;
  }
  reading.state = next;
  return true;
}

// Where the lexeme may end and may also go on, both readings are kept.
void Stepper::step_lexeme(Reading reading, uint8_t byte, Output& output) {
  if (!step(reading, byte)) return;
  if (!lexer_[reading.state].final) next_.push_back(reading);
  if (may_end(reading) && !(role(reading).distinct && repeats(reading, output))) {
    next_.push_back({reading.rest});
  }
}

bool Stepper::repeats(const Reading& reading, Output& output) const {
  const std::string key = canonical(output.text().substr(reading.mark));
  const std::string_view name = std::string_view(key).substr(1);
  return std::ranges::binary_search(program_.names_for(role(reading)), name) ||
         output.before(reading.mark).contains(key);
}

bool Stepper::can_be_new(const Reading& reading, Output& output) {
  if (reading.in_lexeme()) return is_novel(reading, output);
  if (parser_.item_depth(reading.rest) == 0) return has_unused_literal(reading, output);
  return reading.between() && !parser_.is_cramped(reading.rest);
}

// Whether the reading is in a string that can no longer become one of those that it must avoid.
bool Stepper::is_novel(const Reading& reading, Output& output) const {
  if (program_.nodes[role(reading).node].kind != Node::kString) return false;
  std::string_view written = output.text().substr(reading.mark);
  std::string key = "\"";
  read_string(written, key);
  const auto names = program_.names_for(role(reading));
  const auto name = std::ranges::lower_bound(names, std::string_view(key).substr(1));
  if (name != names.end() && name->starts_with(std::string_view(key).substr(1))) return false;
  if (any_starts_with(output.before(reading.mark), key)) return false;
  key[0] = kInner;
  const auto is_known = [&](const Entries* entries) { return any_starts_with(*entries, key); };
  return std::ranges::none_of(output.around(reading.mark, parser_.item_depth(reading.rest)),
                              is_known);
}

// Whether the reading can become more literal strings than its container has that start alike.
bool Stepper::has_unused_literal(const Reading& reading, Output& output) {
  Literals strings = literals_of(reading, parser_.expand(reading.rest));
  if (reading.between()) strings = narrow(strings, 0, '"');
  if (strings.empty() || strings[0].text[0] != '"') return false;
  const Entries& entries = output.before(output.size() - reading.used);
  if (strings.size() > entries.size()) return true;
  std::string_view written = strings[0].text.substr(0, std::max(reading.used, 1u));
  std::string key = "\"";
  read_string(written, key);
  auto entry = entries.lower_bound(key);
  budget_.spend(strings.size());
  return std::ranges::any_of(strings, [&](const Expansion::Literal&) {
    return entry == entries.end() || !entry++->starts_with(key);
  });
}

void Stepper::step_literals(const Reading& reading, const Expansion& expansion, uint8_t byte) {
  Literals left = narrow(literals_of(reading, expansion), reading.used, byte);
  if (!left.empty() && left[0].text.size() == reading.used + 1) {
    next_.push_back({left[0].next});
    left = left.subspan(1);
  }
  if (left.empty()) return;
  next_.push_back({.rest = reading.rest,
                   .state = static_cast<Id>(left.data() - expansion.literals.data()),
                   .used = reading.used + 1,
                   .mark = static_cast<uint32_t>(left.size())});
}

// Readings that differ only in what follows their lexeme become one.
void Stepper::merge() {
  if (next_.size() < 2) return;
  const auto place = [](const Reading& reading) {
    const bool in_literal = !reading.in_lexeme() && !reading.between();
    return std::tuple(reading.terminal, reading.state, reading.used, reading.mark,
                      in_literal ? reading.rest : 0);
  };
  if (next_.size() == 2 && place(next_[0]) != place(next_[1])) return;
  budget_.spend(2 * next_.size());
  std::ranges::sort(next_, {}, place);
  size_t kept = 0;
  for (size_t i = 0; i < next_.size(); ++kept) {
    Reading first = next_[i];
    rests_.clear();
    for (; i < next_.size() && place(next_[i]) == place(first); ++i)
      rests_.push_back(next_[i].rest);
    if (first.in_lexeme() || first.between()) first.rest = parser_.unite(rests_);
    next_[kept] = first;
  }
  next_.resize(kept);
}

bool Stepper::risky(const Reading& reading) {
  if (!program_.has_risks) return false;
  return reading.in_lexeme() ? parser_.risky(reading.terminal, reading.rest)
                             : parser_.expand(reading.rest).risky;
}

bool Stepper::accepting(std::span<const Reading> readings) {
  return std::ranges::any_of(readings, [&](const Reading& reading) {
    return reading.between() && parser_.expand(reading.rest).accepting;
  });
}

ByteSet Stepper::next_bytes(std::span<const Reading> readings) {
  ByteSet bytes;
  for (const Reading& reading : readings) {
    if (reading.in_lexeme()) {
      bytes |= lexer_.next_bytes(reading.state);
    } else if (const Expansion& expansion = parser_.expand(reading.rest); reading.between()) {
      bytes |= expansion.first;
    } else {
      for (const auto& literal : literals_of(reading, expansion))
        bytes.add(literal.text[reading.used]);
    }
  }
  return bytes;
}

}  // namespace maskwright
