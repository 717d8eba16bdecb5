// A set of byte values.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <string_view>

namespace maskwright {

class ByteSet {
 public:
  constexpr ByteSet() = default;
  constexpr explicit ByteSet(std::string_view bytes) {
    for (const char byte : bytes) add(static_cast<uint8_t>(byte));
  }

  static constexpr ByteSet all() {
    ByteSet bytes;
    for (uint64_t& word : bytes.words_) word = ~uint64_t{0};
    return bytes;
  }

  static ByteSet range(unsigned low, unsigned high) {
    ByteSet bytes;
    bytes.add(low, high);
    return bytes;
  }

  constexpr void add(uint8_t byte) { words_[byte >> 6] |= uint64_t{1} << (byte & 63); }
  void add(unsigned low, unsigned high) {
    for (unsigned word = low >> 6; low <= high && word <= high >> 6; ++word) {
      const uint64_t from = word == low >> 6 ? ~uint64_t{0} << (low & 63) : ~uint64_t{0};
      const uint64_t to = word == high >> 6 ? ~uint64_t{0} >> (63 - (high & 63)) : ~uint64_t{0};
      words_[word] |= from & to;
    }
  }
  bool has(uint8_t byte) const { return words_[byte >> 6] >> (byte & 63) & 1; }
  bool empty() const { return (words_[0] | words_[1] | words_[2] | words_[3]) == 0; }
  int size() const {
    int count = 0;
    for (const uint64_t word : words_) count += std::popcount(word);
    return count;
  }
  bool meets(const ByteSet& other) const { return !(*this & other).empty(); }
  bool within(const ByteSet& other) const { return (*this - other).empty(); }
  const std::array<uint64_t, 4>& words() const { return words_; }

  ByteSet& operator|=(const ByteSet& other) {
    for (size_t i = 0; i < 4; ++i) words_[i] |= other.words_[i];
    return *this;
  }
  friend ByteSet operator|(ByteSet a, const ByteSet& b) { return a |= b; }
  friend ByteSet operator&(ByteSet a, const ByteSet& b) {
    for (size_t i = 0; i < 4; ++i) a.words_[i] &= b.words_[i];
    return a;
  }
  friend ByteSet operator-(ByteSet a, const ByteSet& b) {
    for (size_t i = 0; i < 4; ++i) a.words_[i] &= ~b.words_[i];
    return a;
  }

  template <class Visit>
  void for_each(Visit visit) const {
    for (unsigned i = 0; i < 4; ++i) {
      for (uint64_t bits = words_[i]; bits != 0; bits &= bits - 1) {
        visit(static_cast<uint8_t>(i * 64 + std::countr_zero(bits)));
      }
    }
  }

 private:
  std::array<uint64_t, 4> words_{};
};

}  // namespace maskwright
