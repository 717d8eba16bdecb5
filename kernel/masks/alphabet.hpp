// The blocks of tokens as some languages see them: the wide characters that those cannot tell apart
// are one symbol. Most languages tell none apart, so the vocabulary's cache has few of these.
#pragma once

#include "masks/vocabulary_cache.hpp"
#include "regex/code.hpp"

namespace maskwright {

struct Alphabet : BlockList {
  Digest name;
  // For each wide symbol, a character of each kind that it can be. One that is cut short has
  // several.
  std::vector<std::vector<Char>> examples;
};

inline size_t bytes_of(const Alphabet& alphabet) {
  return alphabet.columns.bytes() + alphabet.contents.bytes() +
         alphabet.blocks.size() * sizeof(Block);
}

std::shared_ptr<const Alphabet> alphabet_of(std::span<const Code> codes,
                                            std::span<const std::string> literals,
                                            VocabularyCache& cache, Budget& budget);

// For one class of characters, the tokens that still have some other character to come.
struct Strays {
  // By block and then by column, as far as there are any.
  std::vector<std::span<const Lanes>> from;
  size_t count = 0;
  Arena arena;
};

inline size_t bytes_of(const Strays& strays) {
  return strays.arena.bytes() + strays.from.size() * sizeof(strays.from[0]);
}

// The class is one of the alphabet's languages' sets, in a string less what needs an escape.
Strays find_strays(const Alphabet& alphabet, std::span<const CharRange> set, bool is_in_string);

}  // namespace maskwright
