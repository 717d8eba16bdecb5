// What objects and arrays have in common.
#pragma once

#include <span>
#include <vector>

#include "base/types.hpp"

namespace maskwright {

struct Punctuation {
  NodeId gap, colon, comma, close;
};

// The terminals made from those nodes. `close_empty` closes a container that has no entries.
struct Terminals {
  TerminalId gap = kNone, colon = kNone, comma = kNone, close = kNone, close_empty = kNone;
};

// How far a container has got. It holds only what can still matter, so that the same progress,
// and with it the same masks, comes up again and again.
struct Progress {
  uint32_t count = 0;     // Entries so far.
  uint32_t position = 0;  // In an ordered object, the first name that may still come.
  uint32_t extras = 0;    // Undeclared keys so far.
  uint32_t marks = 0;     // In an object, the bits of `ObjectRule::goal` that its keys have met.
  std::vector<uint32_t> words{};  // An object's set of names so far, or an array's counters.
};

using Costs = std::span<const Cost>;

}  // namespace maskwright
