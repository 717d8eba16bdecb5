#include "masks/scan.hpp"

#include "masks/run.hpp"

namespace maskwright {
namespace {

// Under fewer tokens than this share of the vocabulary, a plain walk beats looking for a run.
constexpr size_t kRunShare = 64;
// An exit with more tails than this stays where it is, rather than have them copied.
constexpr size_t kMostTailsCopied = 2048;

class Scanner {
 public:
  Scanner(const ScanRequest& request, const Digest& key, Library& library, Lexer& lexer,
          Budget& budget)
      : request_(request),
        trie_(request.trie),
        key_(key),
        library_(library),
        vocabulary_(library.vocabulary()),
        lexer_(lexer),
        budget_(budget) {}

  Scan run() {
    start_run();
    walk(request_.node, request_.state, 0, run_.length > 0);
    if (scan_.tokens.size() > vocabulary_.words() / 8) {
      scan_.bitmap = library_.get<Bitmap>(key_.with("bitmap"), [&] {
        Bitmap bitmap = scan_.bitmap ? *scan_.bitmap : Bitmap(vocabulary_.words());
        for (const Token token : scan_.tokens) set_bit(bitmap, token);
        return bitmap;
      });
      scan_.tokens = {};
    }
    if (!exit_nodes_.empty() || !tails_.empty()) scan_.exits = make_exits();
    return std::move(scan_);
  }

 private:
  void start_run() {
    const Trie::Node& node = request_.node;
    if (&trie_ != &vocabulary_.trie() || node.size() < vocabulary_.size() / kRunShare) return;
    // The class's bitmap counts characters from the token's start: the way here must be ASCII.
    const bool at_root = &node == &trie_.root();
    if (!at_root && (node.byte >= 0x80 || trie_.child(trie_.root(), node.byte) != &node)) return;
    const uint32_t before = at_root ? 0 : 1;
    run_ = find_run(request_.state, request_.window, node.longest - before, vocabulary_, lexer_,
                    budget_);
    if (run_.length == 0) return;
    covered_ = run_.length + before;
    scan_.bitmap = tokens_in_class(node, run_.bytes, covered_, library_);
    scan_.reach = plus(run_.length, run_.slack);
  }

  // Whether the run's bitmap says all there is to say about the tokens at and under the node.
  bool settled(const Trie::Node& node) const {
    const ByteSet& below = trie_.below(node);
    const bool is_short = node.longest <= covered_;
    if (is_short && below.within(run_.bytes)) return true;
    const bool no_exits = request_.last || !run_.may_end;
    return no_exits && (is_short || run_.ends_there) && !below.meets(run_.others);
  }

  // `in_run`: the way here has characters of the run's class only.
  void walk(const Trie::Node& node, StateId state, uint32_t used, bool in_run) {
    budget_.spend(1 + node.children / 2);
    const ByteSet possible = lexer_.next_bytes(state);
    const Window window = request_.window;
    for (const Trie::Node& child : trie_.children(node)) {
      const bool stays = in_run && run_.has(child.byte);
      if (stays && settled(child)) continue;
      const StateId next = possible.has(child.byte) ? lexer_.step(state, child.byte) : Lexer::kDead;
      const uint32_t now = used + lexer_.counts(state, next);
      if (next == Lexer::kDead || !lexer_.fits(next, window, now)) {
        if (open_exits_ > 0) leave(child);
        continue;
      }
      if (child.own_end != child.begin && !(stays && now <= run_.length)) {
        for (const Token token : trie_.own(child)) scan_.tokens.push_back(token);
        scan_.reach =
            std::max(scan_.reach, plus(now, lexer_.length(next, window.after(now).least)));
      }
      if (child.children == 0) continue;
      ++depth_;
      if (!request_.last && lexer_[next].accepting && now >= window.least) {
        walk_past_exit(child, next, now, stays);
      } else {
        walk(child, next, now, stays);
      }
      --depth_;
    }
  }

  void leave(const Trie::Node& node) {
    if (left_.size() > first_left_ && left_.back().second == node.begin) {
      left_.back().second = node.end;
    } else {
      left_.emplace_back(node.begin, node.end);
    }
  }

  // The tokens under the node that the lexeme cannot take whole may go on after it ends here.
  void walk_past_exit(const Trie::Node& node, StateId state, uint32_t used, bool in_run) {
    scan_.reach = std::max<Cost>(scan_.reach, used);
    const size_t outer = std::exchange(first_left_, left_.size());
    ++open_exits_;
    walk(node, state, used, in_run);
    const auto ranges = std::span(left_).subspan(std::exchange(first_left_, outer));
    size_t count = 0;
    for (const auto& [begin, end] : ranges) count += end - begin;
    budget_.spend(ranges.size());
    if (count > kMostTailsCopied && 2 * count > node.size()) {
      exit_nodes_.push_back(trie_.id(node));
    } else {
      budget_.spend(count);
      for (const auto& [begin, end] : ranges) {
        for (uint32_t i = begin; i < end; ++i) {
          const Tail tail = trie_.tail(i);
          tails_.push_back({tail.token, tail.offset + start_depth() + depth_});
        }
      }
    }
    if (--open_exits_ == 0) left_.clear();
  }

  // How many bytes lead from the trie's root to the scan's node.
  uint32_t start_depth() {
    if (start_depth_ == kNone) {
      const Tail tail = trie_.tail(request_.node.begin);
      const std::string_view text = vocabulary_.text(tail.token).substr(tail.offset);
      start_depth_ = 0;
      for (const Trie::Node* at = &trie_.root(); at != &request_.node;) {
        at = trie_.child(*at, text[start_depth_++]);
      }
    }
    return start_depth_;
  }

  // Many scans have the same exits, and then share them, and all that is cached under them.
  std::shared_ptr<const Exits> make_exits() {
    Digest name = Digest{}.with("exits").with(exit_nodes_.size());
    for (const Id node : exit_nodes_) name = name.with(trie_.name()).with(node);
    for (const Tail tail : tails_) name = name.with(tail.token, tail.offset);
    return library_.get<Exits>(name, [&] {
      budget_.spend(20 * tails_.size());
      return Exits{exit_nodes_, Trie(vocabulary_, tails_, name)};
    });
  }

  const ScanRequest& request_;
  const Trie& trie_;
  const Digest key_;
  Library& library_;
  const Vocabulary& vocabulary_;
  Lexer& lexer_;
  Budget& budget_;
  Scan scan_;
  Run run_;
  uint32_t covered_ = 0;  // The run's bitmap has its tokens of up to this many characters.
  uint32_t depth_ = 0, start_depth_ = kNone, open_exits_ = 0;
  std::vector<std::pair<uint32_t, uint32_t>> left_;  // Tokens that left, under the open exits.
  size_t first_left_ = 0;                            // Those of the innermost start here.
  std::vector<Id> exit_nodes_;
  std::vector<Tail> tails_;
};

}  // namespace

std::shared_ptr<const Scan> scan(const ScanRequest& request, Library& library, Lexer& lexer,
                                 Budget& budget) {
  const Digest key = lexer[request.state]
                         .digest.with(request.trie.name())
                         .with(request.trie.id(request.node), request.last)
                         .with(request.window.least, request.window.most);
  return library.get<Scan>(key,
                           [&] { return Scanner(request, key, library, lexer, budget).run(); });
}

}  // namespace maskwright
