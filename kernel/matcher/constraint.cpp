#include "matcher/constraint.hpp"

#include "matcher/config_automaton.hpp"

namespace maskwright {

std::span<const std::shared_ptr<ConfigAutomaton>> ConstraintCache::automata() {
  VocabularyCache& cache = lasting->scans.vocabulary_cache();
  while (made_automata.size() < 2) {
    const Tier tier = made_automata.empty() ? Tier::kShort : Tier::kLong;
    made_automata.push_back(
        std::make_shared<ConfigAutomaton>(program, tier, cache, lexer, parser, uniqueness, budget));
  }
  return made_automata;
}

void ConstraintCache::measure() {
  work_since_measured = 0;
  lasting->bytes = sizeof(LastingCache) + lexer.bytes() + lasting->scans.bytes() +
                   lasting->lr_steps.bytes() + lasting->frame_masks.bytes();
  size_t total =
      sizeof(ConstraintCache) + parser.bytes() + uniqueness.bytes() + stack_masks.bytes();
  for (const auto& automaton : made_automata) total += automaton->bytes();
  stack_bytes = total;
}

}  // namespace maskwright
