// Reading JSON back from the output, to compare keys and items.
//
// The text has passed the parser. For any other text the answers are meaningless, but safe.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace maskwright {

// Appends the value of the string whose opening quote `text` starts with, as far as it is
// written, and drops that much from `text`. False if it breaks off inside an escape.
bool read_string(std::string_view& text, std::string& value);

// How a number with a fraction or an exponent is read. Past 2^53, parsers differ on which are
// equal.
enum class Numbers { kRounded, kExact };

// The canonical form of the first JSON value in `text`. Equal values have the same one, however
// they are spelled. For a string it is a quote followed by the decoded value.
std::string canonical(std::string_view text, Numbers numbers = Numbers::kRounded);

// Numbers are also indexed by their first significant digits, which a prefix shares with all of its
// completions, however those place the point. Such a form is '#' and up to this many digits.
inline constexpr size_t kIndexedDigits = 14;
inline constexpr std::string_view kZeroDigits = "#0";
// The form for a number, or for the start of one.
std::string digits_form(std::string_view number);
// Such a form as the index has it for a number with no more digits: padded with zeros.
std::string padded(std::string form);
// The padded forms of all numbers that round to the same double as this one.
std::vector<std::string> digits_forms(std::string_view number);

// The numbers in a JSON text, as they are written.
std::vector<std::string_view> numbers_in(std::string_view text);

// The values of the strings, keys included, in a part of a JSON text that starts outside one.
// It leaves in `text` the last string, if that reaches the end and so may go on.
std::vector<std::string> take_strings(std::string_view& text);

// The state of a backward scan: how many containers it has entered, and whether it is in a string.
struct Nesting {
  size_t depth = 0;
  bool in_string = false;

  auto operator<=>(const Nesting&) const = default;
};

// Where the comma or the opening bracket before the last entry of `text` is, or npos.
size_t separator_before(std::string_view text, Nesting nesting = {});
// The same, scanning back to `first` only. If it returns npos, `nesting` is the state at `first`.
size_t separator_from(std::string_view text, size_t first, Nesting& nesting);

inline constexpr std::string_view kWhitespace = " \t\r\n", kWhitespaceOrComma = " \t\r\n,";

}  // namespace maskwright
