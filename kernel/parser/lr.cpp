// Running an `Lr` node on the graph-structured stack.
//
// Its frames are LR states, with a guard's frame on top that says what the lexer can read next. To
// expand that stack, all the offers go through their reductions together, and part where the table
// parts them. Where the table has kept a conflict, both actions are taken, as in a GLR parser.
#include "parser/parser.hpp"

namespace maskwright {

void Parser::run_lr(Id guard, StackId states) {
  for (feeds_.assign(1, {lr_.guard(guard), states}); !feeds_.empty();) {
    auto [pending, stack] = feeds_.back();
    feeds_.pop_back();
    reduce_while_alone(pending, stack);
    budget_.spend(6);
    if (pending.rule == LrTable::kAccept && pending.pops == 0) {
      resume(stack);
    } else if (!fed_.insert(
                   {stack, pending.offers, pending.indentation, pending.rule, pending.pops},
                   true)) {
      continue;
    } else if (stack == kEmptyStack) {
      returns_.push_back(lr_.id_of(pending));
    } else if (!is_state(stack, pending.node)) {
      for (const StackId member : members(stack)) feeds_.emplace_back(pending, member);
    } else if (pending.rule == kNone) {
      act(pending, top(stack).index, top(stack).below);
    } else if (const Id state = lr_.table(pending.node).move(top(stack).index, pending.rule);
               state != kNone) {
      act(pending, state, stack);
    }
  }
}

// Pops, and goes on through the states in which all the offers call for one and the same reduction.
// Where a long chain of those leads is remembered, so a right-recursive list is not unwound anew
// for each item.
void Parser::reduce_while_alone(LrSteps::Guard& pending, StackId& stack) {
  constexpr size_t kShortestChain = 8, kMostInPlace = 64;
  chain_.clear();
  for (size_t in_place = 0; in_place < kMostInPlace; ++in_place) {
    for (; pending.pops > 0 && is_state(stack, pending.node); --pending.pops)
      stack = top(stack).below;
    if (pending.rule >= LrTable::kAccept || !is_state(stack, pending.node)) break;
    const Key<4> key{stack, pending.offers, pending.indentation, pending.rule};
    if (const Key<3>* end = chain_ends_.find(key)) {
      std::tie(stack, pending.rule, pending.pops) =
          std::tuple(StackId((*end)[0]), (*end)[1], (*end)[2]);
      break;
    }
    const Id state = lr_.table(pending.node).move(top(stack).index, pending.rule);
    if (state == kNone) break;
    budget_.spend(4);
    const auto [shifts, reductions] = lr_.actions(pending, state);
    if (!shifts.empty() || reductions.size() != 1 || reductions[0].length == 0 ||
        reductions[0].offers != pending.offers) {
      break;
    }
    pending.rule = reductions[0].rule;
    pending.pops = reductions[0].length - 1;
    if (pending.pops > 0) chain_.push_back(key), in_place = 0;
  }
  if (chain_.size() < kShortestChain) return;
  for (const Key<4>& key : chain_) chain_ends_.insert(key, {stack, pending.rule, pending.pops});
}

// The state stands on `below`. Most are popped at once, and so never get a frame.
void Parser::act(const LrSteps::Guard& guard, Id state, StackId below) {
  StackId own = kNone;
  const auto with_state = [&] {
    return own != kNone ? own : own = frame({guard.node, kParts, state, 0, below});
  };
  const auto [shifts, reductions] = lr_.actions(guard, state);
  budget_.spend(shifts.size() / 4);
  for (const LrSteps::Shift& shift : shifts) {
    if (shift.part != kNone && !is_wanted(shift.part)) continue;
    const StackId states = shift.state == kNone
                               ? with_state()
                               : frame({guard.node, kParts, shift.state, 0, with_state()});
    if (shift.part == kNone) {
      feeds_.emplace_back(lr_.guard(shift.guard), states);
      continue;
    }
    const StackId next = frame({guard.node, kGuard, shift.guard, 0, states});
    if (!lr_.table(guard.node).is_local && cost(next) == kNever) continue;
    program_.nodes[shift.part].kind == Node::kLiterals ? predict(shift.part, next)
                                                       : call(shift.part, next);
  }
  for (const auto& [rule, length, offers, firsts] : reductions) {
    if (wanted_ && !firsts.meets(*wanted_)) continue;
    feeds_.emplace_back(
        LrSteps::Guard{guard.node, kNone, offers, guard.indentation, rule, length - (length > 0)},
        length > 0 ? below : with_state());
  }
}

// The stacks below the guard have their costs. That of an LR state is the cost after its node.
Cost Parser::lr_cost(const Frame& at) {
  const LrSteps::Guard guard = lr_.guard(at.index);
  if (guard.row == kNone) return kNever;
  LrExits& exits = lr_.exits(at.node);
  // An exit, and the stack that is left where it has popped a state.
  std::vector<std::pair<Id, StackId>> pending;
  // A cost that is still missing is worked out first, and its user is then taken up again.
  const auto after = [&](Id exit, StackId stack) {
    budget_.spend(4);
    if (exits.exit(exit).rule == LrTable::kAccept && exits.exit(exit).pops == 0)
      return stacks_[stack].cost - 1;
    const Cost* known = lr_costs_.find({exit, stack});
    if (known == nullptr) pending.emplace_back(exit, stack);
    return known ? *known : kNever;
  };
  const auto least_over_states = [&](StackId stack, auto cost_of) {
    Cost least = kNever;
    for (const StackId id : members(stack).empty() ? std::span(&stack, 1) : members(stack)) {
      if (is_state(id, at.node)) least = std::min(least, cost_of(top(id)));
    }
    return least;
  };
  const auto leave = [&](Id situation, StackId below) {
    Cost least = kNever;
    for (const LrExits::Way& way : exits.ways(situation))
      least = std::min(least, plus(way.cost, after(way.exit, below)));
    return least;
  };
  while (true) {
    const size_t depth = pending.size();
    if (depth == 0) {
      const Cost cost = least_over_states(at.below, [&](const Frame& state) {
        return leave(exits.top(guard.row, state.index), state.below);
      });
      if (pending.empty()) return cost == 0 ? 0 : plus(cost, lr_.separator_cost(guard));
      continue;
    }
    const auto [exit, stack] = pending.back();
    const Cost cost = least_over_states(stack, [&](const Frame& state) {
      return exits.exit(exit).pops > 0 ? after(exits.popped(exit), state.below)
                                       : leave(exits.landing(state.index, exit), state.below);
    });
    if (pending.size() > depth) continue;
    lr_costs_.insert({exit, stack}, cost);
    pending.pop_back();
  }
}

}  // namespace maskwright
