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
  descended_.clear();
  frame_masks_.clear();
  while (const auto visit = walk_.next()) {
    if (goes_by_frames(visit->stack)) {
      descend(frames_.set_of(visit->place), visit->stack);
    } else {
      walk_.visit(*visit);
    }
  }
  const StackMask* by_frames = unite_frame_masks();
  return by_frames && walk_.found().empty() ? by_frames : walk_.found().store(arena_, by_frames);
}

bool StackMasks::goes_by_frames(StackId stack) const {
  // Whether an item can be a repeat depends on frames far below the top.
  if (program_.may_dead_end || stack == Parser::kEmptyStack) return false;
  if (const auto members = parser_.members(stack); !members.empty()) {
    return std::ranges::any_of(members, [&](StackId member) { return goes_by_frames(member); });
  }
  const Parser::Frame& top = parser_.top(stack);
  if (parser_.is_guard(stack)) return goes_by_frames(top.below);
  const Node::Kind kind = program_.nodes[top.node].kind;
  return kind == Node::kSeries || kind == Node::kRepeat || kind == Node::kOneOf;
}

void StackMasks::descend(FrameMasks::PlaceSetId start, StackId top) {
  for (pending_.assign(1, {start, top}); !pending_.empty();) {
    const auto [set, stack] = pending_.back();
    pending_.pop_back();
    budget_.spend(4);
    if (stack == Parser::kEmptyStack || !descended_.insert({set, stack}, true)) continue;
    if (const auto members = parser_.members(stack); !members.empty()) {
      for (const StackId member : members) pending_.emplace_back(set, member);
    } else if (goes_by_frames(stack)) {
      const Parser::Frame& frame = parser_.top(stack);
      const FrameMasks::Step step = frames_.step(set, frame);
      if (step.mask != nullptr) frame_masks_.push_back(step.mask);
      for (const auto next : step.below) pending_.emplace_back(next, frame.below);
    } else {
      const StackId guarded = parser_.guarded(frames_[set].guard, stack);
      for (const Place& place : frames_[set].places) walk_.enqueue(place, guarded);
    }
  }
}

// The union of the steps' masks, in a form that is quick to write.
const StackMask* StackMasks::unite_frame_masks() {
  std::vector<const StackMask*>& masks = frame_masks_;
  if (masks.empty()) return nullptr;
  std::ranges::sort(masks);
  masks.erase(std::unique(masks.begin(), masks.end()), masks.end());
  Digest digest;
  for (const StackMask* mask : masks) digest = digest.with(reinterpret_cast<uintptr_t>(mask));
  return unions_.get(digest, [&] {
    MaskDraft& all = union_;
    all.clear();
    for (const StackMask* mask : masks) all.add(*mask);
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
  return arena_.bytes() + leaving_.bytes() + whole_.bytes() + descended_.bytes() + unions_.bytes() +
         pins_.bytes();
}

}  // namespace maskwright
