#include "matcher/token_search.hpp"

#include <queue>

#include "matcher/search.hpp"

namespace maskwright {
namespace {

constexpr size_t kMostExpanded = 400;

struct Path {
  Configs configs;
  std::string text;
  std::vector<Token> tokens;
};

// Paths with the same configurations have the same future, unless they are writing a key or an
// item.
Digest future_of(const Path& path) {
  Digest digest;
  for (const Config& config : path.configs) {
    digest = digest.with(config.stack, config.terminal)
                 .with(config.state, config.used)
                 .with(config.first_literal);
    if (config.in_lexeme() && config.start != 0) digest = digest.with(path.text);
  }
  return digest;
}

std::optional<std::vector<Token>> spell_pieces(std::span<const Piece> pieces,
                                               const Vocabulary& vocabulary,
                                               std::span<const Token> stops) {
  std::vector<Token> tokens;
  for (const Piece& piece : pieces) {
    const Token* named = std::get_if<Token>(&piece);
    const auto run = named ? std::vector{*named} : spell(std::get<0>(piece), vocabulary, stops);
    if (!run) return std::nullopt;
    tokens.insert(tokens.end(), run->begin(), run->end());
  }
  return tokens;
}

}  // namespace

// Best first: the path that is nearest to the end in bytes goes on with every token.
Ending find_ending(std::span<const Config> configs, const Constraint& constraint,
                   ConstraintCache& cache, Output& output, std::span<const Token> stops) {
  const Vocabulary& vocabulary = constraint.vocabulary();
  Search search(cache.stepper, output);
  std::vector<Path> paths{{{configs.begin(), configs.end()}, {}, {}}};
  std::priority_queue<std::pair<Cost, size_t>, std::vector<std::pair<Cost, size_t>>, std::greater<>>
      queue;
  FlatMap<Digest, bool> seen;
  queue.emplace(0, 0);
  for (size_t expanded = 0; !queue.empty(); ++expanded) {
    if (expanded == kMostExpanded) return {Ending::kUnknown};
    Path path = std::move(paths[queue.top().second]);
    queue.pop();
    const Checkpoint whole(output);
    output.append(path.text);
    const auto pieces = search.finish(path.configs, vocabulary, stops);
    if (!pieces) continue;
    if (const auto last = spell_pieces(*pieces, vocabulary, stops)) {
      path.tokens.insert(path.tokens.end(), last->begin(), last->end());
      return {Ending::kFound, std::move(path.tokens)};
    }
    for (Token token = 0; token < vocabulary.size(); ++token) {
      cache.budget.spend(4);
      const Checkpoint checkpoint(output);
      const auto next = cache.stepper.take(path.configs, token, output);
      if (next.empty() || std::ranges::find(stops, token) != stops.end()) continue;
      Path longer{
          {next.begin(), next.end()}, path.text + std::string(vocabulary.text(token)), path.tokens};
      cache.budget.spend(8 + longer.tokens.size());
      if (!seen.insert(future_of(longer), true)) continue;
      longer.tokens.push_back(token);
      Cost cost = kNever;
      for (const Config& config : longer.configs) cost = std::min(cost, search.cost_of(config));
      queue.emplace(cost, paths.size());
      paths.push_back(std::move(longer));
    }
  }
  return {Ending::kImpossible};
}

std::optional<std::vector<Token>> spell(std::string_view text, const Vocabulary& vocabulary,
                                        std::span<const Token> stops) {
  const Trie& trie = vocabulary.trie();
  std::vector<std::pair<Cost, Token>> best(text.size() + 1, {kNever, kNone});  // From each place.
  best.back().first = 0;
  for (size_t start = text.size(); start-- > 0;) {
    const Trie::Node* node = &trie.root();
    for (size_t end = start; end < text.size() && (node = trie.child(*node, text[end++]));) {
      for (const Token token : trie.own(*node)) {
        // Of tokens with the same bytes the last wins, as byte fallbacks come first.
        const Cost cost = plus(best[end].first, 1);
        if (cost <= best[start].first && std::ranges::find(stops, token) == stops.end()) {
          best[start] = {cost, token};
        }
      }
    }
  }
  if (best[0].first == kNever) return std::nullopt;
  std::vector<Token> tokens;
  for (size_t at = 0; at < text.size(); at += vocabulary.text(tokens.back()).size()) {
    tokens.push_back(best[at].second);
  }
  return tokens;
}

}  // namespace maskwright
