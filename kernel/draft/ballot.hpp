// Turns the clues to one byte into odds, by a softmax regression that learns as outputs come.
//
// A clue is a tuple of small numbers, such as (a copy from the prompt, 12 bytes long), that speaks
// for one byte. Its weight is a prior, plus what the model's outputs have taught so far.
#pragma once

#include <array>
#include <cmath>
#include <span>
#include <vector>

#include "base/types.hpp"

namespace maskwright::draft {

class Weights {
 public:
  template <class... Parts>
  static uint16_t slot(Parts... parts) {
    uint64_t packed = 0;
    ((packed = packed << 8 | static_cast<uint8_t>(parts)), ...);
    return static_cast<uint16_t>(packed * 0x9E3779B97F4A7C15 >> (64 - kBits));
  }

  float operator[](uint16_t slot) const { return weights_[slot].value; }
  // A step of RMSProp: long for a clue that is new, and never so short that it cannot adapt.
  void nudge(uint16_t slot, float error) {
    Weight& weight = weights_[slot];
    weight.squares = std::min(weight.squares + error * error, 60.f);
    weight.value += 0.3f * error / std::sqrt(weight.squares + 0.5f);
  }

 private:
  static constexpr int kBits = 15;
  struct Weight {
    float value = 0, squares = 0;
  };

  std::vector<Weight> weights_ = std::vector<Weight>(1 << kBits);
};

// The votes on the bytes of one draft. They are kept until the output shows which were right.
class Ballots {
 public:
  // Stands for all the bytes that are not candidates.
  static constexpr uint16_t kOther = 256;

  struct Candidate {
    uint16_t byte;
    float odds;  // A score, until the ballot is closed.
  };
  struct Ballot {
    uint32_t first_candidate, first_vote, candidates = 0, votes = 0;
  };

  void clear() {
    candidates_.clear();
    votes_.clear();
  }
  void open() {
    first_candidate_ = static_cast<uint32_t>(candidates_.size());
    first_vote_ = static_cast<uint32_t>(votes_.size());
  }
  // Those of the open ballot.
  std::span<Candidate> candidates() { return std::span(candidates_).subspan(first_candidate_); }
  std::span<Candidate> candidates(const Ballot& ballot) {
    return std::span(candidates_).subspan(ballot.first_candidate, ballot.candidates);
  }

  void vote(uint16_t byte, float score, uint16_t slot) {
    size_t at = first_candidate_;
    while (at < candidates_.size() && candidates_[at].byte != byte) ++at;
    if (at == candidates_.size()) candidates_.push_back({byte, 0});
    candidates_[at].odds += score;
    votes_.push_back({byte, slot});
  }

  Ballot close() {
    const auto all = candidates();
    const float most = std::ranges::max(all, {}, &Candidate::odds).odds;
    float total = 0;
    for (Candidate& candidate : all) total += candidate.odds = std::exp(candidate.odds - most);
    for (Candidate& candidate : all) candidate.odds /= total;
    return {first_candidate_, first_vote_, static_cast<uint32_t>(all.size()),
            static_cast<uint32_t>(votes_.size() - first_vote_)};
  }

  void learn(const Ballot& ballot, uint16_t written, Weights& weights) {
    const auto all = candidates(ballot);
    if (std::ranges::find(all, written, &Candidate::byte) == all.end()) written = kOther;
    std::array<float, kOther + 1> errors;
    for (const Candidate& one : all) errors[one.byte] = (one.byte == written) - one.odds;
    for (const Vote& vote : std::span(votes_).subspan(ballot.first_vote, ballot.votes)) {
      if (std::abs(errors[vote.byte]) > 0.002f) weights.nudge(vote.slot, errors[vote.byte]);
    }
  }

 private:
  struct Vote {
    uint16_t byte, slot;
  };

  std::vector<Candidate> candidates_;
  std::vector<Vote> votes_;
  uint32_t first_candidate_ = 0, first_vote_ = 0;
};

// How often something has come true of late.
class Rate {
 public:
  float get(float prior) const { return (hits_ + 4 * prior) / (trials_ + 4); }
  void add(bool hit) {
    hits_ = 0.995f * hits_ + hit;
    trials_ = 0.995f * trials_ + 1;
  }

 private:
  float hits_ = 0, trials_ = 0;
};

}  // namespace maskwright::draft
