#include "draft/prompt.hpp"

namespace maskwright::draft {
namespace {

constexpr size_t kShortestMessage = 16, kLongestMessage = 4096, kLongestSchema = 512;
constexpr size_t kMostWords = 32, kMostMentions = 8;

constexpr std::pair<std::string_view, Lead::Reason> kCues[] = {
    {"\"default\":", Lead::kDefault},  {"\"example\":", Lead::kExample},
    {"\"examples\":", Lead::kExample}, {"\"enum\":", Lead::kFirstOfEnum},
    {"e.g.", Lead::kInDescription},    {" '", Lead::kInDescription}};

uint32_t word_end(const Text& text, uint32_t at) {
  while (is_word(text[at])) ++at;
  return at;
}

}  // namespace

Prompt::Prompt(std::string_view bytes) {
  text_.append(bytes);
  // A chat template puts special tokens around each message, and around the name of a role.
  size_t end = bytes.size(), start = end;
  while (start > 0 && end - start < kLongestMessage) {
    if (text_[static_cast<uint32_t>(start - 1)] == kNamedToken) {
      if (end - start >= kShortestMessage) break;
      end = start - 1;
    }
    --start;
  }
  message_ = static_cast<uint32_t>(start);
  int depth = 0;
  for (uint32_t at = message_; at < end; ++at) {
    const uint8_t byte = text_[at], before = text_[at - 1];
    depth = std::max(depth + (byte == '{') - (byte == '}'), 0);
    if (depth > 0 || !is_word(byte) || is_word(before)) continue;
    const bool in_number = (before == '.' || before == ',') && is_digit(text_[at - 2]);
    const bool in_sentence = before != '\n' && at > message_ && text_[at - 2] != '.';
    if (is_digit(byte) && !in_number && numbers_.size() < kMostWords) numbers_.push_back(at);
    if (is_upper(byte) && is_lower(text_[at + 1]) && in_sentence && names_.size() < kMostWords)
      names_.push_back(at);
  }
}

void Prompt::find_leads(std::string_view key, const Text& output, std::vector<Lead>& leads) const {
  if (!key.empty()) {
    find_in_schema(key, leads);
    find_after_key(key, leads);
  }
  if (const uint32_t at = next_unused(numbers_, output); at != kNone)
    leads.push_back({Lead::kNextNumber, at});
  if (const uint32_t at = next_unused(names_, output); at != kNone)
    leads.push_back({Lead::kNextName, at});
}

void Prompt::find_in_schema(std::string_view key, std::vector<Lead>& leads) const {
  const std::string_view bytes = text_.bytes();
  const std::string name = '"' + std::string(key) + "\":";
  uint32_t start = kNone;
  text_.find(Context::of(name), kMostMentions, [&](uint32_t at) {
    const bool is_schema = text_[at] == '{' || text_[at + 1] == '{';
    if (start == kNone && is_schema && bytes.substr(0, at).ends_with(name)) start = at;
  });
  if (start == kNone) return;
  std::string_view schema = bytes.substr(start, kLongestSchema);
  schema = schema.substr(0, schema.find('}'));
  for (const auto& [cue, reason] : kCues) {
    const size_t found = schema.find(cue);
    if (found == schema.npos) continue;
    auto at = static_cast<uint32_t>(start + found + cue.size());
    while (is_space(text_[at]) || std::string_view("[\"',").find(text_[at]) != cue.npos) ++at;
    leads.push_back({reason, at});
  }
}

// As in "height 10", "a radius of 5" or "City: Oslo".
void Prompt::find_after_key(std::string_view key, std::vector<Lead>& leads) const {
  const Context word = Context::of(key);
  uint32_t found = kNone;
  text_.find(word, kMostMentions, [&](uint32_t at) {
    if (at <= message_ || (text_[at] != ' ' && text_[at] != ':' && text_[at] != '=')) return;
    while (text_[at] == ' ' || text_[at] == ':' || text_[at] == '=') ++at;
    if (is_lower(text_[at]) && word_end(text_, at) == at + 2) at += 3;
    at += text_[at] == '\'' || text_[at] == '$';
    if (is_digit(text_[at]) || is_upper(text_[at])) found = at;
  });
  if (found != kNone) leads.push_back({Lead::kAfterKey, found});
}

// The first of the words that the output lacks.
uint32_t Prompt::next_unused(const std::vector<uint32_t>& words, const Text& output) const {
  for (const uint32_t start : words) {
    const std::string_view word = text_.bytes().substr(start, word_end(text_, start) - start);
    bool is_used = false;
    output.find(Context::of(word), kMostMentions, [&](uint32_t at) {
      is_used |= !is_word(output[at]) && output.bytes().substr(0, at).ends_with(word);
    });
    if (!is_used) return start;
  }
  return kNone;
}

}  // namespace maskwright::draft
