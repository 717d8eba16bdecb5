// `Matcher` for Python.
#include "python/matchers.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <unordered_map>

#include "matcher/matcher.hpp"
#include "matcher/token_search.hpp"
#include "python/arguments.hpp"
#include "python/batches.hpp"
#include "python/load.hpp"

namespace nb = nanobind;
using namespace nb::literals;

namespace maskwright {
namespace {

nb::bytes to_bytes(std::string_view text) { return nb::bytes(text.data(), text.size()); }

nb::object completion(Matcher& matcher) {
  const auto pieces = Unhurried(matcher)->completion();
  if (!pieces) return nb::none();
  nb::list list;
  for (const Piece& piece : *pieces) {
    const Token* token = std::get_if<Token>(&piece);
    token ? list.append(*token) : list.append(to_bytes(std::get<std::string>(piece)));
  }
  return list;
}

// The text tokens that a row allows, grouped by the state that they lead to. Each group comes as
// its ids, in 32-bit words.
nb::list group_tokens(Matcher& matcher, nb::handle mask_object, int64_t row) {
  const Mask mask(mask_object);
  const auto words = mask.rows(row, 1, matcher.vocabulary()).first(matcher.vocabulary().words());
  std::vector<std::vector<Token>> groups;
  {
    const Claim claim({&matcher});
    const WithoutGil release;
    std::unordered_map<uint64_t, size_t> places;
    for_each_bit(words, [&](Token token) {
      if (!matcher.accept(token)) return;
      if (!matcher.is_finished()) {
        const auto [place, is_new] = places.try_emplace(matcher.state_key(true), groups.size());
        if (is_new) groups.emplace_back();
        groups[place->second].push_back(token);
      }
      matcher.rollback(1);
    });
  }
  nb::list list;
  for (const auto& ids : groups) list.append(nb::bytes(ids.data(), ids.size() * sizeof(Token)));
  return list;
}

}  // namespace

void bind_matchers(nb::module_& module) {
  nb::enum_<Matcher::Failure>(module, "Failure")
      .value("NONE", Matcher::kNoFailure)
      .value("OUT_OF_WORK", Matcher::kOutOfWork)
      .value("BARRED_BY_STOP", Matcher::kBarredByStop)
      .value("NO_TOKEN", Matcher::kNoToken)
      .value("OUT_OF_MEMORY", Matcher::kOutOfMemory);

  nb::class_<Matcher>(module, "Matcher")
      .def("__init__",
           [](Matcher* self, const Shared<Constraint>& constraint, std::vector<Token> stops) {
             new (self) Matcher(constraint.value, std::move(stops));
           })
      .def("__init__", [](Matcher* self, Matcher& other) { new (self) Matcher(idle(other)); })
      .def(
          "fill_bitmask",
          [](Matcher& self, nb::handle object, int64_t row) {
            const Mask mask(object);
            Unhurried(self)->fill(mask.rows(row, 1, self.vocabulary()));
          },
          "mask"_a, "row"_a = 0)
      .def(
          "accept",
          [](Matcher& self, nb::handle token) {
            const int64_t id = token_id(token);
            return Unhurried(self)->accept(id);
          },
          "token"_a)
      .def(
          "validate",
          [](Matcher& self, nb::handle tokens) {
            const std::vector<int64_t> ids = token_ids(tokens);
            return Unhurried(self)->validate(ids);
          },
          "tokens"_a)
      .def(
          "rollback",
          [](Matcher& self, int64_t n) {
            if (n < 0 || static_cast<size_t>(n) > idle(self).size()) {
              throw std::invalid_argument("cannot roll back " + std::to_string(n) + " of " +
                                          std::to_string(idle(self).size()) + " accepted tokens");
            }
            self.rollback(static_cast<size_t>(n));
          },
          "n"_a)
      .def_prop_ro("is_accepting", [](Matcher& self) { return idle(self).is_accepting(); })
      .def_prop_ro("is_finished", [](Matcher& self) { return idle(self).is_finished(); })
      .def("_failure", [](Matcher& self) { return Unhurried(self)->failure(); })
      .def("_barring_token", [](Matcher& self) { return idle(self).barring_token(); })
      .def("_forced_bytes", [](Matcher& self) { return to_bytes(idle(self).forced_bytes()); })
      .def("_forced_token", [](Matcher& self) { return idle(self).forced_token(); })
      .def("_can_overrun",
           [](Matcher& self, nb::bytes forced, size_t start) {
             return idle(self).can_overrun(bytes_view(forced), start);
           })
      .def(
          "_closing_bound",
          [](Matcher& self, size_t room, uint32_t ahead) {
            return Unhurried(self)->closing_bound(room, ahead);
          },
          "room"_a, "ahead"_a = 0)
      .def("_closing_bound_after",
           [](Matcher& self, nb::handle object, int64_t row, size_t room) {
             const Mask mask(object);
             const auto words =
                 mask.rows(row, 1, self.vocabulary()).first(self.vocabulary().words());
             return Unhurried(self)->closing_bound_after(words, room);
           })
      .def("_state_key", [](Matcher& self, bool counts) { return idle(self).state_key(counts); })
      .def("_group_tokens", &group_tokens)
      .def("_completion", &completion)
      .def("_completion_in_tokens",
           [](Matcher& self) { return Unhurried(self)->completion_in_tokens(); })
      .def("_spell", [](Matcher& self, nb::bytes text) {
        return spell(bytes_view(text), self.vocabulary(), self.stops());
      });

  bind_batches(module);
}

}  // namespace maskwright
