// How a walk takes short texts that can follow each other, as `.` does in `(. | "(" root ")")*`.
//
// A scan of `.` would leave a tail of every token, and the scan of those tails another, once per
// character. Places in different tries cannot be merged, so ambiguity would multiply those tries.
// Instead, one scan of `.+` accepts the tokens that are nothing but such rounds. The few others are
// then stepped through in the trie that they are in.
#include "masks/trie_walk.hpp"

namespace maskwright {
namespace {

// A text that starts with fewer bytes than this has too few places to be worth a scan.
constexpr int kWideClass = 16;
// A place is large if it has this share of the vocabulary: the root, and mostly the space.
constexpr size_t kLargeShare = 8;

bool has_few_characters(const Program& program, const Expansion::Lexeme& lexeme) {
  return program.nodes[program.terminals[lexeme.terminal].node].count.most <= 8;
}

}  // namespace

bool TrieWalk::is_repeatable(const Expansion::Lexeme& lexeme) const {
  const Terminal& role = program_.terminals[lexeme.terminal];
  const Node& node = program_.nodes[role.node];
  return !role.punctuation && node.kind == Node::kText && node.count.open() &&
         lexer_.can_repeat(lexeme.start);
}

// Whether the text ends early in most tokens that it starts.
bool TrieWalk::is_short_text(const Expansion::Lexeme& lexeme) {
  return has_few_characters(program_, lexeme) ||
         (is_repeatable(lexeme) && !lexer_.endless(lexeme.start));
}

// The union of the short texts and one-byte literals that lead from the stack to `next`.
StateId TrieWalk::short_texts_between(StackId stack, StackId next) {
  const Expansion& expansion = parser_.expand(stack);
  budget_.spend(4 * expansion.lexemes.size() + expansion.literals.size());
  ByteSet bytes;
  for (const Expansion::Literal& literal : expansion.literals) {
    if (literal.next == next && literal.text.size() == 1) bytes.add(literal.text[0]);
  }
  StateId texts = bytes.empty() ? Lexer::kDead : lexer_.one_of(bytes);
  for (const Expansion::Lexeme& lexeme : expansion.lexemes) {
    if (lexeme.next != next || !is_repeatable(lexeme) || lexer_.endless(lexeme.start)) continue;
    texts = texts == Lexer::kDead ? lexeme.start : lexer_.either(texts, lexeme.start);
  }
  return texts;
}

// Of the rounds that start with many of the `wanted` bytes, one that leaves the stack as it is, or
// else any. Its start is kDead if there is none.
TrieWalk::Round TrieWalk::round_on(StackId stack, const ByteSet& wanted) {
  StackId next = kNone;
  for (const Expansion::Lexeme& lexeme : parser_.expand(stack).lexemes) {
    if ((lexer_.next_bytes(lexeme.start) & wanted).size() < kWideClass) continue;
    if (!is_repeatable(lexeme) || lexer_.endless(lexeme.start)) continue;
    if (next == kNone || lexeme.next == stack) next = lexeme.next;
  }
  return next == kNone ? Round{} : Round{short_texts_between(stack, next), next};
}

// How many times in a row the round can surely come, up to `most`. Each is tried on one top frame
// alone, so that an ambiguous grammar's stacks stay small, and a frame met twice means a cycle.
uint32_t TrieWalk::count_rounds(Round round, uint32_t most) {
  const ByteSet& wanted = lexer_.next_bytes(round.start);
  std::vector<StackId> met;
  for (uint32_t count = 1; count < most; ++count) {
    const StackId stack = round.next;
    const auto members = parser_.members(stack);
    Round next;
    for (const StackId member : members.empty() ? std::span(&stack, 1) : members) {
      if (member == Parser::kEmptyStack) continue;
      Parser::Frame top = parser_.top(member);
      top.below = Parser::kEmptyStack;
      const StackId alone = parser_.frame(top);
      if ((next = round_on(alone, wanted)).start != round.start) continue;
      if (std::ranges::count(met, alone) > 0) return kUnbounded;
      met.push_back(alone);
      break;
    }
    if (next.start != round.start) {
      met.clear();  // What comes now depends on the frames below.
      next = round_on(stack, wanted);
    }
    if (next.start != round.start) return count;
    round = next;
  }
  return kUnbounded;
}

// `stack` is the one whose expansion has the lexeme.
void TrieWalk::walk_short_text(const Place& place, const Expansion::Lexeme& lexeme, StackId stack) {
  const bool may_scan =
      place.trie == &scans_.vocabulary().trie() && !has_few_characters(program_, lexeme);
  const ByteSet& first_bytes = lexer_.next_bytes(lexeme.start);
  if (first_bytes.size() < kWideClass) return step_lexeme(place, lexeme, 0, may_scan);
  const Round round = is_repeatable(lexeme) ? round_on(lexeme.next, first_bytes) : Round{};
  const bool has_round = round.start != Lexer::kDead,
             loops = has_round && round.next == lexeme.next;
  const bool is_large = place.node->size() >= scans_.vocabulary().size() / kLargeShare;

  if (skips_accepted_ && (is_large ? has_round : loops)) {
    const StateId first = is_large ? short_texts_between(stack, lexeme.next) : lexeme.start;
    const Window count{0, loops ? kUnbounded : count_rounds(round, place.node->height)};
    const bool is_scanned_below = is_large && loops && first == lexeme.start;
    if (!is_scanned_below) {
      const StateId rounds = lexer_.repeated(first, round.start, count);
      add(scans_.inside(*place.trie, *place.node, lexeme.terminal, rounds), place.recheck);
    }
  }
  if (loops && (is_large || !skips_accepted_)) {
    const StateId rounds = lexer_.repeated(lexeme.start, round.start, {});
    walk_lexeme(place, {lexeme.terminal, rounds, lexeme.next}, 0);
  } else if (place.trie != &scans_.vocabulary().trie() || (skips_accepted_ && has_round)) {
    step_lexeme(place, lexeme, 0, may_scan);
  } else {
    walk_lexeme(place, lexeme, 0);
  }
}

}  // namespace maskwright
