// The AVX2 and AVX-512 loops. Only these functions are compiled for those instruction sets, and
// they are called only once the CPU has been seen to have them.
#if defined(__x86_64__) && defined(__GNUC__)

#include <immintrin.h>

#include "apply/words.hpp"

namespace maskwright::apply {
namespace {

// Uniform stretches are found eight words at a time: a branch per word is mispredicted too often.
constexpr size_t kBlockWords = 8;

// Load, blend and store: AVX2's own masked store is several times slower on AMD.
[[gnu::target("avx2")]] void blend_word(uint32_t word, uint32_t* logits, __m256i blocked) {
  const __m256i bits = _mm256_set1_epi32(static_cast<int>(word));
  for (int lane = 0; lane < 32; lane += 8) {
    const __m256i to_sign = _mm256_sub_epi32(_mm256_setr_epi32(31, 30, 29, 28, 27, 26, 25, 24),
                                             _mm256_set1_epi32(lane));
    const __m256 keep = _mm256_castsi256_ps(_mm256_sllv_epi32(bits, to_sign));
    auto* at = reinterpret_cast<float*>(logits + lane);
    _mm256_storeu_ps(at, _mm256_blendv_ps(_mm256_castsi256_ps(blocked), _mm256_loadu_ps(at), keep));
  }
}

[[gnu::target("avx2")]] void blend_word(uint32_t word, uint16_t* logits, __m256i blocked) {
  const __m256i own_bit = _mm256_setr_epi16(0x1, 0x2, 0x4, 0x8, 0x10, 0x20, 0x40, 0x80, 0x100,
                                            0x200, 0x400, 0x800, 0x1000, 0x2000, 0x4000, -0x8000);
  const __m256i bits = _mm256_set1_epi32(static_cast<int>(word));
  for (int half = 0; half < 2; ++half) {
    const __m256i spread = _mm256_shuffle_epi8(bits, _mm256_set1_epi16(half ? 0x0302 : 0x0100));
    const __m256i clear =
        _mm256_cmpeq_epi16(_mm256_and_si256(spread, own_bit), _mm256_setzero_si256());
    auto* at = reinterpret_cast<__m256i*>(logits + 16 * half);
    _mm256_storeu_si256(at, _mm256_blendv_epi8(_mm256_loadu_si256(at), blocked, clear));
  }
}

template <class Lane>
[[gnu::target("avx2")]] void mask_blocks(Words words, Lane* logits, __m256i blocked) {
  size_t at = 0;
  for (; at + kBlockWords <= words.size(); at += kBlockWords) {
    const __m256i block = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(&words[at]));
    if (_mm256_testc_si256(block, _mm256_set1_epi32(-1))) continue;
    if (_mm256_testz_si256(block, block)) {
      auto* out = reinterpret_cast<__m256i*>(logits + at * kWordBits);
      for (size_t i = 0; i < kBlockWords * sizeof(Lane); ++i) _mm256_storeu_si256(out + i, blocked);
    } else {
      for (size_t i = at; i < at + kBlockWords; ++i) {
        blend_word(words[i], logits + i * kWordBits, blocked);
      }
    }
  }
  for (; at < words.size(); ++at) blend_word(words[at], logits + at * kWordBits, blocked);
}

}  // namespace

[[gnu::target("avx2")]] void mask_avx2(Words words, uint16_t* logits, uint16_t blocked) {
  mask_blocks(words, logits, _mm256_set1_epi16(static_cast<short>(blocked)));
}

[[gnu::target("avx2")]] void mask_avx2(Words words, uint32_t* logits, uint32_t blocked) {
  mask_blocks(words, logits, _mm256_set1_epi32(static_cast<int>(blocked)));
}

[[gnu::target("avx512f,avx512bw")]] void mask_avx512(Words words, uint16_t* logits,
                                                     uint16_t blocked) {
  const __m512i value = _mm512_set1_epi16(static_cast<short>(blocked));
  for (const uint32_t word : words) {
    _mm512_mask_storeu_epi16(logits, ~word, value);
    logits += kWordBits;
  }
}

[[gnu::target("avx512f,avx512bw")]] void mask_avx512(Words words, uint32_t* logits,
                                                     uint32_t blocked) {
  const __m512i value = _mm512_set1_epi32(static_cast<int>(blocked));
  for (const uint32_t word : words) {
    _mm512_mask_storeu_epi32(logits, static_cast<__mmask16>(~word), value);
    _mm512_mask_storeu_epi32(logits + 16, static_cast<__mmask16>(~word >> 16), value);
    logits += kWordBits;
  }
}

}  // namespace maskwright::apply

#endif
