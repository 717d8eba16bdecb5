#include "parser/program.hpp"

#include <numeric>
#include <set>

#include "parser/follow.hpp"
#include "parser/lr_exits.hpp"

namespace maskwright {
namespace {

// The nodes that `roots` lead to, each after those that it leads to, where cycles let it.
template <class Onward, class OnCycle>
std::vector<NodeId> post_order(size_t size, std::span<const NodeId> roots, Onward onward,
                               OnCycle on_cycle) {
  enum : uint8_t { kNew, kOpen, kDone };
  std::vector<uint8_t> marks(size, kNew);
  std::vector<NodeId> order;
  std::vector<std::pair<NodeId, std::span<const NodeId>>> stack{{kNone, roots}};
  while (true) {
    auto& [node, left] = stack.back();
    if (left.empty()) {
      if (node == kNone) return order;
      marks[node] = kDone;
      order.push_back(node);
      stack.pop_back();
      continue;
    }
    const NodeId next = left.front();
    left = left.subspan(1);
    if (marks[next] == kOpen) on_cycle();
    if (marks[next] != kNew) continue;
    marks[next] = kOpen;
    stack.emplace_back(next, onward(next));
  }
}

class Preparation {
 public:
  Preparation(Program& program, const Vocabulary& vocabulary, Lexer& lexer, Budget& budget)
      : program_(program),
        nodes_(program.nodes),
        vocabulary_(vocabulary),
        lexer_(lexer),
        budget_(budget),
        starts_(nodes_.size()) {}

  void run() {
    require(program_.root < nodes_.size(), "the root is not a node");
    for (Node& node : nodes_) link(node);
    const auto parts = [&](NodeId id) { return std::span<const NodeId>(nodes_[id].parts); };
    const std::vector<NodeId> order = post_order(nodes_.size(), {&program_.root, 1}, parts, [] {});
    find_costs(order);
    rank(order);
    for (const NodeId id : order) add_terminals(id);
    find_follow_sets(program_, order, starts_, lexer_, budget_);
    sort_literals();
  }

 private:
  Id add_literal(std::string text) {
    program_.literals.push_back(std::move(text));
    return static_cast<Id>(program_.literals.size() - 1);
  }

  // Lists a container's nodes as its parts, and checks every index.
  void link(Node& node) {
    const auto expect = [&](NodeId id, Node::Kind kind) {
      require(id < nodes_.size() && nodes_[id].kind == kind,
              "a container's part is of the wrong kind");
      node.parts.push_back(id);
    };
    const auto expect_texts = [&](const Punctuation& marks) {
      for (const NodeId id : {marks.gap, marks.colon, marks.comma, marks.close})
        expect(id, Node::kText);
    };
    if (node.kind == Node::kObject) {
      ObjectRule& rule = program_.objects[node.detail];
      rule.prepare();
      expect_texts(rule.punctuation);
      for (ObjectRule::Property& property : rule.properties) {
        property.literal = add_literal(quoted(property.name));
        property.spellable = vocabulary_.can_spell(program_.literals.back());
        node.parts.push_back(property.value);
      }
      for (const ObjectRule::Extra& extra : rule.extras) {
        expect(extra.key, Node::kString);
        node.parts.push_back(extra.value);
      }
    } else if (node.kind == Node::kArray) {
      const ArrayRule& rule = program_.arrays[node.detail];
      rule.check();
      expect_texts(rule.punctuation);
      for (const auto& slot : rule.slots) {
        for (const ArrayRule::Option& option : slot) node.parts.push_back(option.value);
      }
    }
    for (const NodeId part : node.parts) require(part < nodes_.size(), "a part is not a node");
    program_.bytes +=
        sizeof(Node) + sizeof(Terminal) + 64 * (node.parts.size() + node.literals.size());
  }

  static std::string quoted(std::string_view name) {
    std::string text = "\"";
    for (const char byte : name) {
      needs_escape(static_cast<uint8_t>(byte)) ? text += escape_of(byte) : text += byte;
    }
    return text += '"';
  }

