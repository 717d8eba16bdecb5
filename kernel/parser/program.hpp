// A program in the kernel's own terms: see program/nodes.py. `prepare` checks it and works out the
// rest, after which it never changes.
#pragma once

#include <string>

#include "lexer/lexer.hpp"
#include "parser/arrays.hpp"
#include "parser/lr_table.hpp"
#include "parser/objects.hpp"

namespace maskwright {

struct Node {
  enum Kind : uint8_t {
    kLiterals,
    kText,
    kString,
    kNumber,
    kTokens,
    kSeries,
    kOneOf,
    kRepeat,
    kLr,
    kObject,
    kArray
  };

  Kind kind;
  std::vector<NodeId> parts{};
  Window count{};
  Id detail = 0;                      // An index into the program's list for this kind.
  std::vector<Id> literals{};         // For kLiterals: indices into `Program::literals`.
  uint32_t most_tokens = kUnbounded;  // For kText, with `cut`: see matcher/token_limits.cpp.
  bool cut = false;
  bool distinct = false;  // For kText: whether it is a `Distinct`.

  TerminalId terminal = kNone;  // For kText, kString and kNumber.
  uint32_t rank = 0;            // Above that of every node that it can start with.

  bool is_lexeme() const { return kind == kText || kind == kString || kind == kNumber; }
};

struct TokenSet {
  std::vector<Token> ids;  // Sorted.
  bool negated = false;

  bool has(Token token, const Vocabulary& vocabulary) const;
  // A member, or kNone.
  Token example(const Vocabulary& vocabulary, std::span<const Token> barred) const;
};

// A text, string or number node in one role. The same string node is one terminal as a value and
// another as a key, because only the key must not repeat.
struct Terminal {
  NodeId node;
  Id object = kNone;         // For a key: the object whose declared names it must avoid.
  bool distinct = false;     // It must differ from its container's earlier entries.
  bool checks_item = false;  // It may start only if the item before it is not a repeat.
  bool exhaustible = false;  // The values that can come here, or after this comma, may run out.
  bool punctuation = false;
  bool separator = false;  // Punctuation that leaves the position in the same container.
  Id follow = 0;           // The bytes that can come after it: an index into `Program::follows`.
};

struct Program {
  static constexpr Id kOpenBrace = 0, kOpenBracket = 1;  // Into `brackets`.

  std::vector<Node> nodes;
  NodeId root{};
  std::vector<std::string> literals;  // Sorted and distinct once prepared.
  std::vector<Code> codes;
  std::vector<NumberRule> numbers;
  std::vector<TokenSet> token_sets;
  std::vector<ObjectRule> objects;
  std::vector<ArrayRule> arrays;
  std::vector<LrTable> lr_tables;
  bool limits_tokens = false;  // Whether any node has `most_tokens`.

  std::vector<Terminal> terminals;
  std::vector<ByteSet> follows;
  std::vector<ByteSet>
      firsts;               // By node: its FIRST set of bytes. Empty if the program is plain JSON.
  std::vector<Cost> costs;  // By node. Zero exactly if the node matches the empty text.
  std::array<Id, 2> brackets{};
  bool may_dead_end = false;  // Whether any terminal is exhaustible or checks an item.
  size_t bytes = 0;

  bool is_plain_json() const { return firsts.empty(); }
  void prepare(const Vocabulary& vocabulary, Lexer& lexer, Budget& budget);
  StateId start(const Node& lexeme, Lexer& lexer) const;
  std::vector<Cost> part_costs(NodeId node) const {
    std::vector<Cost> found;
    for (const NodeId part : nodes[node].parts) found.push_back(costs[part]);
    return found;
  }
  // The names that a key in this role must not have, sorted.
  std::span<const std::string_view> names_for(const Terminal& role) const {
    if (role.object == kNone) return {};
    return objects[role.object].sorted_names;
  }
};

}  // namespace maskwright
