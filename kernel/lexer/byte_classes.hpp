// The equivalence classes of bytes in a lexer state: bytes of one class lead to the same state.
//
// A state's transitions are stored per class, and each is worked out when it is first taken. Many
// states have the same classes, and share them.
#pragma once

#include <span>
#include <vector>

#include "base/byte_set.hpp"
#include "base/characters.hpp"

namespace maskwright {

struct ByteClasses {
  std::array<uint8_t, 256> of{};  // Class 0 has the bytes that are known to lead nowhere.
  uint32_t count = 1;

  void add_class(const ByteSet& bytes) {
    if (bytes.empty()) return;
    bytes.for_each([&](uint8_t byte) { of[byte] = static_cast<uint8_t>(count); });
    ++count;
  }
  // One class for each of the bytes. UTF-8 has too few valid ones for the classes to run out.
  void add_singles(const ByteSet& bytes) {
    bytes.for_each([&](uint8_t byte) { of[byte] = static_cast<uint8_t>(count++); });
  }
};

// Splits the first bytes of characters into classes, until none of the given sets tells two bytes
// of a class apart.
class BytePartition {
 public:
  // `singles` get a class each, and `barred` none.
  BytePartition(std::span<const CharRange> alphabet, const ByteSet& singles, const ByteSet& barred)
      : singles_(singles | ByteSet("\xE0\xED\xF0\xF4")) {  // These limit the byte after them.
    const ByteSet possible = first_bytes(alphabet) - (barred - singles);
    // Characters of different lengths leave different states after their first byte.
    constexpr std::pair<unsigned, unsigned> kLengths[] = {
        {0, 0x7F}, {0xC2, 0xDF}, {0xE0, 0xEF}, {0xF0, 0xF4}};
    for (const auto& [low, high] : kLengths) {
      classes_.push_back(ByteSet::range(low, high) & (possible | singles));
    }
  }

  void split(std::span<const CharRange> set) {
    const ByteSet inside = first_bytes(set);
    for (size_t i = 0, size = classes_.size(); i < size; ++i) {
      if (!classes_[i].meets(inside) || classes_[i].within(inside)) continue;
      classes_.push_back(classes_[i] & inside);
      classes_[i] = classes_[i] - inside;
    }
  }

  ByteClasses finish() const {
    ByteClasses result;
    for (const ByteSet& bytes : classes_) {
      result.add_class(bytes - singles_);
      result.add_singles(bytes & singles_);
    }
    return result;
  }

 private:
  // A byte that starts characters both inside and outside the set becomes a class of its own.
  ByteSet first_bytes(std::span<const CharRange> set) {
    ByteSet bytes;
    for (const auto [low, high] : set) {
      bytes.add(utf8_lead(low), utf8_lead(high));
      if (low > 0 && utf8_lead(low - 1) == utf8_lead(low)) singles_.add(utf8_lead(low));
      if (utf8_lead(high + 1) == utf8_lead(high)) singles_.add(utf8_lead(high));
    }
    return bytes;
  }

  ByteSet singles_;
  std::vector<ByteSet> classes_;
};

}  // namespace maskwright
