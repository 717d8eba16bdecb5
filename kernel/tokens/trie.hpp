// A trie of tokens, or of their tails. It never changes once built.
//
// Siblings are adjacent, and the tokens under a node are one range, so a walk can take or skip a
// whole subtree without entering it. A node's descendants are one range too, each after its parent.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "base/byte_set.hpp"
#include "base/digest.hpp"
#include "base/huge_pages.hpp"
#include "base/types.hpp"

namespace maskwright {

// What remains of a token from `offset` on.
struct Tail {
  Token token;
  uint32_t offset;

  auto operator<=>(const Tail&) const = default;
};

class Vocabulary;

class Trie {
 public:
  struct Node {
    Id first_child = 0;
    uint32_t begin = 0, own_end = 0, end = 0;  // Tokens up to `own_end` end at this node.
    uint16_t children = 0;
    uint16_t longest = 0;  // The most characters of any whole token at or under this node.
    uint16_t height = 0;   // The most bytes from this node to the end of a token under it.
    uint8_t byte = 0;

    uint32_t size() const { return end - begin; }
  };

  Trie() = default;
  // No tail is empty. Tries with the same `name` must have the same tails.
  Trie(const Vocabulary& vocabulary, std::span<const Tail> tails, Digest name);

  size_t size() const { return nodes_.size(); }
  const Node& root() const { return nodes_[0]; }
  const Node& node(Id id) const { return nodes_[id]; }
  Id id(const Node& node) const { return static_cast<Id>(&node - nodes_.data()); }
  std::span<const Node> children(const Node& node) const {
    return {nodes_.data() + node.first_child, node.children};
  }
  // The bytes of those children, which take much less memory to look through.
  std::span<const uint8_t> child_bytes(const Node& node) const {
    return {bytes_.data() + node.first_child, node.children};
  }
  const Node* child(const Node& node, uint8_t byte) const {
    const auto all = children(node);
    if (all.size() == 256) return &all[byte];
    const auto bytes = child_bytes(node);
    const auto at = std::ranges::lower_bound(bytes, byte);
    return at != bytes.end() && *at == byte ? &all[at - bytes.begin()] : nullptr;
  }

  Id parent(Id id) const { return parents_[id]; }

  // How many bytes lead from the root to the node.
  uint32_t depth(const Node& node) const {
    uint32_t depth = 0;
    for (Id at = id(node); at != 0; at = parent(at)) ++depth;
    return depth;
  }

  // Every byte on the way from the node to its descendants, but for UTF-8's continuation bytes.
  const ByteSet& below(const Node& node) const { return below_[id(node)]; }

  std::span<const Token> own(const Node& node) const {
    return {tokens_.data() + node.begin, node.own_end - node.begin};
  }
  std::span<const Token> all(const Node& node) const {
    return {tokens_.data() + node.begin, node.size()};
  }
  Tail tail(uint32_t index) const { return {tokens_[index], offsets_[index]}; }

  const Digest& name() const { return name_; }
  size_t bytes() const;

 private:
  struct Entry;
  void grow(Id node, size_t depth, std::span<const Entry> entries, const Vocabulary& vocabulary);

  HugeVector<Node> nodes_;
  std::vector<Id> parents_;
  std::vector<uint8_t> bytes_;
  HugeVector<ByteSet> below_;
  std::vector<Token> tokens_;
  std::vector<uint16_t> offsets_;
  Digest name_;
};

}  // namespace maskwright
