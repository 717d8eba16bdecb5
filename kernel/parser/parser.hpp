// The parser's graph-structured stack (GSS), as in GLL and GLR parsers.
//
// A stack is everything that remains to be matched. It is a frame on top of another stack, or the
// union of several stacks. Stacks are immutable and interned: equal ones have one id, so a result
// cached under an id holds wherever that id comes up. Calls of one node at one position share a
// frame, which keeps ambiguity polynomial. A tail call pushes no frame, which keeps right recursion
// flat. Every stack can be completed.
#pragma once

#include "base/chunked_vector.hpp"
#include "parser/lr_steps.hpp"

namespace maskwright {

// What can come first on a stack (its FIRST set), each with the stack that remains after it.
struct Expansion {
  struct Lexeme {
    TerminalId terminal;
    StateId start;
    StackId next;
  };
  struct Literal {
    std::string_view text;
    StackId next;  // Pass it through `Parser::after` to go on from it.
    // For a declared key whose frame is yet to be made: its number. `next` is then the stack that
    // offers it. An object offers many keys at each step, and the output takes only one.
    uint32_t key = kNone;
  };
  struct Tokens {
    const TokenSet* set;
    StackId next;
  };

  std::span<const Lexeme> lexemes;
  std::span<const Literal> literals;  // Sorted and distinct.
  std::span<const Tokens> tokens;
  // The guards with which LR states that stand on nothing hand over to the state below them.
  std::span<const Id> returns;
  ByteSet first;  // At least the bytes that the lexemes and the literals start with.
  bool accepting = false;
};

class Parser {
 public:
  static constexpr StackId kEmptyStack{0};

  // Where a frame stands in its node. The stages from kOpened on are inside an object or array.
  enum Stage : uint32_t { kCall, kParts, kGuard, kOpened, kEntry, kColon, kValue, kAfterEntry };

  struct Frame {
    NodeId node = kNone;
    Stage stage = kCall;
    uint32_t index = 0;  // A series' next part, a repeat's count, a key, an LR state or a guard.
    Id progress = 0;
    StackId below = kEmptyStack;

    bool operator==(const Frame&) const = default;
  };

  // With a `horizon`, the stacks are good for only that many more bytes. In return, a repeat's
  // counts that are farther than that from its upper bound all have one frame.
  Parser(const Program& program, Lexer& lexer, LrSteps& lr, Budget& budget,
         uint32_t horizon = kUnbounded);

  StackId start() { return frame({.node = program_.root, .stage = kCall}); }
  StackId frame(const Frame& frame);
  // The count that stands for this one in a frame of the repeat, which has these bounds.
  static uint32_t canonical_count(uint32_t count, Window bounds, uint32_t horizon) {
    const bool is_far = !bounds.bounded() || bounds.most - count > horizon;
    return is_far ? std::min(count, bounds.least) : count;
  }
  StackId unite(std::span<const StackId> stacks) {
    return stacks.size() == 1 ? stacks[0] : unite_several(stacks);
  }
  // The LR states with the guard on top, which may be kNone. See lr.cpp.
  StackId guarded(Id guard, StackId states) {
    return guard == kNone ? states : frame({lr_.guard(guard).node, kGuard, guard, 0, states});
  }

  const Expansion& expand(StackId id) {
    return stacks_[id].expansion ? *stacks_[id].expansion : first_expand(id);
  }
  // Once the expansions with many keys take much memory, forgets them all. They are made again on
  // demand. Call it only between steps: it invalidates references to expansions.
  void forget_long_key_lists();
  // At least the texts of `expand(id)` that start with one of the bytes. Most places inside a token
  // have only a few bytes after them, and this makes no frames for the rest of the grammar.
  const Expansion& expand(StackId id, const ByteSet& wanted);
  // The same as `expand(id).accepting`, and mostly quicker.
  bool is_accepting(StackId id);
  // The stack that remains after the literal.
  StackId after(const Expansion::Literal& literal) {
    return literal.key == kNone ? literal.next : after_key(literal.next, literal.key);
  }
  Cost cost(StackId stack);
  // The same for the dearest of the stacks that its unions hold.
  Cost dearest_cost(StackId stack) { return plus(cost(stack), stacks_[stack].spread); }
  // The cost of `after(literal)`.
  Cost cost_after(const Expansion::Literal& literal);

  // Ids count up from zero, and a stack refers only to stacks with lower ids.
  size_t size() const { return stacks_.size(); }
  // Empty unless the stack is a union. No member is a union.
  std::span<const StackId> members(StackId id) const { return stacks_[id].members; }
  // For a stack that is neither a union nor empty.
  const Frame& top(StackId id) const { return stacks_[id].frame; }
  // How many JSON containers the stack has open. For a union, the most that a member has.
  uint32_t depth(StackId id) const { return stacks_[id].depth; }
  const Progress& progress(const Frame& frame) const { return progresses_[frame.progress]; }

