// Guesses the next tokens of one output, with no model.
//
// It guesses bytes, each by a vote among the clues, and splits them into tokens. The next call sees
// what was really written, and learns from that.
#pragma once

#include "draft/ballot.hpp"
#include "draft/outline.hpp"
#include "draft/prompt.hpp"
#include "draft/splitter.hpp"
#include "matcher/matcher.hpp"

namespace maskwright::draft {

// What the outputs of one model have in common: whitespace and odds, and none of their text.
// Its drafters must not run at the same time, which the GIL sees to.
struct Habits {
  Habits(std::shared_ptr<VocabularyCache> cache, bool space_leads)
      : vocabulary_cache(std::move(cache)), splitter(vocabulary_cache->vocabulary(), space_leads) {}

  const std::shared_ptr<VocabularyCache> vocabulary_cache;
  const Splitter splitter;

  Layout layout;
  Weights weights;
  std::array<Rate, 32> gaps;    // How often a guess at whitespace is right.
  std::array<Rate, 16> splits;  // How often a token is, if its bytes are.
};

class Drafter {
 public:
  // `prefix` is the start of the output, if the prompt holds that.
  Drafter(std::shared_ptr<Habits> habits, std::span<const int64_t> prompt, std::string_view prefix);

  // How many tokens of the output it has read.
  size_t size() const { return ends_.size() - 1; }
  void truncate(size_t size);
  // Reads the output's new tokens. Returns up to `limit` more, as far as the odds that all of them
  // are right stay at `min_odds`. The matcher, if any, allows them up to any stop token.
  std::vector<Token> draft(std::span<const int64_t> news, Matcher* matcher, size_t limit,
                           float min_odds);
  // For each token of the last draft, the odds that it and all before it are right.
  const std::vector<float>& odds() const { return odds_; }

 private:
  friend class Walk;

  // The guess at one byte, and at the whitespace before it.
  struct Guess {
    uint32_t start, at;  // Where the whitespace starts in the draft, and where the byte is.
    bool skips_spaces;
    std::optional<Ballots::Ballot> ballot{};
    uint8_t gap_kind = UINT8_MAX;  // An index into `Habits::gaps`, unless no gap was in question.
  };
  struct Split {
    Token token;
    uint32_t end;
    uint8_t kind;  // An index into `Habits::splits`.
  };

  void append(std::string_view bytes);
  void learn(std::span<const int64_t> news, uint32_t start);

  std::shared_ptr<Habits> habits_;
  std::shared_ptr<const Prompt> prompt_;
  Text output_;
  std::vector<uint32_t> ends_;  // Of the prefix, and of each token.
  Outline outline_;
  Precedents precedents_;
  uint32_t misses_ = 0;  // How many drafts in a row have had at most one byte right.

  // The last draft.
  std::string drafted_;
  std::vector<float> odds_;
  Ballots ballots_;
  std::vector<Guess> guesses_;
  std::vector<Split> splits_;
};

}  // namespace maskwright::draft
