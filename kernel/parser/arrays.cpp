#include "parser/arrays.hpp"

namespace maskwright {

void ArrayRule::check() const {
  require(!slots.empty() && counters.size() <= 32, "an array has no slot, or too many counters");
  uint64_t depth = slots.size() + count.least;  // `closing_cost` recurses once per item.
  for (const Window& counter : counters) depth += counter.least;
  require(counters.empty() || depth <= 1000, "an array's counters ask for too many items");
}

std::optional<Progress> ArrayRule::take(Progress progress, const Option& option) const {
  if (progress.count >= count.most) return std::nullopt;
  // No output has kInexhaustible items, so such a bound needs no counting.
  if (count.most < kInexhaustible ||
      progress.count < std::max<size_t>(count.least, slots.size() - 1)) {
    ++progress.count;
  }
  for (size_t i = 0; i < counters.size(); ++i) {
    if (!(option.marks >> i & 1)) continue;
    if (progress.words[i] >= counters[i].most) return std::nullopt;
    progress.words[i] += counters[i].bounded() || progress.words[i] < counters[i].least;
  }
  return progress;
}

bool ArrayRule::can_close(const Progress& progress) const {
  for (size_t i = 0; i < counters.size(); ++i) {
    if (progress.words[i] < counters[i].least) return false;
  }
  return progress.count >= count.least;
}

Cost ArrayRule::closing_cost(const Progress& progress, Costs costs, Memo& memo,
                             Budget& budget) const {
  if (can_close(progress)) return 1;
  if (counters.empty()) {
    Cost total = count.least <= count.most ? 1 : kNever;
    for (uint32_t at = progress.count; at < count.least;) {
      budget.spend(1);
      Cost item = kNever;
      for (const Option& option : options({.count = at}))
        item = std::min(item, costs[option.value]);
      const uint32_t items = at + 1 < slots.size() ? 1 : count.least - at;
      total = plus(total, times(plus(item, 1), items));
      at += items;
    }
    return total;
  }

  const std::pair key(progress.count, progress.words);
  if (const auto known = memo.find(key); known != memo.end()) return known->second;
  budget.spend(40);
  uint32_t wanted = 0;
  for (size_t i = 0; i < counters.size(); ++i) {
    wanted |= uint32_t{progress.words[i] < counters[i].least} << i;
  }
  const bool any_helps = progress.count < std::max<size_t>(count.least, slots.size() - 1);
  Cost best = kNever;
  for (const Option& option : options(progress)) {
    if (costs[option.value] == kNever || !(any_helps || option.marks & wanted)) continue;
    budget.spend(16);
    if (const auto next = take(progress, option)) {
      best =
          std::min(best, plus(costs[option.value] + 1, closing_cost(*next, costs, memo, budget)));
    }
  }
  return memo[key] = best;
}

}  // namespace maskwright
