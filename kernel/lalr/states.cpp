// LR(0) states, with lookaheads by DeRemer and Pennello's relations.
#include "lalr/states.hpp"

#include <map>

#include "base/id_sets.hpp"

namespace maskwright {
namespace {

class LalrBuilder {
 public:
  LalrBuilder(const Bnf& bnf, Budget& budget)
      : bnf_(bnf), budget_(budget), by_rule_(bnf.symbols), sets_(budget) {
    productions_.push_back(&root_);
    for (const Production& production : bnf.productions) {
      by_rule_[production.rule].push_back(static_cast<Id>(productions_.size()));
      productions_.push_back(&production);
    }
  }

  LrTable build(std::vector<std::vector<int64_t>>& priorities) {
    state_of({{0, 0}});
    for (Id state = 0; state < kernels_.size(); ++state) close(state);
    find_lookaheads();
    priorities.resize(kernels_.size());
    for (Id id = 0; id < kernels_.size(); ++id) {
      SetId context = shifted_[id];
      for (const auto& [number, lookaheads] : complete_[id]) {
        const Production& production = *productions_[number];
        // Accepting pops the first state too.
        const auto length = static_cast<Id>(production.symbols.size() + (number == 0));
        table_.states[id].reductions.push_back(
            {production.rule, length, listed(lookaheads), listed(IdSets::kEmpty)});
        priorities[id].push_back(production.priority);
        context = sets_.unite(context, lookaheads);
      }
      table_.states[id].context = listed(context);
    }
    table_.terminals = bnf_.terminals;
    return std::move(table_);
  }

 private:
  using SetId = IdSets::SetId;
  using Item = std::pair<Id, Id>;  // A production, and how many of its symbols are behind.
  using Edges = std::vector<std::pair<Id, Id>>;

  Id state_of(const std::vector<Item>& kernel) {
    Digest digest;
    for (const auto& [production, dot] : kernel) digest = digest.with(production, dot);
    return state_ids_.get(digest, [&] {
      kernels_.push_back(kernel);
      return static_cast<Id>(kernels_.size() - 1);
    });
  }

  void close(Id id) {
    LrTable::State& state = table_.states.emplace_back();
    auto& complete = complete_.emplace_back();
    std::vector<Item> items = kernels_[id];
    std::vector<std::pair<Id, Item>> advanced;
    entered_.resize(bnf_.symbols, kNone);
    for (size_t i = 0; i < items.size(); ++i) {
      const auto [number, dot] = items[i];
      const std::vector<Id>& symbols = productions_[number]->symbols;
      if (dot == symbols.size()) {
        complete.emplace_back(number, number == 0 ? sets_.single(LrTable::kEnd) : IdSets::kEmpty);
        continue;
      }
      advanced.push_back({symbols[dot], {number, dot + 1}});
      if (std::exchange(entered_[symbols[dot]], id) == id) continue;
      for (const Id production : by_rule_[symbols[dot]]) items.emplace_back(production, 0);
    }
    budget_.spend(16 + 8 * items.size());
    std::ranges::sort(advanced);
    std::vector<Id> terminals;
    for (size_t i = 0; i < advanced.size();) {
      const Id symbol = advanced[i].first;
      for (items.clear(); i < advanced.size() && advanced[i].first == symbol; ++i)
        items.push_back(advanced[i].second);
      state.moves.push_back({symbol, state_of(items)});
      if (symbol < bnf_.terminals) terminals.push_back(symbol);
    }
    shifted_.push_back(sets_.intern(terminals));
    first_move_.push_back(first_move_.back() + static_cast<Id>(state.moves.size()));
  }

  // The number of the move among all, and its target.
  std::pair<Id, Id> take(Id state, Id symbol) const {
    const auto& moves = table_.states[state].moves;
    const auto at = std::ranges::lower_bound(moves, symbol, {}, &LrTable::Move::symbol);
    return {first_move_[state] + static_cast<Id>(at - moves.begin()), at->state};
  }

  void find_lookaheads() {
    const std::vector<bool> nullable = bnf_.derivable({});
    std::vector<SetId> follows(first_move_.back());  // By move over a rule.
    Edges reads, includes;
    std::vector<std::pair<Id, SetId*>> lookbacks;
    for (Id state = 0; state < kernels_.size(); ++state) {
      for (const auto [rule, target] : table_.states[state].moves) {
        if (rule < bnf_.terminals) continue;
        const Id move = take(state, rule).first;
        follows[move] = shifted_[target];
        if (state == 0 && rule == bnf_.terminals)
          follows[move] = sets_.unite(follows[move], sets_.single(LrTable::kEnd));
        for (const auto [next, beyond] : table_.states[target].moves) {
          if (nullable[next]) reads.emplace_back(take(target, next).first, move);
        }
        for (const Id number : by_rule_[rule]) {
          const std::vector<Id>& symbols = productions_[number]->symbols;
          budget_.spend(4 + 4 * symbols.size());
          size_t solid = symbols.size();
          while (solid > 0 && nullable[symbols[solid - 1]]) --solid;
          Id at = state;
          for (size_t i = 0; i < symbols.size(); ++i) {
            const auto [inner, next] = take(at, symbols[i]);
            if (symbols[i] >= bnf_.terminals && i + 1 >= solid) includes.emplace_back(move, inner);
            at = next;
          }
          const auto item = std::ranges::find(complete_[at], number, &std::pair<Id, SetId>::first);
          lookbacks.emplace_back(move, &item->second);
        }
      }
    }
    spread(follows, reads);
    spread(follows, includes);
    for (const auto& [move, set] : lookbacks) *set = sets_.unite(*set, follows[move]);
  }

