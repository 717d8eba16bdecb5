// What a matcher can tell of the text to come: what is forced, and what would complete it.
#include "matcher/matcher.hpp"
#include "matcher/token_search.hpp"

namespace maskwright {
namespace {

constexpr size_t kMostForcedBytes = 4096;

// Whether some token strictly under the node is allowed after `configs`.
bool any_below(const Trie& trie, const Trie::Node& node, const Configs& configs,
               ConstraintCache& cache, Output& output) {
  const ByteSet possible = cache.stepper.next_bytes(configs);
  return std::ranges::any_of(trie.children(node), [&](const Trie::Node& child) {
    if (!possible.has(child.byte)) return false;
    cache.budget.spend(8);
    const Checkpoint checkpoint(output);
    const auto byte = static_cast<char>(child.byte);
    const auto next = cache.stepper.take(configs, {&byte, 1}, output);
    if (next.empty() || !trie.own(child).empty()) return !next.empty();
    return any_below(trie, child, {next.begin(), next.end()}, cache, output);
  });
}

}  // namespace

std::string Matcher::forced_bytes() {
  std::string forced;
  if (!is_open()) return forced;
  const StepLock hold = lock_step();
  const Checkpoint whole(output_);
  Stepper& stepper = cache_->stepper;
  Configs now(configs().begin(), configs().end()), only;
  while (forced.size() < kMostForcedBytes && !stepper.accepting(now) &&
         stepper.token_sets(now).empty()) {
    std::string ways;
    stepper.next_bytes(now).for_each([&](char byte) {
      if (ways.size() > 1) return;
      const Checkpoint checkpoint(output_);
      const auto next = stepper.take(now, {&byte, 1}, output_);
      if (next.empty()) return;
      ways += byte;
      only.assign(next.begin(), next.end());
    });
    if (ways.size() != 1) break;
    forced += ways;
    output_.append(ways);
    now.swap(only);
  }
  return forced;
}

std::optional<Token> Matcher::forced_token() {
  if (!is_open() || constraint_->program().token_sets.empty()) return std::nullopt;
  const StepLock hold = lock_step();
  Stepper& stepper = cache_->stepper;
  const auto sets = stepper.token_sets(configs());
  if (sets.size() != 1 || sets[0]->negated || sets[0]->ids.size() != 1 ||
      is_stop(sets[0]->ids[0]) || stepper.accepting(configs()) ||
      !stepper.next_bytes(configs()).empty()) {
    return std::nullopt;
  }
  return sets[0]->ids[0];
}

bool Matcher::can_overrun(std::string_view forced, size_t start) {
  require(start <= forced.size(), "the start is past the forced text");
  const Trie& trie = vocabulary().trie();
  const Trie::Node* node = &trie.root();
  for (const char byte : forced.substr(start)) {
    if ((node = trie.child(*node, byte)) == nullptr) return false;
  }
  const StepLock hold = lock_step();
  const Checkpoint checkpoint(output_);
  const auto after = cache_->stepper.take(configs(), forced, output_);
  return any_below(trie, *node, {after.begin(), after.end()}, *cache_, output_);
}

std::optional<std::vector<Piece>> Matcher::completion() {
  if (is_finished()) return std::vector<Piece>();
  return giving_way([&] {
    const StepLock hold = lock_step(true);
    return Search(cache_->stepper, output_).finish(configs(), vocabulary(), stops_);
  });
}

std::optional<std::vector<Token>> Matcher::completion_in_tokens() {
  Ending ending = giving_way([&] {
    const StepLock hold = lock_step(true);
    return find_ending(configs(), *constraint_, *cache_, output_, stops_);
  });
  if (ending.outcome != Ending::kFound) return std::nullopt;
  return std::move(ending.tokens);
}

}  // namespace maskwright
