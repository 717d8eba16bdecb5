#include "matcher/config_automaton.hpp"

namespace maskwright {
namespace {

constexpr uint32_t kDeepestRelaxed = 200;  // Relaxing a stack recurses once per frame.
// The states are dropped when the slack turns out to be too small, so it has some to spare.
constexpr Cost kSpareSlack = 4;

}  // namespace

ConfigAutomaton::ConfigAutomaton(const Program& program, const CharTrie& tokens,
                                 VocabularyCache& cache, Lexer& lexer, Parser& parser,
                                 Uniqueness& uniqueness, Budget& budget)
    : program_(program),
      vocabulary_(cache.vocabulary()),
      horizon_(tokens.longest()),
      has_distinct_texts_(std::ranges::any_of(program.nodes, &Node::distinct)),
      lexer_(lexer),
      parser_(parser),
      uniqueness_(uniqueness),
      budget_(budget),
      stepper_(program, vocabulary_, lexer, parser, uniqueness, budget, false),
      likely_(likely_classes(program, budget)),
      trie_(program, tokens, cache, budget) {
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
    State& state = *intern(configs);
    if (state.mask == nullptr) {
      rechecks_.clear();
      walk(trie_.root(), state, state.may_repeat);
      state.mask = arena_.keep(Mask{trie_.mask(), arena_.copy(rechecks_)});
    }
    if (lexer_.slack() <= slack_) return *state.mask;
  }
}

void ConfigAutomaton::walk(ClassTrie::Node& node, State& state, bool rechecks) {
  if (node.walked_by == &state && !rechecks) return;
  if (state.classes == nullptr) open(state);
  const ByteSet* const loop = rechecks ? nullptr : state.loop;
  if (loop != nullptr && trie_.is_within(node, *loop)) return trie_.set_under(node, true);
  const size_t rechecks_before = rechecks_.size();
  const std::span<ClassTrie::Node> children = trie_.enter(node, *state.classes, loop);
  budget_.spend(2 * children.size());
  for (ClassTrie::Node& child : children) {
    State& to = child.symbol == ClassTrie::kNoSymbol ? state : step(state, child.symbol);
    const bool is_allowed = &to != &dead_, is_unsure = rechecks || to.may_repeat;
    trie_.set_own(child, is_allowed);
    if (is_allowed && is_unsure)
      rechecks_.insert(rechecks_.end(), child.own.begin(), child.own.end());
    if (child.is_leaf) continue;
    is_allowed ? walk(child, to, is_unsure) : trie_.set_under(child, false);
  }
  if (rechecks_.size() == rechecks_before) node.walked_by = &state;
}

inline ConfigAutomaton::State& ConfigAutomaton::step(State& from, Symbol symbol) {
  if (symbol >= kFirstWide) {
    const auto [high, low] = address_of(&from);
    return *wide_steps_.get({high, low, symbol},
                            [&] { return first_step(from, trie_.spelling(symbol)); });
  }
  State*& known = from.next[from.classes->own.of[symbol]];
  if (known == nullptr) {
    const auto byte = static_cast<char>(symbol);
    known = first_step(from, {&byte, 1});
    if (!from.knows_own_loop && is_loop(from, *known)) find_own_loop(from);
  }
  return *known;
}

ConfigAutomaton::State* ConfigAutomaton::first_step(const State& from, std::string_view bytes) {
  budget_.spend(4 + 4 * from.configs.size());
  const Checkpoint checkpoint(unread_);
  const std::span<const Config> next = stepper_.read(from.configs, bytes, unread_);
  return next.empty() ? &dead_ : intern(next);
}

