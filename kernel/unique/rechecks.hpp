// The tokens that a cached mask may allow wrongly, because it ignores the earlier keys and items.
#pragma once

#include "parser/config.hpp"
#include "unique/verdicts.hpp"

namespace maskwright {

// The tokens of one mask that must be tried with an exact step. They need not all be in the mask.
struct Rechecks {
  std::span<const Config> configs;  // Those that the mask is for.
  TokenLists lists;
  std::vector<const Bitmap*> bitmaps;
  // In a long container: the verdicts for this position, the tokens to add verdicts for, and the
  // visit to record once that is done.
  Verdicts* verdicts = nullptr;
  TokenLists unjudged;
  Verdicts::Visit visit{};

  void begin(std::span<const Config> for_configs) {
    configs = for_configs;
    lists.clear();
    bitmaps.clear();
    unjudged.clear();
    verdicts = nullptr;
  }
  bool empty() const { return lists.empty() && bitmaps.empty() && verdicts == nullptr; }

  // Tests each of the tokens that is in the row once, and clears it if it fails.
  template <class Test>
  void apply(std::span<Word> row, Test test) {
    passed_.clear();
    const auto fails = [&](Token token) {
      if (!has_bit(row, token)) return false;
      clear_bit(row, token);
      if (!test(token)) return true;
      passed_.push_back(token);
      return false;
    };
    if (verdicts != nullptr) {
      for (const Token token : verdicts->barred) clear_bit(row, token);
      for (const auto tokens : unjudged) {
        std::ranges::copy_if(tokens, std::back_inserter(verdicts->barred), fails);
      }
      if (verdicts->visits.empty() || verdicts->visits.back().forms < visit.forms) {
        verdicts->visits.push_back(
            {visit.forms, visit.serial, verdicts->barred.size(), verdicts->closers.size()});
      }
      for (const auto tokens : verdicts->closers) std::ranges::for_each(tokens, fails);
    }
    for (const auto tokens : lists) std::ranges::for_each(tokens, fails);
    for (const Bitmap* bitmap : bitmaps) for_each_bit(*bitmap, fails);
    for (const Token token : passed_) set_bit(row, token);
  }

 private:
  std::vector<Token> passed_;
};

}  // namespace maskwright
