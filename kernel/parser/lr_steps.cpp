#include "parser/lr_steps.hpp"

namespace maskwright {

Id LrSteps::id_of(const Guard& guard) {
  return guard_ids_.get(
      {guard.node, guard.row, guard.offers, guard.indentation, guard.rule, guard.pops}, [&] {
        guards_.push_back(guard);
        return static_cast<Id>(guards_.size() - 1);
      });
}

Id LrSteps::at_rest(NodeId node, Id row, Id indentation) {
  return rests_.get({node, row, indentation}, [&] {
    const LrTable& lr = table(node);
    std::vector<Id> offers;
    for (const Id id : lr.sets[lr.rows[row].offers]) {
      const LrTable::Offer& offer = lr.offers[id];
      budget_.spend(2);
      if (offer.part != kNone && program_.costs[program_.nodes[node].parts[offer.part]] == kNever)
        continue;
      if (indentation_after(indentation, offer.effect) != kNone) offers.push_back(id);
    }
    return id_of({node, row, sets_.intern(offers), indentation});
  });
}

// kNone if the indentation rules the offer out.
Id LrSteps::indentation_after(Id id, LrTable::Effect effect) {
  Indentation next = indentations_[id];
  const uint32_t level_column = levels_[next.level].column;
  if (effect == LrTable::kSpace || effect == LrTable::kTab) {
    next.column += effect == LrTable::kTab ? LrTable::kTabWidth : 1;
    if (next.phase != Indentation::kDeepening && next.column > level_column) return kNone;
  } else if (effect == LrTable::kIndent) {
    next.phase = Indentation::kDeepening;
  } else if (effect == LrTable::kDedent) {
    if (next.level == 0) return kNone;
    next.level = levels_[next.level].outer;
  } else {
    if (next.phase == Indentation::kInLine && effect == LrTable::kNoEffect) return id;
    if (next.phase == Indentation::kAligning && next.column != level_column) return kNone;
    if (next.phase == Indentation::kDeepening) {
      if (next.column <= level_column) return kNone;
      next.level = level_ids_.get({next.level, next.column}, [&] {
        levels_.push_back({next.level, next.column});
        return static_cast<Id>(levels_.size() - 1);
      });
    }
    const bool needs_bracket = effect == LrTable::kCloses || effect == LrTable::kInBrackets;
    if (next.brackets == 0 ? needs_bracket : effect == LrTable::kLineEnd) return kNone;
    next.brackets += (effect == LrTable::kOpens) - (effect == LrTable::kCloses);
    next.phase = effect == LrTable::kLineEnd ? Indentation::kAligning : Indentation::kInLine;
    next.column = 0;
  }
  const Key<4> key{next.level, next.brackets, next.column, next.phase};
  if (key == Key<4>{}) return 0;
  return indentation_ids_.get(key, [&] {
    indentations_.push_back(next);
    return static_cast<Id>(indentations_.size() - 1);
  });
}

LrSteps::Actions LrSteps::actions(const Guard& guard, Id state) {
  return actions_.get({guard.node, guard.offers, guard.indentation, state}, [&] {
    const LrTable& lr = table(guard.node);
    std::vector<Shift> shifts;
    budget_.spend(8 + 2 * sets_[guard.offers].size());
    for (const Id id : sets_[guard.offers]) {
      const LrTable::Offer& offer = lr.offers[id];
      const Id target = offer.terminal == kNone ? state : lr.move(state, offer.terminal);
      if (target == kNone) continue;
      const Id row = lr.row(offer.guard, lr.states[target].context);
      if (row == kNone ||
          std::ranges::binary_search(lr.barred, Key<3>{state, offer.terminal, offer.guard}))
        continue;
      shifts.push_back(
          {offer.part == kNone ? kNone : program_.nodes[guard.node].parts[offer.part],
           offer.terminal == kNone ? Id{kNone} : target,
           at_rest(guard.node, row, indentation_after(guard.indentation, offer.effect))});
    }
    std::vector<Reduction> reductions;
    for (const LrTable::Reduction& reduction : lr.states[state].reductions) {
      const auto is_lookahead = [&](Id id) {
        const Id terminal = lr.offers[id].terminal;
        return std::ranges::binary_search(lr.sets[reduction.lookaheads], terminal) &&
               !std::ranges::binary_search(lr.sets[reduction.lost], terminal);
      };
      std::vector<Id> offers;
      budget_.spend(2 * sets_[guard.offers].size());
      std::ranges::copy_if(sets_[guard.offers], std::back_inserter(offers), is_lookahead);
      if (offers.empty()) continue;
      const SetId set = sets_.intern(offers);
      reductions.push_back({reduction.rule, reduction.length, set, firsts(guard.node, set)});
    }
    return Actions{arena_.copy(shifts), arena_.copy(reductions)};
  });
}

ByteSet LrSteps::firsts(NodeId node, SetId offers) {
  return firsts_.get({node, offers}, [&] {
    const LrTable& lr = table(node);
    ByteSet bytes;
    for (const Id id : sets_[offers]) {
      const LrTable::Offer& offer = lr.offers[id];
      if (offer.part != kNone) {
        bytes |= program_.firsts[program_.nodes[node].parts[offer.part]];
      } else if (offer.effect != LrTable::kFinal || !lr.is_whole) {
        return ByteSet::all();
      }
    }
    return bytes;
  });
}

Cost LrSteps::separator_cost(const Guard& guard) {
  const LrTable& lr = table(guard.node);
  const Id last = lr.rows[guard.row].guard;
  const auto is_separator = [&](const LrTable::Offer& offer) {
    return offer.terminal == kNone && offer.guard == last;
  };
  if (last == LrTable::kNoGuard || after_ignored_.get({guard.node, last}, [&] {
        return std::ranges::any_of(lr.offers, is_separator);
      })) {
    return 0;
  }
  Cost least = kNever;
  budget_.spend(sets_[guard.offers].size() / 4);
  for (const Id id : sets_[guard.offers]) {
    if (const LrTable::Offer& offer = lr.offers[id]; offer.terminal == kNone && offer.part != kNone)
      least = std::min(least, program_.costs[program_.nodes[guard.node].parts[offer.part]]);
  }
  return least == kNever ? 0 : least;
}

LrExits& LrSteps::exits(NodeId node) {
  if (const auto known = exits_.find(node); known != exits_.end()) return known->second;
  return exits_.try_emplace(node, table(node), program_.part_costs(node), budget_).first->second;
}

size_t LrSteps::bytes() const {
  size_t total = sets_.bytes() + arena_.bytes() + guards_.capacity() * sizeof(Guard) +
                 guard_ids_.bytes() + rests_.bytes() + 2 * indentation_ids_.bytes() +
                 actions_.bytes() + firsts_.bytes();
  for (const auto& [node, exits] : exits_) total += exits.bytes();
  return total;
}

}  // namespace maskwright
