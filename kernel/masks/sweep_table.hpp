// The lexer's transitions as one scan's sweeps need them: a dense table of small entries.
//
// A sweep (scan.cpp) spends nearly all its time waiting for the next state. Here that is one read,
// and the entry already says whether the step needs anything more.
#pragma once

#include "masks/scan.hpp"

namespace maskwright {

class SweepTable {
 public:
  // Any other entry is twice the target's row, plus one if the step starts a character.
  enum : uint16_t {
    kUnknown,  // Ask `fill`.
    kRefused,
    kNotSwept,  // The lexeme may end before the byte, or the table is full. Take a step of the
                // walk.
    kFirstMove = 4,
  };

  SweepTable(const ScanRequest& request, Lexer& lexer, Budget& budget)
      : request_(request), lexer_(lexer), budget_(budget) {}

  // By row and byte. Valid until the next call of `row_of` or `fill`.
  const uint16_t* entries() const { return entries_.data(); }
  StateId state_of(uint32_t row) const { return states_[row]; }
  // The greatest slack (see `Scan`) of the states that have rows.
  Cost slack() const { return slack_; }
  bool is_full() const { return states_.size() >= kMostRows; }

  uint32_t row_of(StateId state) {
    return rows_.get({state}, [&] {
      budget_.spend(48);
      slack_ =
          std::max(slack_, request_.unending ? lexer_.stretch(state) : lexer_.length(state, 0));
      states_.resize(std::max<size_t>(states_.size(), kFirstMove / 2));
      states_.push_back(state);
      entries_.resize(256 * states_.size());
      return static_cast<uint32_t>(states_.size() - 1);
    });
  }

  void fill(uint32_t row, uint8_t byte) {
    const uint16_t entry = entry_for(states_[row], byte);
    entries_[256 * row + byte] = entry;
  }

 private:
  static constexpr size_t kMostRows = 8192;

  uint16_t entry_for(StateId from, uint8_t byte) {
    budget_.spend(2);
    const bool may_end = request_.has_exits() && lexer_.summary(from).accepting;
    if (is_full() || (may_end && request_.follow->has(byte))) return kNotSwept;
    const StateId to = lexer_.step(from, byte);
    if (to == Lexer::kDead || (request_.unending && lexer_.summary(to).closed)) return kRefused;
    return static_cast<uint16_t>(2 * row_of(to) + lexer_.counts(from, to));
  }

  const ScanRequest& request_;
  Lexer& lexer_;
  Budget& budget_;
  FlatMap<Key<1>, uint32_t> rows_;
  std::vector<StateId> states_;
  std::vector<uint16_t> entries_;
  Cost slack_ = 0;
};

}  // namespace maskwright
