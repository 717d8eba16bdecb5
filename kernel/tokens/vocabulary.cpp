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
    uint16_t characters = 0;
    for (const char byte : text) {
      characters += !is_continuation(byte);
      ++weights_[static_cast<uint8_t>(byte)];
    }
    characters_.push_back(characters);
    if (characters > longer_.size()) longer_.resize(characters);
    for (size_t i = 0; i < characters; ++i) ++longer_[i];
    forms_.push_back(read_utf8(text, [](Char) {}));
    if (!text.empty()) tails.push_back({token, 0});
  }
  starts_.push_back(static_cast<uint32_t>(texts_.size()));
  trie_ = Trie(*this, tails, {});
  char_tries_ = {CharTrie(*this, {1, kLongestShort}), CharTrie(*this, {kLongestShort + 1})};
  find_alphabets();
  index_tokens();
}

void Vocabulary::index_tokens() {
  ByteIndex::Postings first, later;
  std::vector<uint32_t> places = longer_;  // Where the next token of each length goes.
  places.push_back(0);
  longest_first_.resize(longer_than(0));
  well_formed_.resize(words());
  for (Token token = 0; token < size_; ++token) {
    if (characters(token) > 0) longest_first_[places[characters(token)]++] = token;
    if (text(token).empty() || form(token) == Utf8::kBroken) continue;
    set_bit(well_formed_, token);
    first[static_cast<uint8_t>(text(token)[0])].push_back(token);
    for (const uint8_t byte : text(token).substr(1)) {
      if (!is_continuation(byte)) later[byte].push_back(token);
    }
  }
  first_bytes_ = ByteIndex(std::move(first), words());
  later_bytes_ = ByteIndex(std::move(later), words());
  for (uint32_t length = 0; longer_than(length) > words(); ++length) {
    Bitmap& longer = longer_bitmaps_.emplace_back(words());
    for (uint32_t i = 0; i < longer_than(length); ++i) set_bit(longer, longest_first_[i]);
  }
}

Bitmap Vocabulary::tokens_made_of(const ByteSet& first, const ByteSet& later) const {
  Bitmap tokens = well_formed_;
  first_bytes_.remove(ByteSet::all() - first, tokens);
  later_bytes_.remove(ByteSet::all() - later, tokens);
  return tokens;
}

void Vocabulary::remove_longer(uint32_t characters, std::span<Word> tokens) const {
  if (characters < longer_bitmaps_.size()) return remove_bits(tokens, longer_bitmaps_[characters]);
  for (uint32_t i = 0; i < longer_than(characters); ++i) clear_bit(tokens, longest_first_[i]);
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

uint64_t Vocabulary::weight(const ByteSet& bytes) const {
  uint64_t total = 0;
  bytes.for_each([&](uint8_t byte) { total += weights_[byte]; });
  return total;
}

}  // namespace maskwright
