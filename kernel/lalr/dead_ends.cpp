// A game on the stack, from its top down. In a situation, the output picks an exit. At an exit, any
// state that has a move to the popped one may turn out to lie below. A shift is a dead end if no
// such stack leads to the end, and safe if every one does.
#include "lalr/dead_ends.hpp"

#include <numeric>

namespace maskwright {
namespace {

class StackGame {
 public:
  StackGame(const LrTable& table, LrExits& exits, const std::vector<bool>& reached, Budget& budget)
      : table_(table),
        exits_(exits),
        budget_(budget),
        sources_(table.states.size()),
        is_after_rule_(table.states.size()) {
    for (Id state = 0; state < table.states.size(); ++state) {
      for (const LrTable::Move& move : table.states[state].moves) {
        is_after_rule_[move.state] = move.symbol >= table.terminals;
        if (reached[state]) sources_[move.state].push_back(state);
      }
    }
  }

  // `above` is the state on top, if the situation has two.
  Id add_situation(Id situation, Id state, Id above) {
    return vertex({situation, kNone}, {state, above, situation, false});
  }
  bool may_end(Id vertex) const { return vertices_[vertex].may_end; }
  bool is_safe(Id vertex) const { return vertices_[vertex].choices > 0; }

  // Returns, for each state, whether an output can pass through it.
  std::vector<bool> solve() {
    for (Id id = 0; id < vertices_.size(); ++id) add_edges(id);
    first_edge_.assign(vertices_.size() + 1, 0);
    for (const auto& [child, parent] : edges_) ++first_edge_[child];
    std::partial_sum(first_edge_.begin(), first_edge_.end(), first_edge_.begin());
    parents_.resize(edges_.size());
    for (const auto& [child, parent] : edges_) parents_[--first_edge_[child]] = parent;

    for (size_t i = 0; i < ending_.size(); ++i) {
      for (const Id parent : parents(ending_[i])) {
        if (!std::exchange(vertices_[parent].may_end, true)) ending_.push_back(parent);
      }
    }
    std::vector<bool> viable(table_.states.size());
    FlatMap<Key<2>, bool> viable_moves, made_moves;
    std::vector<Id> unsafe;
    for (Id id = 0; id < vertices_.size(); ++id) {
      Vertex& at = vertices_[id];
      if (at.may_end && at.above != kNone) viable[at.above] = true;
      if (at.may_end && at.above != kNone) viable_moves.insert({at.state, at.above}, true);
      if (at.above != kNone && at.subject < from_start_)
        made_moves.insert({at.state, at.above}, true);
      if (!at.may_end) at.choices = 0, unsafe.push_back(id);
    }
    // A shift that is a dead end is barred. A move over a rule cannot be.
    const auto can_lie_below = [&](Id below, Id state) {
      return is_after_rule_[state]
                 ? (below == 0 || viable[below]) && made_moves.find({below, state})
                 : viable_moves.find({below, state}) != nullptr;
    };
    for (size_t i = 0; i < unsafe.size(); ++i) {
      for (const Id id : parents(unsafe[i])) {
        Vertex& parent = vertices_[id];
        if (parent.is_exit && !can_lie_below(vertices_[unsafe[i]].state, parent.state)) continue;
        if (parent.choices > 0 && --parent.choices == 0) unsafe.push_back(id);
      }
    }
    return viable;
  }

 private:
  struct Vertex {
    Id state, above, subject;  // The subject is a situation, or an exit that pops the state.
    bool is_exit;
    bool may_end = false;
    uint32_t choices = 1;  // It is safe as long as one is left.
  };

  Id vertex(const Key<2>& key, const Vertex& vertex) {
    return ids_.get(key, [&] {
      vertices_.push_back(vertex);
      return static_cast<Id>(vertices_.size() - 1);
    });
  }
  Id add_exit(Id exit, Id state) { return vertex({exit, state}, {state, kNone, exit, true}); }
  std::span<const Id> parents(Id id) const {
    return std::span(parents_).subspan(first_edge_[id], first_edge_[id + 1] - first_edge_[id]);
  }

  void add_edges(Id id) {
    const Vertex at = vertices_[id];
    if (!at.is_exit) {
      const auto ways = exits_.ways(at.subject);
      budget_.spend(4 + 4 * ways.size());
      vertices_[id].choices = static_cast<uint32_t>(ways.size());
      for (const LrExits::Way& way : ways) edges_.emplace_back(add_exit(way.exit, at.state), id);
      return;
    }
    const LrExits::Exit exit = exits_.exit(at.subject);
    if (exit.rule == LrTable::kAccept && exit.pops == 0) {
      vertices_[id].may_end = true;
      return ending_.push_back(id);
    }
    budget_.spend(4 + 8 * sources_[at.state].size());
    for (const Id below : sources_[at.state]) {
      edges_.emplace_back(exit.pops > 0 ? add_exit(exits_.popped(at.subject), below)
                                        : add_situation(exits_.landing(below, at.subject), below,
                                                        table_.move(below, exit.rule)),
                          id);
    }
  }

  const LrTable& table_;
  LrExits& exits_;
  Budget& budget_;
  const size_t from_start_ = exits_.size();  // The situations before this one come up in a text.
  std::vector<std::vector<Id>> sources_;     // By state.
  std::vector<bool> is_after_rule_;
  std::vector<Vertex> vertices_;
  FlatMap<Key<2>, Id> ids_;
  std::vector<std::pair<Id, Id>> edges_;
  std::vector<Id> first_edge_, parents_, ending_;
};

}  // namespace

std::vector<bool> bar_dead_ends(LrTable& table, LrExits& exits, const std::vector<bool>& reached,
                                std::span<const std::vector<Id>> guards, Budget& budget) {
  StackGame game(table, exits, reached, budget);
  std::vector<std::pair<Key<3>, Id>> shifts;
  // The game knows nothing of brackets. And no text is read after a final offer, so it does no
  // harm.
  FlatMap<Key<1>, bool> in_brackets, is_final;
  for (const LrTable::Offer& offer : table.offers) {
    if (offer.effect == LrTable::kInBrackets) in_brackets.insert({offer.guard}, true);
    if (offer.effect == LrTable::kFinal) is_final.insert({offer.guard}, true);
  }
  std::vector<bool> reads(table.states.size());  // Whether the state is on top while text is read.
  reads[0] = true;
  for (Id state = 0; state < table.states.size(); ++state) {
    for (const auto [terminal, target] : table.states[state].moves) {
      if (!reached[state] || terminal >= table.terminals) break;
      reads[target] = reached[target];
      for (const Id guard : guards[terminal]) {
        const Id above = exits.top(table.row(guard, table.states[target].context), target);
        shifts.push_back({{state, terminal, guard},
                          game.add_situation(exits.under(state, above), state, target)});
      }
    }
  }
  for (Id state = 0; state < table.states.size(); ++state) {
    for (const Id guard : guards.back()) {
      const Id row = reads[state] ? table.row(guard, table.states[state].context) : Id{kNone};
      if (row == kNone || in_brackets.find({guard})) continue;
      shifts.push_back(
          {{state, kNone, guard}, game.add_situation(exits.top(row, state), state, kNone)});
    }
  }
  const std::vector<bool> viable = game.solve();
  table.barred.clear();
  table.is_local = true;
  for (const auto& [shift, vertex] : shifts) {
    if (!game.may_end(vertex)) table.barred.push_back(shift);
    table.is_local &= !game.may_end(vertex) || game.is_safe(vertex) || is_final.find({shift[2]});
  }
  std::ranges::sort(table.barred);
  return viable;
}

}  // namespace maskwright
