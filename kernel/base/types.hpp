// Ids, counts and costs, and the budget that bounds all work on them.
#pragma once

#include <algorithm>
#include <cstdint>
#include <stdexcept>
#include <utility>

namespace maskwright {

using Id = uint32_t;
using Token = uint32_t;

inline constexpr Id kNone = UINT32_MAX;
inline constexpr uint32_t kUnbounded = UINT32_MAX;
// A number of distinct values that no output can use up.
inline constexpr uint32_t kPlenty = 1u << 31;

// About the length of a shortest text. Sums saturate below kNever, which means that there is none.
using Cost = uint64_t;
inline constexpr Cost kNever = UINT64_MAX;
inline constexpr Cost kDearest = Cost{1} << 31;

inline Cost plus(Cost a, Cost b) {
  return a == kNever || b == kNever ? kNever : std::min(a + b, kDearest);
}

inline Cost times(Cost cost, uint32_t count) {
  if (count == 0) return 0;
  return cost == kNever ? kNever : std::min(cost * count, kDearest);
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

// A step is about ten nanoseconds of time or ten bytes of memory. Caches take a result only once
// it is whole, so that running out leaves them sound.
class Budget {
 public:
  explicit Budget(int64_t steps) : left_(steps) {}

  void reset(int64_t steps) { left_ = steps; }
  int64_t left() const { return left_; }
  void spend(size_t steps) {
    if ((left_ -= static_cast<int64_t>(steps)) < 0) throw OutOfWork();
  }

 private:
  int64_t left_;
};

inline void require(bool condition, const char* complaint) {
  if (!condition) throw std::invalid_argument(complaint);
}

}  // namespace maskwright
