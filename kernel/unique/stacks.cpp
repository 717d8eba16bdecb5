// What a stack alone says about repeats, whatever the output holds.
#include <atomic>

#include "unique/uniqueness.hpp"

namespace maskwright {
namespace {

constexpr size_t kMostExplored = 256;

std::atomic<uint64_t> instances = 0;

bool spells_everything(const Vocabulary& vocabulary) {
  size_t count = 0;
  for (const auto& [first, last] : vocabulary.string_alphabet()) count += last - first + 1;
  return vocabulary.is_complete() && count >= 0x110000 - 0x800;
}

}  // namespace

Uniqueness::Uniqueness(const Program& program, const Vocabulary& vocabulary, Lexer& lexer,
                       Parser& parser, Budget& budget)
    : program_(program),
      vocabulary_(vocabulary),
      lexer_(lexer),
      parser_(parser),
      budget_(budget),
      checks_items_(std::ranges::any_of(
          program.arrays, [](const ArrayRule& rule) { return rule.capacity.has_value(); })),
      spells_everything_(spells_everything(vocabulary)),
      name_(Digest{}.with(++instances)),
      facts_(1) {}

// The reference is valid until the parser makes another stack.
Uniqueness::Facts& Uniqueness::facts(StackId id) {
  while (facts_.size() <= id) {
    const StackId next(facts_.size());
    Facts found;
    for (const StackId member : parser_.members(next)) {
      found.ends_item |= facts_[member].ends_item;
      found.in_item |= facts_[member].in_item;
      found.nesting = std::max(found.nesting, facts_[member].nesting);
      found.open_members = std::max(found.open_members, facts_[member].open_members);
      found.is_first_extra &= facts_[member].is_first_extra;
    }
    if (parser_.members(next).empty()) {
      const Parser::Frame& frame = parser_.top(next);
      const Node& node = program_.nodes[frame.node];
      const bool is_open = frame.stage >= Parser::kOpened;
      const ArrayRule* array =
          is_open && node.kind == Node::kArray ? &program_.arrays[node.detail] : nullptr;
      const uint32_t outer = facts_[frame.below].nesting;
      found.ends_item = array && array->checks && frame.stage == Parser::kAfterEntry;
      found.in_item = found.ends_item || facts_[frame.below].in_item;
      found.nesting = outer + (is_open && (outer > 0 || (array && array->tight)));
      const bool is_member =
          is_open && node.kind == Node::kObject && program_.objects[node.detail].bare;
      found.open_members = facts_[frame.below].open_members + is_member;
      found.is_first_extra =
          is_member ? parser_.progress(frame).extras < 2 : facts_[frame.below].is_first_extra;
    }
    facts_.push_back(found);
  }
  return facts_[id];
}

bool Uniqueness::is_indexed_number(TerminalId terminal) const {
  const Node& node = program_.nodes[program_.terminals[terminal].node];
  return node.kind == Node::kNumber && !program_.numbers[node.detail].has_tiny_bounds();
}

bool Uniqueness::is_at_risk(const Config& config) {
  if (config.in_lexeme()) return role(config).exhaustible || decides_item(config.stack);
  if (const auto known = facts(config.stack).at_risk) return *known;
  const Expansion& expansion = parser_.expand(config.stack);
  const auto in_item = [&](StackId next) { return ends_item(next) || item_depth(next) > 0; };
  bool found = std::ranges::any_of(expansion.literals, in_item, &Expansion::Literal::next);
  for (const Expansion::Lexeme& lexeme : expansion.lexemes) {
    const Terminal& role = program_.terminals[lexeme.terminal];
    found = found || role.exhaustible || role.checks_item || in_item(lexeme.next);
  }
  return *(facts(config.stack).at_risk = found);
}

// A lower bound on the ways to finish the current item: the most values that any one place in it
// offers. With more ways than there are earlier items like it, the item can be made new. The search
// is breadth first, along the ways that no earlier key or item can bar. Too low a bound only costs
// time.
uint32_t Uniqueness::ways_to_differ(StackId id) {
  if (item_depth(id) == 0) return 1;
  if (facts(id).ways > 0) return facts(id).ways;
  std::vector<StackId> reached{id};
  bool siblings_bar = false;  // Past here, a few values may all be used by an inner array's items.
  const auto reach = [&](StackId next) {
    if (item_depth(next) == 0 || reached.size() == kMostExplored) return;
    budget_.spend(1 + reached.size() / 32);
    if (std::ranges::find(reached, next) == reached.end()) reached.push_back(next);
  };
  uint32_t ways = 1;
  const auto offer = [&](uint32_t values) {
    if (!siblings_bar || values == kInexhaustible) ways = std::max(ways, values);
  };
  for (size_t i = 0; i < reached.size() && ways < kInexhaustible; ++i) {
    const Parser::Frame& top = parser_.top(reached[i]);
    siblings_bar |= !parser_.members(reached[i]).empty() ||
                    (top.stage == Parser::kEntry && program_.nodes[top.node].kind == Node::kArray &&
                     program_.arrays[program_.nodes[top.node].detail].capacity);
    if (expects_endless_items(top)) ways = kInexhaustible;
    if (facts(reached[i]).ways > 0) {
      offer(facts(reached[i]).ways);
      continue;
    }
    const Expansion& expansion = parser_.expand(reached[i]);
    for (const Expansion::Lexeme& lexeme : expansion.lexemes) {
      const Terminal& role = program_.terminals[lexeme.terminal];
      const uint32_t values = count_values(role.node);
      if (values == kInexhaustible || (!role.distinct && !ends_item(lexeme.next))) offer(values);
      if (!role.checks_item && !role.exhaustible) reach(lexeme.next);
    }
    // An object may offer hundreds of keys. Their values are looked at before any frame is made.
    uint32_t strings = 0;
    for (const Expansion::Literal& literal : expansion.literals) {
      offer(strings += is_inner_string(literal));
      if (literal.key == kNone) continue;
      const Node& object = program_.nodes[parser_.top(literal.next).node];
      offer(count_values(program_.objects[object.detail].value(literal.key)));
    }
    for (const Expansion::Literal& literal : expansion.literals) {
      if (ways < kInexhaustible && reached.size() < kMostExplored) reach(parser_.after(literal));
    }
  }
  return facts(id).ways = ways;
}

// Whether the literal is a string value inside an item, and no item itself.
bool Uniqueness::is_inner_string(const Expansion::Literal& literal) {
  return literal.text[0] == '"' && literal.key == kNone && item_depth(literal.next) > 0 &&
         !ends_item(literal.next) && parser_.top(literal.next).stage == Parser::kAfterEntry;
}

// Whether an item is due in an array that takes any number of them.
bool Uniqueness::expects_endless_items(const Parser::Frame& frame) const {
  if (frame.stage != Parser::kEntry || program_.nodes[frame.node].kind != Node::kArray)
    return false;
  const ArrayRule& rule = program_.arrays[program_.nodes[frame.node].detail];
  const bool in_last_slot = parser_.progress(frame).count + 1 >= rule.slots.size();
  return in_last_slot && !rule.capacity && !rule.count.bounded() && rule.counters.empty();
}

uint32_t Uniqueness::count_values(NodeId id) {
  const Node& node = program_.nodes[id];
  if (!node.is_lexeme()) return 1;
  return values_.get({id},
                     [&] { return lexer_.count_values(program_.start(node, lexer_), node.count); });
}

}  // namespace maskwright
