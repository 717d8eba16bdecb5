// A scan: what one lexer state does with the tokens under one trie node.
//
// It does not depend on the parser's stack, or even on the constraint, so it is made once per
// vocabulary. Where the state takes few tokens, they are walked. Otherwise they are swept.
#pragma once

#include "masks/sweep.hpp"

namespace maskwright {

// The places where the lexeme may end inside a token that it does not take whole.
struct Exits {
  std::vector<Id> nodes;  // Those with many tokens under them, in the trie that was scanned.
  Trie tails;             // What is left of the tokens at all the others.
};

// Its tokens are those that stay inside the lexeme, or end with it.
struct Scan : TokenUnion {
  std::vector<std::shared_ptr<const Exits>> exits;  // At most one for each tier.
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
  Tier tier = Tier::kAll;
};

// For all tiers. Nothing if that takes more than `most_nodes`.
std::optional<Scan> walk_tokens(const ScanRequest& request, size_t most_nodes,
                                VocabularyCache& cache, Lexer& lexer, Budget& budget);

// The lexer as a sweep runs it: each of its states with each window.
class LexemeAutomaton final : public SweptAutomaton {
 public:
  LexemeAutomaton(std::shared_ptr<const Alphabet> alphabet, VocabularyCache& cache, Lexer& lexer,
                  Budget& budget)
      : SweptAutomaton(std::move(alphabet), kMarksOfRefused, cache, budget), lexer_(lexer) {}

  // The node is of the vocabulary's trie, and `prefix`, which is ASCII, leads to it.
  Scan scan(const ScanRequest& request, std::string_view prefix);

  size_t bytes() const { return SweptAutomaton::bytes() + states_.bytes(); }

 private:
  struct Position : State {
    StateId state;
    Window window;
  };

  State* first_step(const State& from, Char c) override;
  const Classes* open(State& state) override;
  State* intern(StateId state, Window window);

  Lexer& lexer_;
  FlatMap<Key<3>, State*> states_;
};

}  // namespace maskwright
