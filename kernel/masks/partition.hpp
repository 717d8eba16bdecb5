// Classes of characters: those that one state, or a whole program, cannot tell apart.
#pragma once

#include <bitset>

#include "parser/program.hpp"

namespace maskwright {

using AsciiSet = std::bitset<kFirstWide>;

// A class for each ASCII character, numbered from 0.
struct Partition {
  std::array<uint8_t, kFirstWide> of{};
  uint32_t count = 1;

  // Splits the classes until the characters of each have one `key`, which is below 256.
  template <class KeyOf>
  void split(KeyOf key) {
    struct Part {
      uint8_t key, next = 0;  // The parts of one class are a list. 0 ends it.
    };
    std::array<Part, kFirstWide> parts;
    AsciiSet is_met;
    for (uint8_t c = 0; c < kFirstWide; ++c) {
      const auto own = static_cast<uint8_t>(key(c));
      uint8_t at = of[c];
      if (!is_met[at]) is_met[at] = true, parts[at].key = own;
      for (; parts[at].key != own; at = parts[at].next) {
        if (parts[at].next == 0) parts[parts[at].next = static_cast<uint8_t>(count++)].key = own;
      }
      of[c] = at;
    }
  }
};

// The ASCII classes that a program's texts are likely to need, with all letters of a case in one.
Partition likely_classes(const Program& program, Budget& budget);

// For each symbol of the trie, one that stands for it: nothing in the program tells the two apart.
// Each ASCII character stands for itself.
std::vector<Symbol> stand_ins(const Program& program, const Vocabulary& vocabulary,
                              const CharTrie& trie, Budget& budget);

}  // namespace maskwright
