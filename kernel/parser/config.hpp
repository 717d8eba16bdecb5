// A configuration of the pushdown automaton: a position in a terminal, and the stack that follows.
//
// A matcher's state is the list of all configurations that the output so far can be in. There is
// more than one where the grammar is ambiguous, or where a terminal may end but may also go on.
#pragma once

#include "parser/parser.hpp"

namespace maskwright {

// It is in a lexeme (a text, string or number), in a literal, or between two terminals.
struct Config {
  // In a lexeme, what follows it. Otherwise, the stack whose expansion has the next terminals.
  StackId stack;
  TerminalId terminal = kNone;  // The lexeme, if it is in one.
  StateId state{};              // In a lexeme.
  // In a lexeme, its characters so far, if its length is bounded. In a literal, its bytes so far.
  // kUnbounded stands for enough, and too few to matter: see matcher/config_automaton.hpp.
  uint32_t used = 0;
  // In a lexeme that may have to be compared with earlier ones: where in the output it starts.
  uint32_t start = 0;
  // In a literal: the range of the expansion's literals that still match.
  uint32_t first_literal = 0, literal_count = 0;

  bool in_lexeme() const { return terminal != kNone; }
  bool between() const { return terminal == kNone && used == 0; }
  // Of all but `start`.
  Digest digest() const {
    return Digest{}.with(stack, terminal).with(state, used).with(first_literal, literal_count);
  }
};

using Configs = std::vector<Config>;
using Literals = std::span<const Expansion::Literal>;

// The literals that a configuration outside a lexeme can still become. All of them are longer than
// `used`.
inline Literals literals_of(const Config& config, const Expansion& expansion) {
  return config.between() ? expansion.literals
                          : expansion.literals.subspan(config.first_literal, config.literal_count);
}

// The literals with this byte at `depth`. All must be longer than that, and agree up to there.
inline Literals narrow(Literals literals, uint32_t depth, uint8_t byte) {
  const auto byte_of = [&](const Expansion::Literal& literal) -> uint8_t {
    return literal.text[depth];
  };
  if (literals.size() == 1) return literals.first(byte_of(literals[0]) == byte);
  const auto found = std::ranges::equal_range(literals, byte, {}, byte_of);
  return {found.begin(), found.end()};
}

// The bytes that those literals have at `depth`.
inline ByteSet bytes_at(Literals literals, uint32_t depth) {
  ByteSet bytes;
  while (!literals.empty()) {
    bytes.add(literals[0].text[depth]);
    literals = literals.subspan(narrow(literals, depth, literals[0].text[depth]).size());
  }
  return bytes;
}

}  // namespace maskwright
