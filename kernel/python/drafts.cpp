// `Drafter` for Python. A draft is too short to be worth giving up the GIL for.
#include "python/drafts.hpp"

#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "draft/drafter.hpp"
#include "python/arguments.hpp"
#include "python/load.hpp"
#include "python/matchers.hpp"

namespace maskwright {
namespace {

using draft::Drafter;
using draft::Habits;

// Each job is (drafter, the output's tokens, a matcher or None, the most tokens to draft), or None.
nb::list draft_all(nb::list jobs, float min_odds) {
  nb::list drafts;
  std::vector<int64_t> news;
  for (const nb::handle job : jobs) {
    if (job.is_none()) {
      drafts.append(nb::list());
      continue;
    }
    const auto [drafter, tokens, matcher, limit] =
        nb::cast<std::tuple<Drafter*, nb::list, Matcher*, size_t>>(job);
    require(drafter != nullptr, "a job has no drafter");
    drafter->truncate(tokens.size());
    news.clear();
    for (size_t i = drafter->size(); i < tokens.size(); ++i) news.push_back(token_id(tokens[i]));
    drafts.append(drafter->draft(news, matcher ? &idle(*matcher) : nullptr, limit, min_odds));
  }
  return drafts;
}

}  // namespace

void bind_drafts(nb::module_& module) {
  nb::class_<Shared<Habits>>(module, "Habits")
      .def("__init__",
           [](Shared<Habits>* self, const Shared<VocabularyCache>& cache, bool space_leads) {
             new (self) Shared<Habits>{std::make_shared<Habits>(cache.value, space_leads)};
           });

  nb::class_<Drafter>(module, "Drafter")
      .def("__init__",
           [](Drafter* self, const Shared<Habits>& habits, nb::handle prompt, nb::bytes prefix) {
             new (self) Drafter(habits.value, token_ids(prompt), bytes_view(prefix));
           })
      .def("fork", [](const Drafter& self) { return self; })
      .def_prop_ro("odds", &Drafter::odds)
      .def("truncate", &Drafter::truncate);

  module.def("draft_all", &draft_all);
}

}  // namespace maskwright
