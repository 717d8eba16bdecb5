// Makes a scan from a similar one, as a few exceptions to it.
//
// After `gre`, a pattern that bans the word `green` treats nearly every token as it does after
// `xyz`: a character or two later, both are in the same state. And `.{0,40}` differs from `.*` only
// in the tokens that are longer than 40 characters. The walk here follows both states down the
// trie, and skips every subtree in which they cannot differ.
#include "masks/scan.hpp"

namespace maskwright {
namespace {

class Revision {
 public:
  Revision(const ScanRequest& request, const ScanRequest& base_request, const Scan& base,
           const Difference& difference, VocabularyCache& cache, Lexer& lexer, Budget& budget)
      : request_(request),
        base_request_(base_request),
        base_(base),
        difference_(difference),
        trie_(*request.trie),
        cache_(cache),
        has_exits_(request.has_exits()),
        base_has_exits_(base_request.has_exits()),
        lexer_(lexer),
        budget_(budget),
        allowed_(base.bitmap ? *base.bitmap : Bitmap(cache.vocabulary().words())),
        walked_(allowed_.size()),
        scan_{.bitmap = base.bitmap, .tokens = base.tokens, .exits = {}} {
    for (const Token token : base.tokens) set_bit(allowed_, token);
    if (base.exits) base_exit_nodes_ = base.exits->nodes;
  }

  std::optional<Scan> run() {
    walk(*request_.node, {request_.state, base_request_.state, 0, trie_.depth(*request_.node)});
    if (work_ > difference_.most_work) return std::nullopt;
    if (changed_) {
      scan_.bitmap = cache_.intern(std::move(allowed_));
      scan_.tokens = {};
    }
    for (uint32_t i = 0; base_.exits && i < base_.exits->tails.root().size(); ++i) {
      const Tail tail = base_.exits->tails.tail(i);
      if (!has_bit(walked_, tail.token)) tails_.push_back(tail);
    }
    scan_.exits = intern_exits(trie_, std::move(exit_nodes_), tails_, cache_, budget_);
    scan_.slack = std::max(scan_.slack, base_.slack);
    scan_.reach = std::max(scan_.reach, base_.reach);
    scan_.work = base_.work;
    return std::move(scan_);
  }

 private:
  struct Position {
    StateId state, base_state;
    uint32_t used, depth;
    bool same_exits = true;  // On the way here, the lexeme could end at the same places in both.
    bool has_tails = false;  // It can end here, and the tokens that leave it get tails.
  };

  void walk(const Trie::Node& node, const Position& at) {
    spend(1 + node.children / 4);
    for (const Trie::Node& child : trie_.children(node)) {
      if (work_ > difference_.most_work) return;
      if (difference_.longest_same && !is_selected(child, at.state)) {
        inherit(child);
        continue;
      }
      Position next{lexer_.step(at.state, child.byte), lexer_.step(at.base_state, child.byte),
                    at.used, at.depth + 1, at.same_exits};
      next.used += lexer_.counts(at.state, next.state);
      if (!request_.allows(lexer_, next.state, next.used)) next.state = Lexer::kDead;
      if (!base_request_.allows(lexer_, next.base_state, 0)) next.base_state = Lexer::kDead;
      const bool same_future = next.state == next.base_state &&
                               (next.state == Lexer::kDead || !difference_.longest_same);
      const bool leaves = at.has_tails && request_.follow->has(child.byte);
      if (leaves) open_exits_.push_back(at.depth);
      if (same_future && at.same_exits) {
        inherit(child);
      } else if (next.state == Lexer::kDead) {
        refuse(child);
      } else {
        enter(child, next);
      }
      if (leaves) open_exits_.pop_back();
    }
  }

  bool is_selected(const Trie::Node& node, StateId from) const {
    if (node.longest > *difference_.longest_same) return true;
    return difference_.quotes &&
           (node.byte == '"' || trie_.below(node).has('"') || lexer_.summary(from).closed);
  }

  // The tokens at and under the node stay as they are in the base, and so do their exits.
  void inherit(const Trie::Node& node) {
    for (const Id id : base_exit_nodes_) {
      const Trie::Node& exit = trie_.node(id);
      if (id >= trie_.id(node) && exit.begin >= node.begin && exit.end <= node.end) {
        exit_nodes_.push_back(id);
      }
    }
  }

  void refuse(const Trie::Node& node) {
    spend(node.size() * (1 + 4 * open_exits_.size()) / 4);
    for (const Token token : trie_.all(node)) {
      set_bit(walked_, token);
      changed_ |= has_bit(allowed_, token);
      clear_bit(allowed_, token);
      for (const uint32_t offset : open_exits_) tails_.push_back({token, offset});
    }
  }

  void enter(const Trie::Node& node, Position at) {
    for (const Token token : trie_.own(node)) {
      set_bit(walked_, token);
      changed_ |= !has_bit(allowed_, token);
      set_bit(allowed_, token);
      const Cost slack = request_.unending ? lexer_.stretch(at.state) : lexer_.length(at.state, 0);
      scan_.slack = std::max(scan_.slack, slack);
      scan_.reach = std::max(scan_.reach, plus(at.used, slack));
    }
    if (node.children == 0) return;
    const bool exits =
        has_exits_ && lexer_.summary(at.state).accepting && at.used >= request_.window.least;
    at.same_exits &= exits == (base_has_exits_ && lexer_.summary(at.base_state).accepting);
    if (exits) scan_.reach = std::max<Cost>(scan_.reach, at.used);
    // The base has no tails for an exit that it left in the trie, so this scan must leave it too.
    const bool stays = exits && std::ranges::count(base_exit_nodes_, trie_.id(node)) > 0;
    if (stays) exit_nodes_.push_back(trie_.id(node));
    at.has_tails = exits && !stays;
    walk(node, at);
  }

  void spend(size_t work) {
    work_ += work;
    budget_.spend(2 * work);
  }

  const ScanRequest &request_, &base_request_;
  const Scan& base_;
  const Difference& difference_;
  const Trie& trie_;
  VocabularyCache& cache_;
  const bool has_exits_, base_has_exits_;
  Lexer& lexer_;
  Budget& budget_;
  Bitmap allowed_;
  Bitmap walked_;  // The tokens that take nothing from the base.
  bool changed_ = false;
  Scan scan_;
  size_t work_ = 0;
  std::span<const Id> base_exit_nodes_;
  std::vector<Id> exit_nodes_;
  std::vector<uint32_t> open_exits_;  // The depths above the walk at which the lexeme could end.
  std::vector<Tail> tails_;
};

}  // namespace

std::optional<Scan> revise(const ScanRequest& request, const ScanRequest& base_request,
                           const Scan& base, const Difference& difference, VocabularyCache& cache,
                           Lexer& lexer, Budget& budget) {
  return Revision(request, base_request, base, difference, cache, lexer, budget).run();
}

}  // namespace maskwright
