// One step's hold on a constraint's cache, and what becomes of a step that takes long.
//
// Most steps take microseconds. One that takes longer pauses about once a millisecond, so that it
// can keep out of the way of its caller's other work, and of the constraint's other matchers.
#pragma once

#include <functional>

#include "matcher/constraint.hpp"

namespace maskwright {

// How a caller wants a matcher's long steps handled.
struct Pace {
  int64_t allowance = INT64_MAX;  // The work left for all steps. Past it, `Postponed` is thrown.
  std::function<void()> on_pause{};
};

// The call has passed its allowance. The matcher is as it was, and the call can be made again.
struct Postponed : std::exception {};
// The step is long and another matcher waits for the cache. It should go on in a cache of its own.
struct Crowded : std::exception {};

class StepLock final : private Budget::Watcher {
 public:
  // `pace` may be null. Only with `gives_way` does the step throw `Crowded`.
  StepLock(ConstraintCache& cache, int64_t work, Pace* pace = nullptr, bool gives_way = false)
      : cache_(cache), work_(work), pace_(pace), gives_way_(gives_way) {
    if (!cache.mutex.try_lock()) {
      ++cache.lasting->waiting;
      cache.mutex.lock();
      --cache.lasting->waiting;
    }
    cache.budget.reset(work);
    cache.budget.watch(this, pace ? std::min(pace->allowance, kSlice) : kSlice);
    cache.parser.forget_long_key_lists();
  }
  StepLock(const StepLock&) = delete;
  ~StepLock() {
    cache_.budget.watch(nullptr, INT64_MAX);
    if (pace_ != nullptr) pace_->allowance -= std::min(pace_->allowance, spent());
    if ((cache_.work_since_measured += spent()) >= 512) cache_.measure();
    cache_.mutex.unlock();
  }

 private:
  static constexpr int64_t kSlice = 100'000, kLongestHold = 10 * kSlice;
  static constexpr size_t kMostGrowth = size_t{1} << 30;

  int64_t spent() const { return work_ - cache_.budget.left(); }

  int64_t pause() override {
    if (pace_ != nullptr && spent() > pace_->allowance) throw Postponed();
    if (pace_ != nullptr && pace_->on_pause) pace_->on_pause();
    if (gives_way_ && spent() > kLongestHold && cache_.lasting->waiting > 0) throw Crowded();
    cache_.measure();
    if (first_bytes_ == 0) first_bytes_ = cache_.bytes();
    if (cache_.bytes() > first_bytes_ + kMostGrowth) throw std::bad_alloc();
    return kSlice;
  }

  ConstraintCache& cache_;
  const int64_t work_;
  Pace* const pace_;
  const bool gives_way_;
  size_t first_bytes_ = 0;
};

}  // namespace maskwright
