#include "regex/suffix_automaton.hpp"

#include <cstring>
#include <numeric>

namespace maskwright {

// The usual online construction, over symbols: a character together with its kMayStart bit.
class SuffixAutomaton::Builder {
 public:
  struct Slot {
    uint32_t symbol = 0, target = 0;  // No edge leads to state 0, so that marks a free slot.
  };
  struct Entry {
    uint32_t length = 0;    // Of the state's longest substring.
    uint32_t link = kNone;  // The state of its longest suffix that ends at more places.
    uint32_t table = 0, capacity = 0, used = 0;  // Its edges: a hash table within `slots_`.
    bool is_prefix = false;  // Its longest substring starts the text, and so ends at `length`.
  };

  explicit Builder(std::span<const uint32_t> marked) {
    states.reserve(2 * marked.size() + 1);
    states.emplace_back();
    for (const uint32_t word : marked) append(word & ~kMayEnd);
  }

  std::span<const Slot> table(uint32_t state) const {
    return std::span(slots_).subspan(states[state].table, states[state].capacity);
  }

  std::vector<Entry> states;

 private:
  void append(uint32_t symbol) {
    const auto whole = static_cast<uint32_t>(states.size());
    states.push_back({.length = states[last_].length + 1, .link = 0, .is_prefix = true});
    uint32_t suffix = std::exchange(last_, whole);
    for (; suffix != kNone && target(suffix, symbol) == 0; suffix = states[suffix].link) {
      add(suffix, {symbol, whole});
    }
    if (suffix == kNone) return;
    const uint32_t next = target(suffix, symbol);
    states[whole].link = next;
    if (states[next].length == states[suffix].length + 1) return;

    // Only the shorter of the substrings of `next` end here too, so they get a state of their own.
    const uint32_t split = copy_of(next, states[suffix].length + 1);
    for (; suffix != kNone && target(suffix, symbol) == next; suffix = states[suffix].link) {
      find(suffix, symbol)->target = split;
    }
    states[whole].link = states[next].link = split;
  }

  uint32_t copy_of(uint32_t state, uint32_t length) {
    Entry copy = states[state];
    copy.length = length;
    copy.is_prefix = false;
    copy.table = new_table(copy.capacity);
    std::ranges::copy(table(state), slots_.begin() + copy.table);
    states.push_back(copy);
    return static_cast<uint32_t>(states.size() - 1);
  }

  // The symbol's slot, or else a free one, or else null.
  Slot* find(uint32_t state, uint32_t symbol) {
    const Entry& entry = states[state];
    const uint64_t hash = fold(symbol ^ kSecrets[0], 0x9E3779B97F4A7C15);
    for (uint32_t probe = 0; probe < entry.capacity; ++probe) {
      Slot& slot = slots_[entry.table + ((hash + probe) & (entry.capacity - 1))];
      if (slot.target == 0 || slot.symbol == symbol) return &slot;
    }
    return nullptr;
  }

  uint32_t target(uint32_t state, uint32_t symbol) {
    const Slot* slot = find(state, symbol);
    return slot ? slot->target : 0;
  }

  void add(uint32_t state, Slot edge) {
    Entry& entry = states[state];
    if (entry.used >= entry.capacity - entry.capacity / 4) {
      const Entry old = entry;
      entry.capacity = std::max(1u, 2 * old.capacity);
      entry.table = new_table(entry.capacity);
      for (const Slot slot : std::span(slots_).subspan(old.table, old.capacity)) {
        if (slot.target != 0) *find(state, slot.symbol) = slot;
      }
    }
    *find(state, edge.symbol) = edge;
    ++entry.used;
  }

  uint32_t new_table(uint32_t capacity) {
    slots_.resize(slots_.size() + capacity);
    return static_cast<uint32_t>(slots_.size() - capacity);
  }

