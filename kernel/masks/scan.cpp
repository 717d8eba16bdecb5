#include "masks/scan.hpp"

namespace maskwright {
namespace {

// An exit with more tails stays where it is, rather than have their tails copied.
constexpr size_t kMostTailsCopied = 2048;
// Among fewer children than this, trying each is quicker than asking which bytes can come.
constexpr size_t kManyChildren = 24;

bool has_many_tails(const Trie& trie, const Trie::Node& node, const ByteSet& follow) {
  if (node.size() <= kMostTailsCopied) return false;
  size_t count = 0;
  for (const Trie::Node& child : trie.children(node))
    count += follow.has(child.byte) * child.size();
  return count > kMostTailsCopied;
}

// Many scans have the same exits. They then share them, and all that is cached under them.
// `nodes` are of `trie`, and no tail is there twice.
void add_exits(Scan& scan, const Trie& trie, std::vector<Id> nodes, std::span<const Tail> tails,
               VocabularyCache& cache, Budget& budget) {
  if (nodes.empty() && tails.empty()) return;
  budget.spend(tails.size());
  Digest sum;  // Does not depend on the order of the tails.
  for (const Tail tail : tails) {
    const Digest one = Digest{}.with(tail.token, tail.offset).with(tail.token);
    sum = sum + one;
  }
  Digest name = Digest{}.with("exits").with(sum);
  std::ranges::sort(nodes);
  nodes.erase(std::unique(nodes.begin(), nodes.end()), nodes.end());
  for (const Id node : nodes) name = name.with(trie.name()).with(node);
  scan.exits.push_back(cache.get<Exits>(name, [&] {
    budget.spend(24 * tails.size());
    return Exits{std::move(nodes), Trie(cache.vocabulary(), tails, name)};
  }));
}

class TokenWalk {
 public:
  TokenWalk(const ScanRequest& request, size_t most_nodes, Lexer& lexer, Budget& budget)
      : request_(request),
        trie_(*request.trie),
        nodes_left_(most_nodes),
        lexer_(lexer),
        budget_(budget) {}

  std::optional<Scan> run(VocabularyCache& cache) {
    walk(*request_.node, {request_.state, 0, trie_.depth(*request_.node), false});
    if (nodes_left_ == 0) return std::nullopt;
    if (scan_.tokens.size() > cache.vocabulary().words() / 8) {
      Bitmap bitmap(cache.vocabulary().words());
      for (const Token token : std::exchange(scan_.tokens, {})) set_bit(bitmap, token);
      scan_.bitmap = cache.intern(std::move(bitmap));
    }
    scan_.tokens.shrink_to_fit();
    if (&trie_ != &cache.vocabulary().trie()) {  // Two tails of a token can lead to the same third.
      std::ranges::sort(tails_);
      tails_.erase(std::unique(tails_.begin(), tails_.end()), tails_.end());
    }
    add_exits(scan_, trie_, std::move(exit_nodes_), tails_, cache, budget_);
    return std::move(scan_);
  }

 private:
  // Where the walk stands at a node.
  struct Position {
    StateId state;
    uint32_t used, depth;  // Characters since the request's node, and bytes since the root.
    bool is_exit;          // The lexeme may end here.
  };

  void walk(const Trie::Node& node, Position at) {
    budget_.spend(2 + node.children / 2);
    const auto children = trie_.children(node);
    const auto bytes = trie_.child_bytes(node);
    if (at.is_exit) scan_.reach = std::max<Cost>(scan_.reach, at.used);
    if (at.is_exit && has_many_tails(trie_, node, *request_.follow)) {
      exit_nodes_.push_back(trie_.id(node));
      at.is_exit = false;
    }
    ByteSet wanted = ByteSet::all();
    if (open_exits_.empty() && node.children >= kManyChildren) {
      wanted = lexer_.next_bytes(at.state);
      if (at.is_exit) wanted |= *request_.follow;
    }
    for (size_t i = 0; i < bytes.size() && nodes_left_ > 0; ++i) {
      if (!wanted.has(bytes[i])) continue;
      const bool leaves = at.is_exit && request_.follow->has(bytes[i]);
      if (leaves) open_exits_.push_back(at.depth);
      const StateId next = lexer_.step(at.state, bytes[i]);
      const uint32_t used = at.used + lexer_.counts(at.state, next);
      if (next != Lexer::kDead && lexer_.fits(next, request_.window, used)) {
        const bool may_end = lexer_.summary(next).accepting && used >= request_.window.least;
        enter(children[i], {next, used, at.depth + 1, may_end});
      } else if (!open_exits_.empty()) {
        leave(children[i]);
      }
      if (leaves) open_exits_.pop_back();
    }
  }