  // Costs only fall, and a node is looked at again only when that of one of its parts has.
  void find_costs(std::span<const NodeId> order) {
    program_.costs.assign(nodes_.size(), kNever);
    std::vector<uint64_t> changed(nodes_.size()), seen(nodes_.size());
    uint64_t clock = 0;
    for (bool again = true; std::exchange(again, false);) {
      for (const NodeId id : order) {
        const auto is_newer = [&](NodeId part) { return changed[part] > seen[id]; };
        const auto& parts = nodes_[id].parts;
        budget_.spend(seen[id] == 0 ? 0 : parts.size() / 8);
        if (seen[id] != 0 && std::ranges::none_of(parts, is_newer)) continue;
        seen[id] = ++clock;
        const Cost cost = cost_of(id);
        if (cost >= program_.costs[id]) continue;
        program_.costs[id] = cost;
        changed[id] = ++clock;
        again = true;
      }
    }
  }

  Cost cost_of(NodeId id) {
    Node& node = nodes_[id];
    const std::vector<Cost>& costs = program_.costs;
    Cost cost = kNever;
    switch (node.kind) {
      case Node::kLiterals:
        std::erase_if(node.literals,
                      [&](Id at) { return !vocabulary_.can_spell(program_.literals[at]); });
        for (const Id at : node.literals) cost = std::min<Cost>(cost, program_.literals[at].size());
        require(cost != 0, "a literal is empty");
        return cost;
      case Node::kText:
      case Node::kString:
        starts_[id] = program_.start(node, lexer_);
        cost = lexer_.length(starts_[id], node.count.least);
        return cost > node.count.most ? kNever : plus(cost, node.kind == Node::kString ? 2 : 0);
      case Node::kNumber:
        return program_.start(node, lexer_) == Lexer::kDead ? kNever : 1;
      case Node::kTokens: {
        const TokenSet& set = program_.token_sets[node.detail];
        require(set.ids.empty() || set.ids.back() < vocabulary_.size(), "a token id is too large");
        return set.example(vocabulary_, {}) == kNone ? kNever : 1;
      }
      case Node::kSeries:
        cost = 0;
        for (const NodeId part : node.parts) cost = plus(cost, costs[part]);
        return cost;
      case Node::kOneOf:
        for (const NodeId part : node.parts) cost = std::min(cost, costs[part]);
        return cost;
      case Node::kRepeat:
        require(costs[node.parts[0]] != 0, "a repeat's body matches the empty text");
        return node.count.least > node.count.most ? kNever
                                                  : times(costs[node.parts[0]], node.count.least);
      case Node::kLr:
        return cost_of_table(id);
      case Node::kObject: {
        const ObjectRule& rule = program_.objects[node.detail];
        if (rule.bare) return cost_of_members(rule);
        if (!punctuates(rule.punctuation, "{")) return kNever;
        return plus(rule.closing_cost(rule.start(), costs, budget_), 1);
      }
      case Node::kArray: {
        const ArrayRule& rule = program_.arrays[node.detail];
        if (!punctuates(rule.punctuation, "[")) return kNever;
        ArrayRule::Memo memo;
        return plus(rule.closing_cost(rule.start(), costs, memo, budget_), 1);
      }
    }
    return cost;
  }

  // The table counts on every part. Without one, only the whole stack tells what can be completed.
  Cost cost_of_table(NodeId id) {
    LrTable& table = program_.lr_tables[nodes_[id].detail];
    const std::vector<Cost> costs = program_.part_costs(id);
    if (std::ranges::count(costs, kNever) == 0) return std::min<Cost>(table.shortest, kMaxCost);
    table.is_local = false;
    LrExits exits(table, costs, budget_);
    const auto ways = exits.ways(exits.top(table.start_row(), 0));
    return ways.empty() ? kNever : std::max<Cost>(ways[0].cost, 1);
  }

