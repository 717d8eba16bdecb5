// The tables of a Lark grammar: an LALR automaton, and what its lexer can read in each state.
//
// lalr/ makes them when the grammar is lowered, and they travel in the program's `Lr` node.
//
// The lexer is solved ahead of time. A terminal's texts are split into *pieces* by what they demand
// of the text after them, which is their *guard*: after the number `1`, no digit and no `.5`. A
// *row* lists all that can be read under one guard in one context, and so the guard itself needs no
// language at run time. It is only the number under which the next row is found.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "base/flat_map.hpp"
#include "base/types.hpp"

namespace maskwright {

struct LrTable {
  static constexpr Id kEnd = 0;  // The terminal for the end of the text.
  static constexpr Id kNoGuard = 0, kStartGuard = 1;
  static constexpr Id kAccept = UINT32_MAX - 1;  // As a rule: the whole grammar.
  static constexpr uint32_t kTabWidth = 8;

  // What an offer does to the indentation, or needs of it.
  enum Effect : uint32_t {
    kNoEffect,
    kOpens,  // A bracket.
    kCloses,
    kLineEnd,     // The newline terminal up to its last "\n", outside brackets.
    kInBrackets,  // All of it, as ignored text inside brackets.
    kSpace,       // The blanks after a kLineEnd, one at a time.
    kTab,
    kIndent,  // These two come before those blanks, and decide how many there must be.
    kDedent,
    kFinal,  // Only the end of the text, or more of these, can follow.
  };

  struct Move {
    Id symbol, state;  // Terminals come before rules.
  };
  struct Reduction {
    Id rule, length;
    Id lookaheads,
        lost;  // Sets of terminals. The latter are those of them that it lost in conflicts.
  };
  struct State {
    Id context;               // The set of terminals that it has an action for.
    std::vector<Move> moves;  // Sorted.
    std::vector<Reduction> reductions;
  };
  struct Offer {
    Id terminal;  // kNone for ignored text.
    Id part;      // Which part of the node has its texts. kNone if it takes no text.
    Id guard;
    Effect effect;
  };
  struct Row {
    Id guard, context;
    Id offers;  // A set.
  };

  uint32_t terminals = 0;
  uint32_t shortest = 0;  // The length of the shortest text, other than the empty one.
  uint32_t is_whole = 0;  // Whether the output ends with this grammar.
  // Whether the top state always tells if a shift can be completed. If not, the whole stack does.
  uint32_t is_local = 1;
  std::vector<State> states;
  std::vector<std::vector<Id>> sets;  // Each is sorted.
  std::vector<Offer> offers;
  std::vector<Row> rows;       // Sorted.
  std::vector<Key<3>> barred;  // Sorted. A state, a terminal and a guard that lead to a dead end.

  size_t bytes = 0;  // As it was unpacked.

  // These return kNone if there is none.
  Id move(Id state, Id symbol) const {
    const auto& moves = states[state].moves;
    const auto found = std::ranges::lower_bound(moves, symbol, {}, &Move::symbol);
    return found != moves.end() && found->symbol == symbol ? found->state : Id{kNone};
  }
  Id row(Id guard, Id context) const {
    const auto key = [](const Row& row) { return std::pair(row.guard, row.context); };
    const auto found = std::ranges::lower_bound(rows, std::pair(guard, context), {}, key);
    return found != rows.end() && key(*found) == std::pair(guard, context)
               ? static_cast<Id>(found - rows.begin())
               : Id{kNone};
  }
  Id start_row() const { return row(kStartGuard, states[0].context); }

  std::vector<uint32_t> pack();
  // Checks every index. The node has this many parts.
  static LrTable unpack(std::string_view bytes, size_t parts);
};

}  // namespace maskwright
