#include "masks/stack_masks.hpp"

namespace maskwright {
namespace {

// A union with more than this is written into one bitmap.
constexpr size_t kMostBitmaps = 1, kMostListed = 1024;

}  // namespace

const StackMask& StackMasks::leaving(const Config& config, const Exits& exits) {
  const bool in_same_container = program_.terminals[config.terminal].separator;
  const auto [high, low] = address_of(&exits);
  return *leaving_.get({high, low, config.stack, in_same_container}, [&] {
    walk_.begin();
    walk_.enqueue({&tokens_, &tokens_.root(), in_same_container}, exits, config.stack);
    return finish_walk();
  });
}

const StackMask& StackMasks::whole(const Config& config) {
  return *whole_.get({config.stack, config.first_literal, config.used}, [&] {
    const Expansion& expansion = parser_.expand(config.stack);
    walk_.begin();
    if (config.between()) {
      walk_.enqueue({&tokens_, &tokens_.root(), true}, config.stack);
      for (const Expansion::Tokens& way : expansion.tokens) walk_.add_token_set(*way.set);
    } else {
      walk_.walk_literals({&tokens_, &tokens_.root()}, literals_of(config, expansion), config.used);
    }
    return finish_walk();
  });
}

const StackMask* StackMasks::finish_walk() {
  walked_leaves_.clear();
  IdSets::SetId all = IdSets::kEmpty;
  while (const auto visit = walk_.next()) {
    if (!goes_by_frames(visit->stack)) {
      walk_.visit(*visit);
      continue;
    }
    const IdSets::SetId found = descend(frames_.set_of(visit->place), visit->stack);
    all = leaf_sets_.unite(all, found);
    budget_.spend(leaf_sets_[found].size() / 4);
    for (const Id id : leaf_sets_[found]) {
      const auto [mask, places, stack] = leaves_[id];
      if (mask != nullptr || !walked_leaves_.insert({id}, true)) continue;
      const StackId guarded = parser_.guarded(frames_[places].guard, stack);
      for (const Place& place : frames_[places].places) walk_.enqueue(place, guarded);
    }
  }
  const StackMask* by_frames = all == IdSets::kEmpty ? nullptr : join_masks(all);
  return by_frames && walk_.found().empty() ? by_frames : walk_.found().store(arena_, by_frames);
}

bool StackMasks::goes_by_frames(StackId stack) const {
  if (program_.is_plain_json()) return false;
  // Whether an item can be a repeat depends on frames far below the top.
  if (program_.may_dead_end || stack == Parser::kEmptyStack) return false;
  // So does the indentation that may come inside a JSON container.
  if (parser_.depth(stack) > 0) return false;
  if (const auto members = parser_.members(stack); !members.empty()) {
    return std::ranges::any_of(members, [&](StackId member) { return goes_by_frames(member); });
  }
  const Parser::Frame& top = parser_.top(stack);
  const Node::Kind kind = program_.nodes[top.node].kind;
  if (kind == Node::kLr) return program_.lr_tables[program_.nodes[top.node].detail].is_local;
  return kind == Node::kSeries || kind == Node::kRepeat || kind == Node::kOneOf;
}

IdSets::SetId StackMasks::leaf_set(const Leaf& leaf) {
  const auto [high, low] = address_of(leaf.mask);
  return single_leaves_.get({high, low, leaf.places, leaf.stack}, [&] {
    leaves_.push_back(leaf);
    return leaf_sets_.single(static_cast<Id>(leaves_.size() - 1));
  });
}

// The result is kept for every stack on the way. So where a token such as `*****` can close many
// frames of an ambiguous output, each mask pays only for the stacks that are new.
IdSets::SetId StackMasks::descend(PlaceSetId start, StackId top) {
  for (pending_.assign(1, {start, top}); !pending_.empty();) {
    const auto [places, stack] = pending_.back();
    const size_t depth = pending_.size();
    IdSets::SetId leaves = IdSets::kEmpty;
    // A result that is still missing is worked out first, and this stack is then taken up again.
    const auto include = [&](PlaceSetId from, StackId lower) {
      budget_.spend(3);
      if (lower == Parser::kEmptyStack) return;
      if (const auto* known = descents_.find({from, lower}); known == nullptr) {
        pending_.emplace_back(from, lower);
      } else if (pending_.size() == depth) {
        leaves = leaf_sets_.unite(leaves, *known);
      }
    };
    if (descents_.find({places, stack})) {
      pending_.pop_back();
      continue;
    }
    if (const auto members = parser_.members(stack); !members.empty()) {
      for (const StackId member : members) include(places, member);
    } else if (goes_by_frames(stack)) {
      const Parser::Frame& frame = parser_.top(stack);
      const FrameMasks::Step step = frames_.step(places, frame);
      for (const PlaceSetId next : step.below) include(next, frame.below);
      if (step.mask && pending_.size() == depth)
        leaves = leaf_sets_.unite(leaves, leaf_set({step.mask}));
    } else {
      leaves = leaf_set({nullptr, places, stack});
    }
    budget_.spend(6);
    if (pending_.size() == depth) descents_.insert({places, stack}, leaves);
  }
  return *descents_.find({start, top});
}

// The union of the leaves' masks, in a form that is quick to write.
const StackMask* StackMasks::join_masks(IdSets::SetId leaves) {
  return joined_.get({leaves}, [&] {
    MaskBuilder& all = union_;
    all.clear();
    for (const Id id : leaf_sets_[leaves]) {
      if (leaves_[id].mask != nullptr) all.add(*leaves_[id].mask);
    }
    size_t listed = 0;
    for (const auto tokens : all.lists) listed += tokens.size();
    budget_.spend(2 * all.lists.size() + listed / 8);
    if (all.bitmaps.size() > kMostBitmaps || listed > kMostListed) {
      Bitmap joined(scans_.vocabulary().words());
      budget_.spend((4 + all.bitmaps.size()) * joined.size() / 32);
      write_union(joined, all.bitmaps, all.lists);
      all.bitmaps = {pins_.pin(scans_.vocabulary_cache().intern(std::move(joined)))};
      all.lists.clear();
    }
    return all.store(arena_);
  });
}

size_t StackMasks::bytes() const {
  return arena_.bytes() + leaving_.bytes() + whole_.bytes() + leaves_.capacity() * sizeof(Leaf) +
         leaf_sets_.bytes() + single_leaves_.bytes() + descents_.bytes() + joined_.bytes() +
         pins_.bytes();
}

}  // namespace maskwright
