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

// Written as a select against a table of bits, which compilers turn into SSE2 or NEON.
template <class Lane>
void mask_portable(Words words, Lane* logits, Lane blocked) {
  static constexpr Lane kBits[] = {0x1,   0x2,   0x4,   0x8,   0x10,   0x20,   0x40,   0x80,
                                   0x100, 0x200, 0x400, 0x800, 0x1000, 0x2000, 0x4000, 0x8000};
  for (const uint32_t word : words) {
    for (const Lane half : {static_cast<Lane>(word), static_cast<Lane>(word >> 16)}) {
      for (size_t i = 0; i < 16; ++i) {
        const Lane clear = (half & kBits[i]) == 0 ? static_cast<Lane>(-1) : 0;
        logits[i] ^= (logits[i] ^ blocked) & clear;
      }
      logits += 16;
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
