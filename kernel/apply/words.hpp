// The inner loop of applying a bitmask, once per instruction set.
//
// A logit is handled as an unsigned integer of its width, so the ones that stay keep every bit.
// Each function takes 32 logits per word and writes `blocked` over those whose bit is clear.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace maskwright::apply {

using Words = std::span<const uint32_t>;

inline constexpr size_t kWordBits = 32;

// Each half of a word is tested against a table of bits, which compilers turn into SSE2 or NEON.
template <class Lane>
void mask_portable(Words words, Lane* logits, Lane blocked) {
  static constexpr Lane kBits[] = {0x1,   0x2,   0x4,   0x8,   0x10,   0x20,   0x40,   0x80,
                                   0x100, 0x200, 0x400, 0x800, 0x1000, 0x2000, 0x4000, 0x8000};
  for (size_t half = 0; half < 2 * words.size(); ++half, logits += 16) {
    const auto bits = static_cast<Lane>(words[half / 2] >> half % 2 * 16);
#pragma GCC unroll 1  // GCC would unroll this loop first, and then fail to vectorize it.
    for (size_t i = 0; i < 16; ++i) {
      const auto clear = static_cast<Lane>(-Lane{(bits & kBits[i]) == 0});
      logits[i] ^= (logits[i] ^ blocked) & clear;
    }
  }
}

#if defined(__x86_64__) && defined(__GNUC__)
void mask_avx2(Words words, uint16_t* logits, uint16_t blocked);
void mask_avx2(Words words, uint32_t* logits, uint32_t blocked);
void mask_avx512(Words words, uint16_t* logits, uint16_t blocked);
void mask_avx512(Words words, uint32_t* logits, uint32_t blocked);
#endif

}  // namespace maskwright::apply
