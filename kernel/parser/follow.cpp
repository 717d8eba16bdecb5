#include "parser/follow.hpp"

#include <map>
#include <set>

namespace maskwright {
namespace {

constexpr ByteSet kNumberStarts("-0123456789");
// Every JSON string and number counts these among its followers, whatever the schema and its
// whitespace. Their scans can then be shared between schemas.
constexpr ByteSet kAfterJsonValue(",:]} \t\r\n");

class FollowSets {
 public:
  FollowSets(Program& program, std::span<const NodeId> order, std::span<const StateId> starts,
             Lexer& lexer, Budget& budget)
      : program_(program),
        starts_(starts),
        lexer_(lexer),
        budget_(budget),
        firsts_(program.firsts) {
    bool is_grammar = false;
    for (const NodeId id : order) {
      const Node& node = program.nodes[id];
      is_grammar |= node.kind == Node::kSeries || node.kind == Node::kRepeat ||
                    node.kind == Node::kLr || node.kind == Node::kTokens || is_bare(node);
    }
    for (const Terminal& role : program.terminals) {
      if (role.punctuation) after_entry_ |= lexer.next_bytes(starts[role.node]);
    }
    for (const ObjectRule& rule : program.objects) {
      if (rule.terminals.colon == kNone || rule.bare) continue;
      if (program.costs[rule.punctuation.colon] == 0) after_entry_ = ByteSet::all();
    }
    if (!is_grammar) return;
    find_firsts(order);
    find_follows(order);
  }

  ByteSet of(const Terminal& role) const {
    if (role.punctuation) return ByteSet::all();
    if (role.node == program_.root) return {};
    if (follows_.empty()) return after_entry_;
    const bool is_text = program_.nodes[role.node].kind == Node::kText;
    return is_text ? follows_[role.node] : follows_[role.node] | kAfterJsonValue;
  }

 private:
  bool is_bare(const Node& node) const {
    return node.kind == Node::kObject && program_.objects[node.detail].bare;
  }
  bool is_nullable(NodeId id) const { return program_.costs[id] == 0; }

  // A node's rank is above those of the nodes that it can start with.
  void find_firsts(std::span<const NodeId> order) {
    std::vector<NodeId> by_rank(order.size());
    for (const NodeId id : order) by_rank[program_.nodes[id].rank] = id;
    firsts_.resize(program_.nodes.size());
    for (const NodeId id : by_rank) {
      if (program_.costs[id] != kNever) firsts_[id] = first_of(id);
    }
  }

  ByteSet first_of(NodeId id) {
    const Node& node = program_.nodes[id];
    if (node.kind == Node::kText) return lexer_.next_bytes(starts_[id]);
    if (node.kind == Node::kString) return ByteSet("\"");
    if (node.kind == Node::kNumber) return kNumberStarts;
    if (node.kind == Node::kArray) return ByteSet("[");
    if (node.kind == Node::kObject && !is_bare(node)) return ByteSet("{");
    ByteSet bytes;
    if (node.kind == Node::kLr) {
      const LrTable& table = program_.lr_tables[node.detail];
      for (const Id offer : table.sets[table.rows[table.start_row()].offers]) {
        const Id part = table.offers[offer].part;
        require(part != kNone, "an LR table starts with no text");
        bytes |= firsts_[node.parts[part]];
      }
      return bytes;
    }
    for (const Id literal : node.literals) bytes.add(program_.literals[literal][0]);
    for (const NodeId part : node.parts) {
      bytes |= firsts_[part];
      if (node.kind == Node::kSeries && !is_nullable(part)) break;
    }
    return bytes;
  }

  // Each node hands its followers down to its parts, again whenever it has gained some.
  void find_follows(std::span<const NodeId> order) {
    follows_.resize(program_.nodes.size());
    is_stale_.assign(program_.nodes.size(), true);
    for (bool again = true; std::exchange(again, false);) {
      budget_.spend(order.size() / 16);
      for (auto id = order.rbegin(); id != order.rend(); ++id) {
        if (!std::exchange(is_stale_[*id], false)) continue;
        again = true;
        hand_down(*id);
      }
    }
  }

