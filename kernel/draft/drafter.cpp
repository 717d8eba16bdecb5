#include "draft/drafter.hpp"

#include "draft/walk.hpp"

namespace maskwright::draft {
namespace {

std::string text_of(std::span<const int64_t> tokens, const Vocabulary& vocabulary) {
  std::string text;
  for (const int64_t token : tokens) {
    const bool exists = token >= 0 && std::cmp_less(token, vocabulary.size());
    const std::string_view bytes = exists ? vocabulary.text(static_cast<Token>(token)) : "";
    bytes.empty() ? text += static_cast<char>(kNamedToken) : text += bytes;
  }
  return text;
}

}  // namespace

Drafter::Drafter(std::shared_ptr<Habits> habits, std::span<const int64_t> prompt,
                 std::string_view prefix)
    : habits_(std::move(habits)),
      prompt_(std::make_shared<Prompt>(text_of(prompt, habits_->splitter.vocabulary()))) {
  append(prefix);
  ends_.push_back(output_.size());
}

void Drafter::append(std::string_view bytes) {
  uint32_t at = output_.size();
  output_.append(bytes);
  for (; at < output_.size(); ++at) outline_.read(output_, at, precedents_, true);
}

void Drafter::truncate(size_t size) {
  if (size >= this->size()) return;
  ends_.resize(size + 1);
  output_.truncate(ends_.back());
  guesses_.clear();
  splits_.clear();
  misses_ = 0;
  outline_ = {};
  precedents_.clear();
  for (uint32_t at = 0; at < output_.size(); ++at) outline_.read(output_, at, precedents_, true);
}

std::vector<Token> Drafter::draft(std::span<const int64_t> news, Matcher* matcher, size_t limit,
                                  float min_odds) {
  const Vocabulary& vocabulary = habits_->splitter.vocabulary();
  require(matcher == nullptr || matcher->vocabulary().size() == vocabulary.size(),
          "the matcher has another vocabulary");
  const uint32_t start = output_.size();
  for (size_t i = 0; i < news.size(); ++i) {
    append(text_of(news.subspan(i, 1), vocabulary));
    ends_.push_back(output_.size());
  }
  if (!news.empty()) learn(news, start);
  drafted_.clear();
  odds_.clear();
  ballots_.clear();
  guesses_.clear();
  splits_.clear();
  if (limit == 0 || (matcher != nullptr && !Probe::can_go_on(*matcher))) return {};

  std::vector<Token> tokens;
  try {
    Walk(*this, matcher, limit, min_odds, tokens).run();
  } catch (const OutOfWork&) {  // The tokens so far stand.
  }
  if (matcher != nullptr && !Probe::goes_by_text(*matcher))
    tokens.resize(matcher->validate(std::vector<int64_t>(tokens.begin(), tokens.end())));
  return tokens;
}

// Each guess counts for which all the text before it came true.
void Drafter::learn(std::span<const int64_t> news, uint32_t start) {
  habits_->layout.adopt(outline_.layout());
  const std::string_view written = output_.bytes().substr(start);
  const size_t agreed = std::ranges::mismatch(written, drafted_).in1 - written.begin();
  misses_ = agreed < 2 ? misses_ + 1 : 0;
  for (const Guess& guess : guesses_) {
    if (guess.start > agreed || guess.start >= written.size()) break;
    const uint32_t at =
        guess.skips_spaces ? skip_spaces(output_, start + guess.start) - start : guess.start;
    // A token such as `"\n` ends before the byte. After a value, it still tells of a closer.
    uint8_t byte = output_[start + at];
    const bool is_seen = at < written.size();
    if (!is_seen && outline_.mode() == kAfterValue) byte = outline_.frame().is_object ? '}' : ']';
    if (guess.ballot && byte != 0) ballots_.learn(*guess.ballot, byte, habits_->weights);
    if (guess.gap_kind == UINT8_MAX) continue;
    const bool is_same_byte = byte == 0 || byte == static_cast<uint8_t>(drafted_[guess.at]);
    if (is_same_byte && (is_seen || agreed < at))
      habits_->gaps[guess.gap_kind].add(agreed > guess.at);
  }
  for (size_t i = 0; i < std::min(splits_.size(), news.size()) && splits_[i].end <= agreed; ++i) {
    habits_->splits[splits_[i].kind].add(splits_[i].token == news[i]);
    if (splits_[i].token != news[i]) break;
  }
}

}  // namespace maskwright::draft
