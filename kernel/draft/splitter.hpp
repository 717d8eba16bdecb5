// Splits text into the tokens that a model would write it in, without its tokenizer.
//
// Nearly all tokenizers cut text into pieces such as words and runs of punctuation, and then merge
// each piece's bytes in pairs, the lowest id first. One that does otherwise only gets fewer of its
// drafts accepted.
#pragma once

#include "draft/letters.hpp"
#include "tokens/vocabulary.hpp"

namespace maskwright::draft {

class Splitter {
 public:
  static constexpr size_t kLongestPiece = 48;

  // `space_leads`: the last space of an indentation belongs to what follows it.
  Splitter(const Vocabulary& vocabulary, bool space_leads);

  const Vocabulary& vocabulary() const { return vocabulary_; }
  // Where the piece that starts at `start` ends. More text can change that only if it is the end.
  size_t piece_end(std::string_view text, size_t start) const;
  // Appends the tokens of a piece. False if the vocabulary can spell only its start.
  bool split(std::string_view piece, std::vector<Token>& tokens) const;
  // The trie's node for the text, or null.
  const Trie::Node* find(std::string_view text) const;

 private:
  size_t marker_end(std::string_view text, size_t start) const;
  Token token_for(std::string_view text) const;

  const Vocabulary& vocabulary_;
  const bool space_leads_;
  const bool newline_trails_;  // A line's end belongs to the punctuation before it.
};

}  // namespace maskwright::draft
