// Makes a scan from scratch, in one of three ways. It walks the trie, skipping what the state
// refuses. Where the state takes most tokens, a run (run.hpp) accounts for those as one bitmap, and
// the walk skips them too. Where neither leaves little to walk, it sweeps the trie in preorder.
#include "masks/scan.hpp"

#include "masks/run.hpp"
#include "masks/sweep_table.hpp"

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
// A sweep takes every node, at about this fraction of what a walk pays for those that it visits.
constexpr size_t kSweepShare = 8;
// A walk visits this many nodes before it judges that.
constexpr size_t kFewestVisits = 1024;
// Among fewer children than this, trying each is quicker than asking which bytes can come.
constexpr size_t kManyChildren = 24;

class Scanner {
 public:
  Scanner(const ScanRequest& request, VocabularyCache& vocabulary_cache, Lexer& lexer,
          Budget& budget)
      : request_(request),
        trie_(*request.trie),
        has_exits_(request.has_exits()),
        vocabulary_cache_(vocabulary_cache),
        vocabulary_(vocabulary_cache.vocabulary()),
        lexer_(lexer),
        budget_(budget),
        table_(request, lexer, budget) {}

  Scan run() {
    const Trie::Node& node = *request_.node;
    const bool at_root = &node == &vocabulary_.trie().root();
    const bool near_root =
        at_root || vocabulary_.trie().child(vocabulary_.trie().root(), node.byte) == &node;
    const auto dense = near_root ? cover(node, request_.state, 0, kRunShare) : std::nullopt;
    walk(node, {request_.state, 0, trie_.depth(node), false}, dense ? &*dense : nullptr);
    if (!swept_.empty()) add_swept();
    if (bitmaps_.size() > 1 || scan_.tokens.size() > vocabulary_.words() / 8) {
      for (const Token token : scan_.tokens) contents_ = contents_.with(token);
      scan_.bitmap = vocabulary_cache_.get<Bitmap>(contents_, [&] { return joined(); });
      scan_.tokens.clear();
    } else if (!bitmaps_.empty()) {
      scan_.bitmap = bitmaps_[0];
    }
    scan_.exits = intern_exits(trie_, std::move(exit_nodes_), tails(), vocabulary_cache_, budget_);
    scan_.work = visits_ + swept_count_ / 4;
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
    const Run run = find_run(state, request_.window.after(used), request_.unending,
                             node.longest - before, vocabulary_, lexer_, budget_);
    if (run.length < 2) return std::nullopt;  // Its bitmap would save next to nothing.
    bitmaps_.push_back(tokens_in_class(node, run.bytes, run.length + before, vocabulary_cache_));
    contents_ = contents_.with(run.bytes).with(trie_.id(node), run.length + 1);
    scan_.reach = std::max(scan_.reach, plus(used + run.length, run.slack));
    scan_.slack = std::max(scan_.slack, run.slack);
    return Cover{run, run.length + before};
  }

