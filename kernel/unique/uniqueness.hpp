// The rule that an object's keys, and the items of an array with `uniqueItems`, do not repeat.
// This class is all that the other folders see of it, beside the `Output` that it reads.
//
// An entry is a key or an item. Stacks do not record the entries written so far: if they did, no
// stack would come up twice, and no mask could be cached. So the rule is applied on top of the
// parser, in two ways.
//
// - A step asks `bars_start` and `bars_end`, which read the earlier entries back from the output.
// - A cached mask ignores the rule. `list_rechecks` names the tokens in it that could lead to a
//   repeat, and the matcher tries each of those with a step. In a long container, the results are
//   kept from one entry to the next (verdicts.hpp).
#pragma once

#include "unique/rechecks.hpp"
#include "unique/repeat_tokens.hpp"

namespace maskwright {

// A node of a token trie at which a key or item starts that must be new, or the comma or bracket
// after one. The tokens to recheck under it depend on the output, so a cached mask keeps the node
// and not the tokens.
struct EntryStart {
  const Trie* trie;
  const Trie::Node* node;
  TerminalId terminal;
  StackId next;
  bool exhaustible = false;  // For a string: whether a prefix can run out of completions.
};

class Uniqueness {
 public:
  Uniqueness(const Program& program, const Vocabulary& vocabulary, Lexer& lexer, Parser& parser,
             Budget& budget);

  // For steps. In uniqueness.cpp.

  // Whether the lexeme's text may be compared with others, so that its start must be remembered.
  bool is_compared(const Expansion::Lexeme& lexeme);
  // Whether the terminal is the comma or bracket after an item, and that item is a repeat.
  bool bars_start(TerminalId terminal, Output& output) {
    return program_.terminals[terminal].checks_item && output.repeats_item();
  }
  // Whether the configuration is in a string or a text that must be new, and would end as a repeat.
  // A step calls it after each byte, which is `unwritten` if the output lacks it yet.
  bool bars_end(const Config& config, std::string_view unwritten, bool may_end, Output& output) {
    if (!role(config).distinct) return false;
    if (is_distinct_text(config.terminal)) return repeats_text(config, unwritten, may_end, output);
    return may_end && repeats(config, output);
  }
  // Whether every way on from the configuration might end in a repeat, for some output.
  bool may_dead_end(const Config& config) { return program_.may_dead_end && is_at_risk(config); }
  // Whether such a configuration can be completed, where that is quick to tell. Otherwise it takes
  // a search (matcher/search.hpp).
  std::optional<bool> can_complete(const Config& config, Output& output);
  // The same for a number that is a whole item. Nothing for any other configuration.
  std::optional<bool> has_unused_number(const Config& config, Output& output);
  // Where the result of that search is kept for other tokens of this mask, or null if it is not.
  std::optional<bool>* remembered_search(const Config& config, Output& output);
  // True only if the configuration can be completed.
  bool can_be_new(const Config& config, Output& output);
  // Whether the stack is inside an item, or just after one, that is yet to be checked.
  bool is_in_item(StackId stack) { return checks_items_ && facts(stack).in_item; }
  // Whether the terminal just before the stack may be the last chance for an item to differ.
  bool decides_item(StackId stack) { return ends_item(stack) || may_force_repeat(stack); }
  // A lower bound on the node's values, up to kInexhaustible.
  uint32_t count_values(NodeId id);

  // For masks. In rechecks.cpp.

  // While a mask is built for the cache: the walk enters `lexeme` at `node`. Returns whether every
  // token that goes this way needs a recheck. If only some do, it adds to `starts` or `tokens`.
  // `in_same_container`: before the node, the tokens have only commas and whitespace.
  bool note_lexeme(const Expansion::Lexeme& lexeme, const Trie& trie, const Trie::Node& node,
                   bool in_same_container, std::vector<EntryStart>& starts,
                   std::vector<Token>& tokens);
  // The same for the tokens that end after the first `depth` bytes of a literal.
  bool note_literal(const Expansion::Literal& literal, uint32_t depth,
                    std::span<const Token> tokens) {
    return checks_items_ && needs_recheck(literal, depth, tokens);
  }
  // When a mask is used. For the terminal that a configuration is in.
  void list_rechecks(const Config& config, Output& output, Rechecks& rechecks);
  // The same for the starts that `note_lexeme` found.
  void list_rechecks(std::span<const EntryStart> starts, Output& output, Rechecks& rechecks);

  size_t bytes() const { return facts_.capacity() * sizeof(Facts) + values_.bytes(); }

