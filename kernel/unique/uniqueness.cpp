// The exact checks, which compare the output's last key or item with the earlier ones.
#include "unique/uniqueness.hpp"

namespace maskwright {

bool Uniqueness::is_compared(const Expansion::Lexeme& lexeme) {
  const Terminal& role = program_.terminals[lexeme.terminal];
  return role.distinct || ends_item(lexeme.next) ||
         (item_depth(lexeme.next) > 0 && !role.punctuation);
}

bool Uniqueness::has_values_to_spare(const Config& config) {
  return config.in_lexeme() && !program_.nodes[role(config).node].count.bounded() &&
         lexer_.is_inexhaustible(config.state);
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
  return config.between() && !may_force_repeat(config.stack);
}

// Whether the configuration is in a string that can no longer become one of those that it must
// avoid.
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
  const auto is_known = [&](const Entries* entries) { return any_starts_with(*entries, key); };
  return std::ranges::none_of(output.around(config.start, item_depth(config.stack)), is_known);
}

// Whether the configuration can become more literal strings than its container has that start
// alike.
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
