#include "lexer/number.hpp"

namespace maskwright {
namespace {

using Prefix = NumberPrefix;

constexpr int kLargestExponent = 999;
constexpr int kScaledMagnitude = 400;  // An exponent can move any mantissa this far either way.
constexpr int kPowersInFactor = 60;    // A step's factor holds 2 or 5 fewer times than this.
constexpr Cost kByExponent = 1 << 20;  // Added to a distance, so that plain spellings win.

// How many more digits the exponent needs to be from `low` to `high`.
Cost exponent_digits_to(const Prefix& prefix, int low, int high) {
  for (int more = 0, scale = 1; prefix.exponent_digits + more <= 3; ++more, scale *= 10) {
    const int from = prefix.exponent * scale, to = from + scale - 1;
    if (prefix.exponent_digits + more > 0 && std::max(from, low) <= std::min(to, high)) return more;
  }
  return kNever;
}

Cost exponent_distance(const Prefix& prefix) {
  const Cost up = exponent_digits_to(prefix, prefix.lowest, prefix.highest);
  const Cost down = exponent_digits_to(prefix, -prefix.highest, -prefix.lowest);
  if (prefix.phase == Prefix::kMark) return std::min(up, plus(down, 1));
  return prefix.negative ? down : up;
}

// The least power of ten by which `value` must be scaled to be a multiple of `step`.
int scale_to_multiple(Decimal value, const Step& step) {
  const int start = value.exponent;
  for (int extra = 0; extra <= kPowersInFactor; ++extra) {
    value.exponent = step.exponent + extra;
    if (value.is_multiple_of(step)) return value.exponent - start;
  }
  return kLargestExponent + 1;
}

}  // namespace

NumberRule::NumberRule(Form form, const Bound& low, const Bound& high, std::optional<Step> step,
                       std::vector<Step> excluded, int precision, int width)
    : form_(form),
      step_(step),
      excluded_(std::move(excluded)),
      precision_(precision),
      width_(width) {
  require(precision > 0 && width > 0 && width <= (form == kInteger ? 5000 : 599),
          "a number's precision or width is out of range");
  const bool from_zero = low.negative || low.size.is_zero();
  const bool to_zero = !high.negative || high.size.is_zero();
  zero_allowed_ = from_zero && to_zero && excluded_.empty();
  if (!high.negative) sizes_[0] = {from_zero ? Decimal() : low.size, high.size};
  if (low.negative) sizes_[1] = {to_zero ? Decimal() : high.size, low.size};
  digest_ = Digest{}.with("number").with(form, zero_allowed_).with(precision, width);
  for (Sizes& sizes : sizes_) {
    if (!excluded_.empty()) sizes.low = std::max(sizes.low, Decimal("1", -300));
    if (sizes.low > sizes.high) sizes = {};
    digest_ = digest_.with(sizes.low.digits).with(sizes.high.digits);
    digest_ = digest_.with(sizes.low.exponent, sizes.high.exponent);
  }
  digest_ = digest_.with(step ? step->factor : 0).with(step ? step->exponent : 0);
  for (const Step& other : excluded_) digest_ = digest_.with(other.factor).with(other.exponent);
}

std::optional<Prefix> NumberRule::extend(Prefix prefix, char byte) const {
  const auto phase = prefix.phase;
  const bool digit = byte >= '0' && byte <= '9';
  if (digit && phase >= Prefix::kMark) {
    if (++prefix.exponent_digits > 3) return std::nullopt;
    prefix.exponent = prefix.exponent * 10 + (byte - '0');
    prefix.phase = Prefix::kExponent;
  } else if (digit) {
    const bool leading = prefix.significant.empty();
    if (room(prefix) == 0 || (leading && phase == Prefix::kWhole)) return std::nullopt;
    if (byte != '0' && std::ssize(prefix.significant) >= precision_) return std::nullopt;
    if (byte != '0' || !leading) prefix.significant += byte;
    prefix.phase = phase <= Prefix::kWhole ? Prefix::kWhole : Prefix::kFraction;
    ++(phase <= Prefix::kWhole ? prefix.whole_digits : prefix.fraction_digits);
  } else if ((byte == '-' && phase == Prefix::kStart) ||
             ((byte == '-' || byte == '+') && phase == Prefix::kMark)) {
    prefix.negative = byte == '-';
    prefix.phase = phase == Prefix::kStart ? Prefix::kMinus : Prefix::kSign;
  } else if (form_ != kInteger && byte == '.' && phase == Prefix::kWhole && room(prefix) > 0) {
    prefix.phase = Prefix::kDot;
  } else if (form_ != kInteger && (byte == 'e' || byte == 'E') &&
             (phase == Prefix::kWhole || phase == Prefix::kFraction)) {
    find_exponents(prefix);
  } else {
    return std::nullopt;
  }
  return prefix;
}

// Bounds, steps and exclusions each cut the exponents at one point, so those left are a range.
void NumberRule::find_exponents(Prefix& prefix) const {
  const Decimal value(prefix.significant, -prefix.fraction_digits);
  const auto& [low, high] = sizes_[prefix.negative];
  int lowest = -kLargestExponent, highest = kLargestExponent;
  if (value.is_zero() ? !zero_allowed_ : high.is_zero()) {
    highest = lowest - 1;
  } else if (!value.is_zero()) {
    const int at = value.magnitude();
    highest = std::min(highest, high.magnitude() - at - (value.digits > high.digits));
    if (!low.is_zero()) {
      lowest = std::max(lowest, low.magnitude() - at + (value.digits < low.digits));
    }
    if (step_) lowest = std::max(lowest, scale_to_multiple(value, *step_));
    for (const Step& step : excluded_) {
      highest = std::min(highest, scale_to_multiple(value, step) - 1);
    }
  }
  prefix = {};
  prefix.phase = Prefix::kMark;
  prefix.lowest = lowest;
  prefix.highest = highest;
}

Digest NumberRule::signature(const Prefix& prefix) const {
  Digest digest = digest_.with(prefix.phase, prefix.negative);
  if (prefix.phase >= Prefix::kMark) {
    return digest.with(prefix.lowest, prefix.highest).with(prefix.exponent, prefix.exponent_digits);
  }
  const std::string_view digits = prefix.significant;
  const auto& [low, high] = sizes_[prefix.negative];
  digest = digest.with(prefix.whole_digits, prefix.fraction_digits).with(digits.size());
  digest = digest.with(low.compare_start(digits), high.compare_start(digits));
  const std::string_view trimmed = digits.substr(0, digits.find_last_not_of('0') + 1);
  const auto add = [&](const Step& step) {
    digest = digest.with(trimmed.size()).with(remainder_of(trimmed, step.factor));
  };
  if (step_) add(*step_);
  std::ranges::for_each(excluded_, add);
  return digest;
}

ByteSet NumberRule::special_digits(const Prefix& prefix) const {
  const auto has_remainders = [](const Step& step) { return step.factor > 1; };
  if (prefix.phase >= Prefix::kMark || (step_ && has_remainders(*step_)) ||
      std::ranges::any_of(excluded_, has_remainders)) {
    return ByteSet("0123456789");
  }
  const size_t at = prefix.significant.size();
  ByteSet digits("0");
  for (const Decimal* bound : {&sizes_[prefix.negative].low, &sizes_[prefix.negative].high}) {
    if (at < bound->digits.size() && bound->compare_start(prefix.significant) == 0)
      digits.add('0', bound->digits[at]);
  }
  return digits;
}

bool NumberRule::allows(const Decimal& size, bool negative) const {
  if (size.is_zero()) return zero_allowed_;
  const auto divides = [&](const Step& step) { return size.is_multiple_of(step); };
  return sizes_[negative].low <= size && size <= sizes_[negative].high &&
         (!step_ || divides(*step_)) && std::ranges::none_of(excluded_, divides);
}

bool NumberRule::is_complete(const Prefix& prefix) const {
  if (prefix.phase == Prefix::kExponent) return exponent_distance(prefix) == 0;
  const bool ends =
      prefix.phase == Prefix::kFraction || (prefix.phase == Prefix::kWhole && form_ != kDecimal);
  return ends && allows(Decimal(prefix.significant, -prefix.fraction_digits), prefix.negative);
}

// The least and the greatest magnitude that a value of this sign can have.
std::pair<int, int> NumberRule::magnitudes(bool negative) const {
  const auto& [low, high] = sizes_[negative];
  if (high.is_zero()) return {1, 0};
  const int least = low.is_zero() ? -kScaledMagnitude : low.magnitude();
  return {step_ ? std::max(least, step_->exponent + 1) : least, high.magnitude()};
}

// Whether a permitted value has this magnitude, starts with the prefix's significant digits, and
// has no more than `digits` of them. It must also pass the test, which takes the values in order.
template <class Test>
bool NumberRule::reaches(const Prefix& prefix, int magnitude, int digits, Budget& budget,
                         Test test) const {
  const std::string& start = prefix.significant;
  const auto& [low, high] = sizes_[prefix.negative];
  const auto [least, greatest] = magnitudes(prefix.negative);
  if (magnitude < least || magnitude > greatest) return false;
  budget.spend(8);
  const Decimal first(start, magnitude - static_cast<int>(start.size()));
  if (allows(first, prefix.negative) && test(first)) return true;

  int unit = magnitude - std::min(digits, precision_);
  if (step_) unit = std::max(unit, step_->exponent);
  const uint64_t stride = step_ ? step_->stride(unit) : 1;
  const Decimal gap(std::to_string(stride), unit);
  if (std::ranges::any_of(excluded_, [&](const Step& step) { return gap.is_multiple_of(step); })) {
    return false;
  }
  std::string count = std::max(first, low).count_of(unit);
  add_to(count, (stride - remainder_of(count, stride)) % stride);
  // No exclusion takes every multiple of the gap, so a permitted one comes soon.
  for (;; add_to(count, stride)) {
    budget.spend(8 + count.size());
    const Decimal value(count, unit);
    if (value.magnitude() != magnitude || value.compare_start(start) != 0 || value > high) {
      return false;
    }
    if (value != first && allows(value, prefix.negative) && test(value)) return true;
  }
}

bool NumberRule::reaches(const Prefix& prefix, int magnitude, int digits, Budget& budget) const {
  return reaches(prefix, magnitude, digits, budget, [](const Decimal&) { return true; });
}

// Without a step, it tries only the values that a double tells apart.
template <class Test>
bool NumberRule::any_nonzero_value(const Prefix& prefix, Budget& budget, Test test) const {
  const int written = static_cast<int>(prefix.significant.size());
  if (written == 0) {
    const std::string_view ways = prefix.phase == Prefix::kWhole ? "." : "123456789-";
    return std::ranges::any_of(ways, [&](char byte) {
      const auto longer = extend(prefix, byte);
      return longer && any_nonzero_value(*longer, budget, test);
    });
  }
  const auto [least, greatest] = magnitudes(prefix.negative);
  const auto signed_test = [&](const Decimal& size) { return test(size, prefix.negative); };
  const bool is_integer = form_ == kInteger;
  const int first = std::max(least, is_integer ? written : step_ ? -kScaledMagnitude : -300);
  const int last = std::min(greatest, is_integer ? width_ : kScaledMagnitude);
  const int most = written + room(prefix), digits = step_ ? most : std::clamp(15, written, most);
  for (int magnitude = first; magnitude <= last; ++magnitude) {
    if (reaches(prefix, magnitude, is_integer ? magnitude : digits, budget, signed_test))
      return true;
  }
  return false;
}

std::optional<bool> NumberRule::can_become(std::string_view text, const Wanted& wanted,
                                           size_t tries, Budget& budget) const {
  const size_t mark = text.find_first_of("eE");
  Prefix prefix;
  for (const char byte : text.substr(0, mark)) {
    auto longer = extend(std::move(prefix), byte);
    if (!longer) return std::nullopt;
    prefix = std::move(*longer);
  }
  if (prefix.significant.empty() && zero_allowed_ && wanted("0")) return true;
  if (prefix.phase != Prefix::kStart && sizes_[prefix.negative].high.is_zero()) return false;
  if (mark != std::string_view::npos)
    return prefix.significant.empty() ? std::optional(false) : std::nullopt;
  bool found = false;
  const bool stopped = any_nonzero_value(prefix, budget, [&](const Decimal& size, bool negative) {
    const std::string spelling =
        form_ == kInteger ? size.count_of(0) : size.digits + 'e' + std::to_string(size.exponent);
    found = wanted(negative ? '-' + spelling : spelling);
    return found || tries-- == 0;
  });
  const bool saw_every_value = !stopped && (form_ == kInteger || step_);
  return found || saw_every_value ? std::optional(found) : std::nullopt;
}

bool NumberRule::reaches_scaled(const Prefix& prefix, int digits, Budget& budget) const {
  const auto [least, greatest] = magnitudes(prefix.negative);
  const int last = std::min(greatest, kScaledMagnitude);
  for (int magnitude = std::max(least, -kScaledMagnitude); magnitude <= last; ++magnitude) {
    if (reaches(prefix, magnitude, digits, budget)) return true;
  }
  return false;
}

bool NumberRule::can_complete(const Prefix& prefix, Budget& budget) const {
  if (prefix.phase >= Prefix::kMark) return exponent_distance(prefix) != kNever;
  if (prefix.significant.empty()) {
    if (zero_allowed_) return true;
    // More zeros would only use up room.
    const std::string_view ways = prefix.phase == Prefix::kWhole ? "." : "123456789-";
    return std::ranges::any_of(ways, [&](char byte) {
      const auto longer = extend(prefix, byte);
      return longer && can_complete(*longer, budget);
    });
  }
  if (form_ == kInteger) return plain_distance(prefix, budget) != kNever;
  return is_complete(prefix) ||
         reaches_scaled(prefix, static_cast<int>(prefix.significant.size()) + room(prefix), budget);
}

// Ten free digits, among the fifteen that a double keeps, in a decade that lies within the bounds.
bool NumberRule::is_inexhaustible(const Prefix& prefix) const {
  const int written = static_cast<int>(prefix.significant.size()), digits = written + 10;
  if (prefix.phase >= Prefix::kMark || written == 0 || step_ || !excluded_.empty()) return false;
  const int exact = form_ == kInteger ? precision_ : std::min(15, precision_);
  if (digits > exact || room(prefix) < 10) return false;
  const auto [least, greatest] = magnitudes(prefix.negative);
  if (form_ == kInteger) return least < digits && digits < greatest;
  return std::max(least, -300) + 1 < std::min(greatest, 300);
}

// The bytes that a completion without an exponent takes.
Cost NumberRule::plain_distance(const Prefix& prefix, Budget& budget) const {
  const int written = static_cast<int>(prefix.significant.size());
  const auto fraction_digits = [&](int magnitude, int digits, int fewest, int most) -> Cost {
    if (fewest > most || !reaches(prefix, magnitude, digits + most, budget)) return kNever;
    while (!reaches(prefix, magnitude, digits + fewest, budget)) ++fewest;
    return fewest;
  };
  if (prefix.phase != Prefix::kWhole) {
    const int fewest = prefix.phase == Prefix::kDot;
    return fraction_digits(written - prefix.fraction_digits, written, fewest, room(prefix));
  }
  const auto [least, greatest] = magnitudes(prefix.negative);
  for (int whole = std::max(written, least); whole <= std::min(width_, greatest); ++whole) {
    if (form_ != kDecimal && reaches(prefix, whole, whole, budget)) return whole - written;
    const Cost more = form_ == kInteger ? kNever : fraction_digits(whole, whole, 1, width_ - whole);
    if (more != kNever) return whole - written + 1 + more;
  }
  return kNever;
}

Cost NumberRule::distance(const Prefix& prefix, Budget& budget) const {
  if (prefix.phase >= Prefix::kMark) return exponent_distance(prefix);
  if (is_complete(prefix)) return 0;
  if (!can_complete(prefix, budget)) return kNever;
  if (prefix.significant.empty()) {
    Cost best = kNever;
    for (const char byte : std::string_view(zero_allowed_ ? "0.e" : "123456789-.0")) {
      const auto longer = best < kByExponent && byte == '0' ? std::nullopt : extend(prefix, byte);
      if (longer) best = std::min(best, plus(distance(*longer, budget), 1));
      if (best == 1 || (zero_allowed_ && best != kNever)) break;
    }
    return best;
  }
  if (const Cost plain = plain_distance(prefix, budget); plain != kNever) return plain;
  const int written = static_cast<int>(prefix.significant.size());
  int more = prefix.phase == Prefix::kDot;
  while (!reaches_scaled(prefix, written + more, budget)) ++more;
  return kByExponent + more;
}

}  // namespace maskwright