 private:
  // What is known about a stack, whatever the output holds.
  struct Facts {
    bool ends_item = false, in_item = false;
    std::optional<bool> at_risk{};
    uint32_t ways = 0;     // `ways_to_differ`, or 0 until that is asked for.
    uint32_t nesting = 0;  // The open containers, from the outermost tight array in.
    uint32_t open_members = 0;
    bool is_first_extra = true;  // Whether the innermost of those has one extra at most.
  };

  const Terminal& role(const Config& config) const { return program_.terminals[config.terminal]; }
  // Whether the configuration is in the comma or whitespace before an entry, or just after it.
  bool is_before_entry(const Config& config) const {
    if (config.in_lexeme()) return role(config).separator;
    return config.between() && parser_.top(config.stack).stage == Parser::kEntry;
  }
  bool expects_key(StackId entry) const;
  bool repeats(const Config& config, Output& output);
  bool is_novel(const Config& config, Output& output);
  bool has_unused_literal(const Config& config, Output& output);
  bool has_ways_to_spare(const Config& config, Output& output);
  bool has_values_to_spare(const Config& config);
  uint32_t capacity_at(StackId entry);
  // True only if the stack starts with an entry that has values which its container lacks.
  bool has_unused_values(StackId entry, Output& output) {
    const uint32_t capacity = capacity_at(entry);
    return capacity > 0 && output.count_entries() < capacity;
  }
  // Whether a string can reach a prefix that has finitely many completions.
  bool can_run_out(const Terminal& role, StateId state) {
    return program_.nodes[role.node].count.bounded() || !lexer_.endless(state);
  }

  // In distinct_texts.cpp.
  bool is_distinct_text(TerminalId terminal) const {
    return program_.nodes[program_.terminals[terminal].node].distinct;
  }
  bool repeats_text(const Config& config, std::string_view unwritten, bool may_end, Output& output);
  void list_text_rechecks(uint32_t start, const Trie& trie, const Trie::Node& from, Output& output,
                          TokenLists& lists);

  // In rechecks.cpp.
  bool needs_recheck(const Expansion::Literal& literal, uint32_t depth,
                     std::span<const Token> tokens);
  void list_number_rechecks(StackId next, uint32_t start, const Trie& trie, const Trie::Node& node,
                            Output& output, TokenLists& lists);
  void list_literal_rechecks(const Config& config, Output& output, Rechecks& rechecks);
  void list_inner_string_rechecks(const Config& config, Output& output, TokenLists& lists);
  void list_punctuation_rechecks(const EntryStart& start, Output& output, Rechecks& rechecks);
  void find_repeats(const UniqueValue& value, Container& container, std::string_view written,
                    const Trie& trie, const Trie::Node& node, Rechecks& rechecks);
  // Adds what the configuration allows up to the end of its entry to a key for `Verdicts`.
  Digest with_config(Digest digest, const Config& config) const;

  // In stacks.cpp.
  Facts& facts(StackId id);
  // Whether the stack starts just after an item that is yet to be checked for being a repeat.
  bool ends_item(StackId id) { return checks_items_ && facts(id).ends_item; }
  // Inside an item of a tight array (see program/nodes.py): how many containers are open in the
  // outermost such item. Zero elsewhere.
  uint32_t item_depth(StackId id) {
    return checks_items_ ? std::max(facts(id).nesting, 1u) - 1 : 0;
  }
  // Whether the stack is inside such an item, and what is left of it may be unable to make it new.
  bool may_force_repeat(StackId id) {
    return item_depth(id) > 0 && ways_to_differ(id) < kInexhaustible;
  }
  // Whether the terminal before the stack is an item by itself, and inside no other such item.
  bool is_whole_item(StackId next) { return ends_item(next) && item_depth(next) == 0; }
  // Whether the terminal is a number that is surely new if no earlier one has its significant
  // digits.
  bool is_indexed_number(TerminalId terminal) const;
  bool is_at_risk(const Config& config);
  uint32_t ways_to_differ(StackId id);
  bool is_inner_string(const Expansion::Literal& literal);
  bool expects_endless_items(const Parser::Frame& frame) const;

  const Program& program_;
  const Vocabulary& vocabulary_;
  Lexer& lexer_;
  Parser& parser_;
  Budget& budget_;
  const bool checks_items_;  // Whether any array has `uniqueItems`.
  // Whether the vocabulary can spell all of Unicode, as the capacities in a program assume.
  const bool spells_everything_;
  // Unique to this object, and part of every key under which it keeps a result in an `Output`. The
  // keys hold stack ids, which mean something else once the matcher has moved to another cache.
  const Digest name_;
  // The mask under way: the container whose verdicts it uses, and the entries that they lack.
  const Container* remembered_ = nullptr;
  Entries new_entries_;
  std::vector<Facts> facts_;          // By stack.
  FlatMap<Key<1>, uint32_t> values_;  // By node.
};

}  // namespace maskwright
