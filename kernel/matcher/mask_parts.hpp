// One mask, as the bitmaps and lists that make it up. Writing it to a row needs no lock.
#pragma once

#include "matcher/constraint.hpp"

namespace maskwright {

class MaskParts {
 public:
  // Under the cache's mutex. The parts are valid for as long as the cache lives.
  void gather(std::span<const Config> configs, ConstraintCache& cache, Output& output);
  // The first half of that: all that depends on no output, and is cached.
  void find(std::span<const Config> configs, ConstraintCache& cache);
  // `row` has exactly the vocabulary's words.
  void write(std::span<Word> row) const { write_union(row, bitmaps_, lists_); }

  // Whether the written row may allow tokens that repeat a key or an item.
  bool has_rechecks() const { return !rechecks_.empty(); }
  // Tests each such token in the row once, and clears it if it fails.
  template <class Test>
  void recheck(std::span<Word> row, Test test) {
    rechecks_.apply(row, test);
  }

 private:
  void start(std::span<const Config> configs);
  bool find_cached_parts(std::span<const Config> configs, ConstraintCache& cache);
  void ask_automata(std::span<const Config> configs, ConstraintCache& cache);
  void add(const Bitmap* bitmap);
  void add(const StackMask& mask, ConstraintCache& cache, Output& output);

  std::vector<const Bitmap*> bitmaps_;
  std::vector<std::span<const Token>> lists_;
  std::vector<const StackMask*> stack_masks_;
  Rechecks rechecks_;
};

}  // namespace maskwright
