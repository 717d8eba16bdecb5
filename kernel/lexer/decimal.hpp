// Exact decimal magnitudes, with just the arithmetic that bounds and `multipleOf` need.
#pragma once

#include <compare>
#include <cstdint>
#include <numeric>
#include <string>
#include <string_view>

namespace maskwright {

// The remainder of a run of digits. The divisor is below 10^18.
inline uint64_t remainder_of(std::string_view digits, uint64_t divisor) {
  uint64_t remainder = 0;
  for (const char digit : digits) remainder = (remainder * 10 + (digit - '0')) % divisor;
  return remainder;
}

inline void add_to(std::string& digits, uint64_t amount) {
  for (auto digit = digits.rbegin(); digit != digits.rend() && amount != 0; ++digit) {
    amount += *digit - '0';
    *digit = static_cast<char>('0' + amount % 10);
    amount /= 10;
  }
  if (amount != 0) digits.insert(0, std::to_string(amount));
}

// `factor` times ten to the `exponent`. The factor is positive, below 10^18 and does not end in 0.
struct Step {
  uint64_t factor;
  int exponent;

  // By how much a count of 10^unit must go up to reach the next multiple. `unit >= exponent`.
  uint64_t stride(int unit) const {
    uint64_t left = factor;
    for (int i = exponent; i < unit && std::gcd(left, 10u) > 1; ++i) left /= std::gcd(left, 10u);
    return left;
  }
};

// `digits` times ten to the `exponent`. No zero starts or ends the digits, so zero has none.
struct Decimal {
  std::string digits;
  int exponent = 0;

  Decimal() = default;
  Decimal(std::string_view all, int power) {
    const size_t first = all.find_first_not_of('0'), last = all.find_last_not_of('0');
    if (first == std::string_view::npos) return;
    digits = all.substr(first, last + 1 - first);
    exponent = power + static_cast<int>(all.size() - 1 - last);
  }

  bool is_zero() const { return digits.empty(); }
  // The value is 0.digits times ten to this.
  int magnitude() const { return exponent + static_cast<int>(digits.size()); }

  bool is_multiple_of(const Step& step) const {
    return is_zero() ||
           (exponent >= step.exponent && remainder_of(digits, step.stride(exponent)) == 0);
  }

  // How many of 10^unit it takes to reach this value.
  std::string count_of(int unit) const {
    if (unit <= exponent) return digits + std::string(exponent - unit, '0');
    std::string count = digits.substr(0, std::max(0, magnitude() - unit));
    add_to(count, 1);
    return count;
  }

  // Compares the leading digits, continued with zeros, to `prefix`.
  int compare_start(std::string_view prefix) const {
    for (size_t i = 0; i < prefix.size(); ++i) {
      const char digit = i < digits.size() ? digits[i] : '0';
      if (digit != prefix[i]) return digit < prefix[i] ? -1 : 1;
    }
    return 0;
  }

  bool operator==(const Decimal&) const = default;
  std::strong_ordering operator<=>(const Decimal& other) const {
    if (is_zero() || other.is_zero()) return !is_zero() <=> !other.is_zero();
    if (magnitude() != other.magnitude()) return magnitude() <=> other.magnitude();
    return digits <=> other.digits;
  }
};

}  // namespace maskwright
