// The tokens that might finish, or lead only to, a value that its container must not get again.
//
// Such a token spells part of one of those values, so it is found by following them down the trie.
#pragma once

#include "tokens/trie.hpp"
#include "unique/output.hpp"

namespace maskwright {

struct Avoided {
  std::span<const std::string_view> names;  // Sorted.
  const Entries& entries;
  bool exhaustible;  // Whether a prefix can run out of other completions.
  char lead = '"';   // What stands before those of the entries that count.
};

// `written` is the string so far, from its opening quote, and `node` stands for its end.
void find_string_repeats(const Avoided& avoided, std::string_view written, const Trie& trie,
                         const Trie::Node& node, std::vector<std::span<const Token>>& rechecks);
// The same for an integer, but only the tokens that end within it.
void find_integer_repeats(const Entries& entries, const std::string& written, const Trie& trie,
                          const Trie::Node& node, std::vector<std::span<const Token>>& rechecks);

}  // namespace maskwright
