// Which tokens of a cached mask could lead to a repeat.
#include "unique/repeat_tokens.hpp"
#include "unique/uniqueness.hpp"

namespace maskwright {

bool Uniqueness::note_lexeme(const Expansion::Lexeme& lexeme, const Trie& trie,
                             const Trie::Node& node, bool in_same_container,
                             std::vector<EntryStart>& starts, std::vector<Token>& tokens) {
  const Terminal& role = program_.terminals[lexeme.terminal];
  if (role.checks_item || (role.exhaustible && !role.distinct)) return true;
  if (in_same_container && is_integer_item(lexeme.terminal, lexeme.next)) {
    starts.push_back({&trie, &node, lexeme.terminal});
    return false;
  }
  if (decides_item(lexeme.next)) return true;

  // A string with endless completions can be a repeat only in a token that also closes it.
  const Trie::Node* quote = role.distinct ? trie.child(node, '"') : nullptr;
  if (quote == nullptr || (!role.exhaustible && !trie.below(*quote).has('"'))) return false;
  if (in_same_container) {
    starts.push_back({&trie, quote, lexeme.terminal});
    return false;
  }
  budget_.spend(quote->size());
  for (uint32_t i = quote->begin; i < quote->end; ++i) {
    const Tail tail = trie.tail(i);
    const std::string_view text = vocabulary_.text(tail.token).substr(tail.offset);
    if (role.exhaustible || std::ranges::count(text, '"') > 1) tokens.push_back(tail.token);
  }
  return false;
}

void Uniqueness::list_rechecks(const Config& config, const Bitmap* bitmap,
                               std::span<const Token> tokens, Output& output, Rechecks& rechecks) {
  const Terminal& role = this->role(config);
  const bool decides = !role.punctuation && decides_item(config.stack);
  if (!decides && !role.distinct) return;
  const Node& node = program_.nodes[role.node];
  const Trie& trie = vocabulary_.trie();
  const std::string_view written = output.text().substr(config.start);
  if (is_integer_item(config.terminal, config.stack)) {
    return find_integer_repeats(output.before(config.start), std::string(written), trie,
                                trie.root(), rechecks.lists);
  }
  if (node.kind != Node::kString) {
    if (bitmap != nullptr) rechecks.bitmaps.push_back(bitmap);
    if (!tokens.empty()) rechecks.lists.push_back(tokens);
    return;
  }
  const bool exhaustible = node.count.bounded() || !lexer_.endless(config.state);
  const Avoided avoided{program_.names_for(role), output.before(config.start), exhaustible};
  find_string_repeats(avoided, written, trie, trie.root(), rechecks.lists);
  if (!decides) return;
  for (const Entries* entries : output.around(config.start, item_depth(config.stack))) {
    find_string_repeats({{}, *entries, exhaustible, kInner}, written, trie, trie.root(),
                        rechecks.lists);
  }
}

void Uniqueness::list_rechecks(std::span<const EntryStart> starts, Output& output,
                               Rechecks& rechecks) {
  if (starts.empty()) return;
  // The entry comes after a comma, which may be yet to be written.
  const Checkpoint checkpoint(output);
  const size_t last = output.text().find_last_not_of(kWhitespace);
  if (last != std::string::npos && !ByteSet("{[,").has(output.text()[last])) output.append(',');
  const Entries& entries = output.before(output.size());
  for (const auto& [trie, node, terminal] : starts) {
    const Terminal& role = program_.terminals[terminal];
    if (role.distinct) {
      find_string_repeats({program_.names_for(role), entries, role.exhaustible}, "\"", *trie, *node,
                          rechecks.lists);
    } else {
      find_integer_repeats(entries, "", *trie, *node, rechecks.lists);
    }
  }
}

}  // namespace maskwright
