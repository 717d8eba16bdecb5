#include "matcher/mask_parts.hpp"

namespace maskwright {
namespace {

// The sweep may take one part in this many of a step's work.
constexpr int64_t kSweepBudgetShare = 4;
// Once a constraint has needed the sweep, a walk is given up after about half a sweep's work.
constexpr int64_t kShortWalk = 50'000;

}  // namespace

void MaskParts::gather(std::span<const Config> configs, ConstraintCache& cache, Output& output) {
  StateSweep& sweep = cache.sweep;
  if (!cache.program.steps_by_bytes) return walk(configs, cache, output);
  const auto try_walk = [&] { walk(configs, cache, output); };
  const int64_t for_sweep = cache.budget.left() / kSweepBudgetShare;
  const Bitmap* swept = sweep.has_served() ? sweep.known_mask(configs) : nullptr;
  if (swept == nullptr) {
    const int64_t for_walk = sweep.has_served()
                                 ? kShortWalk
                                 : std::min<int64_t>(3'000'000, cache.budget.left() - for_sweep);
    if (cache.budget.try_within(for_walk, try_walk)) return;
    if (!cache.budget.try_within(for_sweep, [&] { swept = sweep.mask(configs); }))
      return try_walk();
  }
  start(configs);
  add(swept);
}

void MaskParts::start(std::span<const Config> configs) {
  bitmaps_.clear();
  lists_.clear();
  rechecks_.begin(configs);
}

void MaskParts::walk(std::span<const Config> configs, ConstraintCache& cache, Output& output) {
  start(configs);
  for (const Config& config : configs) {
    if (!config.in_lexeme()) {
      add(cache.stack_masks.whole(config), cache, output);
      cache.uniqueness.list_rechecks(config, nullptr, {}, output, rechecks_);
      continue;
    }
    const Scan& inside = cache.stack_masks.inside(config);
    if (inside.bitmap) add(inside.bitmap.get());
    if (!inside.tokens.empty()) lists_.push_back(inside.tokens);
    if (inside.exits) add(cache.stack_masks.leaving(config, *inside.exits), cache, output);
    cache.uniqueness.list_rechecks(config, inside.bitmap.get(), inside.tokens, output, rechecks_);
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
