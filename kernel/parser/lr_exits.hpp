// The ways in which an LR state can leave the stack, each with the length of its shortest text.
//
// These are the summaries of a pushdown system. With them, the shortest completion of a stack takes
// one look at each frame, and a stack that has none is a dead end. They heed both the lexer's
// guards and the conflicts that a reduction lost.
#pragma once

#include "base/id_sets.hpp"
#include "parser/lr_table.hpp"

namespace maskwright {

class LrExits {
 public:
  // A reduction to `rule` pops the state and `pops` more. The `outlook` says which terminals can
  // be read next, and which guards each can leave. It is a row, without what does not bear on that.
  struct Exit {
    Id rule, pops, outlook;
    Id popped = kNone;
  };
  struct Way {
    Id exit;
    Cost cost;

    bool operator==(const Way&) const = default;
  };

  // `costs` has the length of each part's shortest text.
  LrExits(const LrTable& table, std::span<const Cost> costs, Budget& budget);

  // A *situation* is a state on top of the stack with an outlook, or a state with one situation
  // above it. These return one, or kNone if the table has none.
  Id top(Id row, Id state) { return row == kNone ? row : with_outlook(outlook_of(row), state); }
  Id under(Id state, Id above);
  // After an exit with no more pops has uncovered the state.
  Id landing(Id state, Id exit);
  // The ways out of the situation's lower state. Valid until the next call.
  std::span<const Way> ways(Id situation);

  Exit exit(Id id) const { return exits_[id]; }
  Id popped(Id id) const { return exits_[id].popped; }
  Id state_of(Id situation) const { return situations_[situation].state; }
  // Situations are numbered from zero, in the order in which they come up.
  size_t size() const { return situations_.size(); }
  // The terminals that the row's guard keeps from being read, even after ignored text.
  std::vector<Id> barred(Id row);
  size_t bytes() const { return 160 * situations_.size() + 32 * links_ + sets_.bytes(); }

 private:
  using SetId = IdSets::SetId;
  // Terminals, each with the set of guards that it can leave. Sorted.
  using Outcomes = std::vector<std::pair<Id, SetId>>;

  struct Link {
    Id situation;
    bool is_under;  // If not, it has the same state, and so takes each exit as it is.
    Cost cost;
  };
  struct Situation {
    Id state, outlook;
    std::vector<Way> ways{};
    std::vector<Link> links{};  // Those that go on from its exits.
  };

  const Outcomes& outcomes(Id row);
  bool is_harmless(Id guard);
  SetId simplified(SetId guards);
  Id outlook_of(Id row);
  Id outlook_id(const Outcomes& exceptions);
  Id after_reduction(Id outlook, const LrTable::Reduction& reduction);
  bool is_as_good(const Way& way, const Way& other);
  SetId guards_after(Id outlook, Id terminal) const;
  Id exit_id(const Exit& exit);
  Id with_outlook(Id outlook, Id state);
  void open(Id situation);
  void link(Id from, const Link& link);
  void follow(const Way& way, const Link& link);
  void add(Id situation, const Way& way);

  const LrTable& table_;
  Budget& budget_;
  Budget unlimited_{INT64_MAX};  // Only `ways` may stop for work, where it can be taken up again.
  IdSets sets_{unlimited_};
  std::vector<Cost> part_costs_, terminal_costs_;
  std::vector<Outcomes> outcomes_;  // By row.
  std::vector<SetId> usual_;        // By terminal. An outlook lists only where it differs.
  std::vector<Outcomes> outlooks_;
  std::vector<Id> row_outlooks_;
  std::vector<Exit> exits_;
  std::vector<Situation> situations_;
  std::vector<Id> unopened_;
  std::vector<std::pair<Way, Link>> pending_;
  std::vector<std::tuple<Cost, Id, Id>> news_;  // A heap, of ways with their situations.
  FlatMap<Key<1>, bool> harmless_;
  FlatMap<Digest, Id> outlook_ids_;
  FlatMap<Key<2>, Id> tops_, unders_, landings_;
  FlatMap<Key<2>, bool> wider_;
  FlatMap<Key<3>, Id> exit_ids_, reduced_;
  size_t links_ = 0, work_ = 0;
};

}  // namespace maskwright
