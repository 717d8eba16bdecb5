#include "matcher/mask_parts.hpp"

namespace maskwright {

void MaskParts::gather(std::span<const Config> configs, ConstraintCache& cache, Output& output) {
  bitmaps_.clear();
  lists_.clear();
  rechecks_.begin(configs);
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
