#include "masks/run.hpp"

namespace maskwright {
namespace {

constexpr size_t kMostStatesPerLevel = 48;
// In steps of the budget. Looking for a run must cost less than the walk that it may save.
constexpr int64_t kMostWork = 40'000;
// Few tokens are longer than this.
constexpr uint32_t kLongEnough = 16;

class RunFinder {
 public:
  RunFinder(StateId start, Window window, uint32_t longest, const Vocabulary& vocabulary,
            Lexer& lexer, Budget& budget)
      : start_(start),
        window_(window),
        longest_(longest),
        vocabulary_(vocabulary),
        lexer_(lexer),
        budget_(budget),
        give_up_at_(budget.left() - kMostWork) {}

  // The run that leaves the fewest tokens to walk, of those that three heuristics find.
  Run best() {
    ByteSet possible;
    for (const CharGroup& group : lexer_.groups(start_)) possible |= group.bytes;
    fewest_ = vocabulary_.weight(possible);
    if (fewest_ < vocabulary_.size() / 64) return best_;
    narrow_down(possible);
    if (fewest_ <= vocabulary_.size() / 32) return best_;
    if (!is_too_costly()) {
      const ByteSet main = main_class(possible);
      consider(follow(main), vocabulary_.weight(possible - main));
    }
    if (window_.open()) consider_loop();
    return best_;
  }

 private:
  // Keeps the run if it is the best so far. About `outside` tokens have a character that it lacks.
  void consider(const Run& run, uint64_t outside) {
    const uint64_t walked = outside + (is_whole(run) ? 0 : vocabulary_.longer_than(run.length));
    if (run.length > 0 && walked < fewest_) best_ = run, fewest_ = walked;
  }
  bool is_too_costly() const { return budget_.left() < give_up_at_; }
  bool is_whole(const Run& run) const { return run.ends_there || run.length == longest_; }

  // Starts from every character that can come, and gives up the rarest of those that cut the run
  // short, for as long as that may leave fewer tokens to walk.
  void narrow_down(ByteSet bytes) {
    for (uint64_t given_up = 0;; given_up += blocker_.weight, bytes = bytes - blocker_.bytes) {
      const Run run = follow(bytes);
      consider(run, given_up);
      if (is_whole(run) || is_too_costly() ||
          blocker_.weight >= fewest_ - std::min(fewest_, given_up))
        return;
    }
  }

  // The characters that all take the same path. For `.{0,5}, x` that is everything but the comma,
  // and its run ends after five, so only the tokens with a comma are left.
  ByteSet main_class(ByteSet bytes) {
    StateId state = start_;
    for (uint32_t level = 0; level < 2 * kLongEnough; ++level) {
      const auto groups = lexer_.groups(state);
      const uint64_t half = vocabulary_.weight(bytes) / 2;
      budget_.spend(8 * groups.size());
      const auto main = std::ranges::find_if(groups, [&](const CharGroup& group) {
        return vocabulary_.weight(group.bytes & bytes) > half;
      });
      if (main == groups.end()) break;
      bytes = bytes & main->bytes;
      if (std::exchange(state, main->target) == main->target) break;
    }
    return bytes;
  }

  // `.*a.{20}` has a million states, but its first `.*` takes every token without a line end.
  void consider_loop() {
    const auto loop = lexer_.leading_loop(start_);
    if (!loop) return;
    const auto [bytes, slack] = *loop;
    const ByteSet others = ByteSet::all() - ByteSet::range(0x80, 0xBF) - bytes;
    const bool may_end = lexer_[start_].syntax == Lexer::kText;
    consider({bytes, longest_, false, may_end, others, slack}, vocabulary_.weight(others));
  }

  // Characters of the class, without which a state would not be reached, or not be an obstacle.
  struct Blocker {
    ByteSet bytes;
    uint64_t weight = UINT64_MAX;
  };
  struct Reached {
    StateId state;
    Blocker way;
  };

  Blocker rarer(const Blocker& known, const ByteSet& bytes) const {
    const uint64_t weight = vocabulary_.weight(bytes) + 1;
    return weight < known.weight ? Blocker{bytes, weight} : known;
  }

