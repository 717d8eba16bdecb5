// Finds the shifts after which the text can never be completed.
#pragma once

#include "parser/lr_exits.hpp"

namespace maskwright {

// Sets the table's `barred` and `is_local`, and returns for each state whether an output can pass
// through it. `guards` is as in `Rows`, and `reached` has the states that a prefix can get to.
std::vector<bool> bar_dead_ends(LrTable& table, LrExits& exits, const std::vector<bool>& reached,
                                std::span<const std::vector<Id>> guards, Budget& budget);

}  // namespace maskwright
