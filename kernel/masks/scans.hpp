// The scans of one constraint's lexer states. Finds each by the cheapest way that gives it exactly.
//
// A count makes a new lexer state, or a new window, after every character. So a scan is first
// sought with the counts left out. That scan serves as it is while the counts are out of every
// token's reach, and is revised for the longest tokens once they come near.
#pragma once

#include "masks/pins.hpp"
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
  // The same without exits, for a text of any length.
  const Scan& inside(const Trie& trie, const Trie::Node& node, TerminalId terminal, StateId state);
  const Bitmap* tokens_of(const TokenSet& negated);

  VocabularyCache& vocabulary_cache() const { return cache_; }
  const Vocabulary& vocabulary() const { return cache_.vocabulary(); }
  size_t bytes() const;

 private:
  struct Request : ScanRequest {
    TerminalId terminal;
    // Whether the scan's `slack` and `reach` will be relied on. If not, they may be too low.
    bool needs_lengths;
  };
  // A costly scan of a terminal, which serves as the base for revising its other states' scans.
  struct Model {
    StateId state;
    const Scan* scan;
    int credit;  // Rises with each revision that works, and falls with each that gives up.
  };

  const Scan& find(const Request& request);
  const Scan* without_least(const Request& request);
  const Scan& without_most(const Request& request);
  const Scan& without_counts(const Request& request);
  const Scan& from_model(const Request& request);
  const Scan& from_scratch(const Request& request);
  const Scan& revised(const Request& request, const Request& base_request, const Scan& base,
                      const Difference& difference);
  bool can_revise(const Request& request) const;
  bool pays_to_revise(const Scan& base, Cost longest_same) const;
  Id follow_id(const Request& request) const {
    return static_cast<Id>(request.follow - program_.follows.data());
  }
  Key<7> key_of(const Request& request) const;
  template <class Make>
  const Scan& shared(const Request& request, bool has_lengths, Make make);

  const Program& program_;
  VocabularyCache& cache_;
  Lexer& lexer_;
  Budget& budget_;
  FlatMap<Key<7>, const Scan*> scans_;
  FlatMap<Key<4>, Id> model_places_;
  std::vector<Model> models_;
  Pins pins_;
};

}  // namespace maskwright
