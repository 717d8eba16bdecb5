#include "tokens/trie.hpp"

#include "tokens/vocabulary.hpp"

namespace maskwright {

struct Trie::Entry {
  uint64_t head;  // The first eight bytes, which decide most comparisons.
  std::string_view text;
  Tail tail;

  char at(size_t depth) const {
    return depth < 8 ? static_cast<char>(head >> (56 - 8 * depth)) : text[depth];
  }
  bool operator<(const Entry& other) const {
    if (head != other.head) return head < other.head;
    const bool both_long = text.size() > 8 && other.text.size() > 8;
    const int order = both_long
                          ? text.compare(other.text)
                          : static_cast<int>(text.size()) - static_cast<int>(other.text.size());
    return order != 0 ? order < 0 : tail.token < other.tail.token;
  }
};

Trie::Trie(const Vocabulary& vocabulary, std::span<const Tail> tails, Digest name) : name_(name) {
  std::vector<Entry> entries;
  entries.reserve(tails.size());
  for (const Tail tail : tails) {
    const std::string_view text = vocabulary.text(tail.token).substr(tail.offset);
    uint64_t head = 0;
    for (size_t i = 0; i < 8; ++i) head = head << 8 | (i < text.size() ? uint8_t(text[i]) : 0);
    entries.push_back({head, text, tail});
  }
  std::sort(entries.begin(), entries.end());

  tokens_.reserve(entries.size());
  offsets_.reserve(entries.size());
  size_t count = 1;
  std::string_view last;
  for (const Entry& entry : entries) {
    tokens_.push_back(entry.tail.token);
    offsets_.push_back(static_cast<uint16_t>(entry.tail.offset));
    count += entry.text.end() - std::ranges::mismatch(entry.text, last).in1;
    last = entry.text;
  }
  nodes_.reserve(count);
  parents_.resize(count);
  bytes_.resize(count);
  below_.resize(count);
  nodes_.push_back({.end = static_cast<uint32_t>(entries.size())});
  grow(0, 0, entries, vocabulary);
}

// `nodes_` has its full capacity, so references into it stay valid.
void Trie::grow(Id id, size_t depth, std::span<const Entry> entries, const Vocabulary& vocabulary) {
  Node& node = nodes_[id];
  uint32_t at = node.begin;
  for (; at < node.end && entries[at].text.size() == depth; ++at) {
    node.longest = std::max(node.longest, vocabulary.characters(entries[at].tail.token));
  }
  node.own_end = at;
  node.first_child = static_cast<Id>(nodes_.size());
  for (; at < node.end; ++node.children) {
    const uint32_t begin = at;
    const char byte = entries[at].at(depth);
    while (at < node.end && entries[at].at(depth) == byte) ++at;
    parents_[nodes_.size()] = id;
    bytes_[nodes_.size()] = byte;
    nodes_.push_back({.begin = begin, .end = at, .byte = static_cast<uint8_t>(byte)});
  }
  for (Id child = node.first_child; child < node.first_child + node.children; ++child) {
    grow(child, depth + 1, entries, vocabulary);
    node.longest = std::max(node.longest, nodes_[child].longest);
    node.height = std::max<uint16_t>(node.height, nodes_[child].height + 1);
    below_[id] |= below_[child];
    if (!is_continuation(bytes_[child])) below_[id].add(bytes_[child]);
  }
}

size_t Trie::bytes() const {
  return nodes_.size() * (sizeof(Node) + sizeof(ByteSet) + 5) + tokens_.size() * 6;
}

}  // namespace maskwright
