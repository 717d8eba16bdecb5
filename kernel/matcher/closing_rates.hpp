// What a program says about the length of any output's closing run, in bytes: see closing.cpp.
#pragma once

#include "parser/program.hpp"

namespace maskwright {

// Each is kNever where nothing can be promised.
struct ClosingRates {
  ClosingRates(const Program& program, const Vocabulary& vocabulary, Lexer& lexer, Budget& budget);

  // What `Search` writes for one unit of a stack's cost.
  Cost per_cost = 1;
  // What one token can add to the cost, by starting something optional or a dearer alternative.
  Cost per_token = 0;
  // Only where keys or items must differ: how many of them a closing run can have to write, and by
  // how much the next longer value of one can exceed the last.
  std::optional<Cost> distinct_entries;
  Cost step = 0;
};

}  // namespace maskwright
