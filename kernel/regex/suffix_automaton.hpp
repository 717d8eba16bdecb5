// The suffix automaton of a text, which recognizes its excerpts. See `excerpts` in regular.py.
//
// A state stands for the substrings that end at the same places in the text. There are fewer than
// two states and three edges per character. Once built it never changes, so threads can share it.
#pragma once

#include <span>
#include <vector>

#include "base/characters.hpp"
#include "base/digest.hpp"
#include "base/types.hpp"

namespace maskwright {

class SuffixAutomaton {
 public:
  enum class State : uint32_t { kStart = 0 };

  struct Edge {
    Char character;
    State target;
  };

  // `marked` has a 32-bit word per character: its code point, and the bits below.
  explicit SuffixAutomaton(std::string_view marked);

  // Sorted by character. A character has two edges if the text has it there both at a place where
  // an excerpt may start and at one where none may.
  std::span<const Edge> edges(State state) const {
    const Node* node = &nodes_[static_cast<uint32_t>(state)];
    return std::span(edges_).subspan(node[0].first_edge, node[1].first_edge - node[0].first_edge);
  }
  // The offsets in the text just after each occurrence of what has been read.
  std::span<const uint32_t> positions(State state) const {
    const Node& node = nodes_[static_cast<uint32_t>(state)];
    return std::span(positions_).subspan(node.first_position, node.positions);
  }
  // The fewest characters that complete an excerpt, or kNever.
  Cost shortest(State state) const {
    const uint32_t length = nodes_[static_cast<uint32_t>(state)].shortest;
    return length == kUnbounded ? kNever : length;
  }

  uint32_t size() const { return static_cast<uint32_t>(marked_.size()); }
  Char operator[](uint32_t offset) const { return marked_[offset] & kCharacter; }
  bool may_end_at(uint32_t offset) const { return offset > 0 && marked_[offset - 1] & kMayEnd; }
  // The text's distinct characters.
  std::span<const Char> characters() const { return characters_; }

  const Digest& digest() const { return digest_; }
  size_t bytes() const;

 private:
  static constexpr uint32_t kMayStart = 1 << 21, kMayEnd = 1 << 22, kCharacter = kMayStart - 1;

  struct Node {
    uint32_t first_edge = 0, first_position = 0, positions = 0, shortest = kUnbounded;
  };
  class Builder;

  void copy_edges(const Builder& built);
  void find_positions(const Builder& built);
  void restrict_start();

  std::vector<uint32_t> marked_;
  std::vector<Node> nodes_;  // One more than there are states, to end the last one's edges.
  std::vector<Edge> edges_;
  std::vector<uint32_t> positions_;
  std::vector<Char> characters_;
  Digest digest_ = Digest{}.with("excerpts");
};

}  // namespace maskwright
