// The scans of one constraint's lexer states, from the vocabulary's cache where they are there.
#pragma once

#include <map>

#include "masks/scan.hpp"
#include "parser/program.hpp"

namespace maskwright {

class Scans {
 public:
  Scans(const Program& program, VocabularyCache& cache, Lexer& lexer, Budget& budget)
      : program_(program), cache_(cache), lexer_(lexer), budget_(budget) {}

  // For a terminal that is in `state` at the node, with `used` characters so far. What these
  // return lives as long as this object, even if the vocabulary's cache evicts it.
  const Scan& at(const Trie& trie, const Trie::Node& node, TerminalId terminal, StateId state,
                 uint32_t used);
  const Bitmap* tokens_of(const TokenSet& negated);

  VocabularyCache& vocabulary_cache() const { return cache_; }
  const Vocabulary& vocabulary() const { return cache_.vocabulary(); }
  size_t bytes() const;

 private:
  const Scan& find(const ScanRequest& request, const Node& lexeme);
  Scan make(const ScanRequest& request, const Node& lexeme);
  Relaxation relaxation(const ScanRequest& request);
  const Scan& find_in_tier(const ScanRequest& request, Tier tier, const Node& lexeme);
  LexemeAutomaton& automaton_of(const Node& lexeme);

  const Program& program_;
  VocabularyCache& cache_;
  Lexer& lexer_;
  Budget& budget_;
  FlatMap<Key<6>, const Scan*> scans_;
  std::map<const Alphabet*, LexemeAutomaton> automata_;
  FlatMap<Key<1>, LexemeAutomaton*> automata_by_code_;
  Pins pins_;
};

}  // namespace maskwright
