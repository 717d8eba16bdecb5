// The part of a mask that depends on the stack, cached per constraint.
//
// A scan (masks/scan.hpp) settles the tokens that stay inside a lexeme. A token that goes past the
// lexeme's end, or starts between terminals, is allowed or not depending on what the stack expects.
// Those are found here, by walking a token trie and the parser together.
//
// A cached mask does not know which keys and items were already written. It lists the tokens that
// could repeat one, and the matcher checks those one by one: see unique/uniqueness.hpp.
#pragma once

#include "masks/scan.hpp"
#include "unique/uniqueness.hpp"

namespace maskwright {

// A set of tokens: the union of the bitmaps and the lists.
struct StackMask {
  std::span<const Bitmap* const> bitmaps;
  std::span<const std::span<const Token>> lists;
  std::span<const EntryStart> entry_starts;
  // These tokens are allowed only if they repeat no key or item.
  std::span<const Bitmap* const> recheck_bitmaps;
  std::span<const Token> rechecks;
};

class StackMasks {
 public:
  StackMasks(const Program& program, VocabularyCache& vocabulary_cache, Lexer& lexer,
             Parser& parser, Uniqueness& uniqueness, Budget& budget)
      : program_(program),
        vocabulary_cache_(vocabulary_cache),
        tokens_(vocabulary_cache.vocabulary().trie()),
        lexer_(lexer),
        parser_(parser),
        uniqueness_(uniqueness),
        budget_(budget) {}

  // For a configuration in a lexeme: the tokens that stay in it, and those that go on past its end.
  const Scan& inside(const Config& config);
  const StackMask& leaving(const Config& config, const Exits& exits);
  // For any other configuration.
  const StackMask& whole(const Config& config);

  size_t bytes() const;

 private:
  // Where the walk stands.
  struct Place {
    const Trie* trie;
    const Trie::Node* node;
    bool in_same_container = false;  // The token has held only commas and whitespace so far.
    bool recheck = false;            // It has taken a step that earlier keys or items may forbid.

    Place at(const Trie::Node& other) const { return {trie, &other, in_same_container, recheck}; }
    Place in_other_container() const { return {trie, node, false, recheck}; }
  };

  const Scan& scan_at(const Place& place, TerminalId terminal, StateId state, uint32_t used);
  const Scan& scan_in(const Place& place, StateId state, Window window, bool last);
  template <class Walk>
  const StackMask* build(Walk walk);
  void walk_stack(const Place& place, StackId stack);
  void walk_literals(const Place& place, Literals literals, uint32_t depth);
  void walk_lexeme(const Place& place, const Expansion::Lexeme& lexeme, uint32_t used);
  void walk_exits(const Place& place, const Exits& exits, StackId stack);
  void add_token_set(const TokenSet& set);
  void add(std::span<const Token> tokens, bool recheck);
  void keep(std::shared_ptr<const void> shared, size_t bytes);

  const Program& program_;
  VocabularyCache& vocabulary_cache_;
  const Trie& tokens_;
  Lexer& lexer_;
  Parser& parser_;
  Uniqueness& uniqueness_;
  Budget& budget_;
  Arena arena_;
  FlatMap<Key<6>, const Scan*> scans_;
  FlatMap<Key<4>, const StackMask*> leaving_;
  FlatMap<Key<3>, const StackMask*> whole_;
  // Keeps alive what the masks refer to, as the vocabulary's cache may evict it.
  FlatMap<Key<2>, bool> kept_addresses_;
  std::vector<std::shared_ptr<const void>> kept_;
  size_t kept_bytes_ = 0;

  // The mask under way.
  FlatMap<Key<4>, bool> visited_;
  std::vector<const Bitmap*> bitmaps_, recheck_bitmaps_;
  std::vector<std::span<const Token>> lists_;
  std::vector<Token> loose_, rechecks_;
  std::vector<EntryStart> entry_starts_;
};

}  // namespace maskwright
