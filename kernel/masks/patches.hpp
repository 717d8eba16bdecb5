// The tokens that a reading allows, as references to scans and short lists, cached per constraint.
//
// This knows nothing of the keys and items that the output already has. It errs by allowing, and
// says where it may have erred, so that the matcher can try those tokens.
#pragma once

#include "masks/scan.hpp"
#include "parser/reading.hpp"

namespace maskwright {

struct Patch {
  // A string or an integer that must be new starts here, in the container where the token started.
  struct Opening {
    const Trie* trie;
    const Trie::Node* node;
    Id terminal;
  };

  std::span<const Bitmap* const> bitmaps;
  std::span<const std::span<const Token>> lists;
  std::span<const Opening> openings;
  // These may be wrong, if they are allowed at all.
  std::span<const Bitmap* const> suspect_bitmaps;
  std::span<const Token> suspects;
};

class Patches {
 public:
  Patches(const Program& program, Library& library, Lexer& lexer, Parser& parser, Budget& budget)
      : program_(program),
        library_(library),
        tokens_(library.vocabulary().trie()),
        lexer_(lexer),
        parser_(parser),
        budget_(budget) {}

  // For a reading in a lexeme: the tokens that stay in it, and those that go on past its end.
  const Scan& inside(const Reading& reading);
  const Patch& leaving(const Reading& reading, const Exits& exits);
  // For any other reading.
  const Patch& whole(const Reading& reading);

  size_t bytes() const;

 private:
  // Where the walk stands.
  struct Place {
    const Trie* trie;
    const Trie::Node* node;
    bool level = false;     // The token has held only commas and whitespace so far.
    bool doubtful = false;  // It has taken a step that earlier keys or items may forbid.

    Place at(const Trie::Node& other) const { return {trie, &other, level, doubtful}; }
    Place off_level() const { return {trie, node, false, doubtful}; }
  };

  const Scan& scan_at(const Place& place, Id terminal, StateId state, uint32_t used);
  const Scan& scan_in(const Place& place, StateId state, Window window, bool last);
  template <class Walk>
  const Patch* build(Walk walk);
  void walk_rest(const Place& place, RestId rest);
  void walk_literals(const Place& place, Literals literals, uint32_t depth);
  void walk_lexeme(const Place& place, const Expansion::Lexeme& lexeme, uint32_t used);
  void walk_exits(const Place& place, const Exits& exits, RestId rest);
  void note_opening(const Place& place, Id terminal);
  void add_token_set(const TokenSet& set);
  void add(std::span<const Token> tokens, bool doubtful);
  void keep(std::shared_ptr<const void> shared, size_t bytes);

  const Program& program_;
  Library& library_;
  const Trie& tokens_;
  Lexer& lexer_;
  Parser& parser_;
  Budget& budget_;
  Arena arena_;
  FlatMap<Key<6>, const Scan*> scans_;
  FlatMap<Key<4>, const Patch*> leaving_;
  FlatMap<Key<3>, const Patch*> whole_;
  // What this holds of the library, so that the library may drop it.
  FlatMap<Key<2>, bool> kept_addresses_;
  std::vector<std::shared_ptr<const void>> kept_;
  size_t kept_bytes_ = 0;

  // The patch under way.
  FlatMap<Key<4>, bool> visited_;
  std::vector<const Bitmap*> bitmaps_, suspect_bitmaps_;
  std::vector<std::span<const Token>> lists_;
  std::vector<Token> loose_, suspects_;
  std::vector<Patch::Opening> openings_;
};

}  // namespace maskwright