  std::vector<Slot> slots_;
  uint32_t last_ = 0;  // The state of the whole text so far.
};

SuffixAutomaton::SuffixAutomaton(std::string_view marked) {
  require(!marked.empty() && marked.size() % sizeof(uint32_t) == 0, "a text is cut short");
  require(marked.size() <= size_t{1} << 28, "a text is too long");
  marked_.resize(marked.size() / sizeof(uint32_t));
  std::memcpy(marked_.data(), marked.data(), marked.size());
  for (const uint32_t word : marked_) {
    require((word & ~(kMayStart | kMayEnd)) <= kLastChar, "a text has a malformed character");
    digest_ = digest_.with(word);
  }
  const Builder built(marked_);
  nodes_.resize(built.states.size() + 1);
  copy_edges(built);
  find_positions(built);
  restrict_start();
}

void SuffixAutomaton::copy_edges(const Builder& built) {
  size_t total = 0;
  for (const Builder::Entry& entry : built.states) total += entry.used;
  edges_.reserve(total);
  for (uint32_t state = 0; state < built.states.size(); ++state) {
    for (const auto [symbol, target] : built.table(state)) {
      if (target == 0) continue;
      if (state == 0) characters_.push_back(symbol & kCharacter);
      if (state != 0 || symbol & kMayStart) edges_.push_back({symbol & kCharacter, State{target}});
    }
    std::ranges::sort(std::span(edges_).subspan(nodes_[state].first_edge), {}, &Edge::character);
    nodes_[state + 1].first_edge = static_cast<uint32_t>(edges_.size());
  }
  std::ranges::sort(characters_);
  characters_.erase(std::unique(characters_.begin(), characters_.end()), characters_.end());
}

// The links form a tree, and a state ends wherever a prefix of the text beneath it ends. So with
// the prefixes listed in depth-first order, the positions of every state are one range.
void SuffixAutomaton::find_positions(const Builder& built) {
  const auto& states = built.states;
  std::vector<uint32_t> by_length(states.size()), offsets(size() + 2);
  for (const Builder::Entry& entry : states) ++offsets[entry.length + 1];
  std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
  for (uint32_t state = 0; state < states.size(); ++state) {
    by_length[offsets[states[state].length]++] = state;
  }

  uint32_t next_end = kUnbounded;
  for (size_t i = states.size() - 1; i > 0; --i) {
    const Builder::Entry& entry = states[by_length[i]];
    Node &node = nodes_[by_length[i]], &parent = nodes_[entry.link];
    if (entry.is_prefix) {
      if (may_end_at(entry.length)) next_end = entry.length;
      if (next_end != kUnbounded) node.shortest = std::min(node.shortest, next_end - entry.length);
      ++node.positions;
    }
    parent.positions += node.positions;
    parent.shortest = std::min(parent.shortest, node.shortest);
  }

  positions_.resize(size());
  std::vector<uint32_t> free(states.size());  // Where the range of each state's next child starts.
  for (const uint32_t state : std::span(by_length).subspan(1)) {
    const Builder::Entry& entry = states[state];
    free[state] = nodes_[state].first_position = free[entry.link];
    free[entry.link] += nodes_[state].positions;
    if (entry.is_prefix) positions_[free[state]++] = entry.length;
  }
}

// Before any character is read, the positions are the allowed starts, and none is an end yet.
void SuffixAutomaton::restrict_start() {
  Node& start = nodes_[0];
  start.first_position = size();
  for (uint32_t offset = 0; offset < size(); ++offset) {
    if (marked_[offset] & kMayStart) positions_.push_back(offset);
  }
  positions_.shrink_to_fit();
  start.positions = static_cast<uint32_t>(positions_.size()) - size();
  start.shortest = kUnbounded;
  for (const Edge& edge : edges(State::kStart)) {
    const Cost length = plus(shortest(edge.target), 1);
    if (length < start.shortest) start.shortest = static_cast<uint32_t>(length);
  }
}

size_t SuffixAutomaton::bytes() const {
  return (marked_.size() + positions_.size() + characters_.capacity()) * sizeof(uint32_t) +
         nodes_.size() * sizeof(Node) + edges_.capacity() * sizeof(Edge);
}

}  // namespace maskwright