ConfigAutomaton::State* ConfigAutomaton::intern(std::span<const Config> given) {
  configs_.assign(given.begin(), given.end());
  Digest sum;  // Does not depend on the order.
  for (Config& config : configs_) {
    config = without_far_counts(config);
    const Digest one = config.digest().with(config.start != 0);
    sum = {sum.a + one.a, sum.b + one.b};
  }
  return states_.get(sum, [&] {
    budget_.spend(16 + 4 * configs_.size());
    const auto repeats = [&](const Config& config) { return may_repeat(config); };
    return arena_.keep(State{arena_.copy(configs_), std::ranges::any_of(configs_, repeats)});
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
  config.state = lexer_.relaxed(config.state, distance, needs_room);
  return config;
}

StackId ConfigAutomaton::without_far_counts(StackId stack, uint32_t depth) {
  if (stack == Parser::kEmptyStack || depth == kDeepestRelaxed) return stack;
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

void ConfigAutomaton::open(State& state) {
  ByteSet singles;
  deciding_.clear();
  for (const Config& config : state.configs) {
    if (config.in_lexeme()) {
      deciding_.push_back(&lexer_.classes(config.state));
      const auto loop = is_roomy(config) ? lexer_.leading_loop(config.state) : std::nullopt;
      if (loop) widen_loop(state, loop->first);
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
  Digest key = Digest{}.with(singles);
  for (const ByteClasses* classes : deciding_) key = key.with(reinterpret_cast<uintptr_t>(classes));
  const StateClasses* const classes = classes_.get(key, [&] {
    budget_.spend(32 * (3 + deciding_.size()));
    Partition own;
    own.split([&](uint8_t c) { return singles.has(c) ? c + 1 : 0; });
    for (const ByteClasses* other : deciding_) own.split([&](uint8_t c) { return other->of[c]; });
    Partition finer = own;
    finer.split([&](uint8_t c) { return likely_.of[c]; });
    const auto members = arena_.filled(own.count, AsciiSet());
    for (uint8_t c = 0; c < kFirstWide; ++c) members[own.of[c]][c] = true;
    return arena_.keep(StateClasses{own, finer, members});
  });
  state.next = arena_.filled<State*>(classes->own.count, nullptr).data();
  state.classes = classes;
}

// Whether no token can bring the lexeme near its greatest length.
bool ConfigAutomaton::is_roomy(const Config& config) const {
  const Window window = stepper_.window(config);
  return !window.bounded() || config.used == kUnbounded ||
         window.most - config.used >= horizon_ + slack_;
}

// A lexeme that is short of its least length can take a loop all the same.
bool ConfigAutomaton::is_loop(const State& from, const State& to) const {
  if (&from == &to) return true;
  if (from.configs.size() != 1 || to.configs.size() != 1) return false;
  const Config &before = from.configs[0], &after = to.configs[0];
  return before.in_lexeme() && is_roomy(before) && before.terminal == after.terminal &&
         before.state == after.state;
}

void ConfigAutomaton::find_own_loop(State& state) {
  state.knows_own_loop = true;
  budget_.spend(32);
  ByteSet loop = ByteSet::range(0xC2, 0xF4);
  for (Symbol c = 0; c < kFirstWide; ++c) {
    if (is_loop(state, step(state, c))) loop.add(static_cast<uint8_t>(c));
  }
  for (const auto& [symbol, first_bytes, is_whole] : trie_.wide_classes()) {
    if (!loop.meets(first_bytes)) continue;
    const State& to = step(state, symbol);
    if (is_whole ? !is_loop(state, to) : &to == &dead_) loop = loop - first_bytes;
  }
  widen_loop(state, loop);
}

void ConfigAutomaton::widen_loop(State& state, const ByteSet& loop) {
  if (state.loop != nullptr && vocabulary_.weight(*state.loop) >= vocabulary_.weight(loop)) return;
  state.loop = loops_.get(Digest{}.with(loop), [&] { return arena_.keep(loop); });
}

size_t ConfigAutomaton::bytes() const {
  return trie_.bytes() + arena_.bytes() + states_.bytes() + wide_steps_.bytes() + classes_.bytes() +
         loops_.bytes() + relaxed_stacks_.bytes();
}

}  // namespace maskwright
