// Walks token tries and the parser together, and collects the tokens that the stacks accept.
//
// The walk is a queue of visits, each a place in a trie and the stack that applies there. Places
// with longer texts under them go first. So all the stacks that reach a place are known before it
// is visited, and they are merged: ambiguity costs one visit per place, not one per parse.
#pragma once

#include "masks/scans.hpp"
#include "unique/uniqueness.hpp"

namespace maskwright {

// A set of tokens: the union of the bitmaps, the lists and the set `more`.
struct StackMask {
  std::span<const Bitmap* const> bitmaps;
  std::span<const std::span<const Token>> lists;
  // These say which of them are allowed only if they repeat no key or item.
  std::span<const EntryStart> entry_starts;
  std::span<const Bitmap* const> recheck_bitmaps;
  std::span<const Token> rechecks;
  const StackMask* more = nullptr;
};

// A `StackMask` in the making.
struct MaskBuilder {
  std::vector<const Bitmap*> bitmaps, recheck_bitmaps;
  std::vector<std::span<const Token>> lists;
  std::vector<Token> loose, rechecks;
  std::vector<EntryStart> entry_starts;

  bool empty() const { return bitmaps.empty() && lists.empty() && loose.empty(); }
  void clear();
  void add(const Bitmap* bitmap);
  void add(const StackMask& mask);
  const StackMask* store(Arena& arena, const StackMask* more = nullptr);
};

// A point inside tokens. A walk from here concerns the tokens strictly under the node.
struct Place {
  const Trie* trie;
  const Trie::Node* node;
  bool in_same_container = false;  // The tokens have only commas and whitespace up to here.
  bool recheck = false;            // They have taken a step that earlier keys or items may forbid.

  Place at(const Trie::Node& other) const { return {trie, &other, in_same_container, recheck}; }
  Place in_other_container() const { return {trie, node, false, recheck}; }
  // Equal for equal places.
  uint64_t key() const {
    return uint64_t{reinterpret_cast<uintptr_t>(node)} | in_same_container << 1 | recheck;
  }
};

class TrieWalk {
 public:
  struct Visit {
    Place place;
    StackId stack;
  };

  // `skips_accepted`: the caller drops the visits under which all tokens are already found.
  TrieWalk(const Program& program, Scans& scans, Lexer& lexer, Parser& parser,
           Uniqueness& uniqueness, Budget& budget, bool skips_accepted)
      : skips_accepted_(skips_accepted),
        program_(program),
        scans_(scans),
        lexer_(lexer),
        parser_(parser),
        uniqueness_(uniqueness),
        budget_(budget) {}

  // Forgets the last walk.
  void begin();
  void enqueue(const Place& place, StackId stack);
  // The exits of a scan that was made at `place`.
  void enqueue(const Place& place, const Exits& exits, StackId stack);
  // Takes the next visit off the queue. The caller passes it to `visit`, or deals with it itself.
  std::optional<Visit> next();
  // Returns at least the part of the stack's expansion that the place has bytes for.
  const Expansion& visit(const Visit& visit);
  // For a walk that starts inside literals, whose first `depth` bytes are already written.
  void walk_literals(const Place& place, Literals literals, uint32_t depth);
  void add_token_set(const TokenSet& set);

  MaskBuilder& found() { return found_; }

 private:
  bool overlaps_followers(const Expansion::Lexeme& lexeme);
  void step_lexeme(const Place& place, const Expansion::Lexeme& lexeme, uint32_t used);
  void add(const Scan& scan, bool recheck);
  void walk_lexeme(const Place& place, const Expansion::Lexeme& lexeme);
  void add(std::span<const Token> tokens, bool recheck);

  const bool skips_accepted_;
  const Program& program_;
  Scans& scans_;
  Lexer& lexer_;
  Parser& parser_;
  Uniqueness& uniqueness_;
  Budget& budget_;
  std::vector<Visit> queue_;  // A heap.
  std::vector<StackId> stacks_;
  MaskBuilder found_;
};

}  // namespace maskwright
