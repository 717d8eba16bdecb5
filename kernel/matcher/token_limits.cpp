// Texts that may take only so many tokens: `TokenLimited` in program/nodes.py.
//
// Such a text has no bound on its characters, so its configs count tokens in `used`. A config that
// is left may take one more token, and so masks need to know nothing of the limit.
#include "matcher/stepper.hpp"

namespace maskwright {

void Stepper::count_token() {
  next_.clear();
  for (Config config : now_) {
    const Node* node = config.in_lexeme() ? &program_.nodes[role(config).node] : nullptr;
    if (node != nullptr && node->most_tokens != kUnbounded) {
      config.used = std::min(config.used + 1, node->most_tokens);
      const auto& state = lexer_[config.state];
      const bool may_end = state.accepting || (node->cut && state.phase == Lexer::kBetweenChars);
      if (may_end && config.used == node->most_tokens) config = {config.stack};
    }
    next_.push_back(config);
  }
  merge();
  now_.swap(next_);
}

}  // namespace maskwright
