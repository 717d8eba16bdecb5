#include "masks/run.hpp"

namespace maskwright {
namespace {

constexpr size_t kMostStatesPerLevel = 48;
// Few tokens are longer than this.
constexpr uint32_t kLongEnough = 16;

class RunFinder {
 public:
  RunFinder(StateId start, Window window, bool unending, uint32_t longest,
            const Vocabulary& vocabulary, Lexer& lexer, Budget& budget)
      : start_(start),
        window_(window),
        unending_(unending),
        longest_(longest),
        vocabulary_(vocabulary),
        lexer_(lexer),
        budget_(budget) {}

  // Starts from every character that can come, and gives up the rarest of those that cut the run
  // short, for as long as that may leave fewer tokens to walk.
  Run best() {
    ByteSet bytes;
    for (const CharGroup& group : lexer_.groups(start_)) bytes |= group.bytes;
    Run best;
    uint64_t fewest = vocabulary_.weight(bytes);
    if (fewest < vocabulary_.size() / 8) return best;
    for (uint64_t given_up = 0;; given_up += blocker_.weight, bytes = bytes - blocker_.bytes) {
      const Run run = follow(bytes);
      const bool whole = run.ends_there || run.length == longest_;
      const uint64_t walked = given_up + (whole ? 0 : vocabulary_.longer_than(run.length));
      if (run.length > 0 && walked < fewest) best = run, fewest = walked;
      if (whole || blocker_.weight >= fewest - std::min(fewest, given_up)) return best;
    }
  }

 private:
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
        run.slack = std::max(run.slack,
                             unending_ ? lexer_.stretch(state) : lexer_.length(state, left.least));
        run.may_end |= lexer_[state].accepting;
        run.others |= lexer_.next_bytes(state);
        any |= left.most > 0 && lexer_.next_bytes(state).meets(bytes);
        const ByteSet refused = bytes - step({state, way}, run, exact_levels);
        if (!refused.empty() && !std::exchange(stuck, true)) blocker_ = rarer(way, refused);
      }
      run.ends_there = exact_levels && !any;
      if (stuck || run.length == longest_) break;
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
  const bool unending_;
  const uint32_t longest_;
  const Vocabulary& vocabulary_;
  Lexer& lexer_;
  Budget& budget_;
  std::vector<Reached> level_, next_;
  FlatMap<Key<1>, bool> seen_;
  Blocker blocker_;  // Of the last run.
};

void collect(const Trie::Node& node, const ByteSet& bytes, const Vocabulary& vocabulary,
             Bitmap& tokens) {
  const Trie& trie = vocabulary.trie();
  for (const Trie::Node& child : trie.children(node)) {
    if (!bytes.has(child.byte) && !is_continuation(child.byte)) continue;
    const bool whole = trie.below(child).within(bytes);
    for (const Token token : whole ? trie.all(child) : trie.own(child)) {
      if (vocabulary.form(token) != Utf8::kBroken) set_bit(tokens, token);
    }
    if (!whole) collect(child, bytes, vocabulary, tokens);
  }
}

}  // namespace

Run find_run(StateId state, Window window, bool unending, uint32_t longest,
             const Vocabulary& vocabulary, Lexer& lexer, Budget& budget) {
  Run run = RunFinder(state, {window.least}, unending, longest, vocabulary, lexer, budget).best();
  if (run.length == 0 || !window.bounded() || plus(run.length, run.slack) <= window.most)
    return run;
  if (plus(run.slack, kLongEnough) > window.most) {
    return RunFinder(state, window, unending, longest, vocabulary, lexer, budget).best();
  }
  run.length = window.most - static_cast<uint32_t>(run.slack);
  run.ends_there = run.slack == 0;
  return run;
}

std::shared_ptr<const Bitmap> tokens_in_class(const Trie::Node& node, const ByteSet& bytes,
                                              uint32_t longest, VocabularyCache& vocabulary_cache) {
  const Vocabulary& vocabulary = vocabulary_cache.vocabulary();
  Digest key = Digest{}.with("class").with(vocabulary.trie().id(node));
  for (const uint64_t word : bytes.words()) key = key.with(word);
  const auto all = vocabulary_cache.get<Bitmap>(key, [&] {
    Bitmap tokens(vocabulary.words());
    collect(node, bytes, vocabulary, tokens);
    return tokens;
  });
  if (longest >= node.longest) return all;

  const auto short_ones = vocabulary_cache.get<Bitmap>(Digest{}.with("short").with(longest), [&] {
    Bitmap tokens(vocabulary.words());
    for (Token token = 0; token < vocabulary.size(); ++token) {
      tokens[token >> 5] |= Word{vocabulary.characters(token) <= longest} << (token & 31);
    }
    return tokens;
  });
  return vocabulary_cache.get<Bitmap>(key.with(longest), [&] {
    Bitmap tokens = *all;
    for (size_t i = 0; i < tokens.size(); ++i) tokens[i] &= (*short_ones)[i];
    return tokens;
  });
}

}  // namespace maskwright
