// The tokens' bytes, and what follows from them alone. It never changes once built.
#pragma once

#include <string>
#include <vector>

#include "base/characters.hpp"
#include "tokens/blocks.hpp"
#include "tokens/trie.hpp"

namespace maskwright {

class Vocabulary {
 public:
  // Walks recurse once per byte of a token.
  static constexpr size_t kLongestToken = 4096;

  Vocabulary(std::span<const std::string_view> tokens, std::span<const Token> special, size_t size);

  size_t size() const { return size_; }
  size_t words() const { return (size_ + 31) / 32; }
  // Empty for a token that never matches text: a special one, or padding.
  std::string_view text(Token token) const {
    return std::string_view(texts_).substr(starts_[token], starts_[token + 1] - starts_[token]);
  }
  // How many characters start in the token.
  uint16_t characters(Token token) const { return characters_[token]; }
  Utf8 form(Token token) const { return forms_[token]; }
  // The most opening brackets and braces of any token.
  uint32_t most_brackets() const { return most_brackets_; }
  const Trie& trie() const { return trie_; }
  const TokenBlocks& blocks() const { return blocks_; }

  // The characters that the tokens can spell as they are, and inside a JSON string.
  std::span<const CharRange> alphabet() const { return alphabet_; }
  std::span<const CharRange> string_alphabet() const { return string_alphabet_; }
  bool can_spell(std::string_view text) const;
  // Whether JSON's own characters, and all of the alphabet, can be spelled byte by byte. Then a
  // text that can be completed can be completed in tokens, wherever the last one ended.
  bool is_complete() const { return complete_; }
  // An incomplete vocabulary can lead into a text that its tokens cannot finish. If it is this
  // small, the matcher rules that out by searching for an ending after every candidate token.
  bool is_tiny_and_incomplete() const { return !complete_ && trie_.root().size() <= 512; }

 private:
  void find_alphabets();

  size_t size_;
  std::string texts_;
  std::vector<uint32_t> starts_;
  std::vector<uint16_t> characters_;
  std::vector<Utf8> forms_;
  uint32_t most_brackets_ = 0;
  Trie trie_;
  TokenBlocks blocks_;
  std::vector<CharRange> alphabet_, string_alphabet_;
  bool complete_ = true;
};

}  // namespace maskwright