  void add_swept() {
    for (const Token token : std::exchange(scan_.tokens, {})) set_bit(swept_, token);
    for (const auto& bitmap : bitmaps_) add_bits(swept_, *bitmap);
    bitmaps_ = {vocabulary_cache_.intern(std::move(swept_))};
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
    visits_ += 1 + node.children / 4;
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
    if (request_.allows(lexer_, next, used)) {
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
      const Cost slack = request_.unending
                             ? lexer_.stretch(at.state)
                             : lexer_.length(at.state, request_.window.after(at.used).least);
      scan_.slack = std::max(scan_.slack, slack);
      scan_.reach = std::max(scan_.reach, plus(at.used, slack));
    }
    if (node.children == 0) return;
    if (dense == nullptr && at.depth == 1 && request_.node == &vocabulary_.trie().root()) {
      const auto own = cover(node, at.state, at.used, kSecondRunShare);
      if (own) return walk(node, at, &*own);
    }
    should_sweep(node, at, dense) ? sweep(node, at) : walk(node, at, dense);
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

  // Once the walk has had to visit much of the trie before this node, sweeping is quicker.
  bool should_sweep(const Trie::Node& node, const Position& at, const Cover* dense) {
    if (visits_ <= kFewestVisits || &trie_ != &vocabulary_.trie()) return false;
    if (!open_exits_.empty() || at.used < request_.window.least || table_.is_full()) return false;
    if (has_exits_ && node.size() > most_tails_copied()) return false;  // It may stay in the trie.
    const size_t passed = node.first_child - request_.node->first_child;
    is_crowded_ |= dense != nullptr && visits_ > std::max(4 * kFewestVisits, passed / kSweepShare);
    return dense == nullptr || is_crowded_;
  }

  // What `walk` does, in a tight loop. It hands a subtree back to `descend` where tokens may leave.
  void sweep(const Trie::Node& top, const Position& start) {
    if (swept_.empty()) swept_.resize(vocabulary_.words());
    const PreorderTrie& nodes = vocabulary_.preorder();
    const uint32_t first = nodes.position_of(trie_.id(top)), end = nodes.end_of(first);
    path_.resize(vocabulary_.trie().root().height + 1);
    path_[start.depth] = table_.row_of(start.state) | start.used << 16;
    for (uint32_t at = first + 1; (at = sweep_plain_steps(at, end)) < end;) {
      const PreorderTrie::Node node = nodes[at];
      const uint32_t row = path_[node.depth - 1] & 0xFFFF, used = path_[node.depth - 1] >> 16;
      if (table_.entries()[256 * row + node.byte] == SweepTable::kUnknown) {
        table_.fill(row, node.byte);
        continue;
      }
      const StateId state = table_.state_of(row);
      const bool is_exit = has_exits_ && lexer_.summary(state).accepting;
      descend(trie_.node(nodes.node_at(at)), {state, used, node.depth - 1u, is_exit},
              is_exit && request_.follow->has(node.byte), nullptr);
      at = nodes.end_of(at);
    }
    scan_.slack = std::max(scan_.slack, table_.slack());
    scan_.reach = std::max(scan_.reach, plus(most_used_, table_.slack()));
  }

  // Sweeps from the position `at` for as long as the table has all that a step needs, and returns
  // the position where it stops.
  uint32_t sweep_plain_steps(uint32_t at, uint32_t end) {
    const PreorderTrie& nodes = vocabulary_.preorder();
    const uint16_t* const entries = table_.entries();
    Word* const swept = swept_.data();
    uint32_t* const path = path_.data();
    const Cost most = request_.window.most;
    const Cost surely_fits = most - std::min(most, table_.slack());
    uint32_t most_used = most_used_, count = 0;
    for (; at < end; ++count) {
      const PreorderTrie::Node& node = nodes[at];
      const uint32_t from = path[node.depth - 1];
      const uint32_t entry = entries[(from & 0xFFFF) << 8 | node.byte];
      const uint32_t used = (from >> 16) + (entry & 1);
      if (entry < SweepTable::kFirstMove || used >= surely_fits || node.tokens > 1) [[unlikely]] {
        if (entry == SweepTable::kUnknown || entry == SweepTable::kNotSwept) break;
        if (entry == SweepTable::kRefused ||
            used + lexer_.summary(table_.state_of(entry >> 1)).shortest > most) {
          at = nodes.end_of(at);
          continue;
        }
        if (node.tokens > 1) {
          for (const Token twin : trie_.own(trie_.node(nodes.node_at(at)))) set_bit(swept_, twin);
        }
      }
      path[node.depth] = entry >> 1 | used << 16;
      most_used = std::max(most_used, used);
      swept[node.token >> 5] |= Word{node.tokens & 1u} << (node.token & 31);
      ++at;
    }
    most_used_ = most_used;
    swept_count_ += count;
    budget_.spend(1 + count / 2);
    return at;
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
  size_t visits_ = 0, swept_count_ = 0;
  bool is_crowded_ = false;  // The run leaves so much to walk that it no longer helps.
  Bitmap swept_;             // Empty until the scan turns to sweeping.
  SweepTable table_;
  // Of the sweep under way, by depth: the state's row, and above that the characters so far.
  std::vector<uint32_t> path_;
  uint32_t most_used_ = 0;
  std::vector<uint32_t> open_exits_;  // The depths above the walk at which its tokens may leave.
  std::vector<Leaving> leaving_;
  size_t tail_count_ = 0;  // The tokens in those ranges.
  std::vector<Id> exit_nodes_;
};

}  // namespace

Scan scan(const ScanRequest& request, VocabularyCache& cache, Lexer& lexer, Budget& budget) {
  return Scanner(request, cache, lexer, budget).run();
}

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

}  // namespace maskwright
