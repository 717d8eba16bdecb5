// The scans of one constraint's lexer states. Finds each by the cheapest way that gives it exactly.
//
// A count makes a new lexer state, or a new window, after every character. So a scan is first
// sought with the counts left out. That scan serves as it is while the counts are out of every
// token's reach, and is revised for the longest tokens once they come near.
#pragma once

#include "masks/scan.hpp"
#include "parser/program.hpp"

namespace maskwright {

inline Key<2> address_of(const void* pointer) {
  const uint64_t bits = reinterpret_cast<uintptr_t>(pointer);
  return {static_cast<uint32_t>(bits >> 32), static_cast<uint32_t>(bits)};
}

class Scans {
 public:
  Scans(const Program& program, VocabularyCache& cache, Lexer& lexer, Budget& budget)
      : program_(program), cache_(cache), lexer_(lexer), budget_(budget) {}

  // For a terminal that is in `state` at the node, with `used` characters so far. What these
  // return lives as long as this object, even if the vocabulary's cache evicts it.
  const Scan& at(const Trie& trie, const Trie::Node& node, TerminalId terminal, StateId state,
                 uint32_t used);
  const Bitmap* tokens_of(const TokenSet& negated);
  const Bitmap* intern(Bitmap bitmap) { return keep(cache_.intern(std::move(bitmap))); }

  const Vocabulary& vocabulary() const { return cache_.vocabulary(); }
  size_t bytes() const;

 private:
  struct Request : ScanRequest {
    TerminalId terminal;
    // Whether the scan's `slack` and `reach` will be relied on. If not, they may be too low.
    bool needs_lengths;
  };
  // The costly scan of a terminal from which its other states' scans are revised.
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
  const ByteSet* follow_of(NodeId lexeme);
  bool can_revise(const Request& request) const;
  bool pays_to_revise(const Scan& base, Cost longest_same) const;
  static Key<7> key_of(const Request& request);
  template <class Make>
  const Scan& shared(const Request& request, bool has_lengths, Make make);
  template <class T>
  const T* keep(std::shared_ptr<const T> value);

  const Program& program_;
  VocabularyCache& cache_;
  Lexer& lexer_;
  Budget& budget_;
  FlatMap<Key<7>, const Scan*> scans_;
  std::optional<std::map<NodeId, ByteSet>> follows_;
  FlatMap<Key<3>, Id> model_places_;
  std::vector<Model> models_;
  FlatMap<Key<2>, bool> kept_addresses_;
  std::vector<std::shared_ptr<const void>> kept_;
  size_t kept_bytes_ = 0;
};

}  // namespace maskwright
