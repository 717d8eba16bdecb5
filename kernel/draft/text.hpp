// A prompt or an output, with an index that finds where its last word has come before.
//
// The context of a position is the text since the last word started, up to 8 bytes and whatever its
// case. A word in quotes therefore finds the same word after a space, which n-grams of tokens do
// not.
#pragma once

#include <string>
#include <vector>

#include "base/types.hpp"
#include "draft/letters.hpp"

namespace maskwright::draft {

struct Context {
  static constexpr uint32_t kLongest = 8;

  uint64_t bytes = 0;
  uint32_t length = 0;
  uint8_t last = 0;

  void add(uint8_t byte) {
    if (starts_word(last, byte)) bytes = length = 0;
    bytes = bytes << 8 | folded(byte);
    length = std::min(length + 1, kLongest);
    last = byte;
  }
  static Context of(std::string_view text) {
    Context context;
    for (const char byte : text.substr(text.size() - std::min<size_t>(text.size(), kLongest)))
      context.add(byte);
    return context;
  }
};

class Text {
 public:
  std::string_view bytes() const { return bytes_; }
  uint32_t size() const { return static_cast<uint32_t>(bytes_.size()); }
  // Zero outside the text.
  uint8_t operator[](uint32_t at) const { return at < size() ? bytes_[at] : 0; }
  // Empty if `start` is kNone.
  std::string_view slice(uint32_t start, uint32_t end) const {
    return start == kNone ? "" : bytes().substr(start, end - start);
  }
  const Context& context() const { return context_; }

  void append(std::string_view bytes);
  // Appends a byte that is not indexed. `truncate` takes it back, before any `append`.
  void suppose(uint8_t byte) {
    bytes_ += static_cast<char>(byte);
    context_.add(byte);
  }
  void truncate(uint32_t size);

  // Visits up to `most` positions that may have this context, from the latest back.
  template <class Visit>
  void find(const Context& context, size_t most, Visit visit) const {
    if (heads_.empty()) return;
    for (uint32_t at = heads_[slot(context)]; at != 0 && most-- > 0; at = links_[at - 1]) visit(at);
  }

 private:
  size_t slot(const Context& context) const { return context.bytes * 0x9E3779B97F4A7C15 >> shift_; }

  std::string bytes_;
  Context context_;
  std::vector<uint32_t> heads_;  // By slot: the latest position in it, or zero.
  std::vector<uint32_t> links_;  // For the position after each byte: the one before it in its slot.
  int shift_ = 0;
};

}  // namespace maskwright::draft
