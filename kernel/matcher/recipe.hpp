// One mask, as the bitmaps and lists that make it up. Painting it needs no lock.
#pragma once

#include "matcher/machine.hpp"

namespace maskwright {

class Recipe {
 public:
  // Under the machine's mutex. The recipe is good for as long as the machine lives.
  void gather(std::span<const Reading> readings, const Program& program, const Trie& tokens,
              Machine& machine, Output& output);
  // `row` has exactly the vocabulary's words.
  void paint(std::span<Word> row) const;

  // Whether the mask may allow too much. Then these tokens must be tried, if they are in it.
  bool has_suspects() const { return !suspects_.empty() || !suspect_bitmaps_.empty(); }
  // Clears those that fail the test, which each of them takes once.
  template <class Test>
  void weed(std::span<Word> row, Test test) {
    passed_.clear();
    const auto visit = [&](Token token) {
      if (!has_bit(row, token)) return;
      clear_bit(row, token);
      if (test(token)) passed_.push_back(token);
    };
    for (const auto tokens : suspects_) std::ranges::for_each(tokens, visit);
    for (const Bitmap* bitmap : suspect_bitmaps_) for_each_bit(*bitmap, visit);
    for (const Token token : passed_) set_bit(row, token);
  }

 private:
  void add(const Bitmap* bitmap, bool doubtful);
  void add(std::span<const Token> tokens, bool doubtful);
  void add(const Patch& patch, const Program& program, Output& output);

  std::vector<const Bitmap*> bitmaps_, suspect_bitmaps_;
  std::vector<std::span<const Token>> lists_, suspects_;
  std::vector<Token> passed_;
};

}  // namespace maskwright
