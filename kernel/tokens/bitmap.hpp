// Sets of tokens, in the layout of a bitmask row.
#pragma once

#include <bit>
#include <cstring>
#include <span>
#include <vector>

#include "base/types.hpp"

namespace maskwright {

using Word = uint32_t;
using Bitmap = std::vector<Word>;

inline void set_bit(std::span<Word> bits, uint32_t at) { bits[at >> 5] |= Word{1} << (at & 31); }
inline void clear_bit(std::span<Word> bits, uint32_t at) {
  bits[at >> 5] &= ~(Word{1} << (at & 31));
}
inline bool has_bit(std::span<const Word> bits, uint32_t at) {
  return bits[at >> 5] >> (at & 31) & 1;
}

inline void add_bits(std::span<Word> bits, const Bitmap& more) {
  const Word* words = more.data();
  for (size_t i = 0; i < bits.size(); ++i) bits[i] |= words[i];
}

inline void remove_bits(std::span<Word> bits, const Bitmap& unwanted) {
  const Word* words = unwanted.data();
  for (size_t i = 0; i < bits.size(); ++i) bits[i] &= ~words[i];
}

// Overwrites `bits` with the union of the bitmaps and the lists.
inline void write_union(std::span<Word> bits, std::span<const Bitmap* const> bitmaps,
                        std::span<const std::span<const Token>> lists) {
  if (bitmaps.empty()) {
    std::memset(bits.data(), 0, bits.size_bytes());
  } else {
    std::memcpy(bits.data(), bitmaps[0]->data(), bits.size_bytes());
  }
  for (size_t i = 1; i < bitmaps.size(); ++i) add_bits(bits, *bitmaps[i]);
  for (const auto tokens : lists) {
    for (const Token token : tokens) set_bit(bits, token);
  }
}

template <class Visit>
void for_each_bit(std::span<const Word> bits, Visit visit) {
  for (uint32_t i = 0; i < bits.size(); ++i) {
    for (Word word = bits[i]; word != 0; word &= word - 1) visit(i * 32 + std::countr_zero(word));
  }
}

}  // namespace maskwright
