#include "draft/splitter.hpp"

namespace maskwright::draft {

Splitter::Splitter(const Vocabulary& vocabulary, bool space_leads)
    : vocabulary_(vocabulary), space_leads_(space_leads), newline_trails_(find(",\n") != nullptr) {}

// A marker such as <tool_call> or [INST] is found before the text is cut into pieces. Returns the
// text's end if it may yet be one, and zero if it is not.
size_t Splitter::marker_end(std::string_view text, size_t start) const {
  const Trie& trie = vocabulary_.trie();
  const Trie::Node* node = &trie.root();
  for (size_t at = start; at < text.size(); ++at) {
    if ((node = trie.child(*node, text[at])) == nullptr) return 0;
    const bool closes = text[at] == '>' || text[at] == ']';
    if (closes) return at > start + 3 && !trie.own(*node).empty() ? at + 1 : 0;
  }
  return text.size();
}

size_t Splitter::piece_end(std::string_view text, size_t start) const {
  text = text.substr(0, start + kLongestPiece);
  const auto at = [&](size_t i) -> uint8_t { return i < text.size() ? text[i] : 0; };
  const auto skip = [&](size_t i, auto is_in) {
    while (i < text.size() && is_in(text[i])) ++i;
    return i;
  };
  const uint8_t first = at(start), before = at(start - 1);
  if (first == '<' || first == '[') {
    if (const size_t end = marker_end(text, start)) return end;
  }
  if (is_digit(first)) return std::min(skip(start, is_digit), start + 3);
  const bool leads_word = first == ' ' || first == '\t' || (is_mark(first) && is_word(before));
  if (is_letter(first) || (leads_word && is_letter(at(start + 1))))
    return skip(start + 1, is_letter);
  if (is_mark(first) || (first == ' ' && start + 1 < text.size() && is_mark(at(start + 1)))) {
    const size_t end = skip(start + 1, is_mark);
    if (end == start + 1 && is_letter(at(end)) && !is_mark(before) && before != ' ')
      return skip(end, is_letter);
    return newline_trails_ ? skip(end, is_newline) : end;
  }
  const size_t end = skip(start, is_space);
  const size_t newline = text.substr(start, end - start).rfind('\n');
  if (newline_trails_ && newline != text.npos) return start + newline + 1;
  return end - (space_leads_ && end < text.size() && end > start + 1);
}

const Trie::Node* Splitter::find(std::string_view text) const {
  const Trie::Node* node = &vocabulary_.trie().root();
  for (size_t i = 0; i < text.size() && node != nullptr; ++i)
    node = vocabulary_.trie().child(*node, text[i]);
  return node;
}

// Of two tokens with one text, the earlier is SentencePiece's fallback for a byte.
Token Splitter::token_for(std::string_view text) const {
  const Trie::Node* node = find(text);
  if (node == nullptr || vocabulary_.trie().own(*node).empty()) return kNone;
  return std::ranges::max(vocabulary_.trie().own(*node));
}

bool Splitter::split(std::string_view piece, std::vector<Token>& tokens) const {
  if (const Token whole = token_for(piece); whole != kNone) return tokens.push_back(whole), true;
  struct Part {
    size_t start;
    Token token, with_next;
  };
  std::array<Part, kLongestPiece + 1> parts;
  size_t count = 0;
  for (size_t at = 0, size; at < piece.size(); at += size) {
    for (size = 1; at + size < piece.size() && (piece[at + size] & 0xC0) == 0x80;) ++size;
    Token token = token_for(piece.substr(at, size));
    if (token == kNone) token = token_for(piece.substr(at, size = 1));
    parts[count++] = {at, token, kNone};
  }
  parts[count] = {piece.size(), kNone, kNone};
  const auto pair = [&](size_t i) {
    const size_t start = parts[i].start;
    parts[i].with_next =
        i + 2 <= count ? token_for(piece.substr(start, parts[i + 2].start - start)) : kNone;
  };
  for (size_t i = 0; i < count; ++i) pair(i);
  while (true) {
    const auto best = std::ranges::min_element(std::span(parts).first(count), {}, &Part::with_next);
    if (best->with_next == kNone) break;
    const size_t i = &*best - parts.data();
    parts[i].token = parts[i].with_next;
    std::copy(parts.data() + i + 2, parts.data() + count + 1, parts.data() + i + 1);
    --count;
    pair(i);
    if (i > 0) pair(i - 1);
  }
  for (const Part& part : std::span(parts).first(count)) {
    if (part.token == kNone) return false;
    tokens.push_back(part.token);
  }
  return true;
}

}  // namespace maskwright::draft
