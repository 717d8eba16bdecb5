// Makes a scan by walking the trie, skipping what the state refuses. Where the state takes most
// tokens, a run (run.hpp) accounts for those as one bitmap, and the walk skips them too.
#include "masks/scan.hpp"

#include "masks/run.hpp"

namespace maskwright {
namespace {

// Under fewer tokens than this share of the vocabulary, a plain walk beats looking for a run.
constexpr size_t kRunShare = 64;
// The same for a first byte that the first run lacks. In most vocabularies, only the space has it.
constexpr size_t kSecondRunShare = 8;
// An exit with more tails than this stays where it is, rather than have them copied.
constexpr size_t kMostTailsCopied = 2048;
// The same once a scan has copied many, for an exit that most tokens under the node take.
constexpr size_t kManyTails = 4096, kMostTailsThen = 128;
// Among fewer children than this, trying each is quicker than asking which bytes can come.
constexpr size_t kManyChildren = 24;

// Many scans have the same exits. They then share them, and all that is cached under them.
// `nodes` are of `trie`, and no tail is there twice. Null if there are none of either.
std::shared_ptr<const Exits> intern_exits(const Trie& trie, std::vector<Id> nodes,
                                          std::span<const Tail> tails, VocabularyCache& cache,
                                          Budget& budget) {
  if (nodes.empty() && tails.empty()) return nullptr;
  Digest sum;  // Does not depend on the order of the tails.
  for (const Tail tail : tails) {
    const Digest one = Digest{}.with(tail.token, tail.offset).with(tail.token);
    sum = {sum.a + one.a, sum.b + one.b};
  }
  Digest name = Digest{}.with("exits").with(sum);
  std::ranges::sort(nodes);
  for (const Id node : nodes) name = name.with(trie.name()).with(node);
  return cache.get<Exits>(name, [&] {
    budget.spend(30 * tails.size());
    return Exits{std::move(nodes), Trie(cache.vocabulary(), tails, name)};
  });
}

class Scanner {
 public:
  Scanner(const ScanRequest& request, VocabularyCache& vocabulary_cache, Lexer& lexer,
          Budget& budget)
      : request_(request),
        trie_(*request.trie),
        has_exits_(!request.follow->empty()),
        vocabulary_cache_(vocabulary_cache),
        vocabulary_(vocabulary_cache.vocabulary()),
        lexer_(lexer),
        budget_(budget) {}

  Scan run() {
    const Trie::Node& node = *request_.node;
    const bool at_root = &node == &vocabulary_.trie().root();
    const bool near_root =
        at_root || vocabulary_.trie().child(vocabulary_.trie().root(), node.byte) == &node;
    const auto dense = near_root ? cover(node, request_.state, 0, kRunShare) : std::nullopt;
    walk(node, {request_.state, 0, trie_.depth(node), false}, dense ? &*dense : nullptr);
    if (bitmaps_.size() > 1 || scan_.tokens.size() > vocabulary_.words() / 8) {
      for (const Token token : scan_.tokens) contents_ = contents_.with(token);
      scan_.bitmap = vocabulary_cache_.get<Bitmap>(contents_, [&] { return joined(); });
      scan_.tokens.clear();
    } else if (!bitmaps_.empty()) {
      scan_.bitmap = bitmaps_[0];
    }
    scan_.exits = intern_exits(trie_, std::move(exit_nodes_), tails(), vocabulary_cache_, budget_);
    scan_.tokens.shrink_to_fit();
    return std::move(scan_);
  }

 private:
  // Where the walk stands at a node.
  struct Position {
    StateId state;
    uint32_t used, depth;  // Characters since the request's node, and bytes since the root.
    bool is_exit;          // The lexeme may end here.
  };

  // A range of tokens, in the order of the trie, that may go on after the lexeme ends at `depth`.
  struct Leaving {
    uint32_t begin, end, depth;
  };

  // A run whose tokens are in a bitmap, up to `longest` characters from the token's start.
  struct Cover {
    Run run;
    uint32_t longest;
  };

  // For the vocabulary's root or a child of it, if that has a large enough share of the tokens.
  std::optional<Cover> cover(const Trie::Node& node, StateId state, uint32_t used, size_t share) {
    if (node.size() < vocabulary_.size() / share || node.byte >= 0x80) return std::nullopt;
    const uint32_t before = &node == &trie_.root() ? 0 : 1;
    const Run run = find_run(state, request_.window.after(used), node.longest - before, vocabulary_,
                             lexer_, budget_);
    if (run.length < 2) return std::nullopt;  // Its bitmap would save next to nothing.
    bitmaps_.push_back(tokens_in_class(node, run.bytes, run.length + before, vocabulary_cache_));
    contents_ = contents_.with(run.bytes).with(trie_.id(node), run.length + 1);
    scan_.reach = std::max(scan_.reach, plus(used + run.length, run.slack));
    return Cover{run, run.length + before};
  }

  Bitmap joined() const {
    Bitmap all = bitmaps_.empty() ? Bitmap(vocabulary_.words()) : *bitmaps_[0];
    for (size_t i = 1; i < bitmaps_.size(); ++i) add_bits(all, *bitmaps_[i]);
    for (const Token token : scan_.tokens) set_bit(all, token);
    return all;
  }

  std::vector<Tail> tails() {
    std::vector<Tail> tails;
    tails.reserve(tail_count_);
    for (const auto [begin, end, depth] : leaving_) {
      budget_.spend(3 * (end - begin));
      for (uint32_t i = begin; i < end; ++i) {
        tails.push_back({trie_.tail(i).token, trie_.tail(i).offset + depth});
      }
    }
    if (&trie_ != &vocabulary_.trie()) {  // Two tails of one token can lead to the same third.
      std::ranges::sort(tails);
      tails.erase(std::unique(tails.begin(), tails.end()), tails.end());
    }
    return tails;
  }

