// The clues from where the end of the output has come before, in the prompt or in the output.
#include "draft/clues.hpp"

namespace maskwright::draft {
namespace {

constexpr size_t kMostVisits = 24;
constexpr uint32_t kLongestCopy = 48, kTrustedCopy = 16;

// What kind of word starts here. A value from the prompt mostly ends before one such as "in".
int word_kind(const Text& text, uint32_t at) {
  if (!is_lower(text[at])) return class_of(text[at]);
  uint32_t end = at;
  while (end < at + 5 && is_lower(text[end])) ++end;
  return 16 + std::max<int>(end - at, 2);
}

}  // namespace

void Clues::follow(uint8_t byte) {
  const bool skips = outline_.is_between();
  if (skips && is_space(byte)) return;
  std::erase_if(copies_, [&](Copy& copy) {
    if (skips) copy.at = skip_spaces(*copy.source, copy.at);
    ++copy.length;
    return (*copy.source)[copy.at++] != byte;
  });
}

void Clues::find_copies() {
  const Context& context = output_.context();
  const size_t known = copies_.size();
  for (const Text* source : {&output_, &prompt_.text()}) {
    source->find(context, kMostVisits, [&](uint32_t at) {
      if (at >= source->size()) return;
      const char *theirs = source->bytes().data() + at, *ours = &output_.bytes().back() + 1;
      const uint32_t most = std::min({kLongestCopy, at, output_.size()});
      uint32_t length = 0;
      while (length < most && folded(*--theirs) == folded(*--ours)) ++length;
      const auto is_same = [&](const Copy& copy) { return copy.at == at && copy.source == source; };
      if (length >= context.length &&
          std::ranges::none_of(std::span(copies_).first(known), is_same)) {
        copies_.push_back({source, at, length});
      }
    });
  }
}

void Clues::vote_for_copies() {
  if (output_.size() == 0 || (has_literals_ && mode_ == kKey)) return;
  const auto is_trusted = [](const Copy& copy) { return copy.length >= kTrustedCopy; };
  if (copies_.empty() ||
      (!is_word(output_.context().last) && std::ranges::none_of(copies_, is_trusted))) {
    find_copies();
  }
  // For each byte, the longest of the copies that it follows. Of equals, that is the latest.
  struct Tally {
    uint8_t byte;
    uint32_t count;
    Copy best;
  };
  std::array<Tally, 12> tallies;
  size_t size = 0;
  uint32_t total = 0;
  const Tally* leader = nullptr;
  for (Copy copy : copies_) {
    copy.at = next_in(*copy.source, copy.at);
    const uint8_t byte = (*copy.source)[copy.at];
    Tally* tally = std::ranges::find(tallies.data(), tallies.data() + size, byte, &Tally::byte);
    if (tally == tallies.data() + tallies.size()) continue;
    if (tally == tallies.data() + size) tallies[size++] = {byte, 0, copy};
    if (copy.length > tally->best.length) tally->best = copy;
    if (leader == nullptr || copy.length > leader->best.length) leader = tally;
    ++tally->count;
    ++total;
  }

  const std::string_view value = mode_ == kBeforeValue ? "" : written();
  for (const Tally& tally : std::span(tallies).first(size)) {
    const auto& [source, at, length] = tally.best;
    const bool in_prompt = source != &output_, leads = &tally == leader;
    // Whether the whole value is a copy, and of what: of some words, or of a string's start.
    const uint8_t before = (*source)[at - static_cast<uint32_t>(value.size()) - 1];
    const int whole = value.empty() ? 3 : length < value.size() ? 0 : before == '"' ? 2 : 1;
    const bool in_word = is_word(tally.byte) && !starts_word(output_.context().last, tally.byte);
    const int span = octave(length, 6), share = 4 * tally.count / total;
    const float prior = 0.6f * static_cast<float>(span) + (leads ? -1 : -2.5f) -
                        (in_prompt && value.empty() && mode_ != kText ? 1.5f : 0);
    vote(tally.byte, prior, kCopyLength, in_prompt, span, leads, whole, is_first_);
    const float ends_word = !in_word ? 0 : is_first_ ? 0.5f : 2.5f;
    vote(tally.byte, ends_word + (mode_ == kText ? 1.25f : 0), kCopyClass, in_prompt,
         class_of(tally.byte), whole, in_word, is_first_);
    vote(tally.byte, 0.25f * static_cast<float>(share), kCopyCount, share, octave(total, 4),
         in_word, is_first_, leads);
    if (!leads || in_word || value.empty()) continue;
    const int next_word = word_kind(*source, at + 1), ours = class_of(value[0]);
    vote(tally.byte, 0, kCopyEnds, 0, class_of(tally.byte), next_word, ours, in_prompt);
    if (mode_ == kString && tally.byte != '"')
      vote('"', whole > 0 ? 1 : 0, kCopyEnds, 1, class_of(tally.byte), whole, in_prompt, span);
  }
}

void Clues::vote_for_leads() {
  const Outline::Frame& frame = outline_.frame();
  const std::string_view value = mode_ == kBeforeValue ? "" : written();
  // A string's leads are found once its quote is there.
  if (mode_ == kBeforeValue && !allowed_.has('1') && !allowed_.has('t')) return;
  if (std::exchange(leads_entry_, frame.entry) != frame.entry) {
    leads_.clear();
    prompt_.find_leads(frame.is_object ? output_.slice(frame.key_start, frame.key_end) : "",
                       output_, leads_);
  }
  const Text& text = prompt_.text();
  for (const auto& [reason, start] : leads_) {
    if (start >= text.size() || !text.bytes().substr(start).starts_with(value)) continue;
    const uint32_t at = start + static_cast<uint32_t>(value.size());
    uint8_t byte = text[at];
    if (mode_ == kString && byte == '\'') byte = '"';
    if (mode_ != kString && !is_word(byte) && !(byte == '.' && is_digit(text[at + 1]))) continue;
    const bool is_word_next = is_word(byte) || byte == '"';
    const float prior = reason >= Lead::kNextNumber && mode_ == kString ? 0.5f : 2.f;
    vote(byte, is_word_next ? prior + !value.empty() : 0, kLead, reason, value.empty(),
         is_word_next, is_digit(byte), has_literals_);
  }
}

}  // namespace maskwright::draft
