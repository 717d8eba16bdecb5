// Expanding the stacks that are left after a `Guarded` terminal: see program/nodes.py.
//
// Such a stack has the guard's frame on top. Its expansion is that of the stack below, without the
// texts that the guard forbids. Masks and steps therefore need to know nothing of guards.
#include "parser/parser.hpp"

namespace maskwright {

void Parser::expand_guarded() {
  std::ranges::sort(guarded_);
  for (size_t i = 0; i < guarded_.size();) {
    const NodeId guard(guarded_[i].first);
    const size_t lexemes = lexemes_.size(), literals = literals_.size();
    const bool was_accepting = std::exchange(accepting_, false);
    resumed_.clear();
    for (; i < guarded_.size() && guarded_[i].first == guard; ++i) resume(guarded_[i].second);
    run_and_predict();

    const StateId allowed = start_of(guard);
    accepting_ = was_accepting || (accepting_ && lexer_[allowed].accepting);
    const auto is_forbidden = [&](const Link& link) {
      return !lexer_.matches(allowed, program_.literals[link.first]);
    };
    literals_.erase(std::remove_if(literals_.begin() + literals, literals_.end(), is_forbidden),
                    literals_.end());
    const auto is_narrowed = [&](const Link& link) {
      const TerminalId terminal(link.first);
      const NodeId node = program_.terminals[terminal].node;
      if (program_.nodes[node].kind != Node::kText) return false;
      const StateId whole = start_of(node), start = lexer_.narrowed(whole, allowed);
      if (start != whole && start != Lexer::kDead)
        narrowed_.push_back({terminal, start, link.second});
      return start != whole;
    };
    lexemes_.erase(std::remove_if(lexemes_.begin() + lexemes, lexemes_.end(), is_narrowed),
                   lexemes_.end());
  }
}

}  // namespace maskwright
