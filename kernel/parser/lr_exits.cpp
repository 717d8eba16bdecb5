#include "parser/lr_exits.hpp"

namespace maskwright {

LrExits::LrExits(const LrTable& table, std::span<const Cost> costs, Budget& budget)
    : table_(table),
      budget_(budget),
      part_costs_(costs.begin(), costs.end()),
      terminal_costs_(table.terminals),
      outcomes_(table.rows.size()),
      usual_(table.terminals, SetId(kNone)),
      row_outlooks_(table.rows.size(), kNone) {
  // A terminal counts as its dearest piece, after the dearest ignored text. A search that follows
  // the costs then always finds a way that keeps to them, and never prefers a loop.
  Cost separator = 0;
  for (const LrTable::Offer& offer : table.offers) {
    if (offer.part == kNone || costs[offer.part] == kNever) continue;
    Cost& dearest = offer.terminal == kNone ? separator : terminal_costs_[offer.terminal];
    dearest = std::max(dearest, costs[offer.part]);
  }
  for (Cost& cost : terminal_costs_) cost = cost == 0 ? 0 : plus(cost, separator);
  for (Id row = 0; row < table.rows.size() && table.rows[row].guard == LrTable::kNoGuard; ++row) {
    for (const auto& [terminal, guards] : outcomes(row)) {
      if (usual_[terminal] == kNone) usual_[terminal] = simplified(guards);
    }
  }
  std::ranges::replace(usual_, SetId(kNone), IdSets::kEmpty);
}

// One entry for each terminal of the row's context.
const LrExits::Outcomes& LrExits::outcomes(Id row) {
  Outcomes& found = outcomes_[row];
  if (!found.empty()) return found;
  const Id context = table_.rows[row].context;
  for (const Id terminal : table_.sets[context]) found.emplace_back(terminal, IdSets::kEmpty);
  std::vector<Id> rows{row};
  for (size_t i = 0; i < rows.size(); ++i) {
    for (const Id id : table_.sets[table_.rows[rows[i]].offers]) {
      const LrTable::Offer& offer = table_.offers[id];
      if (offer.part != kNone && part_costs_[offer.part] == kNever) continue;
      if (offer.terminal != kNone) {
        const auto at = std::ranges::lower_bound(found, std::pair(offer.terminal, IdSets::kEmpty));
        if (at != found.end()) at->second = sets_.unite(at->second, sets_.single(offer.guard));
      } else if (offer.effect != LrTable::kInBrackets) {
        const Id next = table_.row(offer.guard, context);
        if (next != kNone && std::ranges::count(rows, next) == 0) rows.push_back(next);
      }
    }
  }
  return found;
}

std::vector<Id> LrExits::barred(Id row) {
  const Outcomes& own = outcomes(row);
  const Outcomes& plain = outcomes(table_.row(LrTable::kNoGuard, table_.rows[row].context));
  std::vector<Id> found;
  for (size_t i = 0; i < own.size(); ++i) {
    if (own[i].second == IdSets::kEmpty && plain[i].second != IdSets::kEmpty)
      found.push_back(own[i].first);
  }
  return found;
}

// Whether the guard is as good as none, as it is where a space can always part two terminals.
// Without this, each terminal that can end an expression would give its own set of exits.
bool LrExits::is_harmless(Id guard) {
  return harmless_.get({guard}, [&] {
    const auto rows = std::ranges::equal_range(table_.rows, guard, {}, &LrTable::Row::guard);
    return std::ranges::all_of(rows, [&](const LrTable::Row& row) {
      const Id plain = table_.row(LrTable::kNoGuard, row.context);
      const auto covers = [&](const auto& own, const auto& other) {
        return other.second == IdSets::kEmpty ? own.second == IdSets::kEmpty
                                              : sets_.unite(own.second, other.second) == own.second;
      };
      const auto own = static_cast<Id>(&row - table_.rows.data());
      return plain != kNone && std::ranges::equal(outcomes(own), outcomes(plain), covers);
    });
  });
}

LrExits::SetId LrExits::simplified(SetId guards) {
  SetId simple = IdSets::kEmpty;
  for (const Id guard : sets_[guards])
    simple = sets_.unite(simple, sets_.single(is_harmless(guard) ? LrTable::kNoGuard : guard));
  return simple;
}

Id LrExits::outlook_of(Id row) {
  if (row_outlooks_[row] != kNone) return row_outlooks_[row];
  Outcomes exceptions;
  for (const auto& [terminal, guards] : outcomes(row)) {
    if (const SetId simple = simplified(guards); simple != usual_[terminal])
      exceptions.emplace_back(terminal, simple);
  }
  return row_outlooks_[row] = outlook_id(exceptions);
}

Id LrExits::outlook_id(const Outcomes& exceptions) {
  Digest digest;
  for (const auto& [terminal, guards] : exceptions) digest = digest.with(terminal, guards);
  return outlook_ids_.get(digest, [&] {
    outlooks_.push_back(exceptions);
    return static_cast<Id>(outlooks_.size() - 1);
  });
}

// Only its lookaheads can follow a reduction, so what the outlook says of others is left out.
Id LrExits::after_reduction(Id outlook, const LrTable::Reduction& reduction) {
  return reduced_.get({outlook, reduction.lookaheads, reduction.lost}, [&] {
    Outcomes exceptions = outlooks_[outlook];
    std::erase_if(exceptions, [&](const auto& pair) {
      return std::ranges::binary_search(table_.sets[reduction.lost], pair.first) ||
             !std::ranges::binary_search(table_.sets[reduction.lookaheads], pair.first);
    });
    for (const Id terminal : table_.sets[reduction.lost])
      exceptions.emplace_back(terminal, IdSets::kEmpty);
    std::ranges::sort(exceptions);
    return outlook_id(exceptions);
  });
}

// Whether the way makes the other one useless. Keeping both would take a way for each combination
// of the conflicts that a chain of reductions can lose.
bool LrExits::is_as_good(const Way& way, const Way& other) {
  const Exit &own = exits_[way.exit], &rival = exits_[other.exit];
  if (way.cost > other.cost || own.rule != rival.rule || own.pops != rival.pops) return false;
  return own.outlook == rival.outlook || wider_.get({own.outlook, rival.outlook}, [&] {
    const auto has_all = [&](const auto& exception) {
      const SetId guards = guards_after(own.outlook, exception.first);
      return sets_.unite(guards, guards_after(rival.outlook, exception.first)) == guards;
    };
    return std::ranges::all_of(outlooks_[own.outlook], has_all) &&
           std::ranges::all_of(outlooks_[rival.outlook], has_all);
  });
}

LrExits::SetId LrExits::guards_after(Id outlook, Id terminal) const {
  const Outcomes& exceptions = outlooks_[outlook];
  const auto at = std::ranges::lower_bound(exceptions, std::pair(terminal, IdSets::kEmpty));
  return at != exceptions.end() && at->first == terminal ? at->second : usual_[terminal];
}

Id LrExits::exit_id(const Exit& exit) {
  if (const Id* known = exit_ids_.find({exit.rule, exit.pops, exit.outlook})) return *known;
  Id id = kNone;
  for (Id pops = 0; pops <= exit.pops; ++pops, ++work_) {
    id = exit_ids_.get({exit.rule, pops, exit.outlook}, [&] {
      exits_.push_back({exit.rule, pops, exit.outlook, id});
      return static_cast<Id>(exits_.size() - 1);
    });
  }
  return id;
}

Id LrExits::with_outlook(Id outlook, Id state) {
  if (state == kNone) return kNone;
  return tops_.get({outlook, state}, [&] {
    situations_.push_back({state, outlook});
    return unopened_.emplace_back(static_cast<Id>(situations_.size() - 1));
  });
}

Id LrExits::under(Id state, Id above) {
  if (above == kNone) return kNone;
  return unders_.get({state, above}, [&] {
    situations_.push_back({state, kNone});
    const auto id = static_cast<Id>(situations_.size() - 1);
    link(above, {id, true, 0});
    return id;
  });
}

Id LrExits::landing(Id state, Id exit) {
  return landings_.get({state, exit}, [&] {
    return under(state, with_outlook(exits_[exit].outlook, table_.move(state, exits_[exit].rule)));
  });
}

void LrExits::open(Id id) {
  const Id state = situations_[id].state, outlook = situations_[id].outlook;
  for (const LrTable::Reduction& reduction : table_.states[state].reductions) {
    const bool accepts = reduction.rule == LrTable::kAccept;
    if (accepts && guards_after(outlook, LrTable::kEnd) == IdSets::kEmpty) continue;
    const Id next = accepts ? 0 : after_reduction(outlook, reduction);
    follow({exit_id({reduction.rule, reduction.length, next}), 0}, {id, true, 0});
  }
  for (const auto [terminal, target] : table_.states[state].moves) {
    if (terminal >= table_.terminals) break;
    for (const Id guard : sets_[guards_after(outlook, terminal)]) {
      const Id above = top(table_.row(guard, table_.states[target].context), target);
      link(under(state, above), {id, false, terminal_costs_[terminal]});
    }
  }
}

// A way that leads to a further link waits in `pending_`, so that nothing here recurses deeply.
void LrExits::link(Id from, const Link& link) {
  if (from == kNone || from == link.situation) return;
  ++links_;
  situations_[from].links.push_back(link);
  for (size_t i = 0; i < situations_[from].ways.size(); ++i) {
    const Way way = situations_[from].ways[i];
    if (link.is_under && exits_[way.exit].pops == 0) {
      pending_.emplace_back(way, link);
    } else {
      follow(way, link);
    }
  }
}

void LrExits::follow(const Way& way, const Link& to) {
  const Cost cost = plus(way.cost, to.cost);
  if (!to.is_under) return add(to.situation, {way.exit, cost});
  if (exits_[way.exit].pops > 0) return add(to.situation, {popped(way.exit), cost});
  link(landing(state_of(to.situation), way.exit), {to.situation, false, cost});
}

void LrExits::add(Id situation, const Way& way) {
  std::vector<Way>& ways = situations_[situation].ways;
  work_ += 2 + ways.size() / 4;
  if (std::ranges::any_of(ways, [&](const Way& known) { return is_as_good(known, way); })) return;
  std::erase_if(ways, [&](const Way& known) { return is_as_good(way, known); });
  ways.push_back(way);
  news_.emplace_back(way.cost, situation, way.exit);
  std::ranges::push_heap(news_, std::greater());
}

std::span<const LrExits::Way> LrExits::ways(Id situation) {
  if (situation == kNone) return {};
  while (!unopened_.empty() || !pending_.empty() || !news_.empty()) {
    budget_.spend(std::exchange(work_, 0) + 4);
    if (!unopened_.empty()) {
      const Id id = unopened_.back();
      unopened_.pop_back();
      open(id);
    } else if (!pending_.empty()) {
      const auto [way, link] = pending_.back();
      pending_.pop_back();
      follow(way, link);
    } else {
      std::ranges::pop_heap(news_, std::greater());
      const auto [cost, id, exit] = news_.back();
      news_.pop_back();
      const Way way{exit, cost};
      if (std::ranges::count(situations_[id].ways, way) == 0) continue;  // A better one has come.
      for (size_t i = 0, count = situations_[id].links.size(); i < count; ++i)
        follow(way, Link(situations_[id].links[i]));
    }
  }
  return situations_[situation].ways;
}

}  // namespace maskwright
