#include "matcher/mask_parts.hpp"

#include "matcher/config_automaton.hpp"

namespace maskwright {
namespace {

// Only in a text can most tokens go on past the end. Any other scan is no slower than the
// automaton.
bool has_costly_exits(const Config& config, const Program& program) {
  const Terminal& role = program.terminals[config.terminal];
  const Node& node = program.nodes[role.node];
  return !role.punctuation && node.kind == Node::kText && !program.follows[role.follow].empty() &&
         program.codes[node.detail].texts().empty();
}

}  // namespace

void MaskParts::gather(std::span<const Config> configs, ConstraintCache& cache, Output& output) {
  find(configs, cache);
  for (const StackMask* mask : stack_masks_) add(*mask, cache, output);
  for (const Config& config : configs) cache.uniqueness.list_rechecks(config, output, rechecks_);
}

void MaskParts::find(std::span<const Config> configs, ConstraintCache& cache) {
  cache.lasting->credits.choose([&] { return find_cached_parts(configs, cache); },
                                [&] { ask_automata(configs, cache); });
}

void MaskParts::start(std::span<const Config> configs) {
  bitmaps_.clear();
  lists_.clear();
  stack_masks_.clear();
  rechecks_.begin(configs);
}

bool MaskParts::find_cached_parts(std::span<const Config> configs, ConstraintCache& cache) {
  start(configs);
  Credits& credits = cache.lasting->credits;
  StackMasks& stacks = cache.stack_masks;
  for (const Config& config : configs) {
    if (!config.in_lexeme()) {
      if (!credits.charge([&] { stack_masks_.push_back(&stacks.whole(config)); })) return false;
      continue;
    }
    const Scan* inside = nullptr;
    const auto scan = [&] { inside = &stacks.inside(config); };
    if (!has_costly_exits(config, cache.program)) {
      scan();
    } else if (!credits.charge(scan)) {
      return false;
    }
    if (inside->bitmap) add(inside->bitmap.get());
    if (!inside->tokens.empty()) lists_.push_back(inside->tokens);
    for (const auto& exits : inside->exits) {
      if (!credits.charge([&] { stack_masks_.push_back(&stacks.leaving(config, *exits)); }))
        return false;
    }
  }
  return true;
}

void MaskParts::ask_automata(std::span<const Config> configs, ConstraintCache& cache) {
  start(configs);
  for (const auto& automaton : cache.automata()) {
    const auto& [bitmap, tokens, rechecks] = automaton->mask(configs);
    if (bitmap != nullptr) add(bitmap);
    lists_.push_back(tokens);
    if (!rechecks.empty()) rechecks_.lists.push_back(rechecks);
  }

  // Few tokens start inside a character, so each is simply tried.
  Scans& scans = cache.lasting->scans;
  const Trie& trie = scans.vocabulary().trie();
  (cache.stepper.next_bytes(configs) & ByteSet::range(0x80, 0xBF)).for_each([&](uint8_t byte) {
    if (const Trie::Node* node = trie.child(trie.root(), byte)) {
      lists_.push_back(trie.all(*node));
      rechecks_.lists.push_back(trie.all(*node));
    }
  });
  for (const TokenSet* set : cache.stepper.token_sets(configs)) {
    set->negated ? add(scans.tokens_of(*set)) : lists_.push_back(set->ids);
  }
}

void MaskParts::add(const Bitmap* bitmap) {
  if (std::ranges::find(bitmaps_, bitmap) == bitmaps_.end()) bitmaps_.push_back(bitmap);
}

void MaskParts::add(const StackMask& mask, ConstraintCache& cache, Output& output) {
  for (const Bitmap* bitmap : mask.bitmaps) add(bitmap);
  for (const auto tokens : mask.lists) lists_.push_back(tokens);
  for (const Bitmap* bitmap : mask.recheck_bitmaps) rechecks_.bitmaps.push_back(bitmap);
  if (!mask.rechecks.empty()) rechecks_.lists.push_back(mask.rechecks);
  cache.uniqueness.list_rechecks(mask.entry_starts, output, rechecks_);
  if (mask.more != nullptr) add(*mask.more, cache, output);
}

}  // namespace maskwright
