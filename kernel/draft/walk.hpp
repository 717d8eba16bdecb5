// The making of one draft. The drafter's output grows by each guess, until the walk is over.
#pragma once

#include "draft/clues.hpp"
#include "draft/drafter.hpp"

namespace maskwright::draft {

class Walk {
 public:
  Walk(Drafter& drafter, Matcher* matcher, size_t limit, float min_odds,
       std::vector<Token>& tokens);
  Walk(const Walk&) = delete;
  ~Walk();

  // Fills `tokens`, and the drafter's record of its last draft. It may throw `OutOfWork`.
  void run();

 private:
  struct Spacing {
    std::string rest;  // What is not written yet.
    bool is_sure = true, is_contradicted = false;
  };

  bool guess();
  void vote_by_last_token(bool skips_spaces);
  Spacing spacing_before(uint8_t byte) const;
  bool write(Drafter::Guess guess, uint8_t byte, float odds, float gap_odds);
  void append(uint8_t byte, float odds);
  bool split(bool is_last);
  bool emit(Token token, size_t end, bool is_whole_piece);
  float odds() const { return odds_.empty() ? 1 : odds_.back(); }

  Drafter& drafter_;
  Habits& habits_;
  Text& output_;
  const uint32_t start_;
  const size_t limit_;
  const float min_odds_;
  Outline outline_;
  Probe probe_;
  Clues clues_;
  ByteSet allowed_;          // Next, whitespace included.
  std::vector<float> odds_;  // For each drafted byte: that it and all before it are right.
  float split_odds_ = 1;     // That the tokens so far are right, if their bytes are.
  size_t split_end_;         // The text before this is in tokens.
  std::vector<Token>& tokens_;
  std::vector<Token> piece_;
};

}  // namespace maskwright::draft
