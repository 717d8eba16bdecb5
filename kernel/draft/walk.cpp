#include "draft/walk.hpp"

namespace maskwright::draft {
namespace {

constexpr ByteSet kSpaces(" \t\r\n");

}  // namespace

Walk::Walk(Drafter& drafter, Matcher* matcher, size_t limit, float min_odds,
           std::vector<Token>& tokens)
    : drafter_(drafter),
      habits_(*drafter.habits_),
      output_(drafter.output_),
      start_(output_.size()),
      limit_(limit),
      min_odds_(min_odds),
      outline_(drafter.outline_),
      probe_(matcher),
      clues_(*drafter.prompt_, output_, outline_, probe_, habits_.weights, drafter.ballots_),
      split_end_(start_),
      tokens_(tokens) {
  odds_.reserve(128);
  tokens_.reserve(16);
}

Walk::~Walk() { output_.truncate(start_); }

// The odds may fall too low inside a piece. It is still guessed to its end, which its split needs.
void Walk::run() {
  while (guess()) {
    if (!split(false)) return;
    if (split_end_ < output_.size() && odds_[split_end_ - start_] * split_odds_ < min_odds_) return;
  }
  split(true);
}

bool Walk::guess() {
  allowed_ = probe_.next_bytes();
  const bool skips_spaces = outline_.is_between() && !allowed_.within(kSpaces);
  const ByteSet allowed = skips_spaces ? allowed_ - kSpaces : allowed_;
  if (allowed.empty()) return false;
  const auto at = static_cast<uint32_t>(odds_.size());
  Drafter::Guess guess{at, at, skips_spaces};
  const int choices = allowed.size();
  if (choices == 1 && !probe_.may_stop()) {
    uint8_t only = 0;
    allowed.for_each([&](uint8_t byte) { only = byte; });
    return write(guess, only, 1, 1);
  }

  Ballots& ballots = drafter_.ballots_;
  ballots.open();
  clues_.gather(allowed, choices, skips_spaces, at == 0);
  if (at == 0) vote_by_last_token(skips_spaces);
  if (at < 4 && !skips_spaces && choices > 32) {
    const int misses = octave(drafter_.misses_, 5);
    clues_.vote(Ballots::kOther, 0, Clues::kMisses, misses, at);
    if (at == 0 && outline_.mode() == kString)
      clues_.vote('"', misses > 2 ? -1 : 0, Clues::kMisses, misses, UINT8_MAX);
  }
  guess.ballot = ballots.close();
  const auto candidates = ballots.candidates();
  std::ranges::sort(candidates, std::greater(), &Ballots::Candidate::odds);
  // ` "` or `=` is a token before any word, so a mark that is a long shot must not be joined to it.
  const bool is_lost = candidates[0].byte == Ballots::kOther || candidates[0].odds < 0.3f;
  const bool ends_marks = is_lost && !skips_spaces && at > 0 && is_mark(output_.context().last);
  float left = 1;  // The odds of the candidates that are not known to be barred.
  for (const auto& [byte, odds] : candidates) {
    if (byte == Ballots::kOther) continue;
    if (ends_marks && !is_word(byte)) continue;
    // The space before a value is as likely as all the values together.
    const bool shares_gap = outline_.mode() == kBeforeValue || outline_.mode() == kBeforeKey;
    const float share = odds / std::max(left, odds);
    if (write(guess, byte, share, shares_gap ? std::max(share, 0.95f) : share)) return true;
    left -= odds;
  }
  drafter_.guesses_.push_back(guess);
  return false;
}

// Where the last token ended says what does not come next: a model writes `",` and not `"` `,`.
void Walk::vote_by_last_token(bool skips_spaces) {
  if (drafter_.size() == 0) return;
  const Trie& trie = habits_.splitter.vocabulary().trie();
  const Trie::Node* last = habits_.splitter.find(output_.bytes().substr(drafter_.ends_.end()[-2]));
  const uint8_t before = output_.context().last;
  for (size_t i = 0; last != nullptr && i < drafter_.ballots_.candidates().size(); ++i) {
    const uint16_t byte = drafter_.ballots_.candidates()[i].byte;
    if (byte == Ballots::kOther) continue;
    const Spacing spacing = skips_spaces ? spacing_before(byte) : Spacing();
    if (spacing.is_contradicted) clues_.vote(byte, -4, Clues::kGap, spacing.is_sure);
    const uint8_t next = spacing.rest.empty() ? byte : spacing.rest[0];
    const Trie::Node* longer = trie.child(*last, next);
    const int joins = longer == nullptr ? 0 : trie.own(*longer).empty() ? 1 : 2;
    const bool is_alike = is_word(before) == is_word(next) && !is_space(before);
    clues_.vote(byte, joins == 2 && is_alike ? -3 : 0, Clues::kBoundary, joins, class_of(before),
                class_of(next));
  }
}

Walk::Spacing Walk::spacing_before(uint8_t byte) const {
  Spacing spacing;
  if (!allowed_.meets(kSpaces)) return spacing;
  const Gap gap = outline_.gap_before(byte, habits_.layout, spacing.is_sure);
  const std::string_view whitespace = output_.bytes().substr(outline_.gap_start());
  const Gap written = Gap::of(whitespace);
  const Layout::Choice tabs = Layout::kIndentsWithTabs;
  const char filler =
      gap.breaks && outline_.layout().get(tabs, habits_.layout.get(tabs, 0)) ? '\t' : ' ';
  if (whitespace.empty()) {
    spacing.rest.assign(gap.breaks, '\n').append(gap.width, filler);
  } else if (written.breaks == gap.breaks && written.width <= gap.width) {
    spacing.rest.assign(gap.width - written.width, filler);
  } else {
    spacing.is_contradicted = true;
  }
  // A new indentation is of unknown width, but its last space mostly comes with the next token.
  if (!spacing.is_sure && written.breaks && !is_closer(byte) && whitespace.back() != '\t')
    spacing.rest.assign(written.width > 0 ? 1 : gap.breaks ? gap.width : 2, ' ');
  return spacing;
}

// False, and no change, if the byte is not allowed after all.
bool Walk::write(Drafter::Guess guess, uint8_t byte, float odds, float gap_odds) {
  const float before = this->odds();
  if (byte == kNamedToken) {
    const Token token = probe_.named_token();
    if (!probe_.take(token)) return false;
    drafter_.guesses_.push_back(guess);
    const bool goes_on = split(true);
    append(byte, before * odds);
    if (!goes_on || !emit(token, output_.size(), true)) split_odds_ = -1;
    return true;
  }
  Spacing spacing = guess.skips_spaces ? spacing_before(byte) : Spacing();
  std::string& text = spacing.rest += static_cast<char>(byte);
  if (!probe_.take(std::string_view(text))) {
    if (text.size() == 1 || !probe_.take(std::string_view(text.erase(0, text.size() - 1))))
      return false;
  }
  float rate = 1;
  if (guess.skips_spaces && allowed_.meets(kSpaces)) {
    guess.gap_kind = 4 * outline_.mode() + 2 * spacing.is_sure + is_closer(byte);
    rate = habits_.gaps[guess.gap_kind].get(spacing.is_sure ? 0.98f : 0.75f);
  }
  guess.at += static_cast<uint32_t>(text.size() - 1);
  drafter_.guesses_.push_back(guess);
  for (size_t i = 0; i < text.size(); ++i)
    append(text[i], before * rate * (i + 1 < text.size() ? gap_odds : odds));
  return true;
}

void Walk::append(uint8_t byte, float odds) {
  clues_.follow(byte);
  output_.suppose(byte);
  outline_.read(output_, output_.size() - 1, drafter_.precedents_, false);
  drafter_.drafted_ += static_cast<char>(byte);
  odds_.push_back(odds);
}

// Turns the pieces that are whole into tokens. False if the draft is over.
bool Walk::split(bool is_last) {
  const Splitter& splitter = habits_.splitter;
  const std::string_view text = output_.bytes();
  while (split_end_ < text.size() && split_odds_ >= 0) {
    const size_t end = splitter.piece_end(text, split_end_);
    if (end == text.size() && !is_last) break;
    piece_.clear();
    const bool is_spelled = splitter.split(text.substr(split_end_, end - split_end_), piece_);
    for (const Token token : piece_) {
      if (!emit(token, split_end_ + splitter.vocabulary().text(token).size(), piece_.size() == 1))
        return false;
    }
    if (!is_spelled) return false;
  }
  return split_odds_ >= 0;
}

// False if the draft is over. A token whose bytes are right is still wrong if a longer one comes.
bool Walk::emit(Token token, size_t end, bool is_whole_piece) {
  const size_t last = end - start_ - 1;
  const float next = last + 1 < odds_.size() ? odds_[last + 1] / odds_[last] : 0;
  const int sureness = next > 0.9f ? 3 : next > 0.5f ? 2 : next > 0.2f ? 1 : 0;
  const bool in_word = is_word(output_[static_cast<uint32_t>(end - 1)]);
  const auto kind = static_cast<uint8_t>(4 * sureness + 2 * in_word + is_whole_piece);
  drafter_.splits_.push_back({token, static_cast<uint32_t>(last + 1), kind});
  split_odds_ *= habits_.splits[kind].get(sureness == 3 ? 0.98f : 0.9f);
  if (odds_[last] * split_odds_ < min_odds_) return false;
  tokens_.push_back(token);
  drafter_.odds_.push_back(odds_[last] * split_odds_);
  split_end_ = end;
  return tokens_.size() < limit_;
}

}  // namespace maskwright::draft
