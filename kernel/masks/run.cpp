#include "masks/run.hpp"

namespace maskwright {
namespace {

constexpr size_t kMostStatesPerLevel = 32;
constexpr size_t kMostGroupsTried = 12;
// So few tokens are longer than this that a wider class is worth more than a longer run.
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
        budget_(budget) {}

  // Starts from the commonest group of characters, and adds each other one that costs no length.
  Run best() {
    std::vector<std::pair<uint64_t, ByteSet>> groups;
    ByteSet all;
    for (const CharGroup& group : lexer_.groups(start_)) {
      groups.emplace_back(vocabulary_.weight(group.bytes), group.bytes);
      all |= group.bytes;
    }
    if (vocabulary_.weight(all) < vocabulary_.size() / 8) return {};
    if (groups.size() > 1) {
      if (Run whole = follow(all, false); is_good(whole)) return whole;
    }
    std::ranges::stable_sort(groups, std::greater(), &std::pair<uint64_t, ByteSet>::first);
    Run run = follow(groups[0].second, true);
    for (size_t i = 1; i < std::min(groups.size(), kMostGroupsTried); ++i) {
      const Run wider = follow(run.bytes | groups[i].second, false);
      if (is_good(wider) || (!is_good(run) && wider.length >= run.length)) run = wider;
    }
    return run;
  }

 private:
  bool is_good(const Run& run) const {
    return run.ends_there || run.length >= std::min(kLongEnough, longest_);
  }

  // Goes through the states that the class leads to, one character at a time. If `may_narrow`, it
  // gives up a rare part of the class rather than stop.
  Run follow(const ByteSet& bytes, bool may_narrow) {
    Run run{.bytes = bytes, .others = {}};
    bool whole_levels = true;
    seen_.clear();
    for (level_.assign(1, start_); !level_.empty(); ++run.length) {
      const Window left = window_.after(run.length);
      ByteSet kept = run.bytes;
      bool any = false;
      next_.clear();
      for (const StateId state : level_) {
        // Without bounds, a state has nothing new to show the second time.
        if (left.open() && (!seen_.insert({state}, true) || takes_all(state, run))) {
          whole_levels = false;
          continue;
        }
        run.slack = std::max(run.slack, lexer_.length(state, left.least));
        run.may_end |= lexer_[state].accepting;
        run.others |= lexer_.next_bytes(state);
        kept = kept & step(state, run);
        any |= left.most > 0 && lexer_.next_bytes(state).meets(run.bytes);
      }
      if (run.length == longest_ || next_.size() > kMostStatesPerLevel) break;
      if (!run.bytes.within(kept)) {
        if (may_narrow && 2 * vocabulary_.weight(kept) > vocabulary_.weight(run.bytes)) {
          return follow(kept, true);
        }
        run.ends_there = whole_levels && !any;
        break;
      }
      level_.swap(next_);
    }
    if (level_.empty()) run.length = longest_;
    run.others = run.others - run.bytes;
    return run;
  }

  // Notes where the class leads from the state, and returns the part of it that can always come.
  ByteSet step(StateId state, const Run& run) {
    ByteSet taken, barred;
    for (const CharGroup& group : lexer_.groups(state)) {
      budget_.spend(4);
      if (!group.bytes.meets(run.bytes)) continue;
      const bool fits = lexer_.fits(group.target, window_, run.length + 1);
      (fits ? taken : barred) |= group.bytes;
      if (fits && std::ranges::find(next_, group.target) == next_.end()) {
        next_.push_back(group.target);
      }
    }
    return taken - barred;
  }

  // An unanchored search, for one, takes any text, through more states than are worth visiting.
  bool takes_all(StateId state, Run& run) {
    const Cost rescue = lexer_.rescue(state);
    if (rescue == kNever) return false;
    run.slack = std::max(run.slack, rescue);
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
  std::vector<StateId> level_, next_;
  FlatMap<Key<1>, bool> seen_;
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

Run find_run(StateId state, Window window, uint32_t longest, const Vocabulary& vocabulary,
             Lexer& lexer, Budget& budget) {
  Run run = RunFinder(state, {window.least}, longest, vocabulary, lexer, budget).best();
  if (run.length == 0 || plus(run.length, run.slack) <= window.most) return run;
  if (plus(run.slack, kLongEnough) > window.most) {
    return RunFinder(state, window, longest, vocabulary, lexer, budget).best();
  }
  run.length = window.most - static_cast<uint32_t>(run.slack);
  run.ends_there = run.slack == 0;
  return run;
}

std::shared_ptr<const Bitmap> tokens_in_class(const Trie::Node& node, const ByteSet& bytes,
                                              uint32_t longest, Library& library) {
  const Vocabulary& vocabulary = library.vocabulary();
  Digest key = Digest{}.with("class").with(vocabulary.trie().id(node));
  for (const uint64_t word : bytes.words()) key = key.with(word);
  const auto all = library.get<Bitmap>(key, [&] {
    Bitmap tokens(vocabulary.words());
    collect(node, bytes, vocabulary, tokens);
    return tokens;
  });
  if (longest >= node.longest) return all;

  const auto short_ones = library.get<Bitmap>(Digest{}.with("short").with(longest), [&] {
    Bitmap tokens(vocabulary.words());
    for (Token token = 0; token < vocabulary.size(); ++token) {
      tokens[token >> 5] |= Word{vocabulary.characters(token) <= longest} << (token & 31);
    }
    return tokens;
  });
  return library.get<Bitmap>(key.with(longest), [&] {
    Bitmap tokens = *all;
    for (size_t i = 0; i < tokens.size(); ++i) tokens[i] &= (*short_ones)[i];
    return tokens;
  });
}

}  // namespace maskwright
