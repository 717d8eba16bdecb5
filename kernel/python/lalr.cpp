// `analyse_lark`. Words arrive as UTF-32. In a production, the rule `n` is written `~n`.
#include "python/lalr.hpp"

#include <nanobind/stl/array.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <cstring>

#include "lalr/analysis.hpp"
#include "python/load.hpp"
#include "python/without_gil.hpp"

namespace nb = nanobind;

namespace maskwright {
namespace {

using Codes = std::vector<nb::bytes>;
using TerminalFields = std::tuple<uint32_t, int64_t, uint32_t, Codes, Codes>;
using RuleFields = std::tuple<int64_t, std::vector<std::vector<int32_t>>>;

nb::bytes bytes_of_words(const std::vector<uint32_t>& words) {
  return nb::bytes(words.data(), words.size() * sizeof(uint32_t));
}

LarkTerminal load_terminal(const TerminalFields& fields, size_t behinds) {
  const auto& [flags, priority, rank, words, codes] = fields;
  LarkTerminal terminal{flags, priority, rank, {}, {}};
  for (const nb::bytes& word : words) {
    std::u32string& text = terminal.words.emplace_back(word.size() / sizeof(char32_t), 0);
    require(!text.empty(), "a literal is empty");
    std::memcpy(text.data(), word.data(), text.size() * sizeof(char32_t));
  }
  require(codes.size() == 2 || codes.size() == 2 * behinds * !codes.empty(),
          "a terminal has the wrong number of patterns");
  for (size_t i = 0; i < codes.size(); i += 2)
    terminal.forms.emplace_back(Code(bytes_view(codes[i])), Code(bytes_view(codes[i + 1])));
  return terminal;
}

nb::tuple analyse_lark(const std::vector<TerminalFields>& terminals,
                       const std::vector<RuleFields>& rules, const Codes& behinds,
                       std::array<bool, 7> options, int64_t work) {
  const auto [first_match, is_basic, at_start, once, resolves, is_strict, is_whole] = options;
  const auto count = static_cast<Id>(terminals.size());
  LarkGrammar grammar{{count, static_cast<Id>(count + rules.size()), {}},
                      {},
                      {},
                      {first_match, is_basic, at_start, once},
                      resolves,
                      is_strict,
                      is_whole};
  require(count > 0 && !rules.empty() && behinds.size() != 1, "a grammar is cut short");
  for (const auto& fields : terminals)
    grammar.terminals.push_back(load_terminal(fields, behinds.size()));
  for (const nb::bytes& code : behinds) grammar.behinds.emplace_back(bytes_view(code));
  for (Id rule = 0; rule < rules.size(); ++rule) {
    for (const std::vector<int32_t>& symbols : std::get<1>(rules[rule])) {
      auto& production = grammar.bnf.productions.emplace_back(
          Production{count + rule, std::get<0>(rules[rule]), {}});
      for (const int32_t symbol : symbols) {
        production.symbols.push_back(symbol < 0 ? count + ~symbol : symbol);
        require(production.symbols.back() < grammar.bnf.symbols, "there is no such symbol");
      }
    }
  }

  Budget budget(work);
  std::optional<LarkAnalysis> found;
  {
    const WithoutGil unlocked;
    found.emplace(grammar, budget);
  }
  const auto code_of = [&](TermId term) {
    return bytes_of_words(found->lexicon.languages().code_of(term));
  };
  nb::list parts;
  nb::dict isolated;
  const bool has_table = found->outcome == LarkAnalysis::kTable;
  for (size_t i = 0; has_table && i < found->rows->parts.size(); ++i) {
    const Rows::Part& part = found->rows->parts[i];
    const nb::bytes texts = part.texts == kNone ? nb::bytes("") : code_of(part.texts);
    parts.append(nb::make_tuple(part.terminal, texts, part.words));
  }
  for (Id id = 0; id < count && found->outcome != LarkAnalysis::kNotLalr; ++id) {
    const LarkTerminal& terminal = grammar.terminals[id];
    if (!terminal.forms.empty() && !terminal.is(LarkTerminal::kPlain))
      isolated[nb::int_(id)] = code_of(found->lexicon.isolated(id));
  }
  return nb::make_tuple(static_cast<int>(found->outcome),
                        has_table ? bytes_of_words(found->table.pack()) : nb::bytes(""), parts,
                        isolated, found->departures, found->finishes, found->may_be_empty);
}

}  // namespace

void bind_lalr(nb::module_& module) { module.def("analyse_lark", &analyse_lark); }

}  // namespace maskwright
