// JSON numbers under bounds and steps. A prefix is allowed if a permitted value is within reach.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "base/digest.hpp"
#include "base/types.hpp"
#include "lexer/decimal.hpp"

namespace maskwright {

struct NumberPrefix {
  enum Phase : uint8_t { kStart, kMinus, kWhole, kDot, kFraction, kMark, kSign, kExponent };

  Phase phase = kStart;
  bool negative = false;  // The sign of the number, and from kMark on that of its exponent.
  int whole_digits = 0, fraction_digits = 0;
  std::string significant;  // The digits from the first one that is not 0.
  // From kMark on, these replace the digits: which exponents would do, and the one so far.
  int lowest = 0, highest = 0, exponent = 0, exponent_digits = 0;
};

// See `Number` in program/nodes.py.
class NumberRule {
 public:
  enum Form : uint8_t { kInteger, kDecimal, kEither };
  struct Bound {
    bool negative;
    Decimal size;
  };

  NumberRule(Form form, const Bound& low, const Bound& high, std::optional<Step> step,
             std::vector<Step> excluded, int precision, int width);

  Form form() const { return form_; }
  // The most digits that it takes to reach a multiple of the step.
  Cost step_digits() const { return 20 + std::max(step_ ? step_->exponent : 0, 0); }
  // The longer prefix, if it is JSON. It may have no completion.
  std::optional<NumberPrefix> extend(NumberPrefix prefix, char byte) const;
  // Prefixes with the same signature have the same completions.
  Digest signature(const NumberPrefix& prefix) const;
  // The digits that are not in this set all lead to one signature.
  ByteSet special_digits(const NumberPrefix& prefix) const;
  bool is_complete(const NumberPrefix& prefix) const;
  bool can_complete(const NumberPrefix& prefix, Budget& budget) const;
  // Whether it is plain to see that its completions have more values than any output can use up.
  bool is_inexhaustible(const NumberPrefix& prefix) const;
  // Whether a text that can be completed can become a number that is `wanted`, which is given one
  // spelling of each value. Nothing if about `tries` values do not settle it.
  using Wanted = std::function<bool(std::string_view)>;
  std::optional<bool> can_become(std::string_view text, const Wanted& wanted, size_t tries,
                                 Budget& budget) const;
  // Whether a bound keeps the numbers of one sign among the doubles that have few digits.
  bool has_tiny_bounds() const {
    return std::ranges::any_of(
        sizes_, [](const Sizes& s) { return !s.high.is_zero() && s.high.magnitude() < -200; });
  }
  // Zero for a complete prefix. Any other that can be completed has a next byte that lowers it.
  Cost distance(const NumberPrefix& prefix, Budget& budget) const;

 private:
  struct Sizes {  // The magnitudes that one sign allows. There are none if `high` is zero.
    Decimal low, high;
  };

  bool allows(const Decimal& size, bool negative) const;
  template <class Test>
  bool reaches(const NumberPrefix& prefix, int magnitude, int digits, Budget& budget,
               Test test) const;
  bool reaches(const NumberPrefix& prefix, int magnitude, int digits, Budget& budget) const;
  template <class Test>
  bool any_nonzero_value(const NumberPrefix& prefix, Budget& budget, Test test) const;
  bool reaches_scaled(const NumberPrefix& prefix, int digits, Budget& budget) const;
  std::pair<int, int> magnitudes(bool negative) const;
  void find_exponents(NumberPrefix& prefix) const;
  Cost plain_distance(const NumberPrefix& prefix, Budget& budget) const;
  int room(const NumberPrefix& p) const { return width_ - p.whole_digits - p.fraction_digits; }

  Form form_;
  Sizes sizes_[2];
  bool zero_allowed_;
  std::optional<Step> step_;
  std::vector<Step> excluded_;
  int precision_, width_;
  Digest digest_;
};

}  // namespace maskwright
