#include "matcher/config_automaton.hpp"

namespace maskwright {
namespace {

constexpr uint32_t kDeepestRelaxed = 200;  // Relaxing a stack recurses once per frame.
// The states are dropped when the slack turns out to be too small, so it has some to spare.
constexpr Cost kSpareSlack = 4;

}  // namespace

ConfigAutomaton::ConfigAutomaton(const Program& program, Tier tier, VocabularyCache& cache,
                                 Lexer& lexer, Parser& parser, Uniqueness& uniqueness,
                                 Budget& budget)
    : SweptAutomaton(alphabet_of(program.codes, program.literals, cache, budget), kMarksOfTaken,
                     cache, budget),
      program_(program),
      tier_(tier),
      horizon_(cache.vocabulary().blocks().longest(tier)),
      has_distinct_texts_(std::ranges::any_of(program.nodes, &Node::distinct)),
      has_far_rounds_(std::ranges::any_of(program.nodes,
                                          [&](const Node& node) {
                                            return node.kind == Node::kRepeat &&
                                                   node.count.bounded() &&
                                                   node.count.most > horizon_;
                                          })),
      lexer_(lexer),
      parser_(parser),
      uniqueness_(uniqueness),
      stepper_(program, cache.vocabulary(), lexer, parser, uniqueness, budget, false) {
  unread_.append(' ');  // A lexeme that starts inside a token then has a `start` other than 0.
}

const ConfigAutomaton::Mask& ConfigAutomaton::mask(std::span<const Config> given) {
  Configs configs(given.begin(), given.end());
  for (Config& config : configs) config.start = 0;
  while (true) {
    if (lexer_.slack() > slack_) {
      slack_ = lexer_.slack() + lexer_.slack() / 4 + kSpareSlack;
      states_.clear();
    }
    Position& state = *intern(configs);
    if (state.mask == nullptr) {
      const Sweep swept = sweep(state, tier_);
      std::vector<Token> rechecks;
      for (const Mark& mark : swept.marks)
        mark.tokens.for_each([&](Id lane) { rechecks.push_back(mark.block->tokens[lane]); });
      state.mask = arena_.keep(Mask{bitmaps_.pin(swept.taken.bitmap),
                                    arena_.copy(swept.taken.tokens), arena_.copy(rechecks)});
    }
    if (lexer_.slack() <= slack_) return *state.mask;
  }
}

SweptAutomaton::State* ConfigAutomaton::first_step(const State& given, Char c) {
  const auto& from = static_cast<const Position&>(given);
  budget_.spend(4 + 4 * from.configs.size());
  const Checkpoint checkpoint(unread_);
  std::string spelling;
  append_utf8(spelling, c);
  const std::span<const Config> next = stepper_.read(from.configs, spelling, unread_);
  return next.empty() ? &dead_ : intern(next);
}

ConfigAutomaton::Position* ConfigAutomaton::intern(std::span<const Config> given) {
  configs_.assign(given.begin(), given.end());
  Digest sum;  // Does not depend on the order.
  for (Config& config : configs_) {
    config = without_far_counts(config);
    const Digest one = config.digest().with(config.start != 0);
    sum = sum + one;
  }
  return states_.get(sum, [&] {
    budget_.spend(16 + 4 * configs_.size());
    const auto repeats = [&](const Config& config) { return may_repeat(config); };
    return arena_.keep(
        Position{{0, std::ranges::any_of(configs_, repeats)}, arena_.copy(configs_)});
  });
}

Config ConfigAutomaton::without_far_counts(Config config) {
  if (config.in_lexeme() || config.between()) config.stack = without_far_counts(config.stack, 0);
  if (!config.in_lexeme()) return config;
  const Window window = stepper_.window(config);
  if (config.used < window.least) return config;
  if (is_roomy(config)) config.used = kUnbounded;
  const bool needs_room = window.bounded() || !lexer_.is_plain(config.state);
  const auto distance = static_cast<uint32_t>(plus(horizon_, needs_room ? slack_ : 0));
  config.state = lexer_.relaxed(config.state, distance,
                                needs_room ? Relaxation::kWiden : Relaxation::kWidenPrefixes);
  return config;
}

StackId ConfigAutomaton::without_far_counts(StackId stack, uint32_t depth) {
  if (stack == Parser::kEmptyStack || depth == kDeepestRelaxed || !has_far_rounds_) return stack;
  return relaxed_stacks_.get({stack}, [&] {
    budget_.spend(8);
    const std::span<const StackId> members = parser_.members(stack);
    std::vector<StackId> relaxed;
    for (const StackId member : members) relaxed.push_back(without_far_counts(member, depth + 1));
    if (!members.empty())
      return std::ranges::equal(relaxed, members) ? stack : parser_.unite(relaxed);
    Parser::Frame frame = parser_.top(stack);
    if (const Node& node = program_.nodes[frame.node];
        frame.stage == Parser::kParts && node.kind == Node::kRepeat) {
      frame.index = Parser::canonical_count(frame.index, node.count, horizon_);
    }
    frame.below = without_far_counts(frame.below, depth + 1);
    return parser_.frame(frame);
  });
}

// The lexeme that a mask starts in is not among these. The matcher knows its text so far, and
// lists the rechecks for it.
bool ConfigAutomaton::may_repeat(const Config& config) {
  if (config.in_lexeme()) {
    return config.start != 0 ||
           (stepper_.role(config).punctuation && uniqueness_.may_dead_end(config));
  }
  // Such a text can start and end in one step.
  const auto is_distinct_text = [&](const Expansion::Lexeme& lexeme) {
    return program_.nodes[program_.terminals[lexeme.terminal].node].distinct;
  };
  return uniqueness_.may_dead_end(config) ||
         (has_distinct_texts_ &&
          std::ranges::any_of(parser_.expand(config.stack).lexemes, is_distinct_text));
}

const SweptAutomaton::Classes* ConfigAutomaton::open(State& given) {
  auto& state = static_cast<Position&>(given);
  ByteSet singles;
  deciding_.clear();
  for (const Config& config : state.configs) {
    if (config.in_lexeme()) {
      deciding_.push_back(&lexer_.classes(config.state));
      const Window left =
          config.used == kUnbounded ? Window{} : stepper_.window(config).after(config.used);
      // A loop skips the states whose slack would show that a count was dropped too soon.
      const auto loop = lexer_.leading_loop(config.state, left);
      if (loop && (left.least > 0 || loop->rest <= slack_)) add_loop(state, *loop);
      continue;
    }
    const Expansion& expansion = parser_.expand(config.stack);
    singles |= bytes_at(literals_of(config, expansion), config.used);
    if (!config.between()) continue;
    for (const auto& lexeme : expansion.lexemes) deciding_.push_back(&lexer_.classes(lexeme.start));
  }
  budget_.spend(8 + 2 * deciding_.size());
  std::ranges::sort(deciding_);
  deciding_.erase(std::unique(deciding_.begin(), deciding_.end()), deciding_.end());
  return classes_of(deciding_, singles);
}

// Whether no token can bring the lexeme near its greatest length.
bool ConfigAutomaton::is_roomy(const Config& config) const {
  const Window window = stepper_.window(config);
  return !window.bounded() || config.used == kUnbounded ||
         window.most - config.used >= horizon_ + slack_;
}

size_t ConfigAutomaton::bytes() const {
  return SweptAutomaton::bytes() + states_.bytes() + relaxed_stacks_.bytes() + bitmaps_.bytes();
}

}  // namespace maskwright
