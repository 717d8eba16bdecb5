// What the parser asks of the lexer to apply a guard: see parser/guards.cpp.
#include "lexer/lexer.hpp"

namespace maskwright {

bool Lexer::matches(StateId state, std::string_view text) {
  for (const char byte : text) {
    if (state == kDead) return false;
    const State& at = (*this)[state];
    if (at.phase == kBetweenChars && TermId(at.term) == texts_.anything()) return true;
    budget_.spend(1);
    state = step(state, static_cast<uint8_t>(byte));
  }
  return (*this)[state].accepting;
}

StateId Lexer::narrowed(StateId start, StateId allowed) {
  if (start == kDead || allowed == kDead) return kDead;
  return narrowed_.get({start, allowed}, [&] {
    const TermId own((*this)[start].term), other((*this)[allowed].term);
    // Mostly the first character settles it. Then the state is kept, and with it its masks.
    const auto passes = [&](const Move& move) {
      const auto found = texts_.moves(other, move.chars);
      return found.size() == 1 && found[0].target == texts_.anything() &&
             found[0].chars.low <= move.chars.low && found[0].chars.high >= move.chars.high;
    };
    if (!(*this)[start].accepting && std::ranges::all_of(texts_.moves(own), passes)) return start;
    return between(kText, texts_.non_empty_in_both(own, other));
  });
}

}  // namespace maskwright
