// One way to read the output so far. A matcher's state is the list of all of them.
#pragma once

#include "parser/parser.hpp"

namespace maskwright {

struct Reading {
  RestId rest;          // What follows the lexeme. In a literal, the rest that the literals start.
  Id terminal = kNone;  // kNone in a literal, or between two terminals.
  StateId state = 0;    // In a literal, the first of the expansion's literals that still match.
  uint32_t used = 0;    // Characters, where they matter. In a literal, bytes; zero before it.
  uint32_t mark = 0;    // Where a string starts, if that matters. In a literal, how many match.

  bool in_lexeme() const { return terminal != kNone; }
  bool between() const { return terminal == kNone && used == 0; }
};

using Literals = std::span<const Expansion::Literal>;

// Those that a reading outside a lexeme can still become. All of them are longer than `used`.
inline Literals literals_of(const Reading& reading, const Expansion& expansion) {
  return reading.between() ? expansion.literals
                           : expansion.literals.subspan(reading.state, reading.mark);
}

// Those with this byte at `depth`. They all are longer than that, and agree up to there.
inline Literals narrow(Literals literals, uint32_t depth, uint8_t byte) {
  const auto byte_of = [&](const Expansion::Literal& literal) -> uint8_t {
    return literal.text[depth];
  };
  if (literals.size() == 1) return literals.first(byte_of(literals[0]) == byte);
  const auto found = std::ranges::equal_range(literals, byte, {}, byte_of);
  return {found.begin(), found.end()};
}

}  // namespace maskwright
