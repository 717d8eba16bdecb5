// A compiled constraint: an immutable program, and a cache of what running it has found.
//
// A constraint's matchers share the cache, under its mutex. A cache that outgrows its limit is
// replaced by an empty one. Each matcher moves over by replaying its tokens, and the old cache is
// freed when the last has left.
#pragma once

#include <atomic>

#include "masks/stack_masks.hpp"
#include "matcher/stepper.hpp"

namespace maskwright {

// See limits.py.
struct Limits {
  int64_t automaton_work, step_work;
  size_t constraint_cache_bytes;
};

struct ConstraintCache {
  ConstraintCache(const Program& program, VocabularyCache& vocabulary_cache, int64_t work)
      : budget(work),
        lexer(vocabulary_cache.vocabulary(), budget),
        parser(program, lexer, budget),
        uniqueness(program, vocabulary_cache.vocabulary(), lexer, parser, budget),
        stack_masks(program, vocabulary_cache, lexer, parser, uniqueness, budget),
        stepper(program, vocabulary_cache.vocabulary(), lexer, parser, uniqueness, budget) {}

  void measure() {
    bytes = sizeof(ConstraintCache) + lexer.bytes() + parser.bytes() + uniqueness.bytes() +
            stack_masks.bytes();
  }

  std::mutex mutex;
  Budget budget;
  Lexer lexer;
  Parser parser;
  Uniqueness uniqueness;
  StackMasks stack_masks;
  Stepper stepper;
  std::atomic<size_t> bytes = 0;  // As last measured. It may be read without the mutex.
  int64_t work_since_measured = 0;
};

// Locks a cache for one step, and gives that step a fresh budget.
class StepLock {
 public:
  StepLock(ConstraintCache& cache, int64_t work) : lock_(cache.mutex), cache_(cache), work_(work) {
    cache.budget.reset(work);
  }
  ~StepLock() {
    if ((cache_.work_since_measured += work_ - cache_.budget.left()) < 512) return;
    cache_.work_since_measured = 0;
    cache_.measure();
  }

 private:
  std::lock_guard<std::mutex> lock_;
  ConstraintCache& cache_;
  int64_t work_;
};

class Constraint {
 public:
  Constraint(Program program, std::shared_ptr<VocabularyCache> vocabulary_cache,
             const Limits& limits)
      : program_(std::move(program)),
        vocabulary_cache_(std::move(vocabulary_cache)),
        limits_(limits) {
    cache_ = new_cache();
    cache_->budget.reset(limits.automaton_work);
    program_.prepare(vocabulary(), cache_->lexer, cache_->budget);
    cache_->measure();
  }

  const Program& program() const { return program_; }
  const Vocabulary& vocabulary() const { return vocabulary_cache_->vocabulary(); }
  const Limits& limits() const { return limits_; }
  bool has_output() const { return program_.costs[program_.root] != kNever; }

  // The current cache, replaced first if it has outgrown its limit.
  std::shared_ptr<ConstraintCache> cache() {
    const std::lock_guard lock(mutex_);
    if (cache_->bytes > limits_.constraint_cache_bytes) cache_ = new_cache();
    return cache_;
  }

  size_t bytes() {
    const std::lock_guard lock(mutex_);
    return program_.bytes + cache_->bytes;
  }

 private:
  std::shared_ptr<ConstraintCache> new_cache() {
    return std::make_shared<ConstraintCache>(program_, *vocabulary_cache_, INT64_MAX);
  }

  Program program_;
  const std::shared_ptr<VocabularyCache> vocabulary_cache_;
  const Limits limits_;
  std::mutex mutex_;
  std::shared_ptr<ConstraintCache> cache_;
};

}  // namespace maskwright
