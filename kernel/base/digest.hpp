// A 128-bit name for a value, which stands in for the value as a key.
//
// The hash is keyed with secrets drawn once per process, so an input cannot be made to collide.
#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <random>
#include <string_view>

#include "base/byte_set.hpp"

namespace maskwright {

inline uint64_t fold(uint64_t a, uint64_t b) {
  const auto product = static_cast<unsigned __int128>(a) * b;
  return static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64);
}

inline const std::array<uint64_t, 4> kSecrets = [] {
  std::random_device device;
  std::array<uint64_t, 4> secrets;
  for (uint64_t& secret : secrets) secret = uint64_t{device()} << 32 | device();
  return secrets;
}();

struct Digest {
  uint64_t a = 0, b = 0;

  Digest with(uint64_t word) const {
    return {fold(a ^ kSecrets[0], word ^ kSecrets[1]) + b,
            fold(b ^ kSecrets[2], word ^ kSecrets[3]) + a};
  }
  Digest with(uint32_t high, uint32_t low) const { return with(uint64_t{high} << 32 | low); }
  Digest with(const Digest& other) const { return with(other.a).with(other.b); }
  Digest with(const ByteSet& bytes) const {
    const auto& words = bytes.words();
    return with(words[0]).with(words[1]).with(words[2]).with(words[3]);
  }
  Digest with(std::string_view text) const {
    Digest digest = with(text.size());
    for (const char byte : text) digest = digest.with(static_cast<uint8_t>(byte));
    return digest;
  }

  // For a name that does not depend on the order of its parts.
  Digest operator+(const Digest& other) const { return {a + other.a, b + other.b}; }

  auto operator<=>(const Digest&) const = default;
};

}  // namespace maskwright
