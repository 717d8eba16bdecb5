// Goes through the parser's stacks breadth first, along the ways that an output is likely to take:
// an object's keys in the order of the schema, the first items of an array, and a short way through
// each lexeme. At each place where a token is likely to end, it makes the mask's cached parts.
#include "matcher/warm.hpp"

#include <thread>

#include "matcher/mask_parts.hpp"

namespace maskwright {
namespace {

constexpr int64_t kWarmingWork = 1'500'000;
constexpr int kMostYields = 1000;
// Later items and rounds are like these, and each may have a stack of its own.
constexpr uint32_t kMostRounds = 2;
constexpr uint32_t kNearTheEnd = 128;  // In characters.
// In one lexeme, and in one that could already have ended.
constexpr size_t kMostSteps = 40, kMostExtraSteps = 2;
constexpr size_t kMostNearby = 64;  // States of one lexeme, with those on the short way.
// A lexeme is tried with these bytes first, in this order.
constexpr std::string_view kLikelyBytes = " 1aA";
constexpr std::string_view kPrintable =
    " !\"#$%&'()*+,-./"
    "0123456789:;<=>?@ABCDEFGHIJKLMNOPQRSTUVWXYZ[]^_`abcdefghijklmnopqrstuvwxyz{|}~";

class Warming {
 public:
  explicit Warming(ConstraintCache& cache) : cache_(cache), parser_(cache.parser) {}

  void run() {
    for (size_t at = 0; at == 0 || at < stacks_.size(); ++at) {
      const StepLock hold = lock();
      if (at == 0) reach(parser_.start());
      visit(stacks_[at]);
    }
    // Near its greatest length, a free string has a scan for each length, which all constraints
    // share.
    for (uint32_t left = 0; left < std::min(kNearTheEnd, room_); ++left) {
      const StepLock hold = lock();
      bounded_.used = cache_.stepper.window(bounded_).most - left;
      cache_.stack_masks.inside(bounded_);
    }
    for (Configs& way : ways_) {
      const StepLock hold = lock();
      scan_nearby(way);
    }
  }

 private:
  // An output's step goes first.
  StepLock lock() {
    for (int i = 0; i < kMostYields && cache_.lasting->waiting > 0; ++i) std::this_thread::yield();
    return StepLock(cache_, INT64_MAX, &pace_, true);
  }

  void make(const Config& config) { parts_.find({&config, 1}, cache_); }

  void reach(StackId stack) {
    if (seen_.insert({stack}, true) && !goes_round_again(stack)) stacks_.push_back(stack);
  }

  // Whether the stack is in a late round of a loop, or in a node that is nested in itself.
  bool goes_round_again(StackId stack) {
    if (stack == Parser::kEmptyStack || !parser_.members(stack).empty()) return false;
    const Parser::Frame& top = parser_.top(stack);
    const Node::Kind kind = cache_.program.nodes[top.node].kind;
    if (kind == Node::kRepeat && top.index > kMostRounds) return true;
    if (kind == Node::kArray && parser_.progress(top).count > kMostRounds) return true;
    if (kind != Node::kArray && kind != Node::kObject) return false;
    for (StackId at = top.below; at != Parser::kEmptyStack;) {
      cache_.budget.spend(1);
      if (const auto members = parser_.members(at); !members.empty()) {
        at = members.back();
      } else if (parser_.top(at).node == top.node) {
        return true;
      } else {
        at = parser_.top(at).below;
      }
    }
    return false;
  }

  void visit(StackId stack) {
    cache_.budget.spend(16);
    const Expansion& expansion = parser_.expand(stack);
    if (parser_.top(stack).stage != Parser::kColon) make({stack});
    const Expansion::Literal* first_key = nullptr;
    for (const Expansion::Literal& literal : expansion.literals) {
      if (literal.key != kNone) {
        if (first_key == nullptr || literal.key < first_key->key) first_key = &literal;
      } else if (!seen_.find({literal.next})) {
        visit(stack, expansion, literal);
      }
    }
    if (first_key != nullptr) visit(stack, expansion, *first_key);
    for (const Expansion::Lexeme& lexeme : expansion.lexemes) {
      visit(lexeme);
      // An undeclared key is unlikely while there are declared ones.
      const Id object = cache_.program.terminals[lexeme.terminal].object;
      if (object == kNone || cache_.program.objects[object].properties.empty()) reach(lexeme.next);
    }
    for (const Expansion::Tokens& way : expansion.tokens) reach(way.next);
  }

