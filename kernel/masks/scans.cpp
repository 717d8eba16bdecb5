#include "masks/scans.hpp"

namespace maskwright {

const Scan& Scans::at(const Trie& trie, const Trie::Node& node, TerminalId terminal, StateId state,
                      uint32_t used) {
  const Terminal& role = program_.terminals[terminal];
  Window window = program_.nodes[role.node].count.after(used);
  // A least length says nothing if every completion is that long, or every token is.
  const bool is_in_text = lexer_[state].syntax == Lexer::kText && lexer_.summary(state).between;
  if (window.least <= is_in_text || window.least <= lexer_.length(state, 0)) window.least = 0;
  if (window.least > node.longest && lexer_.takes_anything(state)) {
    window = {node.longest + 1u, kUnbounded};
  }
  // Nor does a greatest length that no token can reach, so many lengths share one scan.
  ScanRequest request{&trie, &node, state, {window.least}, &program_.follows[role.follow]};
  const Scan& unbounded = find(request);
  request.window = window;
  return !window.bounded() || window.most >= unbounded.reach ? unbounded : find(request);
}

const Scan& Scans::find(const ScanRequest& request) {
  const auto [high, low] = address_of(request.node);
  const auto follow = static_cast<Id>(request.follow - program_.follows.data());
  const Window window = request.window;
  return *scans_.get({high, low, request.state, window.least, window.most, follow}, [&] {
    const Digest key = lexer_[request.state]
                           .digest.with(request.trie->name())
                           .with(request.trie->id(*request.node))
                           .with(window.least, window.most)
                           .with(*request.follow);
    const Scan* found =
        pins_.pin(cache_.get<Scan>(key, [&] { return scan(request, cache_, lexer_, budget_); }));
    pins_.count(found->bitmap.get());
    pins_.count(found->exits.get());
    return found;
  });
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
