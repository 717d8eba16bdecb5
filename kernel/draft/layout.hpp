// The whitespace of JSON as one model writes it.
#pragma once

#include <array>
#include <string>
#include <string_view>

#include "draft/letters.hpp"

namespace maskwright::draft {

// The whitespace between two of JSON's tokens.
struct Gap {
  bool breaks = false;  // Whether it starts a new line.
  uint16_t width = 0;   // The spaces or tabs after that.

  static Gap of(std::string_view whitespace) {
    const size_t newline = whitespace.rfind('\n');
    const size_t width = whitespace.size() - (newline + 1);
    return {newline != whitespace.npos, static_cast<uint16_t>(std::min<size_t>(width, 256))};
  }
  bool operator==(const Gap&) const = default;
};

// Each choice as it was last made.
class Layout {
 public:
  enum Choice : uint8_t {
    // Whether such a container has a line for each entry.
    kBreaksRoot,
    kBreaksObject,
    kBreaksScalars,
    kBreaksContainers,
    // Numbers of spaces.
    kIndent,
    kAfterColon,
    kAfterComma,
    kInsideBraces,
    kIndentsWithTabs,
    kChoices
  };

  Layout() { choices_.fill(-1); }

  bool knows(Choice choice) const { return choices_[choice] >= 0; }
  int get(Choice choice, int otherwise) const {
    return knows(choice) ? choices_[choice] : otherwise;
  }
  void set(Choice choice, int value) { choices_[choice] = static_cast<int16_t>(value); }
  void adopt(const Layout& other) {
    for (size_t i = 0; i < kChoices; ++i) {
      if (other.choices_[i] >= 0) choices_[i] = other.choices_[i];
    }
  }

 private:
  std::array<int16_t, kChoices> choices_;
};

}  // namespace maskwright::draft
