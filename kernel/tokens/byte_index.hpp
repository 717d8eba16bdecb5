// An inverted index from bytes to tokens. The tokens made of a class of characters are all tokens
// less those that it lists for the other bytes, which is much quicker than a walk of the trie.
#pragma once

#include <array>

#include "base/byte_set.hpp"
#include "tokens/bitmap.hpp"

namespace maskwright {

class ByteIndex {
 public:
  using Postings = std::array<std::vector<Token>, 256>;

  ByteIndex() = default;
  // `words` is the size of the vocabulary's bitmaps.
  ByteIndex(Postings postings, size_t words) : lists_(std::move(postings)) {
    // A class mostly has all of such a range or none of it.
    constexpr std::pair<unsigned, unsigned> kRanges[] = {
        {0xC0, 0xFF}, {'a', 'z'}, {'A', 'Z'}, {'0', '9'}};
    for (const auto& [low, high] : kRanges) add_group(low, high, words);
    for (unsigned byte = 0; byte < 256; ++byte) {
      if (lists_[byte].size() < words / 2) continue;
      add_group(byte, byte, words);
      lists_[byte] = std::vector<Token>();
    }
  }

  // Clears the bits of the tokens that are listed under any of the bytes.
  void remove(const ByteSet& bytes, std::span<Word> tokens) const {
    ByteSet left = bytes;
    for (const auto& [group, members] : groups_) {
      if (!group.within(left)) continue;
      remove_bits(tokens, members);
      left = left - group;
    }
    left.for_each([&](uint8_t byte) {
      for (const Token token : lists_[byte]) clear_bit(tokens, token);
    });
  }

 private:
  void add_group(unsigned low, unsigned high, size_t words) {
    auto& [group, members] = groups_.emplace_back(ByteSet(), Bitmap(words));
    group.add(low, high);
    group.for_each([&, &members = members](uint8_t byte) {
      for (const Token token : lists_[byte]) set_bit(members, token);
    });
  }

  Postings lists_;                                  // Empty for a byte that is a group by itself.
  std::vector<std::pair<ByteSet, Bitmap>> groups_;  // The ranges first.
};

}  // namespace maskwright
