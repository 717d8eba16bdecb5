// The Python module `maskwright._kernel`. Its stub is _kernel.pyi.
#include <nanobind/stl/vector.h>

#include "apply/bindings.hpp"
#include "matcher/warm.hpp"
#include "python/drafts.hpp"
#include "python/lalr.hpp"
#include "python/load.hpp"
#include "python/matchers.hpp"
#include "python/without_gil.hpp"

namespace nb = nanobind;

namespace maskwright {
namespace {

// Answers program/solver.py, over all of Unicode.
class Solver {
 public:
  explicit Solver(int64_t work) : budget_(INT64_MAX), automaton_(kUnicode, budget_) {
    budget_.reset(work);
  }

  bool is_empty(nb::bytes code, uint32_t least, uint32_t most) {
    return ask(code, [&](TermId term) { return automaton_.shortest(term, least) > most; });
  }

  uint64_t count(nb::bytes code, uint32_t least, uint32_t most, uint64_t cap) {
    require(cap < uint64_t{1} << 40, "the cap is too large");
    return ask(code, [&](TermId term) { return automaton_.count(term, {least, most}, cap); });
  }

  // `text` is UTF-32 in little-endian order.
  bool matches(nb::bytes code, nb::bytes text) {
    const std::string_view bytes = bytes_view(text);
    build_automata(code);
    const std::lock_guard lock(mutex_);
    TermId term = load(code);
    for (size_t at = 0; at + 4 <= bytes.size(); at += 4) {
      Char c = 0;
      for (size_t i = 4; i-- > 0;) c = c << 8 | static_cast<uint8_t>(bytes[at + i]);
      const auto moves = automaton_.moves(term, {c, c});
      if (moves.empty()) return false;
      term = moves[0].target;
    }
    return automaton_.term(term).nullable != 0;
  }

 private:
  static constexpr CharRange kUnicode[] = {{0, 0xD7FF}, {0xE000, kLastChar}};

  // Building one releases the GIL, which must not happen while `mutex_` is held.
  static void build_automata(nb::handle code) {
    if (!PyBytes_CheckExact(code.ptr())) load_code(code);
  }

  TermId load(nb::handle code) {
    const std::string_view bytes = bytes_view(code);
    auto known = loaded_.find(bytes);
    if (known == loaded_.end())
      known = loaded_.emplace(bytes, automaton_.load(load_code(code))).first;
    return known->second;
  }

  template <class Question>
  std::invoke_result_t<Question, TermId> ask(nb::handle code, Question question) {
    build_automata(code);
    std::unique_lock lock(mutex_);
    const TermId term = load(code);
    const WithoutGil release;
    const std::unique_lock held = std::move(lock);  // Let go before the GIL is taken again.
    return question(term);
  }

  std::mutex mutex_;
  Budget budget_;
  Automaton automaton_;
  std::map<std::string, TermId, std::less<>> loaded_;
};

void make_suffix_automaton(Shared<SuffixAutomaton>* self, nb::bytes marked) {
  const std::string_view words = bytes_view(marked);
  const WithoutGil release;
  new (self) Shared<SuffixAutomaton>{std::make_shared<SuffixAutomaton>(words)};
}

void make_vocabulary_cache(Shared<VocabularyCache>* self, nb::tuple tokens,
                           std::vector<Token> special, size_t size, size_t capacity) {
  std::vector<std::string_view> texts;
  for (const nb::handle token : tokens) texts.push_back(bytes_view(token));
  const WithoutGil release;
  new (self) Shared<VocabularyCache>{
      std::make_shared<VocabularyCache>(Vocabulary(texts, special, size), capacity)};
}

void make_constraint(Shared<Constraint>* self, const Shared<VocabularyCache>& vocabulary_cache,
                     nb::list nodes, nb::handle root, int64_t automaton_work, int64_t step_work,
                     size_t cache_bytes, int64_t credit) {
  Program program = load_program(nodes, root);
  const WithoutGil release;
  new (self) Shared<Constraint>{
      std::make_shared<Constraint>(std::move(program), vocabulary_cache.value,
                                   Limits{automaton_work, step_work, cache_bytes, credit})};
}

}  // namespace
}  // namespace maskwright

NB_MODULE(_kernel, module) {
  using namespace maskwright;
  // A daemon thread or a traceback may still hold a matcher at exit, which is no leak.
  nb::set_leak_warnings(false);
  nb::exception<OutOfWork>(module, "OutOfWork", PyExc_RuntimeError);

  nb::class_<Solver>(module, "Solver")
      .def(nb::init<int64_t>())
      .def("is_empty", &Solver::is_empty)
      .def("count", &Solver::count)
      .def("matches", &Solver::matches);

  nb::class_<Shared<SuffixAutomaton>>(module, "SuffixAutomaton")
      .def("__init__", &make_suffix_automaton);

  nb::class_<Shared<VocabularyCache>>(module, "VocabularyCache")
      .def("__init__", &make_vocabulary_cache)
      .def_prop_ro("is_complete", [](const Shared<VocabularyCache>& self) {
        return self.value->vocabulary().is_complete();
      });

  nb::class_<Shared<Constraint>>(module, "Constraint")
      .def("__init__", &make_constraint)
      .def("warm",
           [](const Shared<Constraint>& self) {
             if (self.value->is_warm) return;
             const WithoutGil release;
             warm(*self.value);
           })
      .def_prop_ro("has_output",
                   [](const Shared<Constraint>& self) { return self.value->has_output(); })
      .def_prop_ro("nbytes", [](const Shared<Constraint>& self) { return self.value->bytes(); });

  bind_matchers(module);
  bind_drafts(module);
  bind_lalr(module);
  bind_apply(module);
}