  // Adds each set to those that its edges lead to, until none grows.
  void spread(std::vector<SetId>& sets, Edges& edges) {
    std::ranges::sort(edges);
    std::vector<Id> changed;
    for (const auto& [from, to] : edges) {
      if (changed.empty() || changed.back() != from) changed.push_back(from);
    }
    for (size_t i = 0; i < changed.size(); ++i) {
      const Id from = changed[i];
      for (const auto& edge : std::ranges::equal_range(edges, from, {}, &Item::first)) {
        budget_.spend(4);
        const SetId both = sets_.unite(sets[edge.second], sets[from]);
        if (std::exchange(sets[edge.second], both) != both) changed.push_back(edge.second);
      }
    }
  }

  Id listed(SetId set) {
    return listed_.get({set}, [&] {
      table_.sets.emplace_back(sets_[set].begin(), sets_[set].end());
      return static_cast<Id>(table_.sets.size() - 1);
    });
  }

  const Bnf& bnf_;
  Budget& budget_;
  const Production root_{LrTable::kAccept, INT64_MIN, {bnf_.terminals}};
  std::vector<const Production*> productions_;
  std::vector<std::vector<Id>> by_rule_;
  IdSets sets_;
  LrTable table_;
  FlatMap<Digest, Id> state_ids_;
  FlatMap<Key<1>, Id> listed_;
  std::vector<Id> entered_;  // By rule: the last state that took in its productions.

  // By state.
  std::vector<std::vector<Item>> kernels_;
  std::vector<std::vector<std::pair<Id, SetId>>> complete_;  // Productions, with their lookaheads.
  std::vector<SetId> shifted_;
  std::vector<Id> first_move_{0};
};

}  // namespace

std::vector<bool> Bnf::derivable(std::vector<bool> given) const {
  given.resize(symbols);
  std::vector<std::vector<Id>> users(symbols);
  std::vector<Id> missing(productions.size()), ready;
  for (Id at = 0; at < productions.size(); ++at) {
    for (const Id symbol : productions[at].symbols) {
      if (!given[symbol]) ++missing[at], users[symbol].push_back(at);
    }
    if (missing[at] == 0) ready.push_back(at);
  }
  for (size_t i = 0; i < ready.size(); ++i) {
    const Id rule = productions[ready[i]].rule;
    if (given[rule]) continue;
    given[rule] = true;
    for (const Id user : users[rule]) {
      if (--missing[user] == 0) ready.push_back(user);
    }
  }
  return given;
}

LrTable lalr_states(const Bnf& bnf, Budget& budget, std::vector<std::vector<int64_t>>& priorities) {
  return LalrBuilder(bnf, budget).build(priorities);
}

bool resolve_conflicts(LrTable& table, const std::vector<std::vector<int64_t>>& priorities) {
  std::map<std::pair<Id, Id>, std::vector<Id>> losses;  // By state and reduction.
  for (Id id = 0; id < table.states.size(); ++id) {
    const auto& reductions = table.states[id].reductions;
    for (Id own = 0; own < reductions.size(); ++own) {
      for (const Id terminal : table.sets[reductions[own].lookaheads]) {
        bool ties = false, loses = false;
        for (Id other = 0; other < reductions.size(); ++other) {
          const auto& lookaheads = table.sets[reductions[other].lookaheads];
          if (other == own || !std::ranges::binary_search(lookaheads, terminal)) continue;
          ties |= priorities[id][other] == priorities[id][own];
          loses |= priorities[id][other] > priorities[id][own];
        }
        if (ties && !loses) return false;
        if (reductions[own].rule == LrTable::kAccept) continue;
        if (loses || table.move(id, terminal) != kNone) losses[{id, own}].push_back(terminal);
      }
    }
  }
  for (auto& [place, lost] : losses) {
    LrTable::Reduction& reduction = table.states[place.first].reductions[place.second];
    reduction.lost = static_cast<Id>(table.sets.size());
    table.sets.push_back(std::move(lost));
  }
  return true;
}

}  // namespace maskwright
