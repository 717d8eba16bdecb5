// What Python asks in order to finish an output within a token budget: see decoding/budget.py.
#include <cmath>

#include "matcher/matcher.hpp"
#include "matcher/token_search.hpp"

namespace maskwright {
namespace {

// For the end of a character, and for what it takes to make an undeclared key a new one.
constexpr Cost kSpareBytes = 24;

// A stack's cost leaves out an entry that is due only because its comma is written. So this takes
// one way on. The search takes the cheapest, which is no dearer.
Cost cost_with_next(StackId stack, const Program& program, Parser& parser) {
  if (parser.members(stack).empty() && parser.top(stack).stage != Parser::kEntry)
    return parser.cost(stack);
  const Expansion& expansion = parser.expand(stack);
  Cost best = expansion.accepting ? 0 : kNever;
  for (const auto& literal : expansion.literals.first(!expansion.literals.empty())) {
    best = std::min(best, plus(literal.text.size(), parser.cost_after(literal)));
  }
  for (const Expansion::Lexeme& lexeme : expansion.lexemes) {
    const Terminal& role = program.terminals[lexeme.terminal];
    if (role.separator) continue;
    best = std::min(best, plus(program.costs[role.node], parser.cost(lexeme.next)));
  }
  return best;
}

// By how much the required keys that the stack's objects still lack have fewer tokens than bytes.
// Any one of them may be half written, and then saves nothing.
Cost saved_by_keys(StackId stack, ConstraintCache& cache) {
  Cost saved = 0, most = 0;
  Parser& parser = cache.parser;
  for (; stack != Parser::kEmptyStack && parser.members(stack).empty();
       stack = parser.top(stack).below) {
    const Parser::Frame& frame = parser.top(stack);
    const Node& node = cache.program.nodes[frame.node];
    if (node.kind != Node::kObject || frame.stage < Parser::kOpened) continue;
    const ObjectRule& rule = cache.program.objects[node.detail];
    std::vector<uint32_t>& savings = cache.lasting->key_savings[node.detail];
    while (savings.size() < rule.properties.size()) {
      const ObjectRule::Property& property = rule.properties[savings.size()];
      const std::string& text = cache.program.literals[property.literal];
      const auto tokens =
          property.required ? spell(text, cache.lasting->scans.vocabulary(), {}) : std::nullopt;
      savings.push_back(tokens ? static_cast<uint32_t>(text.size() - tokens->size()) : 0);
    }
    const Progress& progress = parser.progress(frame);
    const bool has_key = frame.stage == Parser::kColon || frame.stage == Parser::kValue;
    const uint32_t first = has_key && rule.ordered ? frame.index : progress.position;
    for (uint32_t key = first; key < savings.size(); ++key) {
      const bool is_written =
          (has_key && key == frame.index) || (!rule.ordered && has_bit(progress.words, key));
      if (!is_written) saved += savings[key], most = std::max<Cost>(most, savings[key]);
    }
  }
  return saved - most;
}

// The same for the `a`s that fill a free string up to its least length, or for fewer of them.
Cost saved_by_filler(Cost length, const Trie& trie) {
  Cost longest = 1, size = 0;
  for (const Trie::Node* node = &trie.root(); (node = trie.child(*node, 'a')) != nullptr;) {
    if (++size; !trie.own(*node).empty()) longest = size;
  }
  return (std::max(length / longest, Cost{1}) - 1) * (longest - 1);
}

// If the shortest new entry is much longer than the shortest of all, there is an earlier one for
// each step of the way. So with n steps, those take about `step * n * n / 2` bytes.
Cost bytes_to_differ(const ClosingRates& rates, Cost open_containers, Cost other_bytes) {
  if (!rates.distinct_entries) return 0;
  if (rates.step >= kMaxCost || *rates.distinct_entries >= kMaxCost) return kNever;
  const auto step = static_cast<double>(rates.step * rates.per_cost);
  const auto entries = static_cast<double>(*rates.distinct_entries + open_containers);
  const double each =
      std::sqrt(2 * step * static_cast<double>(other_bytes)) + step * (entries + 1) / 2;
  return static_cast<Cost>(std::min<double>(entries * each, kMaxCost));
}

}  // namespace

Cost Matcher::closing_bound(size_t room, uint32_t ahead) {
  if (is_finished()) return 0;
  if (!is_open() || may_lack_closing_) return kNever;
  const Program& program = constraint_->program();
  try {
    const StepLock hold = lock_step();
    Lexer& lexer = cache_->lexer;
    Parser& parser = cache_->parser;
    std::optional<ClosingRates>& rates = cache_->lasting->closing_rates;
    if (!rates) rates.emplace(program, vocabulary(), lexer, cache_->budget);
    if (rates->per_cost >= kMaxCost) return kNever;
    Cost most = 0;  // The search may start from any of them.
    for (const Config& config : configs()) {
      Cost own = 0;
      if (config.in_lexeme()) {
        const uint32_t least = cache_->stepper.window(config).after(config.used).least;
        own = lexer[config.state].syntax == Lexer::kNumber ? lexer.distance(config.state, 0)
                                                           : lexer.length(config.state, least);
      }
      Cost cost;
      if (ahead > 0) {
        cost = plus(parser.dearest_cost(config.stack), times(rates->per_token, ahead));
      } else if (config.in_lexeme() || config.between()) {
        cost = cost_with_next(config.stack, program, parser);
      } else {
        const Expansion::Literal& literal = literals_of(config, parser.expand(config.stack))[0];
        cost = plus(literal.text.size(), parser.cost_after(literal));
      }
      if (plus(cost, own) >= kMaxCost) return kNever;
      Cost bytes = (cost + own) * rates->per_cost + kSpareBytes;
      const Cost written = output_.size() + Cost{ahead} * vocabulary().trie().root().height;
      const Cost open = parser.depth(config.stack) + 1;
      bytes = plus(bytes, bytes_to_differ(*rates, open, written + bytes));
      if (bytes >= kMaxCost) return kNever;
      if (bytes > room) {
        const bool is_free = config.in_lexeme() && lexer.takes_anything(config.state);
        bytes -= std::min(bytes, saved_by_keys(config.stack, *cache_) +
                                     saved_by_filler(is_free ? own : 0, vocabulary().trie()));
      }
      most = std::max(most, bytes);
    }
    return most;
  } catch (const OutOfWork&) {
    return kNever;
  }
}

Cost Matcher::closing_bound_after(std::span<const Word> row, size_t room) {
  Cost most = closing_bound(room);
  if (most > room) return most;
  Bitmap tokens(row.begin(), row.end());
  {
    // A token without a quote stays in a free string, and makes closing it no longer.
    const StepLock hold = lock_step();
    const auto is_free = [&](const Config& config) {
      return config.in_lexeme() && cache_->lexer.takes_anything(config.state) &&
             cache_->lexer.summary(config.state).between &&
             (configs().size() == 1 || !cache_->stepper.window(config).bounded());
    };
    const auto free = std::ranges::find_if(configs(), is_free);
    if (free != configs().end()) {
      const Scan& inside = cache_->stack_masks.inside(*free);
      if (inside.bitmap) remove_bits(tokens, *inside.bitmap);
    }
  }
  for_each_bit(tokens, [&](Token token) {
    if (most > room || !accept(token)) return;
    most = std::max(most, closing_bound(room));
    rollback(1);
  });
  return most;
}

uint64_t Matcher::state_key(bool counts) const {
  // Ids are numbered within one cache.
  Digest digest = Digest()
                      .with(reinterpret_cast<uintptr_t>(cache_.get()))
                      .with(counts ? steps_.back().entries : 0);
  for (Config config : configs()) {
    if (!counts && config.in_lexeme()) config.used = 0;
    digest = digest.with(config.digest());
  }
  return digest.a;
}

// Under the cache's mutex. Where keys or items can run out, the way to close depends on those that
// are used. But not on which word of a free string was written, or each token would need its own.
uint64_t Matcher::entries_after(Token token, std::span<const Config> next) {
  const auto stays = [&](const Config& config) {
    const Config& before = configs()[0];
    return config.in_lexeme() && config.terminal == before.terminal &&
           config.stack == before.stack && config.start == before.start &&
           (config.start == 0 ||
            cache_->uniqueness.count_values(cache_->stepper.role(config).node) == kInexhaustible);
  };
  const uint64_t before = steps_.back().entries;
  if (!constraint_->program().may_dead_end || std::ranges::all_of(next, stays)) return before;
  return Digest{}.with(before).with(token).a;
}

}  // namespace maskwright
