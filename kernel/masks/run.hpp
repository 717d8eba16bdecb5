// The dense part of a scan: a class of characters that the lexeme takes again and again.
//
// The tokens made of those characters are one shared bitmap, so that only the others are walked.
// Which class is chosen decides the speed of a scan, never its result.
#pragma once

#include "masks/scan.hpp"

namespace maskwright {

struct Run {
  ByteSet bytes;            // The class, by first bytes.
  uint32_t length = 0;      // Any text of up to this many of its characters is allowed.
  bool ends_there = false;  // No longer one is.
  bool may_end = false;     // The lexeme may end on the way.
  ByteSet others;           // At least the bytes outside the class that can come on the way.
  Cost slack = 0;           // The most characters that it takes to finish from a point on the way.

  bool has(uint8_t byte) const { return bytes.has(byte) || is_continuation(byte); }
};

// A run of up to `longest` characters from the state. Its length is 0 if none is worth having.
Run find_run(StateId state, Window window, uint32_t longest, const Vocabulary& vocabulary,
             Lexer& lexer, Budget& budget);

// The tokens under the vocabulary's root, or a child of it, that go on with the class, of up to
// `longest` characters in all.
std::shared_ptr<const Bitmap> tokens_in_class(const Trie::Node& node, const ByteSet& bytes,
                                              uint32_t longest, VocabularyCache& vocabulary_cache);

}  // namespace maskwright
