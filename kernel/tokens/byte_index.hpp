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
    // The bytes outside a class mostly include some of these sets, which are then one bitmap each.
    const ByteSet letters = ByteSet::range('a', 'z') | ByteSet::range('A', 'Z');
    const ByteSet digits = ByteSet::range('0', '9');
    const ByteSet marks = ByteSet::range(0, 0x7F) - letters - digits - ByteSet(" ");
    for (const ByteSet& group :
         {marks, marks - ByteSet("-_./:+@"), ByteSet::range(0xC0, 0xFF), ByteSet::range('a', 'z'),
          ByteSet::range('A', 'Z'), ByteSet::range('g', 'z'), ByteSet::range('G', 'Z'), digits}) {
      add_group(group, words);
    }
    for (unsigned byte = 0; byte < 256; ++byte) {
      if (lists_[byte].size() < words / 2) continue;
      add_group(ByteSet::range(byte, byte), words);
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
  void add_group(const ByteSet& group, size_t words) {
    Bitmap members(words);
    group.for_each([&](uint8_t byte) {
      for (const Token token : lists_[byte]) set_bit(members, token);
    });
    groups_.emplace_back(group, std::move(members));
  }

  Postings lists_;                                  // Empty for a byte that is a group by itself.
  std::vector<std::pair<ByteSet, Bitmap>> groups_;  // The larger ones first.
};

}  // namespace maskwright
