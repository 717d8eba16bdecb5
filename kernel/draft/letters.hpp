// The classes of bytes that drafting tells apart.
#pragma once

#include <cstdint>

namespace maskwright::draft {

// Stands in a text for a token that has no bytes, such as <tool_call>. UTF-8 never has it.
inline constexpr uint8_t kNamedToken = 0xFF;

inline bool is_digit(uint8_t byte) { return byte >= '0' && byte <= '9'; }
inline bool is_upper(uint8_t byte) { return byte >= 'A' && byte <= 'Z'; }
inline bool is_lower(uint8_t byte) { return byte >= 'a' && byte <= 'z'; }
inline bool is_letter(uint8_t byte) {
  return is_lower(byte | 32) || (byte >= 0x80 && byte != kNamedToken);
}
inline bool is_word(uint8_t byte) { return is_letter(byte) || is_digit(byte); }
inline bool is_newline(uint8_t byte) { return byte == '\n' || byte == '\r'; }
inline bool is_space(uint8_t byte) { return byte == ' ' || byte == '\t' || is_newline(byte); }
inline bool is_mark(uint8_t byte) { return !is_word(byte) && !is_space(byte); }
inline bool is_closer(uint8_t byte) { return byte == '}' || byte == ']'; }
inline uint8_t folded(uint8_t byte) { return is_upper(byte) ? byte | 32 : byte; }

// Words also start inside "firstName" and "item2", and at each character of Chinese or Japanese.
inline bool starts_word(uint8_t before, uint8_t byte) {
  return is_word(byte) && (!is_word(before) || is_digit(before) != is_digit(byte) ||
                           (is_lower(before) && is_upper(byte)) || byte >= 0xE0);
}

// Odds are learnt by these classes and never by a byte, so they cannot hold anyone's text.
enum Class : uint8_t {
  kLower,
  kUpper,
  kDigit,
  kBlank,
  kNewline,
  kQuote,
  kComma,
  kCloser,
  kOpener,
  kStop,
  kJoiner,
  kOtherMark,
  kControl,
  kNamed
};

inline Class class_of(uint8_t byte) {
  if (is_word(byte)) return is_digit(byte) ? kDigit : is_upper(byte) ? kUpper : kLower;
  if (byte <= ' ') return byte == ' ' ? kBlank : byte == '\n' ? kNewline : kControl;
  if (is_closer(byte)) return kCloser;
  if (byte == '{' || byte == '[') return kOpener;
  if (byte == '-' || byte == '_' || byte == '/' || byte == ':') return kJoiner;
  if (byte == kNamedToken) return kNamed;
  return byte == '"' ? kQuote : byte == ',' ? kComma : byte == '.' ? kStop : kOtherMark;
}

}  // namespace maskwright::draft