  // Tokens mostly end just inside the quotes of a key or a string.
  void visit(StackId stack, const Expansion& expansion, const Expansion::Literal& literal) {
    Literals left = expansion.literals;
    for (uint32_t used = 1; literal.text[0] == '"' && used < literal.text.size(); ++used) {
      left = narrow(left, used - 1, literal.text[used - 1]);
      if (left[0].text.size() == used) left = left.subspan(1);
      if (used > 1 && used + 1 < literal.text.size()) continue;
      make({.stack = stack,
            .used = used,
            .first_literal = static_cast<uint32_t>(left.data() - expansion.literals.data()),
            .literal_count = static_cast<uint32_t>(left.size())});
    }
    reach(parser_.after(literal));
  }

  // Visits where a printable byte of each class leads, unless a token is unlikely to end there.
  template <class Visit>
  void for_each_step(const Config& from, std::string_view bytes, Visit visit) {
    Lexer& lexer = cache_.lexer;
    const ByteClasses& classes = lexer.classes(from.state);
    ByteSet tried;
    cache_.budget.spend(16);
    for (const uint8_t byte : bytes) {
      Config next = from;
      if (tried.has(classes.of[byte])) continue;
      tried.add(classes.of[byte]);
      if (!cache_.stepper.step(next, byte)) continue;
      if (lexer.summary(next.state).between || lexer[next.state].syntax == Lexer::kNumber)
        visit(next);
    }
  }

  static bool has(const Configs& way, const Config& config) {
    return std::ranges::count(way, config.state, &Config::state) > 0;
  }

  // Scans are shared by all stacks, so those of the states beside the way are worth making too.
  void scan_nearby(Configs& way) {
    for (size_t at = 0; at < way.size() && way.size() < kMostNearby; ++at) {
      for_each_step(Config(way[at]), kPrintable, [&](const Config& next) {
        if (has(way, next)) return;
        way.push_back(next);
        cache_.stack_masks.inside(next);
      });
    }
  }

  // Always takes the byte that leads nearest to the end, of those that lead to a new state.
  void visit(const Expansion::Lexeme& lexeme) {
    Lexer& lexer = cache_.lexer;
    Config at{lexeme.next, lexeme.terminal, lexeme.start};
    const bool is_first = !cache_.stepper.role(at).punctuation && !lexer.takes_anything(at.state) &&
                          starts_.insert({at.terminal}, true);
    Configs& way = is_first ? ways_.emplace_back() : way_;
    way.assign(1, at);
    for (size_t extra = 0; way.size() <= kMostSteps && extra <= kMostExtraSteps;) {
      Config best = at;
      Cost nearest = kNever;
      const auto consider = [&](const Config& next) {
        const Lexer::State& state = lexer[next.state];
        const Cost distance =
            state.syntax == Lexer::kNumber ? !state.accepting : lexer.enough(next.state, 0);
        if (distance < nearest && !has(way, next)) best = next, nearest = distance;
      };
      for_each_step(at, kLikelyBytes, consider);
      if (nearest > 0) for_each_step(at, kPrintable, consider);
      if (nearest == kNever || lexer[best.state].final) return;
      way.push_back(at = best);
      extra += nearest == 0;
      make(at);
      const Window window = cache_.stepper.window(at);
      if (lexer.takes_anything(at.state) && window.bounded() &&
          window.most - window.least > room_) {
        bounded_ = at;
        room_ = window.most - window.least;
      }
    }
  }

  ConstraintCache& cache_;
  Parser& parser_;
  Pace pace_{.allowance = kWarmingWork};
  MaskParts parts_;
  std::vector<StackId> stacks_;
  FlatMap<Key<1>, bool> seen_;
  FlatMap<Key<1>, bool> starts_;
  std::vector<Configs> ways_;  // The short way through each pattern and number.
  Configs way_;
  Config bounded_{};  // In the free string whose bounds leave the most `room_`.
  uint32_t room_ = 0;
};

}  // namespace

void warm(Constraint& constraint) {
  if (constraint.is_warm.exchange(true)) return;
  const std::shared_ptr<ConstraintCache> cache = constraint.cache();
  try {
    Warming(*cache).run();
  } catch (const std::exception&) {  // What is left is made when an output needs it.
  }
}

}  // namespace maskwright
