// The tokens in blocks of like ones, read by columns. It never changes once built.
//
// A block has up to 512 tokens, mostly of one length and one kind, such as a space and five small
// letters. Its columns say which of them have which symbol first, second and so on. A symbol is a
// character, or the first bytes of one with which a token ends. An ASCII character is its own
// symbol, and the others, the wide ones, are numbered from 128.
#pragma once

#include "base/arena.hpp"
#include "base/characters.hpp"
#include "base/huge_pages.hpp"
#include "tokens/bitmap.hpp"
#include "tokens/lanes.hpp"

namespace maskwright {

class Vocabulary;

using Symbol = uint32_t;
inline constexpr Symbol kFirstWide = 128;

class AsciiSet {
 public:
  void add(Symbol c) { words_[c / 64] |= uint64_t{1} << c % 64; }
  bool has(Symbol c) const { return words_[c / 64] >> c % 64 & 1; }
  bool within(const AsciiSet& other) const {
    return ((words_[0] & ~other.words_[0]) | (words_[1] & ~other.words_[1])) == 0;
  }
  bool meets(const AsciiSet& other) const {
    return ((words_[0] & other.words_[0]) | (words_[1] & other.words_[1])) != 0;
  }
  AsciiSet& operator|=(const AsciiSet& other) {
    for (size_t i = 0; i < 2; ++i) words_[i] |= other.words_[i];
    return *this;
  }
  // How many members are less than `c`, which is at most 128.
  uint32_t rank(Symbol c) const {
    const auto& [low, high] = kBelow[c];
    return std::popcount(words_[0] & low) + std::popcount(words_[1] & high);
  }
  // The least member that is at least `c`, or 128.
  Symbol first_from(Symbol c) const {
    const uint64_t low = words_[0] & ~kBelow[c][0];
    return low != 0 ? std::countr_zero(low) : 64 + std::countr_zero(words_[1] & ~kBelow[c][1]);
  }

 private:
  static constexpr auto kBelow = [] {
    std::array<std::array<uint64_t, 2>, kFirstWide + 1> sets{};
    for (Symbol c = 0; c < kFirstWide; ++c)
      (sets[c + 1] = sets[c])[c / 64] |= uint64_t{1} << c % 64;
    return sets;
  }();

  std::array<uint64_t, 2> words_{};
};

// Only a few tokens are long enough to reach a far count, so the others can share a result.
enum class Tier : uint8_t { kShort, kLong, kAll };

// The symbols that occur in it are numbered in order. Those numbers are their ranks.
struct Column {
  AsciiSet ascii;
  const Lanes* below;    // By rank, up to `count`: the tokens with a symbol of a lower one.
  const uint8_t* cells;  // By lane: its character, if that is ASCII.
  const Symbol* wide;    // The wide symbols, which have the ranks from `ascii_count` on.
  uint16_t count;
  uint8_t ascii_count;
  uint8_t first;        // The least ASCII character, if there is one.
  bool has_plain_wide;  // Whether it has the first wide symbol, and no other.
  bool is_ragged;       // Whether some of the block's tokens end before it.

  Symbol wide_at(uint32_t rank) const {
    return has_plain_wide ? kFirstWide : wide[rank - ascii_count];
  }
  const Lanes& all() const { return below[count]; }
  // The tokens with a rank from `low` up to, and without, `high`.
  Lanes between(uint32_t low, uint32_t high) const { return below[high] - below[low]; }
  // The tokens with an ASCII character that passes the test.
  template <class Test>
  Lanes with(Test test) const {
    Lanes lanes;
    for (uint32_t c = first, rank = 0; rank < ascii_count; c = ascii.first_from(c + 1), ++rank) {
      if (test(c)) lanes |= between(rank, rank + 1);
    }
    return lanes;
  }
};

struct Block {
  std::span<const Token> tokens;  // By lane.
  std::span<const Column> columns;
  AsciiSet starts;  // Those of the first column, which a sweep then need not read.
  bool is_wide;
  // The tokens with a control character before any quote, which no JSON string gets past. Or null.
  const Lanes* unquotable = nullptr;

  const Lanes& all() const { return tokens.size() == Lanes::kCount ? kAllLanes : columns[0].all(); }
  // The tokens that start with this ASCII text, and are longer.
  Lanes longer_than(std::string_view prefix) const;
};

struct BlockList {
  std::vector<Block> blocks;
  // A sweep reads every column, but seldom what it points to. So the two lie apart.
  Arena columns, contents;
};

class TokenBlocks {
 public:
  TokenBlocks() = default;
  // Of the tokens that are UTF-8, whole or cut short.
  explicit TokenBlocks(const Vocabulary& vocabulary);

  size_t size() const { return plain_.blocks.size(); }
  // The tier's blocks, from the first up to the second.
  std::pair<Id, Id> range(Tier tier) const {
    return {tier == Tier::kLong ? first_long_ : 0, tier == Tier::kShort ? first_long_ : size()};
  }
  // The most characters of any of its tokens.
  uint32_t longest(Tier tier) const { return tier == Tier::kShort ? kLongestShort : longest_; }
  // For each wide symbol, the characters that it can be.
  std::span<const CharRange> wide() const { return wide_; }

  // All blocks, with `stand_ins[symbol]` in place of each symbol.
  BlockList read_as(std::span<const Symbol> stand_ins) const;
  // The same tokens by their ids. There is one set for each block, or null for an empty one.
  Bitmap to_bitmap(std::span<const Lanes* const> sets) const;

 private:
  static constexpr uint32_t kLongestShort = 20;
  static constexpr size_t kBlocksPerBitmap = 4;

  static void add_columns(Block& block, std::span<const Symbol> cells,
                          std::span<const Symbol> stand_ins, BlockList& list);

  std::vector<Token> order_;
  HugeVector<std::byte> memory_;  // For `plain_`, which a sweep reads here and there.
  BlockList plain_;               // With the first wide symbol in place of all.
  Id first_long_ = 0;
  uint32_t longest_ = 0;
  std::vector<CharRange> wide_;
  std::vector<std::vector<Symbol>> wide_cells_;  // By block, if it is wide: see `add_columns`.
  std::vector<Bitmap> before_;  // The tokens of the first 0, 4, 8, ... blocks, and last of all.
};

}  // namespace maskwright
