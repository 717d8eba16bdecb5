// The clues from what is usual in each place, and from a like place in the output.
#include "draft/clues.hpp"

namespace maskwright::draft {
namespace {

const ByteSet kAsciiWord =
    ByteSet::range('0', '9') | ByteSet::range('A', 'Z') | ByteSet::range('a', 'z');
const ByteSet kAsciiMarks = (ByteSet::range(' ', '~') - kAsciiWord) | ByteSet("\n");
constexpr int kFew = 6;
constexpr size_t kMarksWindow = 1024;

// Standard forms of a string, which a schema often leaves unsaid. # is a digit, and % a hex digit.
constexpr std::string_view kFormats[] = {"####-##-##T##:00:00Z", "##:00:00", "https://",
                                         "%%%%%%%%-%%%%-%%%%-%%%%-"};

// Most whitespace that a grammar allows is not written.
float blank_prior(uint8_t byte) { return byte > ' ' ? 0 : class_of(byte) == kControl ? -4 : -1; }

bool fits(char byte, char form) {
  const bool is_hex = is_digit(byte) || (byte >= 'a' && byte <= 'f');
  return form == '%' ? is_hex : form == '#' || form == '0' ? is_digit(byte) : form == byte;
}

}  // namespace

void Clues::gather(const ByteSet& allowed, int choices, bool skips_spaces, bool is_first) {
  allowed_ = allowed;
  choices_ = choices;
  mode_ = outline_.mode();
  skips_spaces_ = skips_spaces;
  is_first_ = is_first;
  const size_t ways = vote_for_literals();
  // Most ballots are of this kind, so it is kept short: the rest of a key, where any may come.
  if (mode_ == kKey && ways == 1 && written().size() > 2 && !is_first)
    return vote(Ballots::kOther, 0, kAnything);
  vote_by_class();
  if (mode_ == kScalar || mode_ == kAfterValue) vote_for_more_entries();
  vote_for_echo(outline_.same_key, 0);
  vote_for_echo(outline_.sibling, 1);
  if (mode_ == kScalar) vote_for_echo({outline_.frame().precedent_end}, 2);
  if (mode_ <= kScalar || mode_ == kBeforeValue) vote_for_copies();
  if (mode_ == kString || mode_ == kScalar || mode_ == kBeforeValue) vote_for_leads();
  if (mode_ == kString || mode_ == kText) vote_for_formats();
}

void Clues::vote_by_class() {
  const Class last = class_of(output_.context().last);
  const bool in_value = mode_ <= kScalar;
  const int length = in_value ? octave(written().size(), 7) : 0;
  const bool is_narrow = choices_ <= kFew;
  const auto usual = [&](uint8_t byte, float prior) {
    vote(byte, prior, kUsual, class_of(byte), last, is_first_, is_narrow);
    vote(byte, 0, kUsualAfter, class_of(byte), length, last, has_literals_);
  };
  if (!is_narrow || probe_.may_stop()) {
    vote(Ballots::kOther, mode_ == kText ? 1.5f : 0, kAnything, octave(choices_, 8),
         probe_.may_stop(), has_literals_);
    vote(Ballots::kOther, 0, kAnythingAfter, last, length, is_first_);
  }
  if (is_narrow) return allowed_.for_each([&](uint8_t byte) { usual(byte, blank_prior(byte)); });

  if (allowed_.has(kNamedToken)) usual(kNamedToken, output_.size() == 0 ? 0 : -2);
  if (mode_ == kBeforeValue) {
    for (const char byte : std::string_view("\"{[1t")) usual(byte, 0);
    usual(']', -2);
  } else if (mode_ == kScalar) {
    for (const char byte : std::string_view(",}].0")) usual(byte, byte == '0' ? -1 : 0);
  } else if (const ByteSet marks = allowed_ & kAsciiMarks; marks.size() <= kFew) {
    marks.for_each([&](uint8_t byte) { usual(byte, blank_prior(byte) - 1); });
  } else if (mode_ != kText) {
    usual('"', written().empty() ? -3 : is_first_ ? -0.5f : -1.5f);
  }
  if (mode_ == kText) vote_for_marks();
}

// In markup, what follows a run of punctuation depends little on the word before it.
void Clues::vote_for_marks() {
  const std::string_view text = output_.bytes();
  size_t size = 0;
  while (size < std::min<size_t>(text.size(), 3) && !is_word(text[text.size() - size - 1])) ++size;
  if (size == 0) {  // A value on a line of its own, after a tag, also ends that line.
    const bool follows_tag = output_[outline_.start() - 2] == '>';
    return vote('\n', follows_tag ? 3 : -1, kMarks, 0, follows_tag, has_literals_, is_first_);
  }
  const std::string_view prompt = prompt_.text().bytes();
  for (std::string_view source : {text.substr(0, text.size() - 1), prompt}) {
    source.remove_prefix(source.size() - std::min(source.size(), kMarksWindow));
    const size_t end = source.rfind(text.substr(text.size() - size));
    if (end == source.npos) continue;
    const uint8_t next = source.data()[end + size];
    if (is_word(next)) return;
    return vote(next, 2, kMarks, size, class_of(next), class_of(text.back()), is_first_);
  }
}

void Clues::vote_for_formats() {
  const std::string_view value = written();
  for (const std::string_view& format : kFormats) {
    if (value.size() < 2 || value.size() >= format.size()) continue;
    const char next = format[value.size()];
    if (next != '#' && next != '%' && std::equal(value.begin(), value.end(), format.begin(), fits))
      vote(next, value.size() > 4 ? 3 : 1.5f, kFormat, &format - kFormats, value.size());
  }
}

void Clues::vote_for_echo(const Echo& echo, int which) {
  if (echo.at == kNone) return;
  const uint32_t at = next_in(output_, echo.at);
  if (at >= output_.size()) return;
  const uint8_t byte = output_[at];
  const int misses = std::min<int>(echo.misses, 3), run = octave(echo.run, 5);
  const bool is_alike = which == 1 ? outline_.frame().repeats : outline_.frame().has_same_parent;
  const float prior =
      (which != 1 || is_alike ? 1.5f : 0.f) + 0.5f * static_cast<float>(run - misses);
  vote(byte, prior, kEcho, which, run, misses, is_alike, outline_.frame().is_object);
  vote(byte, 0, kEchoClass, which, class_of(byte), echo.waits, is_first_, misses > 0);
  // "Item 2" follows "Item 1".
  if (is_digit(byte) && byte != '9' && !is_digit(output_[at + 1])) {
    vote(byte + 1, 0.5f, kEchoCounts, which, std::min(byte - '0', 2), misses, run > 1,
         class_of(output_[at + 1]));
  }
}

}  // namespace maskwright::draft
