// A set of the tokens of one block (blocks.hpp). It fills a cache line.
#pragma once

#include <array>
#include <bit>
#include <cstdint>

namespace maskwright {

struct alignas(64) Lanes {
  static constexpr uint32_t kWords = 8, kCount = 64 * kWords;

  std::array<uint64_t, kWords> words{};

  void add(uint32_t lane) { words[lane / 64] |= uint64_t{1} << lane % 64; }
  void remove(uint32_t lane) { words[lane / 64] &= ~(uint64_t{1} << lane % 64); }
  bool any() const {
    uint64_t all = 0;
    for (const uint64_t word : words) all |= word;
    return all != 0;
  }
  // kCount if there is none.
  uint32_t first() const {
    for (uint32_t i = 0; i < kWords; ++i) {
      if (words[i] != 0) return 64 * i + std::countr_zero(words[i]);
    }
    return kCount;
  }
  uint32_t size() const {
    uint32_t count = 0;
    for (const uint64_t word : words) count += std::popcount(word);
    return count;
  }
  template <class Visit>
  void for_each(Visit visit) const {
    for (uint32_t i = 0; i < kWords; ++i) {
      for (uint64_t bits = words[i]; bits != 0; bits &= bits - 1)
        visit(64 * i + std::countr_zero(bits));
    }
  }

  Lanes& operator|=(const Lanes& other) {
    for (uint32_t i = 0; i < kWords; ++i) words[i] |= other.words[i];
    return *this;
  }
  Lanes& operator&=(const Lanes& other) {
    for (uint32_t i = 0; i < kWords; ++i) words[i] &= other.words[i];
    return *this;
  }
  Lanes& operator-=(const Lanes& other) {
    for (uint32_t i = 0; i < kWords; ++i) words[i] &= ~other.words[i];
    return *this;
  }
  Lanes operator&(const Lanes& other) const { return Lanes(*this) &= other; }
  Lanes operator-(const Lanes& other) const { return Lanes(*this) -= other; }
};

inline constexpr Lanes kAllLanes = [] {
  Lanes lanes;
  lanes.words.fill(~uint64_t{0});
  return lanes;
}();

}  // namespace maskwright