  void enter(const Trie::Node& node, const Position& at) {
    --nodes_left_;
    for (const Token token : trie_.own(node)) {
      scan_.tokens.push_back(token);
      const Cost slack = lexer_.enough(at.state, request_.window.after(at.used).least);
      scan_.reach = std::max(scan_.reach, plus(at.used, slack));
    }
    if (node.children > 0) walk(node, at);
  }

  void leave(const Trie::Node& node) {
    budget_.spend(2 * open_exits_.size() * node.size());
    for (const uint32_t depth : open_exits_) {
      for (uint32_t i = node.begin; i < node.end; ++i)
        tails_.push_back({trie_.tail(i).token, trie_.tail(i).offset + depth});
    }
  }

  const ScanRequest& request_;
  const Trie& trie_;
  size_t nodes_left_;
  Lexer& lexer_;
  Budget& budget_;
  Scan scan_;
  std::vector<uint32_t> open_exits_;  // The depths above the walk at which its tokens may leave.
  std::vector<Tail> tails_;
  std::vector<Id> exit_nodes_;
};

// The bytes of the text's first characters.
uint32_t offset_of(std::string_view text, uint32_t characters) {
  size_t offset = 0;
  while (characters-- > 0) offset += utf8_size(text[offset]);
  return static_cast<uint32_t>(offset);
}

// The node that the text leads to, if it has many tokens.
const Trie::Node* crowded_node(const Trie& trie, std::string_view text) {
  const Trie::Node* node = &trie.root();
  for (const uint8_t byte : text) {
    if (byte >= kFirstWide || (node = trie.child(*node, byte))->size() <= kMostTailsCopied)
      return nullptr;
  }
  return node;
}

}  // namespace

std::optional<Scan> walk_tokens(const ScanRequest& request, size_t most_nodes,
                                VocabularyCache& cache, Lexer& lexer, Budget& budget) {
  return TokenWalk(request, most_nodes, lexer, budget).run(cache);
}

Scan LexemeAutomaton::scan(const ScanRequest& request, std::string_view prefix) {
  State* const start = intern(request.state, request.window);
  if (start == &dead_) return {};
  auto [taken, marks, reach] = sweep(*start, request.tier, prefix);
  Scan found{std::move(taken), {}, reach};
  if (request.follow->empty()) return found;

  const Vocabulary& vocabulary = cache_.vocabulary();
  std::vector<Id> nodes;
  std::vector<Tail> tails;
  for (const auto& [marked, block, position] : marks) {
    if (position == block->columns.size()) continue;
    const Column& column = block->columns[position];
    Lanes tokens = column.with([&](Symbol c) { return request.follow->has(c); });
    if (column.count > column.ascii_count && !request.follow->within(ByteSet::range(0, 0x7F)))
      tokens |= column.between(column.ascii_count, column.count);
    tokens &= marked;
    budget_.spend(column.count / 4 + tokens.size());
    while (tokens.any()) {
      const uint32_t lane = tokens.first();
      tokens.flip(lane);
      const Token token = block->tokens[lane];
      const std::string_view text = vocabulary.text(token);
      const uint32_t offset = block->is_wide ? offset_of(text, position) : position;
      if (!request.follow->has(text[offset])) continue;
      const Trie::Node* node = crowded_node(*request.trie, text.substr(0, offset));
      if (node != nullptr && has_many_tails(*request.trie, *node, *request.follow)) {
        nodes.push_back(request.trie->id(*node));
        tokens -= block->longer_than(text.substr(0, offset));
      } else {
        tails.push_back({token, offset});
      }
    }
  }
  add_exits(found, *request.trie, std::move(nodes), tails, cache_, budget_);
  return found;
}

SweptAutomaton::State* LexemeAutomaton::first_step(const State& given, Char c) {
  const auto& from = static_cast<const Position&>(given);
  const StateId to = lexer_.step_char(from.state, c);
  const bool counts = lexer_.counts(from.state, to);
  budget_.spend(4);
  return to == Lexer::kDead || from.window.most < counts ? &dead_
                                                         : intern(to, from.window.after(counts));
}

SweptAutomaton::State* LexemeAutomaton::intern(StateId state, Window window) {
  return states_.get({state, window.least, window.most}, [&]() -> State* {
    budget_.spend(8);
    if (!lexer_.fits(state, window, 0)) return &dead_;
    const auto slack = static_cast<uint32_t>(lexer_.enough(state, window.least));
    const bool may_end = lexer_.summary(state).accepting && window.least == 0;
    const bool is_in_string = lexer_.summary(state).between && lexer_[state].syntax != Lexer::kText;
    return arena_.keep(Position{{slack, may_end, is_in_string}, state, window});
  });
}

const SweptAutomaton::Classes* LexemeAutomaton::open(State& given) {
  auto& position = static_cast<Position&>(given);
  if (const auto loop = lexer_.leading_loop(position.state, position.window))
    add_loop(position, *loop);
  return classes_of(std::array{&lexer_.classes(position.state)});
}

}  // namespace maskwright
