// All that speaks for one next byte or another: the constraint, the output so far and the prompt.
#pragma once

#include "draft/ballot.hpp"
#include "draft/outline.hpp"
#include "draft/probe.hpp"
#include "draft/prompt.hpp"

namespace maskwright::draft {

// One draft's walk. The output, the outline and the probe stand at its end, and move with it.
class Clues {
 public:
  Clues(const Prompt& prompt, const Text& output, const Outline& outline, const Probe& probe,
        const Weights& weights, Ballots& ballots)
      : prompt_(prompt),
        output_(output),
        outline_(outline),
        probe_(probe),
        weights_(weights),
        ballots_(ballots) {}

  // Puts them in the open ballot. `skips_spaces`: it is about the next byte that is no whitespace.
  void gather(const ByteSet& allowed, int choices, bool skips_spaces, bool is_first);
  // Call it for each byte that the draft gains, before the outline reads it.
  void follow(uint8_t byte);

  // Each clue starts with one of these.
  enum Kind : uint8_t {
    kAnything = 1,
    kAnythingAfter,
    kUsual,
    kUsualAfter,
    kCopyLength,
    kCopyClass,
    kCopyCount,
    kCopyEnds,
    kEcho,
    kEchoClass,
    kEchoCounts,
    kNextKey,
    kKeyOrder,
    kLiteral,
    kLiteralOrder,
    kMarks,
    kFormat,
    kMisses,
    kMoreKeys,
    kMoreItems,
    kLead,
    kBoundary,
    kGap,
  };

  template <class... Parts>
  void vote(uint16_t byte, float prior, Kind kind, Parts... parts) {
    if (byte != Ballots::kOther && !allowed_.has(static_cast<uint8_t>(byte))) return;
    const uint16_t slot = Weights::slot(kind, parts..., mode_);
    ballots_.vote(byte, prior + weights_[slot], slot);
  }

 private:
  // A place where the end of the output has come before.
  struct Copy {
    const Text* source;
    uint32_t at, length;
  };

  // In clues.cpp.
  void vote_by_class();
  void vote_for_marks();
  void vote_for_formats();
  void vote_for_echo(const Echo& echo, int which);
  // In copies.cpp.
  void find_copies();
  void vote_for_copies();
  void vote_for_leads();
  // In literals.cpp.
  size_t vote_for_literals();
  void vote_for_more_entries();

  // The bytes of the string, scalar or line under way.
  std::string_view written() const { return output_.bytes().substr(outline_.start()); }
  uint32_t next_in(const Text& text, uint32_t at) const {
    return skips_spaces_ ? skip_spaces(text, at) : at;
  }

  const Prompt& prompt_;
  const Text& output_;
  const Outline& outline_;
  const Probe& probe_;
  const Weights& weights_;
  Ballots& ballots_;
  std::vector<Copy> copies_;
  std::vector<Lead> leads_;
  uint32_t leads_entry_ = kNone;  // The `Frame::entry` that they are for.

  // The ballot under way.
  ByteSet allowed_;
  int choices_ = 0;  // Its size.
  Mode mode_ = kText;
  bool skips_spaces_ = false, is_first_ = false, has_literals_ = false;
};

// Which of 0, 1, 2-3, 4-7 and so on a count is in, up to `most`.
inline int octave(size_t count, int most) { return std::min<int>(std::bit_width(count), most); }

}  // namespace maskwright::draft
