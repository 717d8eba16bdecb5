// FOLLOW sets: for each terminal, the bytes that can come right after it anywhere in the program.
//
// A token can go past the end of a lexeme only with such a byte. So a scan (masks/scan.hpp) leaves
// all other tokens out of its exits, and can skip most of the trie where it looks for them.
#pragma once

#include "parser/program.hpp"

namespace maskwright {

// Fills in `Program::firsts`, `Program::follows` and each `Terminal::follow`. `order` has the nodes
// that the root leads to, and `starts` the start state of each text and guard among them, by node.
void find_follow_sets(Program& program, std::span<const NodeId> order,
                      std::span<const StateId> starts, Lexer& lexer, Budget& budget);

}  // namespace maskwright
