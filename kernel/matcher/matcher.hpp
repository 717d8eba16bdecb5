// One sequence's position in a constraint: see `Matcher` in backends/interface.py.
//
// The configurations after every token are kept, so a rollback only forgets the newest of them.
#pragma once

#include "matcher/search.hpp"
#include "matcher/step_lock.hpp"

namespace maskwright {

class Matcher {
 public:
  enum Failure : uint8_t { kNoFailure, kOutOfWork, kBarredByStop, kNoToken, kOutOfMemory };

  Matcher(std::shared_ptr<Constraint> constraint, std::vector<Token> stops);

  const Vocabulary& vocabulary() const { return constraint_->vocabulary(); }

  // `row` has at least the vocabulary's words.
  void fill(std::span<Word> row);
  bool accept(int64_t token);
  size_t validate(std::span<const int64_t> tokens);
  void rollback(size_t count);
  // Fills one row now and one after each draft, up to the first that is rejected or stops.
  // Returns how many it took, and ends as it started.
  size_t fill_drafts(std::span<const int64_t> drafts, std::span<Word> rows, size_t words);

  size_t size() const { return steps_.size() - 1; }
  bool is_accepting();
  bool is_finished() const { return steps_.back().stopped; }
  Failure failure();
  // With kBarredByStop: the stop token that is the only way on.
  Token barring_token() const { return barring_token_; }

  // In lookahead.cpp.
  std::string forced_bytes();
  // A token that the constraint names, if nothing else can come.
  std::optional<Token> forced_token();
  // Whether a token that starts at `start` in `forced` can reach past its end.
  bool can_overrun(std::string_view forced, size_t start);
  std::optional<std::vector<Piece>> completion();
  // The same, for when that text cannot be spelled.
  std::optional<std::vector<Token>> completion_in_tokens();
  std::span<const Token> stops() const { return stops_; }

  // In closing.cpp, for finishing within a token budget.
  // At least the fewest tokens that spell `completion`, now and after any `ahead` more tokens,
  // without a search. kNever where that cannot be promised. It takes no trouble to get further
  // below `room`.
  Cost closing_bound(size_t room, uint32_t ahead = 0);
  // A closer one for after any one token of the row, or the first such bound above `room`.
  Cost closing_bound_after(std::span<const Word> row, size_t room);
  // Equal for equal states. Without `counts`, lengths and the entries used so far are left out.
  uint64_t state_key(bool counts) const;
  // The failure as far as it is known, without filling a row to find out.
  Failure known_failure() const { return failure_; }

  bool busy = false;     // It is in use without the GIL. Read and written with the GIL only.
  Pace* pace = nullptr;  // Set by the caller, for the length of a call.

 private:
  friend class Probe;  // In draft/probe.hpp.

  struct Step {
    size_t first_config;
    uint32_t output_size;
    Token token;
    bool stopped = false;
    uint64_t entries = 0;  // See `entries_after`.
  };

  std::span<const Config> configs() const {
    return std::span(configs_).subspan(steps_.back().first_config);
  }
  StepLock lock_step(bool gives_way = false) const {
    return StepLock(*cache_, constraint_->limits().step_work, pace, gives_way);
  }
  // Runs a task whose lock gives way, again in a cache of its own if it has to.
  template <class Task>
  auto giving_way(Task task) {
    while (true) {
      try {
        return task();
      } catch (const Crowded&) {
        move_to(constraint_->own_cache());
      }
    }
  }
  bool is_stop(Token token) const { return std::ranges::find(stops_, token) != stops_.end(); }
  bool is_open() const { return failure_ == kNoFailure && !is_finished(); }
  void start(std::shared_ptr<ConstraintCache> cache);
  std::span<const Config> take(Token token);
  bool advance(Token token);
  uint64_t entries_after(Token token, std::span<const Config> next);
  bool fill_text(std::span<Word> row);
  void renew_cache();
  void move_to(std::shared_ptr<ConstraintCache> cache);

  std::shared_ptr<Constraint> constraint_;
  std::shared_ptr<ConstraintCache> cache_;
  size_t cache_limit_;
  std::vector<Token> stops_;
  bool may_lack_tokens_;   // Whether a mask can be empty though the output can be completed.
  bool may_lack_closing_;  // Whether a completion can lack tokens, or need a stop token.
  Configs configs_, taken_;
  std::vector<Step> steps_;
  Output output_;
  Failure failure_ = kNoFailure;
  Token barring_token_ = 0;
};

}  // namespace maskwright
