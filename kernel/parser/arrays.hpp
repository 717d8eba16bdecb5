// The rules of one JSON array. An item is offered only if the array can be closed after it.
#pragma once

#include <map>
#include <optional>

#include "parser/containers.hpp"

namespace maskwright {

// See `Array` in program/nodes.py.
struct ArrayRule {
  struct Option {
    NodeId value;
    uint32_t marks;               // A bit for each of the `counters` that such an item adds to.
    TerminalId terminal = kNone;  // If the value is a string that must differ from the others.
  };
  using Memo = std::map<std::pair<uint32_t, std::vector<uint32_t>>, Cost>;

  Punctuation punctuation;
  std::vector<std::vector<Option>> slots{};
  Window count{};
  std::vector<Window> counters{};
  std::optional<uint32_t> capacity{};  // With `uniqueItems`: at least this many values exist.
  bool tight = false;  // Whether an item can be forced into a repeat before it ends.

  Terminals terminals{};
  bool checks = false;  // Whether the punctuation after an item checks that it is no repeat.

  void check() const;

  Progress start() const { return {.words = std::vector<uint32_t>(counters.size())}; }
  std::span<const Option> options(const Progress& progress) const {
    return slots[std::min<size_t>(progress.count, slots.size() - 1)];
  }
  // The progress after one more item, or nothing if that would go past a bound.
  std::optional<Progress> take(Progress progress, const Option& option) const;
  bool can_close(const Progress& progress) const;
  // The cost of the best way to the end, the closing bracket included.
  Cost closing_cost(const Progress& progress, Costs costs, Memo& memo, Budget& budget) const;
};

}  // namespace maskwright
