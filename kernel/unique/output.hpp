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
#include "base/types.hpp"
#include "unique/distinct_texts.hpp"
#include "unique/values.hpp"
#include "unique/verdicts.hpp"

namespace maskwright {

// A text under which a key or an item is indexed. The first byte tells the kinds apart:
//
// - the canonical form of the whole key or item (see values.hpp);
// - for each number in an item, its `digits_forms`, which start with '#';
// - for each string inside an item that is a container, `kInner` and its value.
struct IndexKey : std::string {
  uint32_t entry = 0;  // The position of the key or item in its container.
};
using Entries = std::multiset<IndexKey, std::less<>>;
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
    uint64_t serial;  // Never reused, so a form that replaces another after a rollback differs.
  };

  Entries entries;
  std::vector<Form> forms;     // The same, in the order of the output.
  std::vector<size_t> starts;  // For each key or item, where its forms start.
  std::map<Digest, Verdicts> verdicts;

  size_t size() const { return starts.size(); }
  // Adds the forms with this start of every item that could be equal to one that contains the JSON
  // text, and maybe of some others.
  void list_forms_of_items_with(std::string_view text, std::string_view start,
                                std::vector<std::string_view>& found, Budget& budget) const;
  // The verdicts for a position that still hold. `added` gets the forms that they have not seen,
  // unless there is no visit yet.
  Verdicts& verdicts_at(const Digest& position, Entries& added);
};

class Output {
 public:
  Output() = default;
  Output(const Output& other)
      : distinct_texts(other.distinct_texts), text_(other.text_), settled_(other.settled_) {}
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
  // How many entries the innermost open container has. The text must end between two of them.
  size_t count_entries();
  // The `count` containers around the one with an entry at `start`, from the inside out.
  std::vector<const Container*> around(uint32_t start, uint32_t count);
  // The part of the innermost container that comes before the entry at `start`.
  std::string_view open_part(uint32_t start) const {
    const std::string_view before = text().substr(0, start);
    return before.substr(separator_before(before, {.depth = 1}) + 1);
  }
  // Whether the text ends with a value that its array already has.
  bool repeats_item();
  // A slot, kept until the next token is accepted, for the answer to a question about the text so
  // far. Texts share the slot if they differ only by `ignored` bytes at their ends.
  std::optional<bool>& answer(const Digest& question, std::string_view ignored);
  // The same where the text ends between two members of an object, for a question that depends only
  // on the object's keys. Texts also share the slot if they differ only in the last value.
  std::optional<bool>& answer_about_keys(const Digest& question);

  DistinctTexts distinct_texts;

 private:
  // The last entry of a container, as far as the accepted text has it.
  struct Item {
    size_t separator;  // The position of the comma or bracket before it.
    size_t unread;     // Each of its strings before this position is in some earlier item too.
    bool is_new;       // Whether it differs from all earlier items, however it goes on.
  };

  Container& up_to(size_t separator);
  Item last_item(size_t end);

  std::string text_;
  Container empty_;
  uint64_t serial_ = 0;
  std::map<size_t, Container> containers_;  // By where they open.
  std::map<size_t, Container*> commas_;     // Those whose entries are indexed, by position.
  uint32_t settled_ = 0;  // The size of the accepted text. What follows is being tried.
  std::map<std::string, bool, std::less<>> repeats_;  // `repeats_item`, by the tried text.
  std::map<Nesting, Item> items_;
  std::map<Digest, std::optional<bool>> answers_;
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
