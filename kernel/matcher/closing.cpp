// What a matcher tells those who must close the output within a budget of tokens.
#include "base/digest.hpp"
#include "matcher/matcher.hpp"

namespace maskwright {

// Callers allow this many bytes for a character, which is the length of an escape.
constexpr uint32_t kLongestCharacter = 6;

Cost Matcher::closing_cost() {
  if (is_finished()) return 0;
  // The costs know nothing of values that are used up, or of tokens that cannot be written.
  const bool stop_is_text =
      std::ranges::any_of(stops_, [&](Token stop) { return !vocabulary().text(stop).empty(); });
  if (!is_open() || stop_is_text || !vocabulary().is_complete()) return kNever;
  if (constraint_->program().may_dead_end) return kNever;
  try {
    const StepLock hold = lock_step();
    Search search(cache_->stepper, output_);
    Cost least = kNever;
    for (const Config& config : configs()) least = std::min(least, search.cost_of(config));
    // A number counts as one character, though its bounds may ask for many digits.
    const Program& program = constraint_->program();
    Cost longest_number = 1;
    for (const Terminal& terminal : program.terminals) {
      const Node& node = program.nodes[terminal.node];
      if (node.kind != Node::kNumber || program.costs[terminal.node] == kNever) continue;
      const Cost digits = cache_->lexer.distance(program.start(node, cache_->lexer), 0);
      longest_number = std::max(longest_number, digits);
    }
    return times(least, 1 + longest_number / kLongestCharacter);
  } catch (const OutOfWork&) {
    return kNever;
  }
}

uint64_t Matcher::state_key(bool counts) const {
  // Ids are numbered within one cache.
  Digest digest = Digest().with(reinterpret_cast<uintptr_t>(cache_.get()));
  for (const Config& config : configs()) {
    digest = digest.with(config.stack, config.terminal)
                 .with(config.state, counts || !config.in_lexeme() ? config.used : 0)
                 .with(config.first_literal, config.literal_count);
  }
  return digest.a;
}

}  // namespace maskwright
