// The stacks of a program, shared and interned, and what each of them can start with.
//
// A "rest" is all that remains to be matched: a frame on top of another rest, or a union of such.
// Rests never change, and equal ones have one id, so whatever is cached under an id covers every
// frame that a token can reach. Calls of one node at one place share a frame, which keeps
// ambiguity polynomial, and a call in last place pushes none, which keeps right recursion flat.
// Every rest can be completed.
#pragma once

#include "parser/program.hpp"

namespace maskwright {

using RestId = Id;

// The ways on from a rest, each with the rest that follows it.
struct Expansion {
  struct Lexeme {
    Id terminal;
    StateId start;
    RestId next;
  };
  struct Literal {
    std::string_view text;
    RestId next;
  };
  struct Tokens {
    const TokenSet* set;
    RestId next;
  };

  std::span<const Lexeme> lexemes;
  std::span<const Literal> literals;  // Sorted and distinct.
  std::span<const Tokens> tokens;
  ByteSet first;  // At least the bytes that the lexemes and the literals start with.
  bool accepting = false;
  bool risky = false;  // Some way on may be `risky`.
};

class Parser {
 public:
  static constexpr RestId kDone = 0;

  Parser(const Program& program, Lexer& lexer, Budget& budget);

  RestId start() { return frame({.node = program_.root, .stage = kCall}); }
  RestId unite(std::span<const RestId> rests);

  const Expansion& expand(RestId id) {
    return rests_[id].expansion ? *rests_[id].expansion : first_expand(id);
  }
  Cost cost(RestId rest);
  // Whether the rest starts just after an item that is yet to be checked for being a repeat.
  bool ends_item(RestId rest) const { return rests_[rest].ends_item; }
  // Inside an item of a tight array: how many containers are open in the outermost such item.
  uint32_t item_depth(RestId rest) const { return std::max(rests_[rest].nesting, 1u) - 1; }
  // Whether the rest is inside such an item, and may be unable to make it a new one.
  bool is_cramped(RestId rest) { return item_depth(rest) > 0 && !has_room(rest); }
  // Whether what comes just before the rest may be the last chance for an item to differ.
  bool decides_item(RestId rest) { return ends_item(rest) || is_cramped(rest); }
  // Whether the lexeme is a whole item, and surely new once no earlier one starts with its text.
  bool is_integer_item(Id terminal, RestId next) const {
    const Node& node = program_.nodes[program_.terminals[terminal].node];
    return ends_item(next) && item_depth(next) == 0 && node.kind == Node::kNumber &&
           program_.numbers[node.detail].form() == NumberRule::kInteger;
  }
  // Whether it depends on the containers' earlier entries if a lexeme can be completed.
  bool risky(Id terminal, RestId next) {
    return program_.terminals[terminal].scarce || decides_item(next);
  }

  size_t bytes() const;

 private:
  enum Stage : uint32_t { kCall, kParts, kOpened, kEntry, kColon, kValue, kAfterEntry };

  struct Frame {
    Id node = kNone;
    Stage stage = kCall;
    uint32_t index = 0;  // The next part of a series, a repeat's count, or an object's key.
    Id progress = 0;
    RestId back = kDone;
  };
  struct Rest {
    Frame frame;
    bool ends_item = false;
    std::optional<bool> has_room{};
    uint32_t nesting = 0;               // The open containers, from the outermost tight array in.
    Cost cost = 0;                      // Zero until it is known, as it mostly stays.
    std::span<const RestId> members{};  // If it is a union. None of them is.
    const Expansion* expansion = nullptr;
  };
  using Link = std::pair<Id, RestId>;  // A node's rank, a terminal or a literal, and what follows.

  RestId frame(const Frame& frame);
  RestId series_after(Id node, uint32_t parts, RestId back);
  RestId repeat_after(Id node, uint32_t count, RestId back);
  Id progress_id(const Progress& progress);
  Cost frame_cost(const Frame& frame);

  // In room.cpp.
  bool has_room(RestId id);
  bool is_endless(const Frame& frame) const;
  bool is_plenty(const Expansion::Lexeme& lexeme);

  // In expansion.cpp.
  const Expansion& first_expand(RestId id);
  void resume(RestId id);
  void run(const Frame& frame);
  void run_object(const Frame& frame);
  void run_array(const Frame& frame);
  void call(Id node, RestId back);
  void call_or_skip(Id node, RestId back);
  void offer(Id terminal, RestId back);
  void predict(Id node, RestId back);
  template <class Visit>
  void for_each_merged(std::vector<Link>& links, Visit visit);
  const Expansion* finish_expansion();

  const Program& program_;
  Lexer& lexer_;
  Budget& budget_;
  Arena arena_;
  std::vector<Rest> rests_;
  FlatMap<Key<5>, RestId> frames_;
  FlatMap<Digest, Id> unions_, progress_ids_;
  std::vector<Progress> progresses_;
  std::map<Id, ArrayRule::Memo> array_memos_;
  std::vector<StateId> starts_;   // By node.
  FlatMap<Key<1>, bool> plenty_;  // By node.
  size_t loose_bytes_ = 0;

  // The expansion under way.
  FlatMap<Key<1>, bool> resumed_;
  std::vector<RestId> waiting_, group_, members_;
  std::vector<std::tuple<uint32_t, Id, RestId>> calls_;  // A heap, by rank.
  std::vector<Link> lexemes_, literals_, tokens_;
  std::vector<uint32_t> keys_;
  bool accepting_ = false;
};

}  // namespace maskwright