  // There is at least one member, even where the rule would let the object close at once.
  Cost cost_of_members(const ObjectRule& rule) {
    const std::vector<Cost>& costs = program_.costs;
    for (uint32_t key = 0; key < rule.properties.size() + rule.extras.size(); ++key)
      require(costs[rule.value(key)] != 0, "a member matches the empty text");
    const Cost closing = rule.closing_cost(rule.start(), costs, budget_);
    if (closing == kNever || !rule.can_close(rule.start())) return closing;
    std::vector<uint32_t> keys;
    rule.list_keys(rule.start(), costs, budget_, keys);
    Cost cost = kNever;
    for (const uint32_t key : keys) cost = std::min(cost, costs[rule.value(key)]);
    return cost;
  }

  bool punctuates(const Punctuation& marks, std::string_view bracket) const {
    const std::vector<Cost>& costs = program_.costs;
    require(costs[marks.comma] != 0 && costs[marks.close] != 0, "punctuation is empty");
    return vocabulary_.can_spell(bracket) && costs[marks.close] != kNever;
  }

  void rank(std::span<const NodeId> order) {
    const auto first_parts = [&](NodeId id) -> std::span<const NodeId> {
      const Node& node = nodes_[id];
      if (program_.costs[id] == kNever) return {};
      if (node.kind == Node::kOneOf || node.kind == Node::kRepeat || node.kind == Node::kLr)
        return node.parts;
      if (node.kind == Node::kObject && program_.objects[node.detail].bare) return node.parts;
      if (node.kind != Node::kSeries) return {};
      const auto solid =
          std::ranges::find_if(node.parts, [&](NodeId part) { return program_.costs[part] != 0; });
      return {node.parts.begin(), solid + (solid != node.parts.end())};
    };
    const auto refuse = [] { require(false, "the program is left-recursive"); };
    uint32_t rank = 0;
    for (const NodeId id : post_order(nodes_.size(), order, first_parts, refuse)) {
      nodes_[id].rank = rank++;
    }
  }

  TerminalId terminal(const Terminal& role) {
    const uint32_t flags = role.distinct | role.checks_item << 1 | role.exhaustible << 2 |
                           role.punctuation << 3 | role.separator << 4;
    return roles_.get({role.node, role.object, flags}, [&] {
      program_.may_dead_end |= role.exhaustible || role.checks_item;
      program_.terminals.push_back(role);
      return static_cast<TerminalId>(program_.terminals.size() - 1);
    });
  }

  TerminalId distinct_string(NodeId id, Id object) {
    const Node& node = nodes_[id];
    const bool endless = !node.count.bounded() && lexer_.endless(starts_[id]);
    return terminal({.node = id, .object = object, .distinct = true, .exhaustible = !endless});
  }

  Terminals punctuation(const Punctuation& marks, bool checks, bool exhaustible) {
    const auto role = [&](NodeId node, bool separator, bool checks, bool exhaustible) {
      return terminal({node, kNone, false, checks, exhaustible, true, separator});
    };
    return {.gap = role(marks.gap, true, false, false),
            .colon = role(marks.colon, false, false, false),
            .comma = role(marks.comma, true, checks, exhaustible),
            .close = role(marks.close, false, checks, false),
            .close_empty = role(marks.close, false, false, false)};
  }

  void add_terminals(NodeId id) {
    Node& node = nodes_[id];
    if (node.is_lexeme())
      node.terminal = node.distinct ? distinct_string(id, kNone) : terminal({.node = id});
    if (node.kind == Node::kObject) {
      ObjectRule& rule = program_.objects[node.detail];
      bool exhaustible = false;
      for (ObjectRule::Extra& extra : rule.extras) {
        extra.terminal = distinct_string(extra.key, node.detail);
        exhaustible |= extra.capacity < kInexhaustible;
      }
      rule.terminals = punctuation(rule.punctuation, false, exhaustible);
    } else if (node.kind == Node::kArray) {
      ArrayRule& rule = program_.arrays[node.detail];
      // Strings are checked as they close, like keys. Other items are checked by what follows.
      for (auto& slot : rule.slots) {
        for (ArrayRule::Option& option : slot) {
          rule.checks |= rule.capacity && nodes_[option.value].kind != Node::kString;
        }
      }
      for (auto& slot : rule.slots) {
        for (ArrayRule::Option& option : slot) {
          if (rule.capacity && !rule.checks) option.terminal = distinct_string(option.value, kNone);
        }
      }
      const bool exhaustible = rule.capacity && *rule.capacity < kInexhaustible;
      rule.terminals = punctuation(rule.punctuation, rule.checks, exhaustible);
    }
  }

