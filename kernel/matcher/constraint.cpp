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

// The first mask in a quote meets every word of its text, so its cost grows with the text, as that
// of compiling does. Compiling takes it on, and no step has to.
void ConstraintCache::scan_long_quotes() {
  constexpr int64_t kShortestText = 10'000, kWorkPerCharacter = 30;
  int64_t longest = 0;
  std::vector<TerminalId> quotes;
  for (TerminalId id{0}; id < program.terminals.size(); id = TerminalId(id + 1)) {
    const Node& node = program.nodes[program.terminals[id].node];
    if (node.kind == Node::kNumber || program.costs[program.terminals[id].node] == kNever) continue;
    int64_t size = 0;
    for (const auto& text : program.codes[node.detail].texts()) size += text->size();
    if (size >= kShortestText) quotes.push_back(id);
    longest = std::max(longest, size);
  }
  budget.reset(INT64_MAX);
  budget.try_within(kWorkPerCharacter * longest, [&] {
    for (const TerminalId id : quotes) {
      const Node& node = program.nodes[program.terminals[id].node];
      const StateId start = program.start(node, lexer);
      stack_masks.inside(
          {Parser::kEmptyStack, id, node.kind == Node::kString ? lexer.step(start, '"') : start});
    }
  });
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
