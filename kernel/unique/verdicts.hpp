// What the rechecks at one position in an entry have found, kept from one entry to the next.
//
// A long list comes back to the same position again and again: after each comma, after each opening
// quote, after each "item_". A token that was a dead end there stays one, since entries are only
// added. Any other token can become one only through an entry that it spells the start of. So each
// visit rechecks tokens against the new entries only, and reuses all the earlier verdicts.
#pragma once

#include <span>
#include <vector>

#include "base/types.hpp"

namespace maskwright {

using TokenLists = std::vector<std::span<const Token>>;

struct Verdicts {
  // The sizes after one visit, to which a rollback can return.
  struct Visit {
    size_t forms;     // How many of the container's forms it had seen,
    uint64_t serial;  // and the serial number of the last one.
    size_t barred, closers;
  };

  std::vector<Token> barred;  // Tokens that stay inside the entry, and lead only to repeats.
  // Tokens that go past the entry's end. Their verdict also depends on what may follow, such as
  // whether the array can close, so they are tried at every visit.
  TokenLists closers;
  std::vector<Visit> visits;
};

}  // namespace maskwright
