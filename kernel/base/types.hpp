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
  // Is told now and then that the work goes on, and may throw to end it.
  struct Watcher {
    // Returns the steps until the next pause.
    virtual int64_t pause() = 0;

   protected:
    ~Watcher() = default;
  };

  explicit Budget(int64_t steps) : left_(steps) {}

  void reset(int64_t steps) { left_ = steps; }
  void watch(Watcher* watcher, int64_t steps) {
    watcher_ = watcher;
    pause_at_ = std::max(left_, steps) - steps;
  }
  int64_t left() const { return left_; }
  void spend(size_t steps) {
    if ((left_ -= static_cast<int64_t>(steps)) < pause_at_) pause();
  }
  // Runs `task` with no more than `steps` of what is left. False if it runs out of those.
  template <class Task>
  bool try_within(int64_t steps, Task task) {
    floor_ = std::max(left_, steps) - steps;
    pause_at_ = std::max(pause_at_, floor_);
    try {
      task();
    } catch (const OutOfWork&) {
      floor_ = 0;
      return false;
    } catch (...) {
      floor_ = 0;
      throw;
    }
    floor_ = 0;
    return true;
  }

 private:
  [[gnu::noinline]] void pause() {
    if (left_ < floor_) throw OutOfWork();
    watch(watcher_, watcher_ ? watcher_->pause() : INT64_MAX);
    pause_at_ = std::max(pause_at_, floor_);
  }

  int64_t left_, pause_at_ = 0, floor_ = 0;
  Watcher* watcher_ = nullptr;
};

inline void require(bool condition, const char* complaint) {
  if (!condition) throw std::invalid_argument(complaint);
}

}  // namespace maskwright
