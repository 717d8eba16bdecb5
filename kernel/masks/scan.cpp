// Makes a scan from scratch, in one of three ways. It walks the trie, skipping what the state
// refuses. Where the state takes most tokens, a run (run.hpp) accounts for those as one bitmap, and
// the walk skips them too. Where neither leaves little to walk, it sweeps the trie in memory order.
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
// A sweep takes every node, at about this fraction of what a walk pays for those that it visits.
constexpr size_t kSweepShare = 8;
// A walk visits this many nodes before it judges that.
constexpr size_t kFewestVisits = 4096;

class Scanner {
 public:
  Scanner(const ScanRequest& request, VocabularyCache& vocabulary_cache, Lexer& lexer,
          Budget& budget)
      : request_(request),
        trie_(*request.trie),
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
    depth_ = trie_.depth(node);
    walk(node, request_.state, 0, dense ? &*dense : nullptr);
    if (!swept_.empty()) add_swept();
    if (bitmaps_.size() > 1 || scan_.tokens.size() > vocabulary_.words() / 8) {
      for (const Token token : scan_.tokens) contents_ = contents_.with(token);
      scan_.bitmap = vocabulary_cache_.get<Bitmap>(contents_, [&] { return joined(); });
      scan_.tokens.clear();
    } else if (!bitmaps_.empty()) {
      scan_.bitmap = bitmaps_[0];
    }
    if (&trie_ != &vocabulary_.trie()) {  // Two tails of one token can lead to the same third.
      std::ranges::sort(tails_);
      tails_.erase(std::unique(tails_.begin(), tails_.end()), tails_.end());
    }
    scan_.exits = intern_exits(trie_, std::move(exit_nodes_), tails_, vocabulary_cache_, budget_);
    scan_.work += visits_;
    scan_.tokens.shrink_to_fit();
    return std::move(scan_);
  }

 private:
  using Range = std::pair<uint32_t, uint32_t>;  // Of tokens, in the order of the trie.

  // A run whose tokens are in a bitmap, up to `longest` characters from the token's start.
  struct Cover {
    Run run;
    uint32_t longest;
  };

  // The state of a sweep after a node.
  struct Swept {
    StateId state;
    uint16_t used, depth;
  };

  // For the vocabulary's root or a child of it, if that has a large enough share of the tokens.
  std::optional<Cover> cover(const Trie::Node& node, StateId state, uint32_t used, size_t share) {
    if (node.size() < vocabulary_.size() / share || node.byte >= 0x80) return std::nullopt;
    const uint32_t before = &node == &trie_.root() ? 0 : 1;
    const Run run = find_run(state, request_.window.after(used), request_.unending,
                             node.longest - before, vocabulary_, lexer_, budget_);
    if (run.length == 0) return std::nullopt;
    bitmaps_.push_back(tokens_in_class(node, run.bytes, run.length + before, vocabulary_cache_));
    for (const uint64_t word : run.bytes.words()) contents_ = contents_.with(word);
    contents_ = contents_.with(trie_.id(node), run.length + 1);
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

  // Whether the cover's bitmap says all there is to say about the tokens at and under the node.
  bool settles(const Cover& cover, const Trie::Node& node) const {
    const ByteSet& below = trie_.below(node);
    const bool is_short = node.longest <= cover.longest;
    if (is_short && below.within(cover.run.bytes)) return true;
    const bool no_exits = open_exits_ == 0 && (!request_.has_exits() || !cover.run.may_end);
    return no_exits && (is_short || cover.run.ends_there) && !below.meets(cover.run.others);
  }

  // With `dense`, the way from its node to this one has characters of its class only.
  void walk(const Trie::Node& node, StateId state, uint32_t used, const Cover* dense) {
    budget_.spend(1 + node.children / 2);
    visits_ += 1 + node.children / 4;
    const ByteSet& possible = lexer_.next_bytes(state);
    const Window window = request_.window;
    for (const Trie::Node& child : trie_.children(node)) {
      const Cover* inner = dense && dense->run.has(child.byte) ? dense : nullptr;
      if (inner && settles(*inner, child)) continue;
      const StateId next = possible.has(child.byte) ? lexer_.step(state, child.byte) : Lexer::kDead;
      const uint32_t now = next == Lexer::kDead ? 0 : used + lexer_.counts(state, next);
      if (!request_.allows(lexer_, next, now)) {
        if (open_exits_ > 0) leave(child);
        continue;
      }
      for (const Token token : trie_.own(child)) {
        if (inner && vocabulary_.characters(token) <= inner->longest) break;
        scan_.tokens.push_back(token);
        const Cost slack =
            request_.unending ? lexer_.stretch(next) : lexer_.length(next, window.after(now).least);
        scan_.slack = std::max(scan_.slack, slack);
        scan_.reach = std::max(scan_.reach, plus(now, slack));
      }
      if (child.children == 0) continue;
      if (inner == nullptr && &node == &vocabulary_.trie().root()) {
        const auto own = cover(child, next, now, kSecondRunShare);
        enter(child, next, now, own ? &*own : nullptr);
      } else {
        enter(child, next, now, inner);
      }
    }
  }

  void enter(const Trie::Node& node, StateId state, uint32_t used, const Cover* dense) {
    ++depth_;
    const bool long_enough = used >= request_.window.least;
    if (request_.has_exits() && lexer_.summary(state).accepting && long_enough && can_leave(node)) {
      walk_past_exit(node, state, used, dense);
    } else if (open_exits_ == 0 && long_enough && is_crowded(node)) {
      sweep(node, state, used);
    } else {
      walk(node, state, used, dense);
    }
    --depth_;
  }

  bool can_leave(const Trie::Node& node) const {
    return std::ranges::any_of(trie_.children(node), [&](const Trie::Node& child) {
      return request_.may_follow(child.byte);
    });
  }

  // Whether the walk has had to visit so much of the trie before this node that it should sweep.
  bool is_crowded(const Trie::Node& node) {
    const size_t passed = node.first_child - request_.node->first_child;
    if (swept_.empty() && visits_ > std::max(kFewestVisits, passed / kSweepShare)) {
      swept_.resize(vocabulary_.words());
    }
    return !swept_.empty();
  }

  // What `walk` does, in the order of the nodes and with no branch that is hard to predict.
  void sweep(const Trie::Node& top, StateId start, uint32_t used) {
    const Id own = trie_.id(top), first = top.first_child;
    const uint32_t most = request_.window.most, depth = depth_;
    const bool has_exits = request_.has_exits(), unending = request_.unending;
    Word* const swept = swept_.data();
    uint32_t reach = 0, slack = 0;
    swept_nodes_.assign(1, {start, static_cast<uint16_t>(used), static_cast<uint16_t>(depth)});
    for (Id id = first, parent; (parent = trie_.parent(id)) == own || parent >= first; ++id) {
      const Trie::Node& node = trie_.node(id);
      const Swept from = swept_nodes_[parent == own ? 0 : parent - first + 1];
      const StateId next = lexer_.step(from.state, node.byte);
      const uint16_t now = from.used + lexer_.counts(from.state, next);
      const uint32_t length = now + lexer_.summary(next).shortest;
      const bool fits =
          (next != Lexer::kDead) & (length <= most) & !(unending & lexer_.summary(next).closed);
      if (unending && fits) scan_.slack = std::max(scan_.slack, lexer_.stretch(next));
      const bool exits = fits & has_exits & lexer_.summary(next).accepting & (node.children != 0);
      reach = std::max(reach, length * fits);
      slack = std::max(slack, lexer_.summary(next).shortest * fits);
      const auto tokens = trie_.own(node);
      const Token token = trie_.all(node)[0];
      swept[token >> 5] |= static_cast<Word>(fits & !tokens.empty()) << (token & 31);
      if (tokens.size() > 1 && fits) {
        for (const Token twin : tokens) set_bit(swept_, twin);
      }
      swept_nodes_.push_back({next, now, static_cast<uint16_t>(from.depth + 1)});
      if (exits && can_leave(node)) {
        swept_nodes_.back().state = Lexer::kDead;
        depth_ = from.depth + 1;
        walk_past_exit(node, next, now, nullptr);
      }
    }
    depth_ = depth;
    scan_.reach = std::max<Cost>(scan_.reach, reach);
    scan_.slack = std::max<Cost>(scan_.slack, slack);
    scan_.work += swept_nodes_.size() / 2;
    budget_.spend(swept_nodes_.size() / 2);
  }

  void leave(const Trie::Node& node) {
    if (left_.size() > first_left_ && left_.back().second == node.begin) {
      left_.back().second = node.end;
    } else {
      left_.emplace_back(node.begin, node.end);
    }
  }

  // The tokens under the node that the lexeme cannot take whole may go on after it ends here.
  void walk_past_exit(const Trie::Node& node, StateId state, uint32_t used, const Cover* dense) {
    scan_.reach = std::max<Cost>(scan_.reach, used);
    const size_t outer = std::exchange(first_left_, left_.size());
    ++open_exits_;
    walk(node, state, used, dense);
    const auto ranges = std::span(left_).subspan(std::exchange(first_left_, outer));
    size_t count = 0;
    budget_.spend(ranges.size());
    for_each_leaving(node, ranges, [&](uint32_t begin, uint32_t end) { count += end - begin; });
    if (count > kMostTailsCopied && 2 * count > node.size()) {
      exit_nodes_.push_back(trie_.id(node));
    } else {
      budget_.spend(count);
      for_each_leaving(node, ranges, [&](uint32_t begin, uint32_t end) {
        for (uint32_t i = begin; i < end; ++i) {
          const Tail tail = trie_.tail(i);
          tails_.push_back({tail.token, tail.offset + depth_});
        }
      });
    }
    if (--open_exits_ == 0) left_.clear();
  }

  // Visits the parts of the sorted ranges of tokens whose next byte can follow the lexeme.
  template <class Visit>
  void for_each_leaving(const Trie::Node& node, std::span<const Range> ranges, Visit visit) const {
    const Trie::Node* child = trie_.children(node).data();
    for (auto [begin, end] : ranges) {
      for (; begin < end; begin = child->end) {
        while (child->end <= begin) ++child;
        if (request_.may_follow(child->byte)) visit(begin, std::min(end, child->end));
      }
    }
  }

  const ScanRequest& request_;
  const Trie& trie_;
  Digest contents_ = Digest{}.with("inside");  // Equal bitmaps are shared.
  VocabularyCache& vocabulary_cache_;
  const Vocabulary& vocabulary_;
  Lexer& lexer_;
  Budget& budget_;
  Scan scan_;
  std::vector<std::shared_ptr<const Bitmap>> bitmaps_;
  size_t visits_ = 0;
  Bitmap swept_;  // Empty until the scan turns to sweeping.
  std::vector<Swept> swept_nodes_;
  uint32_t depth_ = 0, open_exits_ = 0;
  std::vector<Range> left_;  // Tokens that left, under the open exits.
  size_t first_left_ = 0;    // Those of the innermost start here.
  std::vector<Id> exit_nodes_;
  std::vector<Tail> tails_;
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
