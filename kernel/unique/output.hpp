// The bytes of one output, and the keys and items that its containers have so far.
//
// Those follow from the bytes alone, read backwards from the place in question, so the parser's
// frames need not hold them. They are worked out when first asked for, and go with the bytes.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "base/types.hpp"
#include "unique/values.hpp"

namespace maskwright {

// The canonical forms of an object's keys, or of an array's items. For an item that is a
// container, also each string inside it, after `kInner`, with which no form starts.
using Entries = std::multiset<std::string, std::less<>>;
inline constexpr char kInner = '!';

inline bool any_starts_with(const Entries& entries, std::string_view start) {
  const auto entry = entries.lower_bound(start);
  return entry != entries.end() && entry->starts_with(start);
}

class Output {
 public:
  Output() = default;
  Output(const Output& other) : text_(other.text_), settled_(other.settled_) {}
  Output& operator=(const Output&) = delete;

  std::string_view text() const { return text_; }
  uint32_t size() const { return static_cast<uint32_t>(text_.size()); }
  void append(std::string_view bytes) { text_ += bytes; }
  void append(char byte) { text_ += byte; }
  void truncate(uint32_t size);
  // Marks the end of the accepted text. Tokens that are tried from here share cached answers.
  void settle();

  // The entries of the same container before the one that starts at `start`.
  const Entries& before(uint32_t start);
  // The same for the next `count` containers around that one.
  std::vector<const Entries*> around(uint32_t start, uint32_t count);
  // Whether the text ends with a value that its array already has.
  bool repeats_item();

 private:
  struct Comma {
    Entries* container;
    std::vector<Entries::iterator> forms;  // Of the entry that this comma ends.
  };

  // An item, as far as it was written at `settled_`.
  struct Item {
    size_t separator;
    size_t unread;  // Its strings before this place are known to the earlier items.
    bool is_new;    // However it ends.
  };

  const Entries& up_to(size_t separator);
  Item last_item();

  std::string text_;
  std::map<size_t, Entries> containers_;  // By where they open.
  std::map<size_t, Comma> commas_;
  uint32_t settled_ = 0;
  std::map<std::string, bool, std::less<>> verdicts_;  // Of `repeats_item`, by the text since then.
  std::map<Nesting, Item> items_;
};

// Takes back, at the end of its scope, whatever was appended during it.
class Checkpoint {
 public:
  explicit Checkpoint(Output& output) : output_(output), size_(output.size()) {}
  Checkpoint(const Checkpoint&) = delete;
  ~Checkpoint() { output_.truncate(size_); }

  void keep() { size_ = output_.size(); }

 private:
  Output& output_;
  uint32_t size_;
};

}  // namespace maskwright