  // Afterwards, comparing two literals' ids compares their texts.
  void sort_literals() {
    program_.brackets = {add_literal("{"), add_literal("[")};
    std::vector<std::string>& texts = program_.literals;
    std::vector<Id> order(texts.size()), places(texts.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](Id id) { return std::string_view(texts[id]); });
    std::vector<std::string> sorted;
    for (const Id id : order) {
      program_.bytes += 2 * texts[id].size();
      if (sorted.empty() || sorted.back() != texts[id]) sorted.push_back(std::move(texts[id]));
      places[id] = static_cast<Id>(sorted.size() - 1);
    }
    texts = std::move(sorted);
    for (Id& id : program_.brackets) id = places[id];
    std::vector<const ObjectRule*> last_users(texts.size());
    for (ObjectRule& rule : program_.objects) {
      for (ObjectRule::Property& property : rule.properties) {
        property.literal = places[property.literal];
        require(std::exchange(last_users[property.literal], &rule) != &rule,
                "an object has a name twice");
      }
      if (rule.ordered) continue;
      rule.by_literal.resize(rule.properties.size());
      std::iota(rule.by_literal.begin(), rule.by_literal.end(), 0);
      std::ranges::sort(rule.by_literal, {},
                        [&](uint32_t key) { return rule.properties[key].literal; });
    }
    for (Node& node : nodes_) {
      if (node.kind != Node::kLiterals) continue;
      for (Id& id : node.literals) id = places[id];
      std::ranges::sort(node.literals);
    }
  }

  Program& program_;
  std::vector<Node>& nodes_;
  const Vocabulary& vocabulary_;
  Lexer& lexer_;
  Budget& budget_;
  std::vector<StateId> starts_;  // By node, for texts and strings.
  FlatMap<Key<3>, TerminalId> roles_;
};

}  // namespace

void Program::prepare(const Vocabulary& vocabulary, Lexer& lexer, Budget& budget) {
  Preparation(*this, vocabulary, lexer, budget).run();
  std::set<const SuffixAutomaton*> quoted;
  for (const Code& code : codes) {
    bytes += code.bytes();
    for (const auto& text : code.texts()) bytes += quoted.insert(text.get()).second * text->bytes();
  }
  for (const LrTable& table : lr_tables) bytes += table.bytes;
  for (const TokenSet& set : token_sets) bytes += set.ids.size() * sizeof(Token);
}

StateId Program::start(const Node& lexeme, Lexer& lexer) const {
  if (lexeme.kind == Node::kNumber) return lexer.start_number(numbers[lexeme.detail]);
  const Code& code = codes[lexeme.detail];
  return lexeme.kind == Node::kString ? lexer.start_string(code) : lexer.start_text(code);
}

bool TokenSet::has(Token token, const Vocabulary& vocabulary) const {
  if (std::ranges::binary_search(ids, token)) return !negated;
  return negated && !vocabulary.text(token).empty() && vocabulary.form(token) == Utf8::kWhole;
}

Token TokenSet::example(const Vocabulary& vocabulary, std::span<const Token> barred) const {
  const size_t candidates = negated ? vocabulary.size() : ids.size();
  for (Token i = 0; i < candidates; ++i) {
    const Token token = negated ? i : ids[i];
    if (has(token, vocabulary) && std::ranges::find(barred, token) == barred.end()) return token;
  }
  return kNone;
}

}  // namespace maskwright
