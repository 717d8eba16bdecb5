// What Python asks in order to finish an output within a token budget: see decoding/budget.py.
#include "matcher/matcher.hpp"
#include "matcher/token_search.hpp"

namespace maskwright {
namespace {

constexpr Cost kMostBytesPerChar = 6;  // As in `\u001f`.
// For the end of a character, and for what it takes to make an undeclared key a new one.
constexpr Cost kSpareBytes = 24;

// Whether a shortest text can always go on with a character that takes one byte.
bool has_short_characters(const Code& code, bool is_string) {
  const auto is_short = [&](Char c) { return c < 0x80 && !(is_string && needs_escape(c)); };
  bool found = true;
  code.for_each_row([&](const Code::Row& row) {
    if (row.kind == Code::kChars) {
      bool any = false;
      for (size_t i = 0; i < row.numbers.size(); i += 2) {
        for (Char c = row.numbers[i]; c <= row.numbers[i + 1] && c < 0x80 && !any; ++c)
          any = is_short(c);
      }
      found &= any;
    } else if (row.kind == Code::kText) {
      found &= std::ranges::all_of(row.numbers, is_short);
    } else {
      found &= row.kind == Code::kConcat || row.kind == Code::kUnion || row.kind == Code::kRepeat ||
               row.kind == Code::kIndentation;
    }
  });
  return found;
}

Cost bytes_per_cost(const Program& program, const Punctuation& marks) {
  const std::vector<Cost>& costs = program.costs;
  return std::max({costs[marks.gap], costs[marks.colon], costs[marks.comma], costs[marks.close]});
}

// The most bytes that `Search` writes for one unit of the node's own cost. kNever if its cost is
// only a lower bound, as where keys or items must differ.
Cost bytes_per_cost(const Program& program, const Node& node, Lexer& lexer) {
  switch (node.kind) {
    case Node::kLiterals:
    case Node::kSeries:
    case Node::kOneOf:
    case Node::kRepeat:
      return 1;
    case Node::kText:
    case Node::kString:
      if (node.distinct || node.most_tokens != kUnbounded) return kNever;
      return has_short_characters(program.codes[node.detail], node.kind == Node::kString)
                 ? 1
                 : kMostBytesPerChar;
    case Node::kNumber: {
      const StateId start = program.start(node, lexer);
      return start == Lexer::kDead ? 1 : lexer.distance(start, 0);
    }
    case Node::kArray: {
      const ArrayRule& rule = program.arrays[node.detail];
      return rule.capacity ? kNever : bytes_per_cost(program, rule.punctuation);
    }
    case Node::kObject: {
      const ObjectRule& rule = program.objects[node.detail];
      const auto is_free = [&](const ObjectRule::Extra& extra) {
        return program.codes[program.nodes[extra.key].detail].is_anything();
      };
      const bool needs_extras = !rule.extras.empty() && (rule.count.least > 0 || rule.goal != 0);
      if (rule.bare || needs_extras || !std::ranges::all_of(rule.extras, is_free)) return kNever;
      const auto has_escape = [&](const ObjectRule::Property& property) {
        return program.literals[property.literal].size() > property.name.size() + 2;
      };
      return std::max(bytes_per_cost(program, rule.punctuation),
                      std::ranges::any_of(rule.properties, has_escape) ? kMostBytesPerChar : 1);
    }
    default:
      return kNever;
  }
}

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
Cost saved_by_keys(StackId stack, ConstraintCache& cache) {
  Cost saved = 0;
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
      saved += is_written ? 0 : savings[key];
    }
  }
  return saved;
}

}  // namespace

Cost Matcher::closing_bound(size_t room) {
  if (is_finished()) return 0;
  const Program& program = constraint_->program();
  if (!is_open() || may_lack_tokens_ || program.may_dead_end) return kNever;
  try {
    const StepLock hold = lock_step();
    Lexer& lexer = cache_->lexer;
    Parser& parser = cache_->parser;
    std::optional<Cost>& rate = cache_->lasting->bytes_per_cost;
    if (!rate) {
      Cost most = 1;
      for (NodeId id{0}; id < program.nodes.size(); id = NodeId(id + 1)) {
        if (program.costs[id] != kNever)
          most = std::max(most, bytes_per_cost(program, program.nodes[id], lexer));
      }
      rate = most;
    }
    if (*rate >= kMaxCost) return kNever;
    Cost most = 0;  // The search may start from any of them.
    for (const Config& config : configs()) {
      Cost cost;
      if (config.in_lexeme()) {
        const bool in_number = lexer[config.state].syntax == Lexer::kNumber;
        const uint32_t least = cache_->stepper.window(config).after(config.used).least;
        cost = plus(in_number ? lexer.distance(config.state, 0) : lexer.length(config.state, least),
                    cost_with_next(config.stack, program, parser));
      } else if (config.between()) {
        cost = cost_with_next(config.stack, program, parser);
      } else {
        const Expansion::Literal& literal = literals_of(config, parser.expand(config.stack))[0];
        cost = plus(literal.text.size(), parser.cost_after(literal));
      }
      if (cost >= kMaxCost) return kNever;
      const Cost bytes = cost * *rate + kSpareBytes;
      most = std::max(most, bytes <= room
                                ? bytes
                                : bytes - std::min(bytes, saved_by_keys(config.stack, *cache_)));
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
