#include "parser/follow.hpp"

namespace maskwright {
namespace {

constexpr ByteSet kNumberStarts("-0123456789");
// Every JSON string and number counts these among its followers, whatever the schema and its
// whitespace. Their scans can then be shared between schemas.
constexpr ByteSet kAfterJsonValue(",:]} \t\r\n");

class FollowSets {
 public:
  FollowSets(const Program& program, std::span<const NodeId> order, std::span<const StateId> starts,
             Lexer& lexer, Budget& budget)
      : program_(program), starts_(starts), lexer_(lexer), budget_(budget) {
    bool is_grammar = false;
    for (const NodeId id : order) {
      const Node& node = program.nodes[id];
      is_grammar |= node.kind == Node::kSeries || node.kind == Node::kRepeat ||
                    node.kind == Node::kGuarded || node.kind == Node::kTokens || is_bare(node);
      if (node.kind == Node::kString) unguarded_.add('"');
      if (node.kind == Node::kNumber) unguarded_ |= kNumberStarts;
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
    if (node.kind == Node::kObject || node.kind == Node::kArray) {
      follow = is_bare(node) ? ByteSet::all() : after_entry_;
    } else if (node.kind == Node::kRepeat && node.count.most > 1) {
      follow |= firsts_[node.parts[0]];
    } else if (node.kind == Node::kGuarded) {
      follow = follow & (lexer_.next_bytes(starts_[id]) | unguarded_);
    }
    budget_.spend(node.parts.size() / 4);
    for (auto part = node.parts.rbegin(); part != node.parts.rend(); ++part) {
      is_stale_[*part] |= !follow.within(follows_[*part]);
      follows_[*part] |= follow;
      if (node.kind != Node::kSeries) continue;
      follow = is_nullable(*part) ? follow | firsts_[*part] : firsts_[*part];
    }
  }

  const Program& program_;
  const std::span<const StateId> starts_;
  Lexer& lexer_;
  Budget& budget_;
  ByteSet after_entry_ = kAfterJsonValue;  // What follows a key, a value or an item.
  ByteSet unguarded_;                      // Guards do not apply to JSON's strings and numbers.
  std::vector<ByteSet> firsts_, follows_;  // By node. Plain JSON needs neither.
  std::vector<uint8_t> is_stale_;
};

}  // namespace

void find_follow_sets(Program& program, std::span<const NodeId> order,
                      std::span<const StateId> starts, Lexer& lexer, Budget& budget) {
  const FollowSets sets(program, order, starts, lexer, budget);
  FlatMap<Digest, Id> places;
  const auto place_of = [&](const ByteSet& bytes) {
    return places.get(Digest{}.with(bytes), [&] {
      program.follows.push_back(bytes);
      return static_cast<Id>(program.follows.size() - 1);
    });
  };
  place_of({});  // Program::kNothingFollows.
  for (Terminal& role : program.terminals) role.follow = place_of(sets.of(role));
}

}  // namespace maskwright
