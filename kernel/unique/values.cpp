#include "unique/values.hpp"

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <utility>

#include "base/characters.hpp"
#include "lexer/decimal.hpp"

namespace maskwright {
namespace {

constexpr size_t npos = std::string_view::npos;

Char code_unit(std::string_view hex) {
  Char unit = 0;
  for (const char digit : hex) unit = unit << 4 | (hex_value(digit) & 15);
  return unit;
}

std::string canonical_number(std::string_view text, Numbers numbers) {
  const size_t mark = std::min(text.find_first_of("eE"), text.size()), dot = text.find('.');
  if (dot == npos && mark == text.size()) return std::string(text == "-0" ? "0" : text);
  int exponent = mark == text.size() ? 0 : std::atoi(std::string(text.substr(mark + 1, 5)).c_str());
  const std::string sign(text.substr(0, text[0] == '-'));
  std::string digits(text.substr(sign.size(), mark - sign.size()));
  if (dot < mark) {
    digits.erase(dot - sign.size(), 1);
    exponent -= static_cast<int>(mark - dot - 1);
  }
  const Decimal exact(digits, exponent);
  if (numbers == Numbers::kExact && !exact.is_zero() && exact.exponent >= 0)
    return sign + exact.count_of(0);
  // Without a decimal point, strtod reads the same in every locale. Adding zero unsigns a zero.
  const double value =
      std::strtod((sign + digits + 'e' + std::to_string(exponent)).c_str(), nullptr) + 0.0;
  char spelling[320];
  std::snprintf(spelling, sizeof spelling, value == std::floor(value) ? "%.0f" : "%a", value);
  return spelling;
}

std::string significant_digits(std::string_view number) {
  std::string digits;
  for (const char byte : number.substr(0, number.find_first_of("eE"))) {
    if (byte <= '9' && byte >= (digits.empty() ? '1' : '0')) digits += byte;
  }
  return digits;
}

std::string canonical_scalar(std::string_view& text, Numbers numbers) {
  if (text[0] == '"') {
    std::string value = "\"";
    read_string(text, value);
    return value;
  }
  const std::string_view word = text.substr(0, text.find_first_of(" \t\r\n,:]}", 1));
  text.remove_prefix(word.size());
  return word[0] <= '9' ? canonical_number(word, numbers) : std::string(word);
}

// The members of an object come as key, value, key, value.
std::string canonical_container(char bracket, std::vector<std::string> members) {
  for (std::string& member : members) member = std::to_string(member.size()) + ':' + member;
  if (bracket == '{') {
    for (size_t i = 0; i + 1 < members.size(); i += 2)
      members[i] += std::exchange(members[i + 1], {});
    std::ranges::sort(members);
  }
  std::string joined(1, bracket);
  for (const std::string& member : members) joined += member;
  return joined;
}

}  // namespace

bool read_string(std::string_view& text, std::string& value) {
  for (text.remove_prefix(1); !text.empty();) {
    size_t size = 1;
    if (text[0] == '"') {
      text.remove_prefix(1);
      break;
    } else if (text[0] != '\\') {
      value += text[0];
    } else if (text.size() >= 2 && text[1] != 'u') {
      value += kEscapedChars[std::min(kEscapeLetters.find(text[1]), kEscapedChars.size() - 1)];
      size = 2;
    } else {
      Char c = text.size() < 6 ? 0 : code_unit(text.substr(2, 4));
      size = is_surrogate(c) ? 12 : 6;
      if (text.size() < size) return text = {}, false;
      if (size == 12) c = 0x10000 + ((c & 0x3FF) << 10 | (code_unit(text.substr(8, 4)) & 0x3FF));
      append_utf8(value, c);
    }
    text.remove_prefix(size);
  }
  return true;
}

std::string canonical(std::string_view text, Numbers numbers) {
  std::vector<std::pair<char, std::vector<std::string>>> open;
  for (size_t at; (at = text.find_first_not_of(" \t\r\n,:")) != npos;) {
    text.remove_prefix(at);
    std::string value;
    if (text[0] == '{' || text[0] == '[') {
      open.push_back({text[0], {}});
      text.remove_prefix(1);
      continue;
    } else if (!open.empty() && (text[0] == '}' || text[0] == ']')) {
      value = canonical_container(open.back().first, std::move(open.back().second));
      open.pop_back();
      text.remove_prefix(1);
    } else {
      value = canonical_scalar(text, numbers);
    }
    if (open.empty()) return value;
    open.back().second.push_back(std::move(value));
  }
  return {};
}

std::string digits_form(std::string_view number) {
  return '#' + significant_digits(number).substr(0, kIndexedDigits);
}

std::string padded(std::string form) {
  if (form.size() == 1) return std::string(kZeroDigits);
  form.resize(1 + kIndexedDigits, '0');
  return form;
}

std::vector<std::string> digits_forms(std::string_view number) {
  std::string digits = significant_digits(number);
  if (digits.empty()) return {std::string(kZeroDigits)};
  digits.resize(kIndexedDigits + 1, '0');
  const uint64_t value = std::stoull(digits);
  std::vector<std::string> forms;
  // Rounding moves a number by less than one in its 15th digit.
  for (const uint64_t near : {value - 1, value + 1}) {
    std::string form = '#' + std::to_string(near).substr(0, kIndexedDigits);
    if (forms.empty() || forms[0] != form) forms.push_back(std::move(form));
  }
  // Near the smallest doubles, it can change every digit.
  const size_t mark = number.find_first_of("eE");
  if (mark != npos && std::atoi(std::string(number.substr(mark + 1, 5)).c_str()) < -200)
    forms.emplace_back(kZeroDigits);
  return forms;
}

std::vector<std::string_view> numbers_in(std::string_view text) {
  std::vector<std::string_view> numbers;
  for (size_t at; (at = text.find_first_of("\"0123456789")) != npos;) {
    text.remove_prefix(at);
    if (std::string skipped; text[0] == '"') {
      read_string(text, skipped);
    } else {
      numbers.push_back(text.substr(0, text.find_first_not_of("0123456789.eE+-")));
      text.remove_prefix(numbers.back().size());
    }
  }
  return numbers;
}

std::vector<std::string> take_strings(std::string_view& text) {
  std::vector<std::string> values;
  while (true) {
    text.remove_prefix(std::min(text.find('"'), text.size()));
    std::string value;
    std::string_view rest = text;
    if (rest.empty() || !read_string(rest, value) || rest.empty()) return values;
    values.push_back(std::move(value));
    text = rest;
  }
}

size_t separator_before(std::string_view text, Nesting nesting) {
  return separator_from(text, 0, nesting);
}

size_t separator_from(std::string_view text, size_t first, Nesting& nesting) {
  auto& [depth, in_string] = nesting;
  for (size_t at = text.size(); at-- > first;) {
    const char byte = text[at];
    if (byte == '"') {
      size_t backslashes = 0;
      while (backslashes < at && text[at - backslashes - 1] == '\\') ++backslashes;
      in_string ^= !in_string || backslashes % 2 == 0;
    } else if (in_string) {
      continue;
    } else if (byte == '}' || byte == ']') {
      ++depth;
    } else if (byte == '{' || byte == '[' ? depth-- == 0 : byte == ',' && depth == 0) {
      return at;
    }
  }
  return npos;
}

}  // namespace maskwright
