// The tokens that might finish, or lead only to, a value that its container must not get again.
//
// Such a token spells part of one of those values, so it is found by following them down the trie.
#pragma once

#include "tokens/trie.hpp"
#include "unique/output.hpp"

namespace maskwright {

// Where to put the tokens that stay inside the value, and those that may go past its end.
struct RepeatTokens {
  TokenLists& inner;
  TokenLists& closers;
};

// The strings that a key or an item must not be.
struct Avoided {
  std::span<const std::string_view> names;  // The object's declared keys, sorted.
  const Entries& entries;
  bool exhaustible;  // Whether all the completions of some prefix can be among these.
  char lead = '"';   // The first byte of the entries that count: see `IndexKey`.
};

// `written` is the string so far, from its opening quote, and `node` stands for its end.
void find_string_repeats(const Avoided& avoided, std::string_view written, const Trie& trie,
                         const Trie::Node& node, RepeatTokens found);

// A whole key or item that must be new: a string, or else a number.
struct UniqueValue {
  bool is_string = false;
  bool exhaustible = false;                   // See `Avoided`.
  std::span<const std::string_view> names{};  // The same.

  // `written` is the value so far, which may be nothing yet, and `node` stands for its end.
  void find(const Entries& entries, std::string_view written, const Trie& trie,
            const Trie::Node& node, RepeatTokens found) const;
};

}  // namespace maskwright
