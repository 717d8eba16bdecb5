// Runs a lazily built automaton on all tokens at once, a block at a time (tokens/blocks.hpp).
//
// A sweep keeps the block's tokens that are in one state as one set, and reads column after column.
// Where a state treats the column's characters alike, the whole set takes one step. Otherwise it is
// split, and the parts that lead to the same state join again.
#pragma once

#include "lexer/lexer.hpp"
#include "masks/alphabet.hpp"
#include "masks/pins.hpp"

namespace maskwright {

// The union of these two.
struct TokenUnion {
  std::shared_ptr<const Bitmap> bitmap;
  std::vector<Token> tokens;
};

class SweptAutomaton {
 public:
  virtual ~SweptAutomaton() = default;
  size_t bytes() const;

 protected:
  // The ASCII characters that a state cannot tell apart.
  struct Classes {
    std::array<uint8_t, kFirstWide> of;
    std::array<uint8_t, kFirstWide> low, high;  // The character's range, up to and without `high`.
    std::span<const AsciiSet> members;
    std::span<const uint8_t> examples;
  };
  struct State {
    uint32_t slack = 0;  // The characters that it takes to finish: see `Sweep::reach`.
    bool is_marked = false, is_in_string = false;
    // `open` sets these.
    const Classes* classes = nullptr;
    const Strays* strays = nullptr;  // All other tokens surely stay alive, if they have no more
    uint32_t most = 0;               // characters to come than this.
    State** next = nullptr;          // By class, then by wide symbol. Null if it is not yet known.
    uint32_t slot = 0;               // Where its set was last put.
  };
  // Tokens that are in a marked state after this many characters.
  struct Mark {
    Lanes tokens;
    const Block* block;
    uint32_t position;
  };
  struct Sweep {
    TokenUnion taken;
    std::span<const Mark> marks;  // Valid until the thread's next sweep.
    Cost reach;  // At least the characters so far and the slack, in any state on the way.
  };
  enum Wanted { kMarksOfTaken, kMarksOfRefused };

  SweptAutomaton(std::shared_ptr<const Alphabet> alphabet, Wanted wanted, VocabularyCache& cache,
                 Budget& budget)
      : cache_(cache), budget_(budget), alphabet_(std::move(alphabet)), wanted_(wanted) {}

  // For the tier's tokens that go on after `prefix`, which is ASCII and has led to `start`.
  Sweep sweep(State& start, Tier tier, std::string_view prefix = {});

  // The state after one character, or `dead_`.
  virtual State* first_step(const State& from, Char c) = 0;
  // Is called before the first step from a state. It may call `add_loop`, and returns `classes_of`.
  virtual const Classes* open(State& state) = 0;
  // The coarsest classes that respect all of these.
  const Classes* classes_of(std::span<const ByteClasses* const> all, const ByteSet& singles = {});
  void add_loop(State& state, const Lexer::Loop& loop);

  VocabularyCache& cache_;
  Budget& budget_;
  Arena arena_;
  State dead_;

 private:
  struct Live {
    Lanes tokens;
    State* state;
  };
  struct Scratch;

  Cost run(Id block, State& start, uint32_t position, Lanes& taken, Scratch& scratch);
  void open_state(State& state);
  State* step_all(State& from, const Column& column);
  template <class Arrive>
  [[gnu::always_inline]] inline void split(State& from, const Column& column, const Lanes& all,
                                           bool are_few, Arrive arrive);
  [[gnu::always_inline]] inline State& step(State& from, Symbol symbol);
  static State*& slot(State& from, Symbol symbol) {
    const Classes& classes = *from.classes;
    return from.next[symbol < kFirstWide ? classes.of[symbol]
                                         : classes.members.size() + symbol - kFirstWide];
  }
  State& unknown_step(State& from, Symbol symbol);
  State* first_wide_step(const State& from, Symbol symbol);
  TokenUnion by_ids(std::span<const Lanes* const> sets);

  const std::shared_ptr<const Alphabet> alphabet_;
  const Wanted wanted_;
  Pins pins_;
  FlatMap<Digest, const Classes*> classes_;
  FlatMap<Digest, const Strays*> strays_;
  FlatMap<Key<3>, State*> rare_steps_;
  // By block and the state after one character: tokens that are known to be taken from there.
  struct Known {
    Lanes tokens;
    Cost reach;
  };
  FlatMap<Key<3>, Known*> known_;
  size_t costly_blocks_ = 0;
};

}  // namespace maskwright
