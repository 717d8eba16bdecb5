// Whether an item of a tight array can still get a value that no earlier item can have used up.
//
// While it can, nothing in it needs checking. A "no" may be wrong, and then only costs time.
#include "parser/parser.hpp"

namespace maskwright {
namespace {

constexpr size_t kMostExplored = 256;

}  // namespace

// Breadth first, along the ways that no earlier key or item can bar.
bool Parser::has_room(RestId id) {
  if (const auto known = rests_[id].has_room) return *known;
  std::vector<RestId> reached{id};
  const auto reach = [&](RestId next) {
    if (item_depth(next) == 0 || reached.size() == kMostExplored) return;
    budget_.spend(1 + reached.size() / 32);
    if (std::ranges::find(reached, next) == reached.end()) reached.push_back(next);
  };
  bool found = false;
  for (size_t i = 0; i < reached.size() && !found; ++i) {
    found = rests_[reached[i]].has_room.value_or(false) || is_endless(rests_[reached[i]].frame);
    const Expansion& expansion = expand(reached[i]);
    for (const Expansion::Lexeme& lexeme : expansion.lexemes) {
      const Terminal& role = program_.terminals[lexeme.terminal];
      found = found || is_plenty(lexeme);
      if (!role.checks && !role.scarce) reach(lexeme.next);
    }
    for (const Expansion::Literal& literal : expansion.literals) reach(literal.next);
  }
  return *(rests_[id].has_room = found);
}

// Whether an item is due in an array that takes any number of them.
bool Parser::is_endless(const Frame& frame) const {
  if (frame.stage != kEntry || program_.nodes[frame.node].kind != Node::kArray) return false;
  const ArrayRule& rule = program_.arrays[program_.nodes[frame.node].detail];
  const bool in_last_slot = progresses_[frame.progress].count + 1 >= rule.slots.size();
  return in_last_slot && !rule.capacity && !rule.count.bounded() && rule.counters.empty();
}

bool Parser::is_plenty(const Expansion::Lexeme& lexeme) {
  const Id node = program_.terminals[lexeme.terminal].node;
  return plenty_.get(
      {node}, [&] { return lexer_.starts_plenty(lexeme.start, program_.nodes[node].count); });
}

}  // namespace maskwright
