#include "lalr/analysis.hpp"

#include "lalr/dead_ends.hpp"

namespace maskwright {

LarkAnalysis::LarkAnalysis(const LarkGrammar& grammar, Budget& budget)
    : lexicon(grammar.terminals, grammar.behinds, !grammar.is_strict, budget),
      grammar_(grammar),
      budget_(budget) {
  std::vector<std::vector<int64_t>> priorities;
  table = lalr_states(grammar.bnf, budget, priorities);
  table.is_whole = grammar.is_whole;
  const size_t sets = table.sets.size();
  if (grammar.resolves_conflicts && !resolve_conflicts(table, priorities)) {
    outcome = kNotLalr;
    return;
  }
  const auto conflicts =
      std::views::iota(sets, table.sets.size());  // Their sets of lost terminals.
  entries_.assign(table.states.size(), kNone);
  for (const LrTable::State& state : table.states) {
    for (const auto [symbol, target] : state.moves) entries_[target] = symbol;
  }
  std::vector<bool> stops;
  for (Id id = 0; id < grammar.terminals.size(); ++id) {
    const LarkTerminal& terminal = grammar.terminals[id];
    stops.push_back(terminal.is(LarkTerminal::kStop));
    finishes.push_back(lexicon.has_texts(id));
    has_indentation_ |= terminal.is(LarkTerminal::kNewline);
  }
  may_be_empty = grammar.bnf.derivable(stops)[grammar.bnf.terminals];
  finishes = grammar.bnf.derivable(finishes);

  rows.emplace(table, grammar.terminals, lexicon, grammar.lexer, budget);
  rows->build();
  if (rows->has_bare_newline) {
    outcome = kBareNewline;
    return;
  }
  if (!is_strict_ && !has_indentation_) keep_closing_marks();
  const auto is_lost = [&](size_t set) { return !table.sets[set].empty(); };
  const bool needs_table =
      std::ranges::any_of(conflicts, is_lost) || has_indentation_ || !grammar.behinds.empty();
  while (needs_table || rows->is_contested) {
    if (try_table()) {
      measure();
      return;
    }
    rows->build();
  }
  outcome = kNeedsNoLexer;
}

// In `"**" inline+ "**"`, Lark takes the second mark for the start of another such rule, wherever
// the text goes on. That grammar was not written for it.
void LarkAnalysis::keep_closing_marks() {
  for (Id state = 1; state < table.states.size(); ++state) {
    for (const LrTable::Reduction& reduction : table.states[state].reductions) {
      const auto is_between_marks = [&](const Production& production) {
        const std::vector<Id>& symbols = production.symbols;
        return production.rule == reduction.rule && symbols.size() == reduction.length &&
               symbols.size() > 2 && symbols[0] == entries_[state] && symbols.back() == symbols[0];
      };
      if (table.sets[reduction.lost].empty() || entries_[state] >= table.terminals) continue;
      budget_.spend(grammar_.bnf.productions.size());
      if (std::ranges::none_of(grammar_.bnf.productions, is_between_marks)) continue;
      table.sets[reduction.lost].clear();
      depart(kCloses, entries_[state], entries_[state]);
    }
  }
}

// The length of the shortest text, as the rules alone have it.
void LarkAnalysis::measure() {
  std::vector<Cost> costs(grammar_.bnf.symbols, kNever);
  for (const LrTable::Offer& offer : table.offers) {
    if (offer.terminal == kNone) continue;
    Cost cost = 0;
    if (offer.part != kNone) {
      const Rows::Part& part = rows->parts[offer.part];
      cost = part.texts != kNone  ? lexicon.languages().shortest(part.texts)
             : part.words.empty() ? 1
                                  : grammar_.terminals[part.terminal].words[part.words[0]].size();
    }
    costs[offer.terminal] = std::min(costs[offer.terminal], cost);
  }
  for (bool again = true; std::exchange(again, false);) {
    budget_.spend(grammar_.bnf.productions.size());
    for (const auto& [rule, priority, symbols] : grammar_.bnf.productions | std::views::reverse) {
      Cost total = 0;
      for (const Id symbol : symbols) total = plus(total, costs[symbol]);
      if (total < costs[rule]) costs[rule] = total, again = true;
    }
  }
  table.shortest = static_cast<uint32_t>(std::clamp<Cost>(costs[table.terminals], 1, kMaxCost));
}

// False if it has loosened something, which it does only for a terminal that some alternative
// needs and never gets.
bool LarkAnalysis::try_table() {
  // With no lengths to keep apart, far fewer exits are needed.
  LrExits exits(table, std::vector<Cost>(rows->parts.size()), budget_);
  outcome = exits.ways(exits.top(table.start_row(), 0)).empty() ? kNoOutput : kTable;
  reached_.assign(table.states.size(), false);
  for (Id situation = 0; situation < exits.size(); ++situation)
    reached_[exits.state_of(situation)] = true;

  std::vector<Id> missed;
  std::vector<std::pair<Id, Id>> missed_moves;
  for (Id state = 0; state < table.states.size(); ++state) {
    for (const auto [terminal, target] : table.states[state].moves) {
      if (reached_[state] && !reached_[target] && terminal < table.terminals && finishes[terminal])
        missed.push_back(terminal), missed_moves.emplace_back(state, terminal);
    }
  }
  std::ranges::sort(missed);
  missed.erase(std::unique(missed.begin(), missed.end()), missed.end());
  const auto loosens = [&](auto loosen) { return std::ranges::count_if(missed, loosen) > 0; };
  // In `(TEXT | call)*` nothing is lost if TEXT cannot follow TEXT: one TEXT has both texts. And
  // after `/.{1,90}/`, a full stop could come only as the 91st character.
  const auto is_missed = [&](Id, Id last, Id next, bool) {
    return (std::ranges::binary_search(missed, next) ||
            (!is_strict_ && lexicon.has_large_count(last))) &&
           !can_replace(next, last);
  };
  if (loosens([&](Id id) { return keep_shadowed(id); }) | exempt_followers(exits, is_missed))
    return false;
  // A grammar with indentation has been run with Lark itself.
  const bool undoes = outcome == kNoOutput || !has_indentation_;
  const auto undo = [&](const auto& move) { return undo_conflicts(move.first, move.second); };
  if (!is_strict_ && undoes && std::ranges::count_if(missed_moves, undo) > 0) return false;
  const std::vector<bool> viable = bar_dead_ends(table, exits, reached_, rows->guards, budget_);
  // Where a terminal would leave no way to go on, as few as possible may follow it all the same.
  for (const int widest : {0, 1, 2}) {
    const auto is_way_out = [&](Id state, Id last, Id next, bool is_always_barred) {
      const int width = next == last ? 2 : !grammar_.terminals[next].is_literal();
      return width <= widest && (outcome == kNoOutput || (!viable[state] && is_always_barred));
    };
    if (exempt_followers(exits, is_way_out)) return false;
  }
  return outcome == kTable || !std::exchange(is_strict_, false);
}

bool LarkAnalysis::keep_shadowed(Id terminal) {
  bool is_kept = false;
  for (Id state = 0; state < table.states.size(); ++state) {
    if (!reached_[state] || (state != 0 && entries_[state] >= table.terminals) ||
        !std::ranges::binary_search(table.sets[table.states[state].context], terminal)) {
      continue;
    }
    const Id winner = rows->winner_over(terminal, state);
    if (winner == kNone) continue;
    if (is_strict_ || !rows->can_be_kept(terminal, state)) {
      depart(kNeverWins, terminal, winner);
      continue;
    }
    depart(kKept, terminal, winner);
    rows->keep(terminal);
    is_kept = true;
    break;
  }
  return is_kept;
}

// Whether the two terminals can come at one place.
bool LarkAnalysis::can_replace(Id terminal, Id other) {
  budget_.spend(4 * table.states.size());
  return std::ranges::any_of(table.states, [&](const LrTable::State& state) {
    return std::ranges::binary_search(table.sets[state.context], terminal) &&
           std::ranges::binary_search(table.sets[state.context], other);
  });
}

// Asks about each terminal that the guard of the last one bars, even with ignored text between.
template <class IsNeeded>
bool LarkAnalysis::exempt_followers(LrExits& exits, IsNeeded is_needed) {
  bool is_exempt = false;
  for (Id state = 1; state < table.states.size(); ++state) {
    const Id last = entries_[state], context = table.states[state].context;
    if (!reached_[state] || last >= table.terminals || grammar_.terminals[last].forms.empty() ||
        grammar_.terminals[last].is(LarkTerminal::kLooksAhead | LarkTerminal::kNewline)) {
      continue;
    }
    std::map<Id, size_t> barred;  // By how many guards.
    for (const Id guard : rows->guards[last]) {
      for (const Id next : exits.barred(table.row(guard, context))) ++barred[next];
    }
    for (const auto& [next, count] : barred) {
      if (grammar_.terminals[next].forms.size() != 1 ||
          !is_needed(state, last, next, count == rows->guards[last].size()) ||
          !rows->exempt(state, next)) {
        continue;
      }
      depart(kEndsEarly, last, next);
      is_exempt = true;
    }
  }
  return is_exempt;
}

// Lets the rules that can end where the state is entered do so before the terminal. An empty one
// keeps its loss, since it could be reduced again and again.
bool LarkAnalysis::undo_conflicts(Id target, Id terminal) {
  if (target == 0) return false;
  std::vector<bool> is_last(grammar_.bnf.symbols);
  is_last[entries_[target]] = true;
  for (bool again = true; std::exchange(again, false);) {
    budget_.spend(grammar_.bnf.productions.size());
    for (const auto& [rule, priority, symbols] : grammar_.bnf.productions) {
      if (is_last[rule] && !symbols.empty() && !is_last[symbols.back()])
        is_last[symbols.back()] = again = true;
    }
  }
  bool is_undone = false;
  for (Id state = 0; state < table.states.size(); ++state) {
    for (const auto& [rule, length, lookaheads, lost] : table.states[state].reductions) {
      if (rule != LrTable::kAccept && is_last[rule] && length > 0 &&
          table.move(state, terminal) != kNone)
        is_undone |= std::erase(table.sets[lost], terminal) > 0;
    }
  }
  if (is_undone) depart(kReduces, terminal, terminal);
  return is_undone;
}

void LarkAnalysis::depart(Departure kind, Id first, Id second) {
  if (kind == kKept) {
    std::erase_if(departures,
                  [&](const Key<3>& key) { return key[0] == kNeverWins && key[1] == first; });
  }
  if (std::ranges::count(departures, Key<3>{kind, first, second}) == 0)
    departures.push_back({kind, first, second});
}

}  // namespace maskwright
