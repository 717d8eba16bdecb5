// A scan: what one lexer state does with the tokens under one trie node.
//
// It does not depend on the parser's stack, or even on the constraint, so it is made once per
// vocabulary.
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
  // The most characters that such a token and its completion take together. So the scan also holds
  // under any upper bound on the length that is at least this.
  Cost reach = 0;
};

inline size_t bytes_of(const Exits& exits) { return sizeof(Exits) + exits.tails.bytes(); }
inline size_t bytes_of(const Scan& scan) {
  return sizeof(Scan) + scan.tokens.size() * sizeof(Token);
}

struct ScanRequest {
  const Trie* trie;
  const Trie::Node* node;
  StateId state;
  Window window;          // On the characters still to come.
  const ByteSet* follow;  // What can come after the lexeme. It has no exits before other bytes.
};

Scan scan(const ScanRequest& request, VocabularyCache& cache, Lexer& lexer, Budget& budget);

}  // namespace maskwright
