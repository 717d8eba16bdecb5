// A trie of tokens by characters, laid out level by level. It never changes once built.
//
// Its edges are symbols. A symbol is a character, or the first bytes of one with which a token
// ends. An ASCII character is its own symbol, and the others, the wide ones, are numbered from 128.
#pragma once

#include "base/characters.hpp"
#include "tokens/bitmap.hpp"
#include "tokens/trie.hpp"

namespace maskwright {

using Symbol = uint32_t;
inline constexpr Symbol kFirstWide = 128;

class CharTrie {
 public:
  struct Node {
    Symbol symbol;
    Id first_child = 0;               // Its children reach to those of the next node.
    uint32_t begin = 0, own_end = 0;  // The tokens that end here.
    Token token = 0;                  // The first of those, if any.
  };

  CharTrie() = default;
  // Of the tokens that are UTF-8, whole or cut short, with a number of characters in the window.
  CharTrie(const Vocabulary& vocabulary, Window characters);

  const Node& operator[](Id id) const { return nodes_[id]; }
  std::pair<Id, Id> children(Id id) const {
    return {nodes_[id].first_child, nodes_[id + 1].first_child};
  }
  std::span<const Token> own(Id id) const { return tokens(nodes_[id].begin, nodes_[id].own_end); }
  std::span<const Token> under(Id id) const { return tokens(nodes_[id].own_end, ends_[id]); }
  // The same node in the vocabulary's trie of bytes.
  Id in_bytes(Id id) const { return in_bytes_[id]; }

  // The most characters of any of its tokens.
  uint32_t longest() const { return longest_; }
  // The spellings of the wide symbols, in order.
  std::span<const std::string> wide() const { return wide_; }

 private:
  std::span<const Token> tokens(uint32_t begin, uint32_t end) const {
    return {tokens_.data() + begin, end - begin};
  }

  HugeVector<Node> nodes_;  // One more than there are, to end the last one's children.
  std::vector<uint32_t> ends_;
  std::vector<Id> in_bytes_;
  std::vector<Token> tokens_;
  std::vector<std::string> wide_;
  uint32_t longest_ = 0;
};

}  // namespace maskwright
