// A compiled constraint: an immutable program, and a cache of what running it has found.
//
// A constraint's matchers share the cache, under its mutex. Most of a large cache is the stacks of
// past outputs, which will not come up again. When it nears its limit, new matchers get a cache
// without those stacks. A matcher that outgrows the limit moves over too, by replaying its tokens,
// and the old stacks are freed when the last matcher has left.
#pragma once

#include <atomic>

#include "masks/stack_masks.hpp"
#include "matcher/closing_rates.hpp"
#include "matcher/credits.hpp"
#include "matcher/stepper.hpp"

namespace maskwright {

class ConfigAutomaton;

// See limits.py.
struct Limits {
  int64_t automaton_work, step_work;
  size_t constraint_cache_bytes;
  int64_t credit;  // See credits.hpp.
};

// The part of a cache that depends on no output, and so stays useful.
struct LastingCache {
  LastingCache(const Program& program, VocabularyCache& vocabulary_cache, const Limits& limits)
      : lexer(vocabulary_cache.vocabulary(), budget),
        scans(program, vocabulary_cache, lexer, budget),
        lr_steps(program, budget),
        frame_masks(program, scans, lexer, lr_steps, budget, limits.constraint_cache_bytes / 4),
        credits(program, budget, limits.credit) {}

  std::mutex mutex;
  std::atomic<uint32_t> waiting = 0;  // The threads that wait for the mutex.
  Budget budget{INT64_MAX};
  Lexer lexer;
  Scans scans;
  LrSteps lr_steps;
  FrameMasks frame_masks;
  Credits credits;
  std::optional<ClosingRates> closing_rates;  // For this and the next, see closing.cpp.
  std::map<Id, std::vector<uint32_t>> key_savings;
  std::atomic<size_t> bytes = 0;  // As last measured. It may be read without the mutex.
};

struct ConstraintCache {
  ConstraintCache(const Program& program, std::shared_ptr<LastingCache> shared)
      : program(program),
        lasting(std::move(shared)),
        parser(program, lexer, lasting->lr_steps, budget),
        uniqueness(program, lasting->scans.vocabulary(), lexer, parser, budget),
        stack_masks(program, lasting->scans, lasting->frame_masks, lexer, parser, uniqueness,
                    budget),
        stepper(program, lasting->scans.vocabulary(), lexer, parser, uniqueness, budget) {}

  // They are made when first needed, which for most constraints is never.
  std::span<const std::shared_ptr<ConfigAutomaton>> automata();
  void scan_long_quotes();
  void measure();
  size_t bytes() const { return lasting->bytes + stack_bytes; }

  const Program& program;
  const std::shared_ptr<LastingCache> lasting;
  std::mutex& mutex = lasting->mutex;
  Budget& budget = lasting->budget;
  Lexer& lexer = lasting->lexer;
  Parser parser;
  Uniqueness uniqueness;
  StackMasks stack_masks;
  Stepper stepper;
  std::vector<std::shared_ptr<ConfigAutomaton>> made_automata;
  std::atomic<size_t> stack_bytes = 0;
  int64_t work_since_measured = 0;
};

class Constraint {
 public:
  Constraint(Program program, std::shared_ptr<VocabularyCache> vocabulary_cache,
             const Limits& limits)
      : program_(std::move(program)),
        vocabulary_cache_(std::move(vocabulary_cache)),
        limits_(limits) {
    cache_ = new_cache(nullptr);
    cache_->budget.reset(limits.automaton_work);
    program_.prepare(vocabulary(), cache_->lexer, cache_->budget);
    cache_->scan_long_quotes();
    cache_->measure();
  }

  const Program& program() const { return program_; }
  const Vocabulary& vocabulary() const { return vocabulary_cache_->vocabulary(); }
  const Limits& limits() const { return limits_; }
  bool has_output() const { return program_.costs[program_.root] != kNever; }

  // The current cache, replaced first if it leaves a new matcher too little room.
  std::shared_ptr<ConstraintCache> cache() {
    const std::lock_guard lock(mutex_);
    const size_t limit = limits_.constraint_cache_bytes;
    if (cache_->lasting->bytes > limit / 4 * 3) {
      cache_ = new_cache(nullptr);
    } else if (cache_->stack_bytes > (limit - cache_->lasting->bytes) / 2) {
      cache_ = new_cache(cache_->lasting);
    }
    return cache_;
  }

  // A cache that no other matcher has.
  std::shared_ptr<ConstraintCache> own_cache() { return new_cache(nullptr); }

  std::atomic<bool> is_warm = false;  // See warm.hpp.

  size_t bytes() {
    const std::lock_guard lock(mutex_);
    return program_.bytes + cache_->bytes();
  }

 private:
  std::shared_ptr<ConstraintCache> new_cache(std::shared_ptr<LastingCache> lasting) {
    if (!lasting) lasting = std::make_shared<LastingCache>(program_, *vocabulary_cache_, limits_);
    return std::make_shared<ConstraintCache>(program_, std::move(lasting));
  }

  Program program_;
  const std::shared_ptr<VocabularyCache> vocabulary_cache_;
  const Limits limits_;
  std::mutex mutex_;
  std::shared_ptr<ConstraintCache> cache_;
};

}  // namespace maskwright
