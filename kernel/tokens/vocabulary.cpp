#include "tokens/vocabulary.hpp"

namespace maskwright {
namespace {

void extend(std::vector<CharRange>& ranges, CharRange more) {
  if (!ranges.empty() && ranges.back().high + 1 == more.low) {
    ranges.back().high = more.high;
  } else {
    ranges.push_back(more);
  }
}

}  // namespace

Vocabulary::Vocabulary(std::span<const std::string_view> tokens, std::span<const Token> special,
                       size_t size)
    : size_(size) {
  require(tokens.size() <= size && size > 0 && size < 1 << 24, "the vocabulary's size is wrong");
  Bitmap hidden(words());
  for (const Token token : special) {
    require(token < size, "a special token is outside the vocabulary");
    set_bit(hidden, token);
  }
  std::vector<Tail> tails;
  for (Token token = 0; token < size; ++token) {
    const bool is_text = token < tokens.size() && !has_bit(hidden, token);
    const std::string_view text = is_text ? tokens[token] : "";
    require(text.size() <= kLongestToken, "a token is longer than 4,096 bytes");
    require(texts_.size() < 1u << 31, "the tokens take more than 2 GB");
    starts_.push_back(static_cast<uint32_t>(texts_.size()));
    texts_ += text;
    const auto later_bytes = static_cast<size_t>(std::ranges::count_if(text, is_continuation));
    characters_.push_back(static_cast<uint16_t>(text.size() - later_bytes));
    const auto brackets = std::ranges::count(text, '[') + std::ranges::count(text, '{');
    most_brackets_ = std::max(most_brackets_, static_cast<uint32_t>(brackets));
    forms_.push_back(read_utf8(text, [](Char) {}));
    if (!text.empty()) tails.push_back({token, 0});
  }
  starts_.push_back(static_cast<uint32_t>(texts_.size()));
  trie_ = Trie(*this, tails, {});
  blocks_ = TokenBlocks(*this);
  find_alphabets();
}

// A character can be spelled if it stands whole in a token, or if each of its bytes is a token or
// stands in one that is not whole UTF-8.
void Vocabulary::find_alphabets() {
  ByteSet singles, pieces, continuations;
  continuations.add(0x80, 0xBF);
  Bitmap whole(kLastChar / 32 + 1);
  for (Token token = 0; token < size_; ++token) {
    read_utf8(text(token), [&](Char c) { set_bit(whole, c); });
    if (text(token).size() == 1) singles |= ByteSet(text(token));
    if (text(token).size() == 1 || form(token) != Utf8::kWhole) pieces |= ByteSet(text(token));
  }
  complete_ = ByteSet("{}[]:,\"\\+-.0123456789eE").within(singles);
  std::string spelling;
  for (Char c = 0; c <= kLastChar; ++c) {
    if (is_surrogate(c)) continue;
    spelling.clear();
    append_utf8(spelling, c);
    const ByteSet bytes(spelling);
    if (c >= 0x80 && (bytes | continuations).within(singles)) {
      const Char last = utf8_range(spelling.substr(0, 1))->high;
      extend(alphabet_, {c, last});
      c = last;
    } else if (bytes.within(pieces) || has_bit(whole, c)) {
      extend(alphabet_, {c, c});
      complete_ = complete_ && bytes.within(singles);
    }
  }
  for (Char c = 0; c < 0x80; ++c) {
    if (needs_escape(c) ? can_spell(escape_of(c)) : contains(alphabet_, c)) {
      extend(string_alphabet_, {c, c});
    }
  }
  for (const CharRange range : alphabet_) {
    if (range.high >= 0x80) extend(string_alphabet_, {std::max<Char>(range.low, 0x80), range.high});
  }
}

bool Vocabulary::can_spell(std::string_view text) const {
  bool known = true;
  const auto check = [&](Char c) { known = known && contains(alphabet_, c); };
  return read_utf8(text, check) == Utf8::kWhole && known;
}

}  // namespace maskwright
