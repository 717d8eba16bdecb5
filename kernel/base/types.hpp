// Ids, counts and costs, and the budget that bounds all work on them.
#pragma once

#include <algorithm>
#include <cstdint>
#include <stdexcept>
#include <utility>

namespace maskwright {

// An index that is used in one place only, and so needs no type of its own.
using Id = uint32_t;
using Token = uint32_t;

// Stands for "no id", of any type.
struct NoId {
  constexpr operator uint32_t() const { return UINT32_MAX; }
};
inline constexpr NoId kNone;

// An index into one table. It reads as an integer, but no integer or other id converts to it, so
// passing a lexer state where a stack is due does not compile.
template <class Table>
class TypedId {
 public:
  constexpr TypedId() = default;
  constexpr TypedId(NoId none) : value_(none) {}
  constexpr explicit TypedId(size_t index) : value_(static_cast<uint32_t>(index)) {}

  constexpr operator uint32_t() const { return value_; }
  constexpr auto operator<=>(const TypedId&) const = default;
  constexpr bool operator==(const TypedId&) const = default;
  constexpr bool operator==(NoId none) const { return value_ == uint32_t{none}; }
  template <class Other>
  bool operator==(const TypedId<Other>&) const = delete;

 private:
  uint32_t value_ = 0;
};

using TermId = TypedId<struct TermTable>;          // A regular expression: regex/terms.hpp.
using StateId = TypedId<struct StateTable>;        // A lexer state: lexer/lexer.hpp.
using NodeId = TypedId<struct NodeTable>;          // A node of the program: parser/program.hpp.
using TerminalId = TypedId<struct TerminalTable>;  // A terminal of the program, in the same file.
using StackId = TypedId<struct StackTable>;        // A parser stack: parser/parser.hpp.

inline constexpr uint32_t kUnbounded = UINT32_MAX;
// A set with this many values counts as inexhaustible: no output is long enough to use them up.
inline constexpr uint32_t kInexhaustible = 1u << 31;

// About the length of the shortest text that something matches, or kNever if it matches none.
// Sums saturate at kMaxCost.
using Cost = uint64_t;
inline constexpr Cost kNever = UINT64_MAX;
inline constexpr Cost kMaxCost = Cost{1} << 31;

inline Cost plus(Cost a, Cost b) {
  return a == kNever || b == kNever ? kNever : std::min(a + b, kMaxCost);
}

inline Cost times(Cost cost, uint32_t count) {
  if (count == 0) return 0;
  return cost == kNever ? kNever : std::min(cost * count, kMaxCost);
}

// Bounds on a count, both inclusive.
struct Window {
  uint32_t least = 0, most = kUnbounded;

  bool bounded() const { return most != kUnbounded; }
  bool open() const { return least == 0 && !bounded(); }
  // What remains once `used`, at most `most`, are used.
  Window after(uint32_t used) const {
    return {least - std::min(least, used), bounded() ? most - used : kUnbounded};
  }
};

struct OutOfWork : std::runtime_error {
  OutOfWork() : std::runtime_error("out of work") {}
};

// Bounds the work of one call. A step stands for about ten nanoseconds or ten bytes. `spend` may
// throw at any point, so code must put a result in a cache only once the result is complete.
class Budget {
 public:
  explicit Budget(int64_t steps) : left_(steps) {}

  void reset(int64_t steps) { left_ = steps; }
  int64_t left() const { return left_; }
  void spend(size_t steps) {
    if ((left_ -= static_cast<int64_t>(steps)) < 0) throw OutOfWork();
  }
  // Runs `task` with no more than `steps` of what is left. False if it runs out of those.
  template <class Task>
  bool try_within(int64_t steps, Task task) {
    const int64_t reserve = std::max<int64_t>(left_ - steps, 0);
    left_ -= reserve;
    bool is_done = true;
    try {
      task();
    } catch (const OutOfWork&) {
      is_done = false;
    }
    left_ = std::max<int64_t>(left_, 0) + reserve;
    return is_done;
  }

 private:
  int64_t left_;
};

inline void require(bool condition, const char* complaint) {
  if (!condition) throw std::invalid_argument(complaint);
}

}  // namespace maskwright
