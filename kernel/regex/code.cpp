#include "regex/code.hpp"

#include <cstring>

namespace maskwright {
namespace {

bool well_formed(const Code::Row& row) {
  const size_t parts = row.parts.size(), numbers = row.numbers.size();
  const auto are_chars = [&] {
    return std::ranges::all_of(row.numbers, [](Char c) { return c <= kLastChar; });
  };
  switch (row.kind) {
    case Code::kChars:
      return parts == 0 && numbers % 2 == 0 && std::ranges::is_sorted(row.numbers) && are_chars();
    case Code::kText:
      return parts == 0 && are_chars();
    case Code::kConcat:
    case Code::kUnion:
    case Code::kIntersection:
      return numbers == 0;
    case Code::kComplement:
    case Code::kAhead:
      return parts == 1 && numbers == 0;
    case Code::kRepeat:
      return parts == 1 && numbers == 2;
    case Code::kBehind:
      return parts == 0 && numbers == 1 && row.numbers[0] <= kAfterAnything;
    case Code::kExcerpts:
      return parts == 0;
    case Code::kIndentation:
      return parts == 0 && numbers == 2;
  }
  return false;
}

}  // namespace

Code::Code(std::string_view bytes, Texts texts)
    : words_(bytes.size() / sizeof(uint32_t)), texts_(std::move(texts)) {
  require(!bytes.empty() && bytes.size() == this->bytes(), "a regular language is cut short");
  std::memcpy(words_.data(), bytes.data(), bytes.size());
  std::vector<uint32_t> depths;
  size_t quoted = 0;
  for_each_row([&](const Row& row) {
    quoted += row.kind == kExcerpts;
    indents_ |= row.kind == kIndentation;
    require(well_formed(row), "a regular language has a malformed row");
    uint32_t depth = 0;
    for (const uint32_t part : row.parts) {
      require(part < depths.size(), "a regular language names a later row");
      depth = std::max(depth, depths[part]);
    }
    require(depth < kDeepest, "a regular language nests too deeply");
    depths.push_back(depth + 1);
  });
  require(quoted == texts_.size(), "a regular language lacks the text of its excerpts");
}

}  // namespace maskwright
