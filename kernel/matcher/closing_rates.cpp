#include "matcher/closing_rates.hpp"

namespace maskwright {
namespace {

constexpr Cost kMostBytesPerChar = 6;  // As in `\u001f`.
constexpr size_t kDeepestNesting = 100;

// Whether a shortest text can always go on with a character that takes one byte.
bool has_short_characters(const Code& code, bool is_string) {
  const auto is_short = [&](Char c) { return c < 0x80 && !(is_string && needs_escape(c)); };
  bool found = true;
  code.for_each_row([&](const Code::Row& row) {
    if (row.kind == Code::kChars) {
      bool any = false;
      for (size_t i = 0; i < row.numbers.size(); i += 2) {
        for (Char c = row.numbers[i]; c <= row.numbers[i + 1] && c < 0x80 && !any; ++c)
          any = is_short(c);
      }
      found &= any;
    } else if (row.kind == Code::kText) {
      found &= std::ranges::all_of(row.numbers, is_short);
    } else {
      found &= row.kind == Code::kConcat || row.kind == Code::kUnion || row.kind == Code::kRepeat ||
               row.kind == Code::kIndentation;
    }
  });
  return found;
}

// The most characters that it takes to finish any start of a text.
Cost farthest_end(const Code& code) {
  std::vector<Cost> rows;
  code.for_each_row([&](const Code::Row& row) {
    Cost sum = 0, most = 0;
    for (const uint32_t part : row.parts)
      sum = plus(sum, rows[part]), most = std::max(most, rows[part]);
    rows.push_back(row.kind == Code::kChars || row.kind == Code::kIndentation ? 1
                   : row.kind == Code::kText                                  ? row.numbers.size()
                   : row.kind == Code::kConcat                                ? sum
                   : row.kind == Code::kUnion                                 ? most
                   : row.kind == Code::kRepeat ? times(most, std::max(row.numbers[0], 1u))
                                               : kNever);
  });
  return rows.back();
}

// Whether making an undeclared key a new one can take more than a few bytes.
bool has_scarce_keys(const Program& program, const ObjectRule& rule) {
  return std::ranges::any_of(rule.extras, [&](const ObjectRule::Extra& extra) {
    const Node& key = program.nodes[extra.key];
    return rule.count.least > 0 || rule.goal != 0 || !program.codes[key.detail].is_anything() ||
           key.count.bounded();
  });
}

Cost bytes_per_cost(const Program& program, const Node& node, Lexer& lexer) {
  const auto of_marks = [&](const Punctuation& marks) {
    const std::vector<Cost>& costs = program.costs;
    return std::max({costs[marks.gap], costs[marks.colon], costs[marks.comma], costs[marks.close]});
  };
  switch (node.kind) {
    case Node::kText:
    case Node::kString:
      if (node.distinct || node.most_tokens != kUnbounded) return kNever;
      return has_short_characters(program.codes[node.detail], node.kind == Node::kString)
                 ? 1
                 : kMostBytesPerChar;
    case Node::kNumber:
      return lexer.distance(program.start(node, lexer), 0);
    case Node::kLr: {  // Its costs leave out the indentation.
      const auto& offers = program.lr_tables[node.detail].offers;
      return std::ranges::count(offers, LrTable::kIndent, &LrTable::Offer::effect) > 0 ? kNever : 1;
    }
    case Node::kArray:
      return of_marks(program.arrays[node.detail].punctuation);
    case Node::kObject: {
      const ObjectRule& rule = program.objects[node.detail];
      const auto has_escape = [&](const ObjectRule::Property& property) {
        return program.literals[property.literal].size() > property.name.size() + 2;
      };
      const bool escapes = std::ranges::any_of(rule.properties, has_escape);
      return rule.bare ? kNever
                       : std::max(of_marks(rule.punctuation), escapes ? kMostBytesPerChar : 1);
    }
    default:
      return 1;
  }
}

// The most items or undeclared keys that a container can lack.
uint32_t required_entries(const Program& program, const Node& node) {
  if (node.kind == Node::kObject) {
    const ObjectRule& rule = program.objects[node.detail];
    return rule.count.least + std::popcount(rule.goal);
  }
  const ArrayRule& rule = program.arrays[node.detail];
  uint32_t count = rule.count.least + (rule.counters.empty() ? 0 : rule.slots.size());
  for (const Window& counter : rule.counters) count += counter.least;
  return count;
}

// By how much a choice within the node itself, and not within a part, can raise the cost.
Cost own_excess(const Program& program, NodeId id) {
  const Node& node = program.nodes[id];
  const std::vector<Cost>& costs = program.costs;
  Cost dearest = 0;
  for (const NodeId part : node.parts)
    dearest = std::max(dearest, costs[part] == kNever ? 0 : costs[part]);
  switch (node.kind) {
    case Node::kLiterals:
      for (const Id at : node.literals)
        dearest = std::max<Cost>(dearest, program.literals[at].size());
      return dearest;
    case Node::kText:
    case Node::kString:
      return std::min(farthest_end(program.codes[node.detail]),
                      node.count.bounded() ? node.count.most : kNever);
    case Node::kNumber:
      return program.numbers[node.detail].step_digits();
    case Node::kOneOf:
      return dearest - costs[id];
    case Node::kRepeat:
      return dearest;
    case Node::kLr:
      return kNever;
    case Node::kArray:
      return times(dearest + 1, program.arrays[node.detail].counters.empty()
                                    ? 1
                                    : 1 + required_entries(program, node));
    case Node::kObject: {
      const ObjectRule& rule = program.objects[node.detail];
      const auto entry = [&](NodeId value, Cost key) {
        return costs[value] == kNever || key == kNever
                   ? 0
                   : plus(plus(costs[value], key), costs[rule.punctuation.colon] + 1);
      };
      Cost all = 0, most = 0;
      for (const ObjectRule::Property& property : rule.properties) {
        // A comma can come before any key.
        const Cost cost = property.required ? 1 : entry(property.value, property.name.size() + 2);
        all = plus(all, cost), most = std::max(most, cost);
      }
      for (const ObjectRule::Extra& extra : rule.extras)
        most = std::max(most, entry(extra.value, costs[extra.key]));
      return plus(rule.has_needs ? all : 0, times(most, 1 + required_entries(program, node)));
    }
    default:
      return 0;
  }
}

// The greatest value that `of(node, values)` reaches in this many rounds over the nodes, and
// whether more rounds would leave it. A node comes after those that it can start with.
template <class Of>
std::pair<Cost, bool> iterate(const Program& program, std::span<const NodeId> by_rank,
                              size_t rounds, Budget& budget, Of of) {
  std::vector<Cost> values(program.nodes.size());
  bool is_settled = false;
  for (; rounds > 0 && !is_settled; --rounds) {
    is_settled = true;
    for (const NodeId id : by_rank) {
      budget.spend(1 + program.nodes[id].parts.size());
      const Cost value = of(id, values);
      is_settled &= std::exchange(values[id], value) == value;
    }
  }
  return {std::ranges::max(values), is_settled};
}

}  // namespace

ClosingRates::ClosingRates(const Program& program, const Vocabulary& vocabulary, Lexer& lexer,
                           Budget& budget) {
  std::vector<NodeId> by_rank;
  std::vector<Cost> excesses(program.nodes.size());
  std::vector<bool> must_differ(program.nodes.size());
  for (NodeId id{0}; id < program.nodes.size(); id = NodeId(id + 1)) {
    const Node& node = program.nodes[id];
    if (program.costs[id] == kNever) continue;
    by_rank.push_back(id);
    per_cost = std::max(per_cost, bytes_per_cost(program, node, lexer));
    step = std::max(step, excesses[id] = own_excess(program, id));
    must_differ[id] =
        node.kind == Node::kArray
            ? program.arrays[node.detail].capacity.has_value()
            : node.kind == Node::kObject && has_scarce_keys(program, program.objects[node.detail]);
  }
  std::ranges::sort(by_rank, {}, [&](NodeId id) { return program.nodes[id].rank; });

  // Each round lets a token get past one more character, which in JSON must be a bracket.
  const size_t depth = program.is_plain_json() ? vocabulary.most_brackets()
                                               : vocabulary.blocks().longest(Tier::kAll);
  per_token = iterate(program, by_rank, depth + 3, budget, [&](NodeId id, const auto& values) {
                Cost most = 0;
                for (const NodeId part : program.nodes[id].parts)
                  most = std::max(most, values[part]);
                return plus(excesses[id], most);
              }).first;

  if (std::ranges::count(must_differ, true) == 0) return;
  const auto [entries, is_settled] =
      iterate(program, by_rank, kDeepestNesting, budget, [&](NodeId id, const auto& values) {
        const Node& node = program.nodes[id];
        Cost sum = 0, most = 0;
        for (const NodeId part : node.parts)
          sum = plus(sum, values[part]), most = std::max(most, values[part]);
        if (node.kind == Node::kRepeat) return times(most, std::max(node.count.least, 1u));
        if (node.kind == Node::kOneOf) return most;
        if (node.kind != Node::kArray && node.kind != Node::kObject) return sum;
        const uint32_t count = required_entries(program, node);
        const Cost each = plus(most, must_differ[id] && count > 1);
        return plus(node.kind == Node::kObject ? sum : count == 0 ? most : 0, times(each, count));
      });
  distinct_entries = is_settled ? entries : kNever;
}

}  // namespace maskwright