  // Goes through the states that the class leads to, one character at a time.
  Run follow(const ByteSet& bytes) {
    Run run{.bytes = bytes, .others = {}};
    bool exact_levels = true;
    blocker_ = {};
    seen_.clear();
    if (window_.open()) seen_.insert({start_}, true);
    for (level_.assign(1, {start_, {}}); !level_.empty(); ++run.length) {
      const Window left = window_.after(run.length);
      bool any = false, stuck = false;
      next_.clear();
      for (const auto& [state, way] : level_) {
        if (left.open() && takes_all(state, run)) {
          exact_levels = false;
          continue;
        }
        run.slack = std::max(run.slack, lexer_.enough(state, left.least));
        run.may_end |= lexer_[state].accepting;
        run.others |= lexer_.next_bytes(state);
        any |= left.most > 0 && lexer_.next_bytes(state).meets(bytes);
        const ByteSet refused = bytes - step({state, way}, run, exact_levels);
        if (!refused.empty() && !std::exchange(stuck, true)) blocker_ = rarer(way, refused);
      }
      run.ends_there = exact_levels && !any;
      if (stuck || run.length == longest_) break;
      if (is_too_costly() && next_.size() > 2) break;
      if (next_.size() > kMostStatesPerLevel) {
        blocker_ = std::ranges::min(next_, {}, [](const Reached& r) { return r.way.weight; }).way;
        break;
      }
      level_.swap(next_);
    }
    if (level_.empty()) run.length = longest_;
    run.others = run.others - bytes;
    return run;
  }

  // Notes where the class leads from the state, and returns the part of it that can always come.
  ByteSet step(const Reached& from, const Run& run, bool& exact_levels) {
    ByteSet taken, barred;
    for (const auto& [bytes, target] : lexer_.groups(from.state)) {
      budget_.spend(4);
      if (!bytes.meets(run.bytes)) continue;
      const bool fits = lexer_.fits(target, window_, run.length + 1);
      (fits ? taken : barred) |= bytes;
      if (!fits || std::ranges::find(next_, target, &Reached::state) != next_.end()) continue;
      // Without bounds, a state has nothing new to show the second time.
      if (window_.after(run.length + 1).open() && !seen_.insert({target}, true)) {
        exact_levels = false;
      } else {
        const bool matters = run.length < kLongEnough && !run.bytes.within(bytes);
        next_.push_back({target, matters ? rarer(from.way, bytes & run.bytes) : from.way});
      }
    }
    return taken - barred;
  }

  // An unanchored search, for one, takes any text, through more states than are worth visiting.
  bool takes_all(StateId state, Run& run) {
    const Cost universal_suffix = lexer_.universal_suffix(state);
    if (universal_suffix == kNever) return false;
    run.slack = std::max(run.slack, universal_suffix);
    run.may_end |= lexer_[state].syntax == Lexer::kText;
    run.others |= lexer_.next_bytes(state) | ByteSet("\"");
    return true;
  }

  const StateId start_;
  const Window window_;
  const uint32_t longest_;
  const Vocabulary& vocabulary_;
  Lexer& lexer_;
  Budget& budget_;
  const int64_t give_up_at_;
  std::vector<Reached> level_, next_;
  FlatMap<Key<1>, bool> seen_;
  Blocker blocker_;  // Of the last run.
  Run best_;
  uint64_t fewest_ = 0;  // About how many tokens `best_` leaves to walk.
};

}  // namespace

Run find_run(StateId state, Window window, uint32_t longest, const Vocabulary& vocabulary,
             Lexer& lexer, Budget& budget) {
  Run run = RunFinder(state, {window.least}, longest, vocabulary, lexer, budget).best();
  if (run.length == 0 || !window.bounded() || plus(run.length, run.slack) <= window.most)
    return run;
  if (plus(run.slack, kLongEnough) > window.most) {
    return RunFinder(state, window, longest, vocabulary, lexer, budget).best();
  }
  run.length = window.most - static_cast<uint32_t>(run.slack);
  run.ends_there = run.slack == 0;
  return run;
}

std::shared_ptr<const Bitmap> tokens_in_class(const Trie::Node& node, const ByteSet& bytes,
                                              uint32_t longest, VocabularyCache& vocabulary_cache) {
  const Vocabulary& vocabulary = vocabulary_cache.vocabulary();
  const Digest key = Digest{}.with("class").with(vocabulary.trie().id(node)).with(bytes);
  const auto all = vocabulary_cache.get<Bitmap>(key, [&] {
    if (&node == &vocabulary.trie().root()) return vocabulary.tokens_made_of(bytes, bytes);
    Bitmap tokens = vocabulary.tokens_made_of(ByteSet::range(node.byte, node.byte), bytes);
    for (const Token token : vocabulary.trie().own(node)) clear_bit(tokens, token);
    return tokens;
  });
  if (longest >= node.longest) return all;
  return vocabulary_cache.get<Bitmap>(key.with(longest), [&] {
    Bitmap tokens = *all;
    vocabulary.remove_longer(longest, tokens);
    return tokens;
  });
}

}  // namespace maskwright
