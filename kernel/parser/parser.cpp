// Interning stacks, and their costs.
#include "parser/parser.hpp"

namespace maskwright {
namespace {

constexpr uint32_t kDeepestMerge = 200;
constexpr size_t kMostMerged = 1000;  // The stacks that one union may add: see `merge_tops`.

struct TooDeep {
  std::vector<StackId> stacks;
};

}  // namespace

Parser::Parser(const Program& program, Lexer& lexer, LrSteps& lr, Budget& budget, uint32_t horizon)
    : program_(program),
      lexer_(lexer),
      lr_(lr),
      budget_(budget),
      horizon_(horizon),
      progresses_(1) {
  stacks_.push_back({});
}

// Most stacks have only a frame or two on top. A short list finds those in memory that was just
// used, where one large hash table would miss the cache and stall whenever it grows.
StackId Parser::frame(const Frame& frame) {
  constexpr size_t kLongestList = 4;
  const auto add = [&] {
    budget_.spend(8);
    const Node* node = frame.stage >= kOpened ? &program_.nodes[frame.node] : nullptr;
    const bool is_json =
        node && (node->kind == Node::kArray || !program_.objects[node->detail].bare);
    stacks_.push_back({.frame = frame, .depth = depth(frame.below) + is_json});
    return static_cast<StackId>(stacks_.size() - 1);
  };
  StackId* link = &stacks_[frame.below].first_above;
  for (size_t length = 0; length < kLongestList; ++length, link = &stacks_[*link].next_beside) {
    if (*link == kEmptyStack) return *link = add();
    if (stacks_[*link].frame == frame) return *link;
  }
  return frames_.get({frame.node, frame.stage, frame.index, frame.progress, frame.below}, add);
}

// Merging recurses once per frame. Where it would go too deep, the union down there is made first.
StackId Parser::unite_several(std::span<const StackId> stacks) {
  std::vector<std::vector<StackId>> deeper;
  most_stacks_ = stacks_.size() + kMostMerged;
  while (true) {
    try {
      const StackId united = unite(deeper.empty() ? stacks : deeper.back(), 0);
      if (deeper.empty()) return united;
      deeper.pop_back();
    } catch (TooDeep& met) {
      deeper.push_back(std::move(met.stacks));
    }
  }
}

StackId Parser::unite(std::span<const StackId> stacks, uint32_t depth) {
  members_.clear();
  for (const StackId id : stacks) {
    const auto members = stacks_[id].members;
    if (members.empty()) members_.push_back(id);
    members_.insert(members_.end(), members.begin(), members.end());
  }
  budget_.spend(8 + 4 * members_.size());
  std::ranges::sort(members_);
  members_.erase(std::unique(members_.begin(), members_.end()), members_.end());
  if (members_.size() == 1) return members_[0];
  const auto name = [&] {
    Digest digest;
    for (const StackId id : members_) digest = digest.with(id);
    return digest;
  };
  const auto add = [&] {
    uint32_t deepest = 0;
    for (const StackId id : members_) deepest = std::max(deepest, stacks_[id].depth);
    stacks_.push_back({.frame = {}, .depth = deepest, .members = arena_.copy(members_)});
    return static_cast<StackId>(stacks_.size() - 1);
  };
  return unions_.get(name(), [&] {
    if (!merge_tops(depth)) return add();
    std::ranges::sort(members_);
    return members_.size() == 1 ? members_[0] : unions_.get(name(), add);
  });
}

// Makes one frame of the members that have the same top, over the union of what is below them. A
// union then has no more members than the grammar has frames, however ambiguous the output is, and
// the same set of stacks tends to get the same id whichever way it was reached.
//
// Once a repeat has had enough rounds, a frame with fewer takes all that one with more does. So the
// later one may stand on what the earlier one does too, and goes if it stands on nothing else.
// Unions that differ only in such needless stacks are then one. Under counts there can still be
// exponentially many. Once that shows, only the tops are merged, which takes polynomial time.
//
// False if there is nothing to merge.
bool Parser::merge_tops(uint32_t depth) {
  merges_deeply_ &= !has_counts_ || stacks_.size() < most_stacks_;
  if (depth > 0 && !merges_deeply_) return false;
  const auto label = [&](StackId id) {
    const Frame& frame = top(id);
    return std::tuple(frame.node, frame.stage, frame.index, frame.progress);
  };
  const auto is_later_round = [&](StackId first, StackId id) {
    if (first == kEmptyStack || top(first).node != top(id).node) return false;
    const Node& node = program_.nodes[top(id).node];
    return node.kind == Node::kRepeat && top(first).stage == kParts &&
           top(first).index >= node.count.least;
  };
  const auto may_join = [&](StackId a, StackId b) {
    return label(a) == label(b) || is_later_round(a, b);
  };
  budget_.spend(8 + 4 * members_.size());
  std::ranges::sort(members_, {}, label);
  if (std::ranges::adjacent_find(members_, may_join) == members_.end()) return false;
  if (depth == kDeepestMerge) throw TooDeep{members_};
  const std::vector<StackId> members = members_;
  std::vector<StackId> merged, belows;
  for (size_t i = 0; i < members.size(); belows.clear()) {
    const StackId first = members[i];
    for (; i < members.size() && label(members[i]) == label(first); ++i)
      belows.push_back(top(members[i]).below);
    const bool is_later = !merged.empty() && is_later_round(merged.back(), first);
    has_counts_ |= is_later;
    if (is_later) belows.push_back(top(merged.back()).below);
    Frame shared = top(first);
    if (belows.size() > 1) shared.below = unite(belows, depth + 1);
    if (is_later && shared.below == belows.back()) continue;
    merged.push_back(belows.size() > 1 ? frame(shared) : first);
  }
  members_ = std::move(merged);
  return true;
}

StackId Parser::series_after(NodeId node, uint32_t parts, StackId below) {
  if (parts == program_.nodes[node].parts.size()) return below;
  return frame({.node = node, .stage = kParts, .index = parts, .below = below});
}

StackId Parser::repeat_after(NodeId node, uint32_t count, StackId below) {
  const Window bounds = program_.nodes[node].count;
  if (count == bounds.most) return below;
  count = canonical_count(count, bounds, horizon_);
  return frame({.node = node, .stage = kParts, .index = count, .below = below});
}

Id Parser::progress_id(const Progress& progress) {
  Digest digest = Digest{}.with(progress.count, progress.position);
  digest = digest.with(progress.extras, progress.marks);
  for (const uint32_t word : progress.words) digest = digest.with(word);
  return progress_ids_.get(digest, [&] {
    budget_.spend(8 + progress.words.size());
    progresses_.push_back(progress);
    loose_bytes_ += progress.words.size() * sizeof(uint32_t);
    return static_cast<Id>(progresses_.size() - 1);
  });
}

// A stack refers to older ones only. One more than its cost is stored, so that zero means unknown.
Cost Parser::cost(StackId id) {
  stacks_[kEmptyStack].cost = 1;
  for (without_cost_.assign(1, id); !without_cost_.empty();) {
    Stack& stack = stacks_[without_cost_.back()];
    const auto older =
        stack.members.empty() ? std::span<const StackId>(&stack.frame.below, 1) : stack.members;
    const size_t depth = without_cost_.size();
    Cost least = kNever;
    for (const StackId other : stack.cost == 0 ? older : older.first(0)) {
      if (stacks_[other].cost == 0) without_cost_.push_back(other);
      least = std::min(least, stacks_[other].cost);
    }
    if (without_cost_.size() > depth) continue;
    for (const StackId other : stack.cost == 0 && least != kNever ? older : older.first(0)) {
      const Cost dearest = std::min(plus(stacks_[other].cost, stacks_[other].spread), kMaxCost);
      stack.spread = std::max(stack.spread, static_cast<uint32_t>(dearest - least));
    }
    if (stack.cost == 0 && stack.frame.stage == kGuard) stack.cost = plus(lr_cost(stack.frame), 1);
    if (stack.cost == 0)
      stack.cost = stack.members.empty() ? plus(least, frame_cost(stack.frame)) : least;
    without_cost_.pop_back();
  }
  return stacks_[id].cost - (stacks_[id].cost != kNever);
}

// Working out a closing cost takes a pass over the keys, so one pass serves for all the plain ones.
Cost Parser::cost_after(const Expansion::Literal& literal) {
  if (literal.key == kNone) return cost(literal.next);
  const ObjectRule& rule = program_.objects[program_.nodes[top(literal.next).node].detail];
  const ObjectRule::Property& property = rule.properties[literal.key];
  if (rule.ordered || !property.plain || rule.count.least > 0) return cost(after(literal));
  const Cost closing = cost(literal.next);
  if (!property.required) return plus(closing, plus(program_.costs[property.value], 1));
  return closing -
         std::min(closing, property.name.size() + 2 + program_.costs[rule.punctuation.colon]);
}

Cost Parser::frame_cost(const Frame& frame) {
  const Node& node = program_.nodes[frame.node];
  const std::vector<Cost>& costs = program_.costs;
  const Progress& progress = progresses_[frame.progress];
  budget_.spend(4);
  if (frame.stage == kCall) return costs[frame.node];
  if (node.kind == Node::kLr) return 0;  // The guard above the states counts for them all.
  if (node.kind == Node::kSeries) {
    Cost total = 0;
    budget_.spend(node.parts.size() / 8);
    for (const NodeId part : std::span(node.parts).subspan(frame.index))
      total = plus(total, costs[part]);
    return total;
  }
  if (node.kind == Node::kRepeat) {
    return times(costs[node.parts[0]], node.count.after(frame.index).least);
  }
  // Each entry's cost includes one comma, which is already written at kEntry, and not yet due at
  // kOpened. An entry is started only where closing is dearer, so the difference does no harm.
  if (node.kind == Node::kArray) {
    const ArrayRule& rule = program_.arrays[node.detail];
    return rule.closing_cost(progress, costs, array_memos_[node.detail], budget_);
  }
  const ObjectRule& rule = program_.objects[node.detail];
  if (frame.stage != kColon && frame.stage != kValue) {
    return rule.closing_cost(progress, costs, budget_);
  }
  const Cost value = plus(costs[rule.value(frame.index)], frame.stage == kColon);
  return plus(value, rule.closing_cost(rule.take(progress, frame.index), costs, budget_));
}

size_t Parser::bytes() const {
  size_t total = arena_.bytes() + key_lists_.bytes() + loose_bytes_ + stacks_.bytes() +
                 progresses_.capacity() * sizeof(Progress) + starts_.size() * sizeof(StateId) +
                 frames_.bytes() + unions_.bytes() + progress_ids_.bytes() + lr_costs_.bytes() +
                 chain_ends_.bytes();
  for (const auto& [array, memo] : array_memos_) total += memo.size() * 112;
  return total;
}

}  // namespace maskwright
