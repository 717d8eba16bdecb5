// The places in a prompt from which a value is likely to be copied.
#pragma once

#include "draft/text.hpp"

namespace maskwright::draft {

// Where a value may start, and why.
struct Lead {
  enum Reason : uint8_t {
    // In the key's schema, if the prompt shows it.
    kDefault,
    kExample,
    kFirstOfEnum,
    kInDescription,
    // In the last message.
    kAfterKey,
    kNextNumber,
    kNextName
  };

  Reason reason;
  uint32_t at;
};

class Prompt {
 public:
  explicit Prompt(std::string_view bytes);

  const Text& text() const { return text_; }
  // Appends the leads for a value of this key, which may be empty.
  void find_leads(std::string_view key, const Text& output, std::vector<Lead>& leads) const;

 private:
  void find_in_schema(std::string_view key, std::vector<Lead>& leads) const;
  void find_after_key(std::string_view key, std::vector<Lead>& leads) const;
  uint32_t next_unused(const std::vector<uint32_t>& words, const Text& output) const;

  Text text_;
  uint32_t message_ = 0;  // Where the last message starts.
  // Where its numbers start, and its words with a capital, but for those in JSON.
  std::vector<uint32_t> numbers_, names_;
};

}  // namespace maskwright::draft
