// Ends an output token by token, for when the best way in bytes cannot be spelled: the vocabulary
// lacks single bytes, or a stop token is in the way.
#pragma once

#include "matcher/constraint.hpp"

namespace maskwright {

struct Ending {
  enum Outcome : uint8_t { kFound, kImpossible, kUnknown };

  Outcome outcome;
  std::vector<Token> tokens{};
};

// Under the cache's mutex. It uses none of the `stops`, and gives up after a while.
Ending find_ending(std::span<const Config> configs, const Constraint& constraint,
                   ConstraintCache& cache, Output& output, std::span<const Token> stops);

// The text in as few tokens as can be, none of them one of the `stops`.
std::optional<std::vector<Token>> spell(std::string_view text, const Vocabulary& vocabulary,
                                        std::span<const Token> stops);

}  // namespace maskwright
