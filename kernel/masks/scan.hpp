// A scan: what one lexer state does with the tokens under one trie node.
//
// It does not depend on the parser's stack, or even on the constraint, so it is made once per
// vocabulary. scan.cpp makes one from scratch, revise.cpp makes one from a similar scan, and
// scans.hpp chooses between the two.
#pragma once

#include "lexer/lexer.hpp"
#include "masks/vocabulary_cache.hpp"

namespace maskwright {

// The places where the lexeme may end inside a token that it does not take whole.
struct Exits {
  std::vector<Id> nodes;  // Those with many tokens under them, in the trie that was scanned.
  Trie tails;             // What is left of the tokens at all the others.
};

struct Scan {
  // The tokens that stay inside the lexeme, or end with it: the union of these two.
  std::shared_ptr<const Bitmap> bitmap;
  std::vector<Token> tokens;
  std::shared_ptr<const Exits> exits;
  // After any of those tokens, this many more characters are enough to finish the lexeme. In an
  // unending scan: it can be finished with exactly n more, for every n from this one up.
  Cost slack = 0;
  // The most that such a token and its completion take together. So the scan also holds under any
  // upper bound on the length that is at least this.
  Cost reach = 0;
  size_t work = 0;  // About how many trie nodes it takes to make from scratch.
};

inline size_t bytes_of(const Exits& exits) { return sizeof(Exits) + exits.tails.bytes(); }
inline size_t bytes_of(const Scan& scan) {
  return sizeof(Scan) + scan.tokens.size() * sizeof(Token);
}

struct ScanRequest {
  const Trie* trie;
  const Trie::Node* node;
  StateId state;
  Window window;  // On the characters still to come.
  const ByteSet*
      follow;  // The bytes that can come after the lexeme. It has no exits before others.
  // The lexeme may not end within a token, as if it had a least length that is far away. One such
  // scan serves for many least lengths. The window is then open.
  bool unending = false;

  bool has_exits() const { return !unending && !follow->empty(); }
  // Whether a token may lead to the state `to`, with `used` characters.
  bool allows(Lexer& lexer, StateId to, uint32_t used) const {
    return to != Lexer::kDead && !(unending && lexer.summary(to).closed) &&
           lexer.fits(to, window, used);
  }
};

Scan scan(const ScanRequest& request, VocabularyCache& cache, Lexer& lexer, Budget& budget);

// Which tokens a scan may treat differently from another, its base.
struct Difference {
  // The tokens with more characters than `longest_same` and, with `quotes`, those that have a `"`.
  // Without `longest_same`: those that do not bring the two requests' states to the same state.
  std::optional<uint32_t> longest_same{};
  bool quotes = false;
  size_t most_work = SIZE_MAX;  // Past this many trie nodes, `revise` gives up.
};

// The scan for `request`, made by copying `base` and walking only the tokens that may differ. Both
// requests are for the same node of the vocabulary's own trie, and the base's window is open.
std::optional<Scan> revise(const ScanRequest& request, const ScanRequest& base_request,
                           const Scan& base, const Difference& difference, VocabularyCache& cache,
                           Lexer& lexer, Budget& budget);

// Many scans have the same exits. They then share them, and all that is cached under them.
// `nodes` are of `trie`, and no tail is there twice. Null if there are none of either.
std::shared_ptr<const Exits> intern_exits(const Trie& trie, std::vector<Id> nodes,
                                          std::span<const Tail> tails, VocabularyCache& cache,
                                          Budget& budget);

}  // namespace maskwright
