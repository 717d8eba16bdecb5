// Reading JSON back from the output, to compare keys and items.
//
// The text is valid as far as the parser has seen it. Other text gives some answer, and no fault.
#pragma once

#include <string>
#include <string_view>

namespace maskwright {

// Appends the value of the string whose opening quote `text` starts with, as far as it is
// written, and drops that much from `text`. False if it breaks off inside an escape.
bool read_string(std::string_view& text, std::string& value);

// How a number with a fraction or an exponent is read. Past 2^53, parsers differ on which are
// equal.
enum class Numbers { kRounded, kExact };

// Equal for equal JSON values, however they are spelled. A string's is a quote and its value.
// Of the first value in `text`.
std::string canonical(std::string_view text, Numbers numbers = Numbers::kRounded);

// Where the comma or the opening bracket before the last entry of `text` is, or npos.
size_t separator_before(std::string_view text);

inline constexpr std::string_view kWhitespace = " \t\r\n";

}  // namespace maskwright