  size_t bytes() const;

 private:
  struct Stack {
    Frame frame;
    // The first few frames that stand on a stack are a linked list, which ends in kEmptyStack.
    StackId first_above{}, next_beside{};
    uint16_t partial_work = 0;  // What its partial expansions have cost so far.
    std::optional<bool> accepting{};
    Cost cost = 0;                       // One more than `cost()`, or zero until that is asked for.
    uint32_t depth = 0, spread = 0;      // See `dearest_cost`.
    std::span<const StackId> members{};  // If it is a union. None of them is.
    const Expansion* expansion = nullptr;
  };
  using Link = std::pair<Id, StackId>;  // A terminal, literal or token set, and what follows it.

  StackId unite_several(std::span<const StackId> stacks);
  StackId unite(std::span<const StackId> stacks, uint32_t depth);
  bool merge_tops(uint32_t depth);
  StackId series_after(NodeId node, uint32_t parts, StackId below);
  StackId repeat_after(NodeId node, uint32_t count, StackId below);
  StackId after_key(StackId entry, uint32_t key);
  Id progress_id(const Progress& progress);
  Cost frame_cost(const Frame& frame);

  // In expansion.cpp.
  const Expansion& first_expand(StackId id) {
    return *(stacks_[id].expansion = expand_anew(id, nullptr));
  }
  const Expansion* expand_anew(StackId id, const ByteSet* wanted);
  bool is_wanted(NodeId node) const { return !wanted_ || program_.firsts[node].meets(*wanted_); }
  void run_and_predict();
  void resume(StackId id);
  void run(const Frame& frame);
  void run_object(const Frame& frame);
  void run_members(const Frame& frame);
  void run_array(const Frame& frame);
  void call(NodeId node, StackId below);
  void call_or_skip(NodeId node, StackId below);
  void offer(TerminalId terminal, StackId below);
  void predict(NodeId node, StackId below);
  template <class Visit>
  void for_each_merged(std::vector<Link>& links, Visit visit);
  std::span<const Expansion::Literal> finish_literals();
  void sort_offered_keys(const ObjectRule& rule);
  const Expansion* finish_expansion();
  StateId start_of(NodeId node);
  StateId start_before(const Terminal& role, StackId next);

  // In lr.cpp.
  bool is_state(StackId id, NodeId node) const {
    return top(id).node == node && top(id).stage == kParts;
  }
  void run_lr(Id guard, StackId states);
  void reduce_while_alone(LrSteps::Guard& pending, StackId& stack);
  void act(const LrSteps::Guard& guard, Id state, StackId below);
  Cost lr_cost(const Frame& frame);

  const Program& program_;
  Lexer& lexer_;
  LrSteps& lr_;
  Budget& budget_;
  Arena arena_;
  // An object of n keys lists up to n of them after each entry. Kept for good, those lists would
  // take memory quadratic in the output, so the long ones have an arena of their own.
  Arena key_lists_;
  std::vector<StackId> with_key_list_;
  const uint32_t horizon_;
  ChunkedVector<Stack> stacks_;
  FlatMap<Key<5>, StackId> frames_;  // Those that are in no list.
  FlatMap<Digest, StackId> unions_;
  FlatMap<Digest, Id> progress_ids_;
  std::vector<Progress> progresses_;
  std::map<Id, ArrayRule::Memo> array_memos_;
  std::vector<StateId> starts_;     // By node.
  FlatMap<Key<2>, Cost> lr_costs_;  // By exit and stack.
  FlatMap<Key<4>, Key<3>> chain_ends_;
  std::vector<Key<4>> chain_;
  std::vector<StackId> without_cost_;
  size_t loose_bytes_ = 0;
  size_t most_stacks_ = 0;  // For this and the next two, see `merge_tops`.
  bool merges_deeply_ = true, has_counts_ = false;

  // The expansion under way.
  const ByteSet* wanted_ = nullptr;  // The first bytes that it is limited to, if it is.
  FlatMap<Key<1>, bool> resumed_;
  std::vector<StackId> waiting_, group_, members_;
  std::vector<std::tuple<uint32_t, NodeId, StackId>> calls_;  // A heap, by rank.
  std::vector<Link> lexemes_, literals_, tokens_;
  std::vector<std::pair<LrSteps::Guard, StackId>> feeds_;
  FlatMap<Key<5>, bool> fed_;
  std::vector<Id> returns_;
  std::vector<uint32_t> keys_;
  // The first object that offers declared keys, and those keys. They are not in `literals_`.
  StackId offering_ = kNone;
  std::vector<uint32_t> offered_;
  std::vector<uint8_t> is_offered_;
  bool accepting_ = false;
};

}  // namespace maskwright
