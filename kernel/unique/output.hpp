// The bytes of one output, and the keys and items that its containers have so far.
//
// The entries are found by reading the JSON backwards from the position in question, so the
// parser's frames need not hold them. They are indexed when first asked for, and a truncation drops
// them.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/digest.hpp"
#include "unique/values.hpp"
#include "unique/verdicts.hpp"

namespace maskwright {

// The canonical forms of an object's keys, or of an array's items. For an item that is a
// container, also each string inside it, after `kInner`. And the `digits_forms` of all numbers.
using Entries = std::multiset<std::string, std::less<>>;
inline constexpr char kInner = '!';

inline bool any_starts_with(const Entries& entries, std::string_view start) {
  const auto entry = entries.lower_bound(start);
  return entry != entries.end() && entry->starts_with(start);
}

// Whether the entries have the JSON value in this text.
bool has_value(const Entries& entries, std::string_view text);

// An object or array in the output, as far as its last comma.
struct Container {
  struct Form {
    Entries::iterator entry;
    uint64_t serial;  // Tells it from a form that had its place before a rollback.
  };

  Entries entries;
  std::vector<Form> forms;     // The same, in the order of the output.
  std::vector<size_t> starts;  // For each key or item, where its forms start.
  std::map<Digest, Verdicts> verdicts;

  size_t size() const { return starts.size(); }
  // The forms of those entries that hold a number with the same digits as this one.
  Entries entries_with(std::string_view number) const;
  // The verdicts for a position that still hold. `added` gets the forms that they have not seen,
  // unless there is no visit yet.
  Verdicts& verdicts_at(const Digest& position, Entries& added);
};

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
  const Entries& before(uint32_t start) { return container_before(start).entries; }
  Container& container_before(uint32_t start);
  // At least the number of entries that the innermost open container has, or has begun.
  size_t count_entries() { return up_to(separator_before(text_)).size() + 1; }
  // The same for the next `count` containers around that one.
  std::vector<const Container*> around(uint32_t start, uint32_t count);
  // Whether the text ends with a value that its array already has.
  bool repeats_item();
  // A place to remember this for the text so far, whatever comma and whitespace it ends with.
  std::optional<bool>& next_entry_can_be_new(const Digest& entry);

 private:
  // An item, as far as it was written at `settled_`.
  struct Item {
    size_t separator;
    size_t unread;  // Its strings before this place are known to the earlier items.
    bool is_new;    // However it ends.
  };

  Container& up_to(size_t separator);
  Item last_item();

  std::string text_;
  Container empty_;
  uint64_t serial_ = 0;
  std::map<size_t, Container> containers_;  // By where they open.
  std::map<size_t, Container*> commas_;     // Those whose entries are indexed, by position.
  uint32_t settled_ = 0;
  std::map<std::string, bool, std::less<>> repeats_;  // Of `repeats_item`, by the text since then.
  std::map<Nesting, Item> items_;
  std::map<Digest, std::optional<bool>> next_entries_;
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
