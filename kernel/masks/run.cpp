#include "masks/run.hpp"

namespace maskwright {
namespace {

constexpr size_t kMostStatesPerLevel = 24;
constexpr size_t kMostGroupsTried = 12;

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
    std::ranges::stable_sort(groups, std::greater(), &std::pair<uint64_t, ByteSet>::first);
    if (groups.size() > 1) {
      if (Run whole = follow(all, false); whole.length == longest_ || whole.ends_there)
        return whole;
    }
    Run run = follow(groups[0].second, true);
    for (size_t i = 1; i < std::min(groups.size(), kMostGroupsTried); ++i) {
      const Run wider = follow(run.bytes | groups[i].second, false);
      if (wider.length >= run.length && wider.ends_there >= run.ends_there) run = wider;
    }
    return run;
  }

 private:
  // Goes through the states that the class leads to, one character at a time. If `may_narrow`, it
  // gives up a rare part of the class rather than stop.
  Run follow(const ByteSet& bytes, bool may_narrow) {
    Run run{.bytes = bytes, .others = {}};
    for (level_.assign(1, start_);; ++run.length) {
      ByteSet kept = run.bytes;
      bool any = false;
      next_.clear();
      for (const StateId state : level_) {
        budget_.spend(8);
        const ByteSet& possible = lexer_.next_bytes(state);
        run.others |= possible;
        run.may_end |= lexer_[state].accepting;
        run.slack = std::max(run.slack, lexer_.length(state, window_.after(run.length).least));
        ByteSet taken, known;
        for (const CharGroup& group : lexer_.groups(state)) {
          known |= group.bytes;
          if (!group.bytes.meets(run.bytes) ||
              !lexer_.fits(group.target, window_, run.length + 1)) {
            continue;
          }
          taken |= group.bytes;
          if (std::ranges::find(next_, group.target) == next_.end()) next_.push_back(group.target);
        }
        const bool unknown = run.length < window_.most && (possible - known).meets(run.bytes);
        any |= unknown || !taken.empty();
        kept = kept & taken;
      }
      if (run.length == longest_ || next_.size() > kMostStatesPerLevel) break;
      if (!run.bytes.within(kept)) {
        if (may_narrow && 2 * vocabulary_.weight(kept) > vocabulary_.weight(run.bytes)) {
          return follow(kept, true);
        }
        run.ends_there = !any;
        break;
      }
      if (next_ == level_ && window_.after(run.length).open()) {
        run.length = longest_;
        break;
      }
      level_.swap(next_);
    }
    run.others = run.others - run.bytes;
    return run;
  }

  const StateId start_;
  const Window window_;
  const uint32_t longest_;
  const Vocabulary& vocabulary_;
  Lexer& lexer_;
  Budget& budget_;
  std::vector<StateId> level_, next_;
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
  return RunFinder(state, window, longest, vocabulary, lexer, budget).best();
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
