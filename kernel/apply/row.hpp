// Applies one row of a bitmask to one row of logits, of any width and stride.
#pragma once

#include <algorithm>
#include <vector>

#include "apply/words.hpp"

namespace maskwright::apply {

enum class InstructionSet { kPortable, kAvx2, kAvx512 };

// The ones that this CPU has, from the slowest to the fastest.
inline const std::vector<InstructionSet>& instruction_sets() {
  static const auto found = [] {
    std::vector sets{InstructionSet::kPortable};
#if defined(__x86_64__) && defined(__GNUC__)
    if (__builtin_cpu_supports("avx2")) sets.push_back(InstructionSet::kAvx2);
    if (__builtin_cpu_supports("avx512bw")) sets.push_back(InstructionSet::kAvx512);
#endif
    return sets;
  }();
  return found;
}

template <class Lane>
void mask_words([[maybe_unused]] InstructionSet set, Words words, Lane* logits, Lane blocked) {
#if defined(__x86_64__) && defined(__GNUC__)
  if constexpr (sizeof(Lane) <= 4) {
    if (set == InstructionSet::kAvx512) return mask_avx512(words, logits, blocked);
    if (set == InstructionSet::kAvx2) return mask_avx2(words, logits, blocked);
  }
#endif
  mask_portable(words, logits, blocked);
}

// Logits past the end of the mask are padding, and are blocked.
template <class Lane>
void mask_row(InstructionSet set, Words words, Lane* logits, size_t width, ptrdiff_t stride,
              Lane blocked) {
  size_t token = 0;
  if (stride == 1) {
    const Words whole = words.first(std::min(words.size(), width / kWordBits));
    mask_words(set, whole, logits, blocked);
    token = whole.size() * kWordBits;
  }
  for (; token < width; ++token) {
    const size_t word = token / kWordBits;
    const bool allowed = word < words.size() && (words[word] >> token % kWordBits & 1);
    if (!allowed) logits[static_cast<ptrdiff_t>(token) * stride] = blocked;
  }
}

}  // namespace maskwright::apply