  void hand_down(NodeId id) {
    const Node& node = program_.nodes[id];
    ByteSet follow = follows_[id];
    if (node.kind == Node::kLr) return hand_to_pieces(node, follow);
    if (node.kind == Node::kObject || node.kind == Node::kArray) {
      follow = is_bare(node) ? ByteSet::all() : after_entry_;
    } else if (node.kind == Node::kRepeat && node.count.most > 1) {
      if (node.count.least <= 1) return hand_to_rounds(node.parts[0], follow);
      follow |= firsts_[node.parts[0]];
    }
    budget_.spend(node.parts.size() / 4);
    for (auto part = node.parts.rbegin(); part != node.parts.rend(); ++part) {
      add(*part, follow);
      if (node.kind != Node::kSeries) continue;
      follow = is_nullable(*part) ? follow | firsts_[*part] : firsts_[*part];
    }
  }

  // In `([a-z]+ | x)*`, letters do not count as following `[a-z]+`: wherever a second round could
  // take them, the first can. Otherwise every letter of a token would be an exit.
  void hand_to_rounds(NodeId body, const ByteSet& follow) {
    constexpr size_t kMostAlternatives = 256;
    std::vector<NodeId> ways, unopened{body};
    while (!unopened.empty()) {
      const NodeId id = unopened.back();
      unopened.pop_back();
      const Node& node = program_.nodes[id];
      const size_t total = ways.size() + unopened.size() + node.parts.size();
      if (node.kind == Node::kOneOf && program_.costs[id] != kNever && total <= kMostAlternatives) {
        unopened.insert(unopened.end(), node.parts.begin(), node.parts.end());
      } else {
        ways.push_back(id);
      }
      budget_.spend(1);
    }
    for (const NodeId way : ways) {
      const Node& node = program_.nodes[way];
      const bool absorbs_rounds = node.kind == Node::kText && !node.count.bounded() &&
                                  node.most_tokens == kUnbounded && lexer_.is_loop(starts_[way]);
      ByteSet next = absorbs_rounds ? follow : follow | firsts_[body];
      for (size_t i = 0; absorbs_rounds && i < ways.size(); ++i) {
        if (ways[i] != way) next |= firsts_[ways[i]];
      }
      add(way, next);
    }
  }

  // What follows a piece is what any row of its guard offers.
  void hand_to_pieces(const Node& node, const ByteSet& follow) {
    const LrTable& table = program_.lr_tables[node.detail];
    std::map<Id, ByteSet> by_guard;
    std::set<std::pair<Id, Id>> rows;  // Many contexts have the same offers.
    for (const LrTable::Row& row : table.rows) rows.emplace(row.guard, row.offers);
    for (bool again = true; std::exchange(again, false);) {
      for (const auto& [guard, offers] : rows) {
        ByteSet bytes;
        budget_.spend(table.sets[offers].size() / 4);
        for (const Id id : table.sets[offers]) {
          const LrTable::Offer& offer = table.offers[id];
          bytes |= offer.part != kNone               ? firsts_[node.parts[offer.part]]
                   : offer.effect == LrTable::kFinal ? follow
                                                     : by_guard[offer.guard];
        }
        again |= !bytes.within(by_guard[guard]);
        by_guard[guard] |= bytes;
      }
    }
    for (const LrTable::Offer& offer : table.offers) {
      if (offer.part != kNone) add(node.parts[offer.part], by_guard[offer.guard]);
    }
  }

  void add(NodeId id, const ByteSet& follow) {
    is_stale_[id] |= !follow.within(follows_[id]);
    follows_[id] |= follow;
  }

  const Program& program_;
  const std::span<const StateId> starts_;
  Lexer& lexer_;
  Budget& budget_;
  ByteSet after_entry_ = kAfterJsonValue;  // What follows a key, a value or an item.
  std::vector<ByteSet>& firsts_;
  std::vector<ByteSet> follows_;  // By node. Plain JSON needs none.
  std::vector<uint8_t> is_stale_;
};

}  // namespace

void find_follow_sets(Program& program, std::span<const NodeId> order,
                      std::span<const StateId> starts, Lexer& lexer, Budget& budget) {
  const FollowSets sets(program, order, starts, lexer, budget);
  program.bytes += program.firsts.size() * sizeof(ByteSet);
  FlatMap<Digest, Id> places;
  const auto place_of = [&](const ByteSet& bytes) {
    return places.get(Digest{}.with(bytes), [&] {
      program.follows.push_back(bytes);
      return static_cast<Id>(program.follows.size() - 1);
    });
  };
  for (Terminal& role : program.terminals) role.follow = place_of(sets.of(role));
}

}  // namespace maskwright
