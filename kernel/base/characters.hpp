// Characters, and how UTF-8 and JSON spell them.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace maskwright {

using Char = uint32_t;
inline constexpr Char kLastChar = 0x10FFFF;

struct CharRange {
  Char low, high;
};

// The ranges are sorted and disjoint.
inline bool contains(std::span<const CharRange> ranges, Char c) {
  const auto at = std::ranges::lower_bound(ranges, c, {}, &CharRange::high);
  return at != ranges.end() && at->low <= c;
}

inline bool is_continuation(uint8_t byte) { return (byte & 0xC0) == 0x80; }
inline bool is_surrogate(Char c) { return c >= 0xD800 && c <= 0xDFFF; }
inline size_t utf8_size(uint8_t lead) {
  return lead < 0x80 ? 1 : lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
}

// The first byte of a character's UTF-8.
inline uint8_t utf8_lead(Char c) {
  return c < 0x80 ? c : c < 0x800 ? 0xC0 | c >> 6 : c < 0x10000 ? 0xE0 | c >> 12 : 0xF0 | c >> 18;
}

// The characters whose UTF-8 starts with `bytes`, which is not empty and at most one character.
inline std::optional<CharRange> utf8_range(std::string_view bytes) {
  const auto lead = static_cast<uint8_t>(bytes[0]);
  if (lead < 0x80) return CharRange{lead, lead};
  if (lead < 0xC2 || lead > 0xF4) return std::nullopt;
  const size_t size = utf8_size(lead);
  Char bits = lead & (0x7F >> size);
  for (const char byte : bytes.substr(1)) {
    if (!is_continuation(byte)) return std::nullopt;
    bits = bits << 6 | (byte & 0x3F);
  }
  const size_t missing = 6 * (size - bytes.size());
  const Char shortest = size == 2 ? 0x80 : size == 3 ? 0x800 : 0x10000;
  const Char low = std::max(bits << missing, shortest);
  const Char high = std::min(((bits + 1) << missing) - 1, lead == 0xED ? 0xD7FF : kLastChar);
  if (low > high) return std::nullopt;
  return CharRange{low, high};
}

enum class Utf8 : uint8_t { kBroken, kCutShort, kWhole };

// Visits each whole character up to the first fault.
template <class Visit>
Utf8 read_utf8(std::string_view text, Visit visit) {
  while (!text.empty()) {
    const size_t size = utf8_size(text[0]);
    const auto range = utf8_range(text.substr(0, size));
    if (!range) return Utf8::kBroken;
    if (size > text.size()) return Utf8::kCutShort;
    visit(range->low);
    text.remove_prefix(size);
  }
  return Utf8::kWhole;
}

inline void append_utf8(std::string& text, Char c) {
  if (c < 0x80) return text.push_back(static_cast<char>(c));
  const int more = c < 0x800 ? 1 : c < 0x10000 ? 2 : 3;
  text.push_back(static_cast<char>(0xFF80 >> more | c >> 6 * more));
  for (int i = more - 1; i >= 0; --i) text.push_back(static_cast<char>(0x80 | (c >> 6 * i & 0x3F)));
}

// JSON's two-character escapes: each letter stands for the character in the same place.
inline constexpr std::string_view kEscapeLetters = "\"\\bfnrt/";
inline constexpr std::string_view kEscapedChars = "\"\\\b\f\n\r\t/";

inline constexpr CharRange kNeedEscapes[] = {{0, 0x1F}, {'"', '"'}, {'\\', '\\'}};
inline bool needs_escape(Char c) { return c < 0x20 || c == '"' || c == '\\'; }

// The usual spelling of a character that needs an escape.
inline std::string escape_of(Char c) {
  const size_t at = kEscapedChars.find(static_cast<char>(c));
  if (at != std::string_view::npos) return {'\\', kEscapeLetters[at]};
  return {'\\', 'u', '0', '0', static_cast<char>('0' + c / 16), "0123456789abcdef"[c % 16]};
}

inline int hex_value(char digit) {
  if (digit >= '0' && digit <= '9') return digit - '0';
  const char lower = static_cast<char>(digit | 0x20);
  return lower >= 'a' && lower <= 'f' ? lower - 'a' + 10 : -1;
}

}  // namespace maskwright
