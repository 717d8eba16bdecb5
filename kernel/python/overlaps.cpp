// Sets of languages arrive as bit masks, in little-endian bytes. Texts are lists of code points.
#include "python/overlaps.hpp"

#include <nanobind/stl/array.h>
#include <nanobind/stl/vector.h>

#include <bit>
#include <map>

#include "python/load.hpp"
#include "regex/overlaps.hpp"

namespace nb = nanobind;

namespace maskwright {
namespace {

using Points = std::vector<uint32_t>;

uint32_t language_index(const Overlaps& overlaps, size_t index) {
  require(index < overlaps.size(), "there is no such language");
  return static_cast<uint32_t>(index);
}

TermId term_index(const Overlaps& overlaps, uint32_t index) {
  require(index < overlaps.term_count(), "there is no such term");
  return TermId(index);
}

std::vector<uint32_t> languages_in(const Overlaps& overlaps, nb::bytes mask) {
  std::vector<uint32_t> indices;
  const std::string_view bytes = bytes_view(mask);
  for (size_t at = 0; at < bytes.size(); ++at) {
    for (unsigned bits = static_cast<uint8_t>(bytes[at]); bits != 0; bits &= bits - 1) {
      indices.push_back(language_index(overlaps, 8 * at + std::countr_zero(bits)));
    }
  }
  return indices;
}

std::vector<Points> points_of(const std::vector<std::u32string>& texts) {
  std::vector<Points> lists;
  for (const std::u32string& text : texts) lists.emplace_back(text.begin(), text.end());
  return lists;
}

nb::list list_endings(Overlaps& self, uint32_t terminal, nb::bytes rivals, nb::bytes followers,
                      const std::vector<Points>& words) {
  std::vector<std::u32string> texts;
  for (const Points& word : words) texts.emplace_back(word.begin(), word.end());
  nb::list found;
  for (const Overlaps::Ending& ending :
       self.endings(language_index(self, terminal), languages_in(self, rivals),
                    languages_in(self, followers), texts)) {
    found.append(nb::make_tuple(uint32_t{ending.extensions}, points_of(ending.with),
                                points_of(ending.without), ending.words));
  }
  return found;
}

// The term's kind, its parts, and its numbers.
nb::tuple describe_term(const Overlaps& self, uint32_t index) {
  const Term& term = self.term(term_index(self, index));
  Points parts(term.parts.begin(), term.parts.end()), numbers;
  if (term.head != Terms::kNothing) parts.push_back(term.head);
  if (term.kind == Term::kCat) parts.push_back(term.tail);
  for (const auto [low, high] : term.chars) numbers.insert(numbers.end(), {low, high});
  if (term.kind == Term::kRepeat) numbers = {term.count.least, term.count.most};
  if (term.kind == Term::kBehind) numbers = {term.before};
  return nb::make_tuple(static_cast<int>(term.kind), parts, numbers);
}

// For each term that one character leads to, the bounds of those characters. Where that completes
// a match whatever follows, the term given is the empty text.
nb::list first_steps(Overlaps& self, uint32_t index) {
  std::map<uint32_t, Points> steps;
  for (const Move& move : self.moves(term_index(self, index))) {
    const Term& target = self.term(move.target);
    Points& bounds = steps[target.nullable && !target.asserts ? Terms::kEmpty : move.target];
    if (!bounds.empty() && bounds.back() + 1 == move.chars.low) {
      bounds.back() = move.chars.high;
    } else {
      bounds.insert(bounds.end(), {move.chars.low, move.chars.high});
    }
  }
  nb::list found;
  for (const auto& [target, bounds] : steps) found.append(nb::make_tuple(target, bounds));
  return found;
}

}  // namespace

void bind_overlaps(nb::module_& module) {
  nb::class_<Overlaps>(module, "Overlaps")
      .def(nb::init<int64_t>())
      .def("add", [](Overlaps& self, nb::bytes code) { return self.add(Code(bytes_view(code))); })
      .def("pairs", &Overlaps::pairs)
      .def("endings", &list_endings)
      .def("verdict",
           [](Overlaps& self, uint32_t extensions, uint32_t follower) -> int {
             return self.verdict(term_index(self, extensions), language_index(self, follower));
           })
      .def("describe", &describe_term)
      .def("first_steps", &first_steps);
}

}  // namespace maskwright
