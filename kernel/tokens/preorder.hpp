// The vocabulary's trie once more, packed in preorder. A loop over it visits a node several times
// faster than a walk of the `Trie` does, but cannot tell what lies under the node.
#pragma once

#include "tokens/trie.hpp"

namespace maskwright {

class PreorderTrie {
 public:
  struct Node {
    Token token;     // The first token that ends here. Without one, any token under the node.
    uint16_t depth;  // In bytes.
    uint8_t byte;
    uint8_t tokens;  // How many end here: 0, 1, or 2 for more.
  };

  PreorderTrie() = default;
  explicit PreorderTrie(const Trie& trie) : positions_(trie.size()) {
    nodes_.reserve(trie.size());
    links_.reserve(trie.size());
    append(trie, trie.root(), 0);
  }

  const Node& operator[](uint32_t position) const { return nodes_[position]; }
  uint32_t position_of(Id node) const { return positions_[node]; }
  Id node_at(uint32_t position) const { return links_[position].node; }
  // The position after the node's last descendant.
  uint32_t end_of(uint32_t position) const { return links_[position].end; }

 private:
  struct Links {
    Id node;
    uint32_t end;
  };

  void append(const Trie& trie, const Trie::Node& node, uint16_t depth) {
    const uint32_t position = positions_[trie.id(node)] = static_cast<uint32_t>(nodes_.size());
    const auto tokens = static_cast<uint8_t>(std::min<size_t>(trie.own(node).size(), 2));
    nodes_.push_back({node.size() > 0 ? trie.all(node)[0] : 0, depth, node.byte, tokens});
    links_.push_back({trie.id(node), 0});
    for (const Trie::Node& child : trie.children(node)) append(trie, child, depth + 1);
    links_[position].end = static_cast<uint32_t>(nodes_.size());
  }

  HugeVector<Node> nodes_;
  HugeVector<Links> links_;
  std::vector<uint32_t> positions_;
};

}  // namespace maskwright