  // Whether the cover's bitmap says all there is to say about the tokens at and under the node.
  // `leaves`: the lexeme can end on the way to the node, with the tokens going on after it.
  // `all_short` saves reading the node where its parent has no long token.
  bool covers(const Cover& cover, const Trie::Node& node, bool leaves, bool all_short) const {
    const ByteSet& below = trie_.below(node);
    const bool is_short = all_short || node.longest <= cover.longest;
    if (is_short && below.within(cover.run.bytes)) return true;
    if (leaves || (has_exits_ && cover.run.may_end && below.meets(*request_.follow))) return false;
    return (is_short || cover.run.ends_there) && !below.meets(cover.run.others);
  }

  // With `dense`, the way from its node to this one has characters of its class only.
  void walk(const Trie::Node& node, const Position& at, const Cover* dense) {
    budget_.spend(2 + node.children / 2);
    const size_t first_leaving = leaving_.size();
    ByteSet wanted = ByteSet::all();
    if (open_exits_.empty() && node.children >= kManyChildren) {
      wanted = lexer_.next_bytes(at.state);
      if (at.is_exit) wanted |= *request_.follow;
    }
    const bool all_short = dense && node.longest <= dense->longest;
    const auto children = trie_.children(node);
    const auto bytes = trie_.child_bytes(node);
    for (size_t i = 0; i < bytes.size(); ++i) {
      if (!wanted.has(bytes[i])) continue;
      const Cover* inner = dense && dense->run.has(bytes[i]) ? dense : nullptr;
      const bool leaves = at.is_exit && request_.follow->has(bytes[i]);
      if (inner && covers(*inner, children[i], leaves || !open_exits_.empty(), all_short)) continue;
      if (leaves || !open_exits_.empty() || lexer_.step(at.state, bytes[i]) != Lexer::kDead) {
        descend(children[i], at, leaves, inner);
      }
    }
    if (at.is_exit && node.size() > most_tails_copied()) keep_exit_in_trie(node, at, first_leaving);
  }

  // Takes the step from the parent of `node`. With `leaves`, the lexeme may also end at the parent.
  void descend(const Trie::Node& node, const Position& from, bool leaves, const Cover* dense) {
    if (leaves) {
      open_exits_.push_back(from.depth);
      scan_.reach = std::max<Cost>(scan_.reach, from.used);
    }
    const StateId next = lexer_.step(from.state, node.byte);
    const uint32_t used = from.used + lexer_.counts(from.state, next);
    if (next != Lexer::kDead && lexer_.fits(next, request_.window, used)) {
      const bool may_end = lexer_.summary(next).accepting && used >= request_.window.least;
      enter(node, {next, used, from.depth + 1, has_exits_ && may_end}, dense);
    } else {
      budget_.spend(open_exits_.size());
      tail_count_ += open_exits_.size() * node.size();
      for (const uint32_t depth : open_exits_) leaving_.push_back({node.begin, node.end, depth});
    }
    if (leaves) open_exits_.pop_back();
  }

  void enter(const Trie::Node& node, const Position& at, const Cover* dense) {
    for (const Token token : trie_.own(node)) {
      if (dense &&
          (node.longest <= dense->longest || vocabulary_.characters(token) <= dense->longest))
        break;
      scan_.tokens.push_back(token);
      const Cost slack = lexer_.enough(at.state, request_.window.after(at.used).least);
      scan_.reach = std::max(scan_.reach, plus(at.used, slack));
    }
    if (node.children == 0) return;
    if (dense == nullptr && at.depth == 1 && request_.node == &vocabulary_.trie().root()) {
      const auto own = cover(node, at.state, at.used, kSecondRunShare);
      if (own) return walk(node, at, &*own);
    }
    walk(node, at, dense);
  }

  size_t most_tails_copied() const {
    return tail_count_ > kManyTails ? kMostTailsThen : kMostTailsCopied;
  }

  // Where much of a large subtree leaves, the subtree itself serves in place of a trie of tails.
  void keep_exit_in_trie(const Trie::Node& node, const Position& at, size_t first_leaving) {
    const auto is_own = [&](const Leaving& range) { return range.depth == at.depth; };
    const auto first = leaving_.begin() + first_leaving;
    size_t count = 0;
    for (const Leaving& range : std::span(first, leaving_.end())) {
      count += is_own(range) * (range.end - range.begin);
    }
    const bool is_most = tail_count_ - count > kManyTails && 2 * count > node.size();
    if (count <= (is_most ? kMostTailsThen : kMostTailsCopied)) return;
    tail_count_ -= count;
    leaving_.erase(std::remove_if(first, leaving_.end(), is_own), leaving_.end());
    exit_nodes_.push_back(trie_.id(node));
  }

  const ScanRequest& request_;
  const Trie& trie_;
  const bool has_exits_;
  Digest contents_ = Digest{}.with("inside");  // Equal bitmaps are shared.
  VocabularyCache& vocabulary_cache_;
  const Vocabulary& vocabulary_;
  Lexer& lexer_;
  Budget& budget_;
  Scan scan_;
  std::vector<std::shared_ptr<const Bitmap>> bitmaps_;
  std::vector<uint32_t> open_exits_;  // The depths above the walk at which its tokens may leave.
  std::vector<Leaving> leaving_;
  size_t tail_count_ = 0;  // The tokens in those ranges.
  std::vector<Id> exit_nodes_;
};

}  // namespace

Scan scan(const ScanRequest& request, VocabularyCache& cache, Lexer& lexer, Budget& budget) {
  return Scanner(request, cache, lexer, budget).run();
}

}  // namespace maskwright
