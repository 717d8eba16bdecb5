// The rules of one JSON object. A key is offered only if the object can be closed after it.
#pragma once

#include <string>

#include "parser/containers.hpp"

namespace maskwright {

// See `Object` in program/nodes.py. Keys are numbered: the properties, and then the extras.
struct ObjectRule {
  struct Property {
    std::string name;
    NodeId value;
    bool required = false;
    uint32_t marks = 0;             // The bits of `goal` that this key meets.
    std::vector<uint32_t> needs{};  // The keys that must be present if this one is.

    bool tracked = false;  // Whether `Progress::words` records it.
    bool plain = true;     // No `needs` and no `marks` involve it.
    Id previous = kNone;   // The key before it in `sequence`.
    bool spellable = true;
    Id literal = kNone;
  };
  struct Extra {
    NodeId key, value;
    uint32_t capacity, marks;
    TerminalId terminal = kNone;
  };

  Punctuation punctuation;
  std::vector<Property> properties{};
  std::vector<Extra> extras{};
  bool ordered = true;
  Window count{};
  uint32_t goal = 0;                 // A bit for each demand of the form "one of these keys".
  std::vector<uint32_t> sequence{};  // Without `ordered`: the required keys that keep their order.
  // Set for `Members`: each value spells a whole member, and `colon` stands between two of them.
  bool bare = false;

  Terminals terminals{};
  bool has_needs = false;
  std::vector<std::string_view> sorted_names{};  // If there are extras.
  std::vector<uint32_t> by_literal{};            // The properties, sorted by their text in quotes.

  void prepare();

  Progress start() const;
  // The progress after an entry with this key.
  Progress take(Progress progress, uint32_t key) const;
  NodeId value(uint32_t key) const {
    return key < properties.size() ? properties[key].value : extras[key - properties.size()].value;
  }
  uint32_t marks(uint32_t key) const {
    const size_t names = properties.size();
    return goal & (key < names ? properties[key].marks : extras[key - names].marks);
  }
  // The keys that can come next, in order, or the first `most` of them.
  void list_keys(const Progress& progress, Costs costs, Budget& budget, std::vector<uint32_t>& keys,
                 size_t most = SIZE_MAX) const;
  bool can_close(const Progress& progress) const;
  // The cost of one good way to the end, the closing brace included.
  Cost closing_cost(const Progress& progress, Costs costs, Budget& budget) const;
};

}  // namespace maskwright
