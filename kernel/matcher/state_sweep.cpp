#include "matcher/state_sweep.hpp"

namespace maskwright {
namespace {

// Does not depend on the order of the configurations.
Digest digest_of(std::span<const Config> configs) {
  Digest sum{0, 0};
  for (const Config& config : configs) {
    const Digest one = Digest{}
                           .with(config.stack, config.terminal)
                           .with(config.state, config.used)
                           .with(config.first_literal, config.literal_count);
    sum = {sum.a + one.a, sum.b + one.b};
  }
  return sum;
}

}  // namespace

const Bitmap* StateSweep::known_mask(std::span<const Config> configs) const {
  const SweepStateId* id = ids_.find(digest_of(configs));
  return id ? states_[*id].mask : nullptr;
}

const Bitmap* StateSweep::mask(std::span<const Config> configs) {
  const Vocabulary& vocabulary = cache_.vocabulary();
  const Trie& trie = vocabulary.trie();
  const PreorderTrie& nodes = vocabulary.preorder();
  Bitmap allowed(vocabulary.words());
  std::vector<SweepStateId> path(trie.root().height + 1);  // The state at each depth.
  path[0] = intern(configs);
  size_t visited = 0;
  for (uint32_t at = 1, end = nodes.end_of(0); at < end; ++visited) {
    const PreorderTrie::Node& node = nodes[at];
    const SweepStateId from = path[node.depth - 1];
    SweepStateId to = targets_[256 * size_t{from} + node.byte];
    if (to == kUnknown) to = first_step(from, node.byte);
    if (to == kRefused) {
      at = nodes.end_of(at);
      continue;
    }
    path[node.depth] = to;
    allowed[node.token >> 5] |= Word{node.tokens & 1u} << (node.token & 31);
    if (node.tokens > 1) {
      for (const Token twin : trie.own(trie.node(nodes.node_at(at)))) set_bit(allowed, twin);
    }
    ++at;
  }
  budget_.spend(visited / 2);
  states_[path[0]].mask = pins_.pin(cache_.intern(std::move(allowed)));
  has_served_ = true;
  return states_[path[0]].mask;
}

StateSweep::SweepStateId StateSweep::intern(std::span<const Config> configs) {
  return ids_.get(digest_of(configs), [&] {
    budget_.spend(64 + configs.size());
    states_.resize(std::max<size_t>(states_.size(), kRefused + 1));
    targets_.resize(256 * (states_.size() + 1), kUnknown);
    states_.push_back({arena_.copy(configs)});
    return SweepStateId(states_.size() - 1);
  });
}

StateSweep::SweepStateId StateSweep::first_step(SweepStateId from, uint8_t byte) {
  budget_.spend(4 + 4 * states_[from].configs.size());
  const Checkpoint checkpoint(unread_);
  const char text = static_cast<char>(byte);
  const std::span<const Config> next = stepper_.take(states_[from].configs, {&text, 1}, unread_);
  const SweepStateId to = next.empty() ? kRefused : intern(next);
  return targets_[256 * size_t{from} + byte] = to;
}

size_t StateSweep::bytes() const {
  return arena_.bytes() + states_.capacity() * sizeof(State) +
         targets_.capacity() * sizeof(SweepStateId) + ids_.bytes() + pins_.bytes();
}

}  // namespace maskwright
