// A set of the tokens of one block (blocks.hpp). It fills a cache line.
#pragma once

#include <array>
#include <bit>
#include <cstdint>

namespace maskwright {

class alignas(64) Lanes {
 public:
  static constexpr uint32_t kWords = 8, kCount = 64 * kWords;

  constexpr Lanes() = default;
  constexpr explicit Lanes(uint64_t word)
      : pairs_{Pair{word, word}, Pair{word, word}, Pair{word, word}, Pair{word, word}} {}

  uint64_t word(uint32_t at) const { return pairs_[at / 2][at % 2]; }
  void flip(uint32_t lane) { pairs_[lane / 128][lane / 64 % 2] ^= uint64_t{1} << lane % 64; }
  bool any() const {
    const Pair all = pairs_[0] | pairs_[1] | pairs_[2] | pairs_[3];
    return (all[0] | all[1]) != 0;
  }
  // There must be one.
  uint32_t first() const {
    uint32_t at = 0;
    while (word(at) == 0) ++at;
    return 64 * at + std::countr_zero(word(at));
  }
  uint32_t size() const {
    uint32_t count = 0;
    for (uint32_t i = 0; i < kWords; ++i) count += std::popcount(word(i));
    return count;
  }
  template <class Visit>
  void for_each(Visit visit) const {
    for (uint32_t i = 0; i < kWords; ++i) {
      for (uint64_t bits = word(i); bits != 0; bits &= bits - 1)
        visit(64 * i + std::countr_zero(bits));
    }
  }

  Lanes& operator|=(const Lanes& other) {
    for (int i = 0; i < 4; ++i) pairs_[i] |= other.pairs_[i];
    return *this;
  }
  Lanes& operator&=(const Lanes& other) {
    for (int i = 0; i < 4; ++i) pairs_[i] &= other.pairs_[i];
    return *this;
  }
  Lanes& operator-=(const Lanes& other) {
    for (int i = 0; i < 4; ++i) pairs_[i] &= ~other.pairs_[i];
    return *this;
  }
  Lanes operator&(const Lanes& other) const { return Lanes(*this) &= other; }
  Lanes operator-(const Lanes& other) const { return Lanes(*this) -= other; }

 private:
  // A register of SSE2 or NEON.
  using Pair = uint64_t __attribute__((vector_size(16)));

  Pair pairs_[4]{};
};

inline constexpr Lanes kAllLanes(~uint64_t{0});

}  // namespace maskwright
