#include "masks/scans.hpp"

namespace maskwright {
namespace {

// Under a smaller share of the vocabulary, or of a state that takes no more first bytes than this,
// a walk is tried first. It gives up after that share of nodes.
constexpr size_t kSweptShare = 64;
constexpr int kFewBytes = 6;

}  // namespace

const Scan& Scans::at(const Trie& trie, const Trie::Node& node, TerminalId terminal, StateId state,
                      uint32_t used) {
  const Terminal& role = program_.terminals[terminal];
  const Node& lexeme = program_.nodes[role.node];
  Window window = lexeme.count.after(used);
  // A least length says nothing if every completion is that long, or every token is.
  const Lexer::Summary known = lexer_.summary(state);
  const bool is_in_text = lexer_[state].syntax == Lexer::kText && known.between;
  if (window.least <= is_in_text || (known.is_shortest && window.least <= known.enough))
    window.least = 0;
  if (window.least > node.longest && lexer_.takes_anything(state)) {
    window = {node.longest + 1u, kUnbounded};
  }
  // Nor does a greatest length that no token can reach, so many lengths share one scan.
  ScanRequest request{&trie, &node, state, {window.least}, &program_.follows[role.follow]};
  const Scan& unbounded = find(request, lexeme);
  request.window = window;
  return !window.bounded() || window.most >= unbounded.reach ? unbounded : find(request, lexeme);
}

const Scan& Scans::find(const ScanRequest& request, const Node& lexeme) {
  const auto [high, low] = address_of(request.node);
  const auto follow = static_cast<Id>(request.follow - program_.follows.data());
  const auto tier = static_cast<Id>(request.tier);
  const uint32_t least = request.window.least, most = request.window.most;
  return *scans_.get({high, low, request.state, least, most, 4 * follow + tier}, [&] {
    const Digest key = lexer_[request.state]
                           .digest.with(request.trie->name())
                           .with(request.trie->id(*request.node), tier)
                           .with(least, most)
                           .with(*request.follow);
    const Scan* found = pins_.pin(cache_.get<Scan>(key, [&] { return make(request, lexeme); }));
    pins_.count(found->bitmap.get());
    for (const auto& exits : found->exits) pins_.count(exits.get());
    return found;
  });
}

Scan Scans::make(const ScanRequest& request, const Node& lexeme) {
  const Trie& trie = *request.trie;
  const size_t many = vocabulary().size() / kSweptShare;
  std::string prefix;
  bool can_sweep = &trie == &vocabulary().trie() && request.node->size() > many &&
                   lexer_.can_be_swept(request.state);
  for (Id at = trie.id(*request.node); can_sweep && at != 0; at = trie.parent(at)) {
    prefix.insert(0, 1, static_cast<char>(trie.node(at).byte));
    can_sweep = trie.node(at).byte < kFirstWide;
  }
  if (request.tier != Tier::kAll) return automaton_of(lexeme).scan(request, prefix);
  if (!can_sweep || lexer_.next_bytes(request.state).size() <= kFewBytes) {
    auto walked = walk_tokens(request, can_sweep ? many : SIZE_MAX, cache_, lexer_, budget_);
    if (walked) return std::move(*walked);
  }
  const uint32_t near = vocabulary().blocks().longest(Tier::kShort);
  const StateId relaxed = lexer_.relaxed(request.state, near, relaxation(request));
  if (!request.window.bounded() && relaxed == request.state)
    return automaton_of(lexeme).scan(request, prefix);

  Scan all = find_in_tier(request, Tier::kShort, lexeme);
  const Scan& more = find_in_tier(request, Tier::kLong, lexeme);
  all.tokens.insert(all.tokens.end(), more.tokens.begin(), more.tokens.end());
  if (more.bitmap) for_each_bit(*more.bitmap, [&](Token token) { all.tokens.push_back(token); });
  all.exits.insert(all.exits.end(), more.exits.begin(), more.exits.end());
  const bool is_shortened = relaxation(request) == Relaxation::kWidenPrefixes &&
                            relaxed != lexer_.relaxed(request.state, near, Relaxation::kWiden);
  all.reach = is_shortened ? kMaxCost : std::max(all.reach, more.reach);
  return all;
}

// Under no assertion and no least length, a shortest completion takes no round that it need not.
// Then only the token itself has to stay short of a count.
Relaxation Scans::relaxation(const ScanRequest& request) {
  if (request.window.least > 0 || !lexer_.is_plain(request.state)) return Relaxation::kWidenTexts;
  return request.window.bounded() ? Relaxation::kWiden : Relaxation::kWidenPrefixes;
}

// Leaves out the counts that neither the tier's tokens nor their completions reach, so that many
// states share a scan. How long those completions are, only the scan can tell.
const Scan& Scans::find_in_tier(const ScanRequest& request, Tier tier, const Node& lexeme) {
  const uint32_t longest = vocabulary().blocks().longest(tier);
  const auto [least, most] = request.window;
  const Relaxation how = relaxation(request);
  const bool is_simple = how != Relaxation::kWidenTexts;
  for (Cost reach = plus(longest, lexer_.enough(request.state, least));;) {
    ScanRequest relaxed = request;
    relaxed.tier = tier;
    relaxed.state =
        lexer_.relaxed(request.state, is_simple ? longest : static_cast<uint32_t>(reach), how);
    if (most >= reach) relaxed.window.most = kUnbounded;
    const Scan& scan = find(relaxed, lexeme);
    const bool is_exact =
        (is_simple || relaxed.state == request.state) && relaxed.window.most == most;
    if (is_exact || scan.reach <= reach) return scan;
    reach = scan.reach;
  }
}

LexemeAutomaton& Scans::automaton_of(const Node& lexeme) {
  const bool has_code = lexeme.kind != Node::kNumber;
  return *automata_by_code_.get({has_code ? lexeme.detail : kNone}, [&] {
    const auto codes = std::span(program_.codes).subspan(has_code * lexeme.detail, has_code);
    const auto alphabet = alphabet_of(codes, {}, cache_, budget_);
    return &automata_.try_emplace(alphabet.get(), alphabet, cache_, lexer_, budget_).first->second;
  });
}

size_t Scans::bytes() const {
  size_t total = scans_.bytes() + automata_by_code_.bytes() + pins_.bytes();
  for (const auto& [alphabet, automaton] : automata_) total += automaton.bytes();
  return total;
}

const Bitmap* Scans::tokens_of(const TokenSet& negated) {
  Digest key = Digest{}.with("other tokens");
  for (const Token token : negated.ids) key = key.with(token);
  return pins_.pin(cache_.get<Bitmap>(key, [&] {
    Bitmap tokens(vocabulary().words());
    for (Token token = 0; token < vocabulary().size(); ++token) {
      if (negated.has(token, vocabulary())) set_bit(tokens, token);
    }
    return tokens;
  }));
}

}  // namespace maskwright
