// What the LR tables of a program say to do next, worked out as it comes up.
//
// Nothing here refers to a stack, so all the parsers of a constraint share one of these.
#pragma once

#include <map>

#include "parser/lr_exits.hpp"
#include "parser/program.hpp"

namespace maskwright {

class LrSteps {
 public:
  using SetId = IdSets::SetId;

  // What stands on top of the LR states: the offers that are still possible, and perhaps the
  // reduction that they call for, which has to pop `pops` more states.
  struct Guard {
    NodeId node;
    Id row;  // kNone in a reduction.
    SetId offers;
    Id indentation;
    Id rule = kNone, pops = 0;
  };
  struct Shift {
    NodeId part;  // kNone if it takes no text.
    Id state;     // The one to push. kNone for ignored text.
    Id guard;
  };
  struct Reduction {
    Id rule, length;
    SetId offers;
    ByteSet firsts;
  };
  struct Actions {
    std::span<const Shift> shifts;
    std::span<const Reduction> reductions;
  };

  LrSteps(const Program& program, Budget& budget)
      : program_(program), budget_(budget), sets_(budget) {}

  const LrTable& table(NodeId node) const {
    return program_.lr_tables[program_.nodes[node].detail];
  }
  Id start(NodeId node) { return at_rest(node, table(node).start_row(), 0); }
  Guard guard(Id id) const { return guards_[id]; }
  Id id_of(const Guard& guard);
  Actions actions(const Guard& guard, Id state);
  // At least the bytes with which the guard's offers start.
  ByteSet firsts(const Guard& guard) { return firsts(guard.node, guard.offers); }
  // The length of the ignored text that may have to come first, as between a keyword and a name.
  Cost separator_cost(const Guard& guard);
  LrExits& exits(NodeId node);

  size_t bytes() const;

 private:
  // As Lark's `Indenter` has it. The blanks of a line come after its indentation has been chosen.
  struct Indentation {
    enum Phase : uint32_t { kInLine, kAligning, kDeepening };

    Id level = 0;  // An index into `levels_`.
    uint32_t brackets = 0, column = 0;
    Phase phase = kInLine;
  };
  struct Level {
    Id outer;
    uint32_t column;
  };

  Id at_rest(NodeId node, Id row, Id indentation);
  Id indentation_after(Id id, LrTable::Effect effect);
  ByteSet firsts(NodeId node, SetId offers);

  const Program& program_;
  Budget& budget_;
  IdSets sets_;
  Arena arena_;
  std::vector<Guard> guards_;
  std::vector<Indentation> indentations_{1};
  std::vector<Level> levels_{{0, 0}};
  FlatMap<Key<6>, Id> guard_ids_;
  FlatMap<Key<3>, Id> rests_;
  FlatMap<Key<4>, Id> indentation_ids_;
  FlatMap<Key<2>, Id> level_ids_;
  FlatMap<Key<4>, Actions> actions_;
  FlatMap<Key<2>, ByteSet> firsts_;
  FlatMap<Key<2>, bool> after_ignored_;
  std::map<NodeId, LrExits> exits_;
};

}  // namespace maskwright
