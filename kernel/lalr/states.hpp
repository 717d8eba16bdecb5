// The LALR(1) automaton of a grammar, as Lark builds it.
#pragma once

#include "parser/lr_table.hpp"

namespace maskwright {

struct Production {
  Id rule;
  int64_t priority;
  std::vector<Id> symbols;
};

// Symbols below `terminals` are terminals, and the first of the others is the start rule.
struct Bnf {
  Id terminals, symbols;
  std::vector<Production> productions;

  // For each symbol, whether it derives a text that has only terminals that are `given`.
  std::vector<bool> derivable(std::vector<bool> given) const;
};

// A table with states only. Every action of a conflict is in it.
LrTable lalr_states(const Bnf& bnf, Budget& budget, std::vector<std::vector<int64_t>>& priorities);

// Leaves one action for each lookahead: a shift, or else the reduction with the highest priority.
// False, with the table unchanged, if two reductions tie, which is where Lark refuses a grammar.
bool resolve_conflicts(LrTable& table, const std::vector<std::vector<int64_t>>& priorities);

}  // namespace maskwright
