// Which tokens of a cached mask could lead to a repeat.
#include "unique/repeat_tokens.hpp"
#include "unique/uniqueness.hpp"

namespace maskwright {
namespace {

// In a container with fewer entries, it is quicker to recheck them all than to keep verdicts.
constexpr size_t kFewestRemembered = 4;

bool starts_number(char byte) { return byte == '-' || (byte >= '0' && byte <= '9'); }

// Whether several entries start like the text so far. Only then is the position likely to come up
// again, so that its verdicts are worth keeping.
bool is_common_start(const Entries& entries, std::string_view written) {
  std::string start = written.starts_with('"') ? "\"" : digits_form(written);
  if (written.starts_with('"')) read_string(written, start);
  auto entry = entries.lower_bound(start);
  for (size_t found = 0; entry != entries.end() && entry->starts_with(start); ++entry) {
    if (++found == kFewestRemembered) return true;
  }
  return written.empty();
}

}  // namespace

bool Uniqueness::note_lexeme(const Expansion::Lexeme& lexeme, const Trie& trie,
                             const Trie::Node& node, bool in_same_container,
                             std::vector<EntryStart>& starts, std::vector<Token>& tokens) {
  const Terminal& role = program_.terminals[lexeme.terminal];
  if (is_distinct_text(lexeme.terminal)) {
    starts.push_back({&trie, &node, lexeme.terminal, lexeme.next});
    return false;
  }
  if (role.checks_item || (role.exhaustible && !role.distinct)) {
    // A comma or bracket at the very start of the tokens gets one verdict for all of them.
    if (&node != &vocabulary_.trie().root()) return true;
    if (role.exhaustible && capacity_at(lexeme.next) == 0) return true;
    starts.push_back({&trie, &node, lexeme.terminal, lexeme.next});
    return decides_item(lexeme.next);
  }
  if (in_same_container && is_indexed_number(lexeme.terminal) && decides_item(lexeme.next)) {
    starts.push_back({&trie, &node, lexeme.terminal, lexeme.next});
    return false;
  }
  const bool is_string_item = in_same_container && is_whole_item(lexeme.next) &&
                              program_.nodes[role.node].kind == Node::kString;
  if (!is_string_item && decides_item(lexeme.next)) return true;
  if (!is_string_item && !role.distinct) return false;

  // A string with endless completions can be a repeat only in a token that also closes it.
  const Trie::Node* quote = trie.child(node, '"');
  const bool exhaustible = is_string_item ? can_run_out(role, lexeme.start) : role.exhaustible;
  if (quote == nullptr || (!exhaustible && !trie.below(*quote).has('"'))) return false;
  if (in_same_container) {
    starts.push_back({&trie, &node, lexeme.terminal, lexeme.next, exhaustible});
    return false;
  }
  budget_.spend(quote->size());
  for (uint32_t i = quote->begin; i < quote->end; ++i) {
    const Tail tail = trie.tail(i);
    const std::string_view text = vocabulary_.text(tail.token).substr(tail.offset);
    if (exhaustible || std::ranges::count(text, '"') > 1) tokens.push_back(tail.token);
  }
  return false;
}

bool Uniqueness::needs_recheck(const Expansion::Literal& literal, uint32_t depth,
                               std::span<const Token> tokens) {
  // `list_literal_rechecks` handles strings and numbers, unless a token starts before the literal.
  const bool starts_before = !tokens.empty() && vocabulary_.text(tokens[0]).size() > depth;
  if (is_inner_string(literal) && !starts_before) return false;
  // Inside an item, what can still make it differ depends on which key is taken.
  if (item_depth(literal.next) > 0) return decides_item(parser_.after(literal));
  if (!ends_item(literal.next)) return false;
  const bool is_indexed = literal.text[0] == '"' || starts_number(literal.text[0]);
  return !is_indexed || starts_before;
}

void Uniqueness::list_rechecks(const Config& config, Output& output, Rechecks& rechecks) {
  if (!config.in_lexeme()) {
    if (checks_items_) list_literal_rechecks(config, output, rechecks);
    return;
  }
  const Terminal& role = this->role(config);
  const bool decides = !role.punctuation && decides_item(config.stack);
  if (!decides && !role.distinct) return;
  const Trie& trie = vocabulary_.trie();
  if (is_distinct_text(config.terminal)) {
    return list_text_rechecks(config.start, trie, trie.root(), output, rechecks.lists);
  }
  const std::string_view written = output.text().substr(config.start);
  if (is_indexed_number(config.terminal)) {
    list_number_rechecks(config.stack, config.start, trie, trie.root(), output, rechecks.lists);
    if (!ends_item(config.stack)) return;
    return find_repeats({}, output.container_before(config.start), written, trie, trie.root(),
                        rechecks);
  }
  if (program_.nodes[role.node].kind != Node::kString) {
    return lexer_.next_bytes(config.state).for_each([&](uint8_t byte) {
      if (const Trie::Node* node = trie.child(trie.root(), byte))
        rechecks.lists.push_back(trie.all(*node));
    });
  }
  const bool exhaustible = can_run_out(role, config.state);
  find_repeats({true, exhaustible, program_.names_for(role)}, output.container_before(config.start),
               written, trie, trie.root(), rechecks);
  if (!decides) return;
  for (const Container* outer : output.around(config.start, item_depth(config.stack))) {
    find_string_repeats({{}, outer->entries, exhaustible, kInner}, written, trie, trie.root(),
                        {rechecks.lists, rechecks.lists});
  }
}

// For a number inside an item: one that no earlier item holds makes the item new.
void Uniqueness::list_number_rechecks(StackId next, uint32_t start, const Trie& trie,
                                      const Trie::Node& node, Output& output, TokenLists& lists) {
  if (item_depth(next) == 0) return;
  const std::string_view written = output.text().substr(start);
  for (const Container* outer : output.around(start, item_depth(next))) {
    std::vector<std::string_view> forms;
    outer->list_forms_of_items_with(output.open_part(start), digits_form(written), forms, budget_);
    outer->list_forms_of_items_with(output.open_part(start), kZeroDigits, forms, budget_);
    Entries alike;
    for (const std::string_view form : forms) {
      if (!alike.contains(form)) alike.insert({std::string(form)});
    }
    UniqueValue{}.find(alike, written, trie, node, {lists, lists});
  }
}

void Uniqueness::list_literal_rechecks(const Config& config, Output& output, Rechecks& rechecks) {
  if (item_depth(config.stack) > 0) list_inner_string_rechecks(config, output, rechecks.lists);
  const auto is_item = [&](const Expansion::Literal& literal) {
    return is_whole_item(literal.next);
  };
  if (std::ranges::none_of(literals_of(config, parser_.expand(config.stack)), is_item)) return;
  const uint32_t start = output.size() - config.used;
  Container& container = output.container_before(start);
  const std::string_view written = output.text().substr(start);
  const Trie& trie = vocabulary_.trie();
  if (written.empty() || written[0] == '"')
    find_repeats({true, true}, container, written, trie, trie.root(), rechecks);
  if (written.empty() || starts_number(written[0]))
    find_repeats({}, container, written, trie, trie.root(), rechecks);
}

// An item that gets a string can be made new, unless as many items like it have that string as
// there are ways to finish it.
void Uniqueness::list_inner_string_rechecks(const Config& config, Output& output,
                                            TokenLists& lists) {
  uint32_t ways = kInexhaustible;
  StackId last = kNone;
  for (const Expansion::Literal& literal : literals_of(config, parser_.expand(config.stack))) {
    if (literal.next == last || !is_inner_string(literal)) continue;
    ways = std::min(ways, ways_to_differ(last = literal.next));
  }
  if (ways == kInexhaustible) return;
  const uint32_t start = output.size() - config.used;
  const std::string_view written = output.text().substr(start);
  std::string prefix(1, kInner);
  if (std::string_view text = written; !text.empty()) read_string(text, prefix);
  std::vector<std::string_view> held;
  for (const Container* outer : output.around(start, item_depth(config.stack))) {
    outer->list_forms_of_items_with(output.open_part(start), prefix, held, budget_);
  }
  std::ranges::sort(held);
  std::vector<std::string_view> crowded;
  for (size_t i = 0; i + ways <= held.size(); ++i) {
    if (held[i] == held[i + ways - 1]) crowded.push_back(held[i].substr(1));
  }
  const Trie& trie = vocabulary_.trie();
  UniqueValue{true, true, crowded}.find({}, written, trie, trie.root(), {lists, lists});
}

void Uniqueness::list_rechecks(std::span<const EntryStart> starts, Output& output,
                               Rechecks& rechecks) {
  if (starts.empty()) return;
  const auto is_json_entry = [&](const EntryStart& start) {
    return !program_.terminals[start.terminal].punctuation && !is_distinct_text(start.terminal);
  };
  for (const EntryStart& start : starts) {
    if (is_distinct_text(start.terminal)) {
      list_text_rechecks(output.size(), *start.trie, *start.node, output, rechecks.lists);
    } else if (!is_json_entry(start)) {
      list_punctuation_rechecks(start, output, rechecks);
    }
  }
  if (std::ranges::none_of(starts, is_json_entry)) return;
  // The entry comes after a comma, which may be yet to be written.
  const Checkpoint checkpoint(output);
  const size_t last = output.text().find_last_not_of(kWhitespace);
  const bool lacks_comma = last != std::string::npos && !ByteSet("{[,").has(output.text()[last]);
  if (lacks_comma) output.append(',');
  Container& container = output.container_before(output.size());
  for (const EntryStart& start : starts) {
    if (!is_json_entry(start)) continue;
    const Terminal& role = program_.terminals[start.terminal];
    if (is_indexed_number(start.terminal)) {
      list_number_rechecks(start.next, output.size(), *start.trie, *start.node, output,
                           rechecks.lists);
      if (!ends_item(start.next)) continue;
    }
    const UniqueValue value{program_.nodes[role.node].kind == Node::kString, start.exhaustible,
                            program_.names_for(role)};
    if (lacks_comma) {  // That comma is taken back below, so no verdict may be kept.
      value.find(container.entries, "", *start.trie, *start.node, {rechecks.lists, rechecks.lists});
    } else {
      find_repeats(value, container, "", *start.trie, *start.node, rechecks);
    }
  }
}

void Uniqueness::list_punctuation_rechecks(const EntryStart& start, Output& output,
                                           Rechecks& rechecks) {
  const Terminal& role = program_.terminals[start.terminal];
  if (!bars_start(start.terminal, output) &&
      (!role.exhaustible || has_unused_values(start.next, output))) {
    return;
  }
  const ByteSet bytes = lexer_.next_bytes(program_.start(program_.nodes[role.node], lexer_));
  for (const Trie::Node& child : start.trie->children(*start.node)) {
    if (bytes.has(child.byte)) rechecks.lists.push_back(start.trie->all(child));
  }
}

void Uniqueness::find_repeats(const UniqueValue& value, Container& container,
                              std::string_view written, const Trie& trie, const Trie::Node& node,
                              Rechecks& rechecks) {
  // With endless completions there is little to recheck, and so little to remember.
  const bool is_worth_it =
      container.size() >= kFewestRemembered && (value.exhaustible || !value.is_string);
  // Inside a larger item, a verdict also depends on what that item has so far.
  const auto is_inside_item = [&](const Config& config) { return item_depth(config.stack) > 0; };
  if (is_worth_it && rechecks.verdicts == nullptr && is_common_start(container.entries, written) &&
      std::ranges::none_of(rechecks.configs, is_inside_item)) {
    Digest position = name_.with(written);
    for (const Config& config : rechecks.configs) position = with_config(position, config);
    rechecks.verdicts = &container.verdicts_at(position, new_entries_);
    rechecks.visit = {container.forms.size(), container.forms.back().serial, 0, 0};
    remembered_ = &container;
  }
  if (!is_worth_it || rechecks.verdicts == nullptr || remembered_ != &container) {
    return value.find(container.entries, written, trie, node, {rechecks.lists, rechecks.lists});
  }
  Verdicts& verdicts = *rechecks.verdicts;
  const size_t known = verdicts.closers.size();
  const RepeatTokens found{rechecks.unjudged, verdicts.closers};
  if (verdicts.visits.empty()) return value.find(container.entries, written, trie, node, found);
  UniqueValue{value.is_string, value.exhaustible}.find(new_entries_, written, trie, node, found);
  for (size_t i = verdicts.closers.size(); i-- > known;) {
    const auto closers = verdicts.closers[i];
    const auto is_same = [&](std::span<const Token> other) {
      return other.data() == closers.data() && other.size() == closers.size();
    };
    if (std::ranges::any_of(std::span(verdicts.closers).first(i), is_same))
      verdicts.closers.erase(verdicts.closers.begin() + i);
  }
}

Digest Uniqueness::with_config(Digest digest, const Config& config) const {
  digest = digest.with(config.terminal, config.state).with(config.used, config.first_literal);
  const auto members = parser_.members(config.stack);
  for (const StackId stack : members.empty() ? std::span(&config.stack, 1) : members) {
    // How many entries a container has is left out where it cannot change what the next may be.
    std::optional<uint32_t> slot;
    const Parser::Frame& top = parser_.top(stack);
    if (top.stage >= Parser::kOpened) {
      const Node& node = program_.nodes[top.node];
      if (node.kind == Node::kArray && program_.arrays[node.detail].counters.empty()) {
        const size_t last = program_.arrays[node.detail].slots.size() - 1;
        slot = std::min<size_t>(parser_.progress(top).count, last);
      } else if (node.kind == Node::kObject) {
        const ObjectRule& rule = program_.objects[node.detail];
        if (rule.properties.empty() && rule.goal == 0) slot = top.index;
      }
    }
    digest = slot ? digest.with(top.node, top.stage).with(*slot, top.below) : digest.with(stack);
  }
  return digest;
}

}  // namespace maskwright
