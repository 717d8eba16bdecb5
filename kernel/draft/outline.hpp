// Where an output stands in the JSON that it holds, and where it stood in a like place before.
//
// It reads the text and not the parser's stack, so it also serves JSON that a grammar spells out,
// and JSON in free text. Where the text stops being JSON, it falls back to `kText`.
#pragma once

#include <unordered_map>

#include "draft/layout.hpp"
#include "draft/text.hpp"

namespace maskwright::draft {

// In the modes from kScalar on, whitespace may come next and means nothing. kScalar is inside a
// number, true, false or null.
enum Mode : uint8_t {
  kText,
  kKey,
  kString,
  kScalar,
  kAfterValue,
  kBeforeKey,
  kBeforeColon,
  kBeforeValue
};

// A position in the earlier output that moves along with the output, past its differences.
struct Echo {
  uint32_t at = kNone;
  uint8_t run = 0;     // The bytes that have agreed since the last one that did not.
  uint8_t misses = 0;  // The words that have differed.
  bool waits = false;  // It stands after a word that differs, until the output's word ends too.
};

// The last value of each key, and of each position in an array.
struct Precedent {
  uint32_t start, end, parent;
};
using Precedents = std::unordered_map<uint32_t, Precedent>;

class Outline {
 public:
  struct Frame {
    bool is_object;
    uint16_t line_indent;  // Of the line on which it opens.
    Gap inner{};           // After its opening bracket.
    uint32_t name;         // A hash of the key that it is the value of.
    uint32_t count = 0;    // Finished entries.
    // The entry under way, or else the last.
    uint32_t entry = 0;  // A hash of its key or its position.
    uint32_t key_start = kNone, key_end = kNone, value_start = kNone;
    uint32_t previous_key_start = kNone, previous_key_end = kNone;
    uint32_t precedent_end = kNone;
    bool repeats = false;          // Whether the last value was the same as its sibling.
    bool has_same_parent = false;  // Whether the precedent is in a container of the same name.
  };

  Mode mode() const { return mode_; }
  bool is_between() const { return mode_ >= kScalar; }
  // Not in kText.
  const Frame& frame() const { return frames_.back(); }
  size_t depth() const { return frames_.size(); }
  // Where the string, scalar or line under way starts, after any quote.
  uint32_t start() const { return start_; }
  // Where the whitespace at the end of the text starts.
  uint32_t gap_start() const { return gap_start_; }
  const Layout& layout() const { return layout_; }

  Echo same_key;  // Follows the last value of this key, and what came after it.
  Echo sibling;   // Follows the key or value before this one.

  // Reads the byte at `at`. Finished values are added to `precedents` if they are `settled`.
  void read(const Text& text, uint32_t at, Precedents& precedents, bool settled);
  // The whitespace that would come before this byte. `is_sure` if this output has shown it.
  Gap gap_before(uint8_t byte, const Layout& habit, bool& is_sure) const;

 private:
  bool read_json(const Text& text, uint32_t at, Precedents& precedents, bool settled);
  void open(uint8_t bracket);
  void expect_value(const Precedents& precedents);
  void end_value(uint32_t end, Precedents& precedents, bool settled);
  void note_gap(std::string_view whitespace, uint8_t byte);
  void move(Echo& echo, const Text& text, uint8_t byte) const;
  Layout::Choice breaking(uint8_t first) const;

  std::vector<Frame> frames_;
  Layout layout_;
  Mode mode_ = kText;
  bool is_escaped_ = false;
  uint16_t line_indent_ = 0;
  uint32_t start_ = 0, gap_start_ = 0, last_scalar_ = kNone;
};

// The first byte from `at` on that is no whitespace.
inline uint32_t skip_spaces(const Text& text, uint32_t at) {
  while (is_space(text[at])) ++at;
  return at;
}

}  // namespace maskwright::draft
