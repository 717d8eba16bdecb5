// A regular language as Python hands it over: see program/regular.py.
#pragma once

#include <array>
#include <memory>
#include <span>
#include <vector>

#include "base/characters.hpp"
#include "base/types.hpp"
#include "regex/suffix_automaton.hpp"

namespace maskwright {

// What stands before a position. Sets of these are bit masks.
enum Before : uint8_t { kAtStart = 1, kAfterWord = 2, kAfterLineEnd = 4, kAfterOther = 8 };
inline constexpr uint8_t kAfterAnything = 15;
inline constexpr CharRange kLineEnds[] = {{'\n', '\n'}, {'\r', '\r'}, {0x2028, 0x2029}};

// Its rows are checked: each names earlier rows only, and the last is the whole language.
class Code {
 public:
  enum Kind : uint32_t {
    kChars,
    kText,
    kConcat,
    kUnion,
    kIntersection,
    kComplement,
    kRepeat,
    kAhead,
    kBehind,
    kExcerpts,
    kIndentation
  };
  struct Row {
    Kind kind;
    std::span<const uint32_t> parts, numbers;
  };

  // Derivatives recurse once per level.
  static constexpr uint32_t kDeepest = 1000;

  // Indentation is never bounded more tightly than for this many JSON containers.
  static constexpr uint32_t kLeastDepth = 2;

  using Texts = std::vector<std::shared_ptr<const SuffixAutomaton>>;

  // `texts` has one entry for each kExcerpts row, in order.
  explicit Code(std::string_view bytes, Texts texts = {});

  const Texts& texts() const { return texts_; }
  // Whether it has a kIndentation row, and so is another language at each depth of nesting.
  bool indents() const { return indents_; }

  template <class Visit>
  void for_each_row(Visit visit) const {
    for (std::span<const uint32_t> rest = words_; !rest.empty();) {
      require(rest.size() >= 3 && uint64_t{rest[1]} + rest[2] <= rest.size() - 3,
              "a regular language is cut short");
      const Row row{Kind{rest[0]}, rest.subspan(3, rest[1]), rest.subspan(3 + rest[1], rest[2])};
      visit(row);
      rest = rest.subspan(3 + row.parts.size() + row.numbers.size());
    }
  }

  // Whether it is `ANYTHING` itself, rather than something that equals it over some alphabet.
  bool is_anything() const {
    return std::ranges::equal(words_, std::array<uint32_t, 11>{kChars, 0, 2, 0, kLastChar, kRepeat,
                                                               1, 2, 0, 0, kUnbounded});
  }

  size_t bytes() const { return words_.size() * sizeof(uint32_t); }

 private:
  std::vector<uint32_t> words_;
  Texts texts_;
  bool indents_ = false;
};

}  // namespace maskwright
