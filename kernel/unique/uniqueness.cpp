// The exact checks, which compare the output's last key or item with the earlier ones.
#include "unique/uniqueness.hpp"

namespace maskwright {

bool Uniqueness::is_compared(const Expansion::Lexeme& lexeme) {
  const Terminal& role = program_.terminals[lexeme.terminal];
  return role.distinct || ends_item(lexeme.next) ||
         (item_depth(lexeme.next) > 0 && !role.punctuation);
}

bool Uniqueness::has_values_to_spare(const Config& config) {
  const Window window = program_.nodes[role(config).node].count;
  if (!window.bounded()) return lexer_.is_inexhaustible(config.state);
  // Two more characters of a free string give a trillion values.
  return spells_everything_ && lexer_.takes_anything(config.state) &&
         config.used + 2 <= window.most;
}

std::optional<bool> Uniqueness::can_complete(const Config& config, Output& output) {
  if (config.in_lexeme() && has_values_to_spare(config)) return true;
  if (const auto known = has_unused_number(config, output)) return known;
  if (const uint32_t capacity = is_before_entry(config) ? capacity_at(config.stack) : 0) {
    const bool has_room = output.count_entries() < capacity;
    // An object's capacity is exact. An array's is only a lower bound.
    if (has_room || expects_key(config.stack)) return has_room;
  }
  return can_be_new(config, output) ? std::optional(true) : std::nullopt;
}

// Hundreds of tokens end in the same comma or bracket, and differ only in their whitespace.
std::optional<bool>* Uniqueness::remembered_search(const Config& config, Output& output) {
  const Digest question = name_.with(config.stack);
  if (is_before_entry(config)) {
    return expects_key(config.stack) && item_depth(config.stack) == 0
               ? &output.answer_about_keys(question)
               : &output.answer(question, kWhitespaceOrComma);
  }
  if (!config.between() && !(config.in_lexeme() && role(config).punctuation)) return nullptr;
  return &output.answer(question.with(config.terminal), kWhitespace);
}

// Whether the stack starts with a key of one JSON object.
bool Uniqueness::expects_key(StackId entry) const {
  if (!parser_.members(entry).empty() || parser_.top(entry).stage != Parser::kEntry) return false;
  const Node& node = program_.nodes[parser_.top(entry).node];
  return node.kind == Node::kObject && !program_.objects[node.detail].bare;
}

// If the stack starts with a key or an item: a lower bound on its number of values. Otherwise zero.
uint32_t Uniqueness::capacity_at(StackId entry) {
  if (!spells_everything_ || !parser_.members(entry).empty() || item_depth(entry) > 0) return 0;
  const Parser::Frame& top = parser_.top(entry);
  if (top.stage != Parser::kEntry) return 0;
  const Node& node = program_.nodes[top.node];
  if (node.kind == Node::kArray) {
    const ArrayRule& rule = program_.arrays[node.detail];
    return rule.counters.empty() ? rule.capacity.value_or(0) : 0;
  }
  const ObjectRule& rule = program_.objects[node.detail];
  return rule.properties.empty() && rule.extras.size() == 1 && !rule.bare ? rule.extras[0].capacity
                                                                          : 0;
}

// Tries values rather than spellings, of which each value has hundreds: 5, 5.0, 50e-1 and so on.
std::optional<bool> Uniqueness::has_unused_number(const Config& config, Output& output) {
  if (!config.in_lexeme() || !is_indexed_number(config.terminal) || !is_whole_item(config.stack))
    return std::nullopt;
  const NumberRule& rule = program_.numbers[program_.nodes[role(config).node].detail];
  const Container& container = output.container_before(config.start);
  const auto is_unused = [&](std::string_view number) {
    budget_.spend(32);
    return !has_value(container.entries, number);
  };
  const std::string_view written = output.text().substr(config.start);
  if (lexer_[config.state].accepting && is_unused(written)) return true;
  const auto found = rule.can_become(written, is_unused, container.size() + 1, budget_);
  // Under a union of stacks, another array may take the number although it is a repeat.
  return found == false && !parser_.members(config.stack).empty() ? std::nullopt : found;
}

bool Uniqueness::repeats(const Config& config, Output& output) {
  const std::string key = canonical(output.text().substr(config.start));
  const std::string_view name = std::string_view(key).substr(1);
  return std::ranges::binary_search(program_.names_for(role(config)), name) ||
         output.before(config.start).contains(key);
}

bool Uniqueness::can_be_new(const Config& config, Output& output) {
  if (config.in_lexeme()) return is_novel(config, output);
  if (item_depth(config.stack) == 0) return has_unused_literal(config, output);
  return (config.between() && !may_force_repeat(config.stack)) || has_ways_to_spare(config, output);
}

// Whether, outside a lexeme, there are more ways to finish the item than earlier items that it
// could equal. Those must have the string that it is about to get.
bool Uniqueness::has_ways_to_spare(const Config& config, Output& output) {
  constexpr size_t kMostTried = 8;
  const auto outers = output.around(output.size() - config.used, item_depth(config.stack));
  size_t items = 0;
  for (const Container* outer : outers) items += outer->size();
  items = std::max<size_t>(items, 1);  // One way is also the answer where none is known.
  if (config.between() && ways_to_differ(config.stack) > items) return true;
  const Literals literals = literals_of(config, parser_.expand(config.stack));
  return std::ranges::any_of(literals.first(std::min(literals.size(), kMostTried)),
                             [&](const Expansion::Literal& literal) {
                               budget_.spend(16);
                               const uint32_t ways = ways_to_differ(parser_.after(literal));
                               if (!is_inner_string(literal))
                                 return literal.key != kNone && ways > items;
                               std::string form(1, kInner);
                               std::string_view text = literal.text;
                               read_string(text, form);
                               size_t holders = 0;
                               for (const Container* outer : outers)
                                 holders += outer->entries.count(form);
                               return ways > holders;
                             });
}

// Whether the configuration is in a string whose text so far starts none of the strings to avoid.
bool Uniqueness::is_novel(const Config& config, Output& output) {
  if (program_.nodes[role(config).node].kind != Node::kString) return false;
  std::string_view written = output.text().substr(config.start);
  std::string key = "\"";
  read_string(written, key);
  const auto names = program_.names_for(role(config));
  const auto name = std::ranges::lower_bound(names, std::string_view(key).substr(1));
  if (name != names.end() && name->starts_with(std::string_view(key).substr(1))) return false;
  if (any_starts_with(output.before(config.start), key)) return false;
  key[0] = kInner;
  const auto is_known = [&](const Container* outer) {
    return any_starts_with(outer->entries, key);
  };
  return std::ranges::none_of(output.around(config.start, item_depth(config.stack)), is_known);
}

// Whether the configuration can become more string literals than its container has entries with the
// same prefix. One of those literals is then unused.
bool Uniqueness::has_unused_literal(const Config& config, Output& output) {
  Literals strings = literals_of(config, parser_.expand(config.stack));
  if (config.between()) strings = narrow(strings, 0, '"');
  if (strings.empty() || strings[0].text[0] != '"') return false;
  const Entries& entries = output.before(output.size() - config.used);
  if (strings.size() > entries.size()) return true;
  std::string_view written = strings[0].text.substr(0, std::max(config.used, 1u));
  std::string key = "\"";
  read_string(written, key);
  auto entry = entries.lower_bound(key);
  budget_.spend(strings.size());
  return std::ranges::any_of(strings, [&](const Expansion::Literal&) {
    return entry == entries.end() || !entry++->starts_with(key);
  });
}

}  // namespace maskwright
