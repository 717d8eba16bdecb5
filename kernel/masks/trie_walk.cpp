#include "masks/trie_walk.hpp"

namespace maskwright {
namespace {

// With fewer tokens under a node, walking them is faster than looking up a scan.
constexpr uint32_t kFewestScanned = 12;
// Under a smaller share of the vocabulary, the rounds of a counted text are walked one by one.
constexpr size_t kBulkShare = 8;
// A shorter list is copied rather than referred to.
constexpr size_t kShortestList = 32;

// A step down a trie, or out to the tails of a scan, always lowers the height.
bool goes_later(const TrieWalk::Visit& a, const TrieWalk::Visit& b) {
  return std::pair(a.place.node->height, a.place.key()) <
         std::pair(b.place.node->height, b.place.key());
}

}  // namespace

void MaskDraft::clear() {
  bitmaps.clear();
  recheck_bitmaps.clear();
  lists.clear();
  loose.clear();
  rechecks.clear();
  entry_starts.clear();
}

void MaskDraft::add(const Bitmap* bitmap) {
  if (std::ranges::find(bitmaps, bitmap) == bitmaps.end()) bitmaps.push_back(bitmap);
}

void MaskDraft::add(const StackMask& mask) {
  const auto append = [](auto& list, auto more) {
    list.insert(list.end(), more.begin(), more.end());
  };
  for (const Bitmap* bitmap : mask.bitmaps) add(bitmap);
  append(lists, mask.lists);
  append(entry_starts, mask.entry_starts);
  append(recheck_bitmaps, mask.recheck_bitmaps);
  append(rechecks, mask.rechecks);
}

const StackMask* MaskDraft::store(Arena& arena, const StackMask* more) {
  if (!loose.empty()) lists.push_back(arena.copy(loose));
  return arena.keep(StackMask{arena.copy(bitmaps), arena.copy(lists), arena.copy(entry_starts),
                              arena.copy(recheck_bitmaps), arena.copy(rechecks), more});
}

void TrieWalk::begin() {
  queue_.clear();
  found_.clear();
}

void TrieWalk::enqueue(const Place& place, StackId stack) {
  if (place.node->children == 0) return;
  budget_.spend(8);
  queue_.push_back({place, stack});
  std::ranges::push_heap(queue_, goes_later);
}

std::optional<TrieWalk::Visit> TrieWalk::next() {
  if (queue_.empty()) return std::nullopt;
  const Place place = queue_.front().place;
  stacks_.clear();
  for (; !queue_.empty() && queue_.front().place.key() == place.key(); queue_.pop_back()) {
    stacks_.push_back(queue_.front().stack);
    std::ranges::pop_heap(queue_, goes_later);
  }
  return Visit{place, parser_.unite(stacks_)};
}

void TrieWalk::visit(const Visit& visit) {
  const Place& place = visit.place;
  const Expansion& expansion = parser_.expand(visit.stack);
  const ByteSet& below = place.trie->below(*place.node);
  if (!expansion.first.meets(below)) return;
  budget_.spend(4 + expansion.lexemes.size());
  walk_literals(place.in_other_container(), expansion.literals, 0);
  for (const Expansion::Lexeme& lexeme : expansion.lexemes) {
    if (!lexer_.next_bytes(lexeme.start).meets(below)) continue;
    const Terminal& role = program_.terminals[lexeme.terminal];
    Place inner = role.separator ? place : place.in_other_container();
    inner.recheck = inner.recheck || uniqueness_.note_lexeme(lexeme, *place.trie, *place.node,
                                                             place.in_same_container,
                                                             found_.entry_starts, found_.rechecks);
    if (place.node->size() >= kFewestScanned && is_short_text(lexeme)) {
      walk_short_text(inner, lexeme);
    } else {
      walk_lexeme(inner, lexeme, 0);
    }
  }
}

bool TrieWalk::is_short_text(const Expansion::Lexeme& lexeme) {
  const Terminal& role = program_.terminals[lexeme.terminal];
  const Node& node = program_.nodes[role.node];
  if (role.punctuation || node.kind != Node::kText || !node.count.open()) return false;
  return program_.follows[role.follow].meets(lexer_.next_bytes(lexeme.start)) &&
         lexer_.can_repeat(lexeme.start) && !lexer_.endless(lexeme.start);
}

// The same terminal again, right after the lexeme. Null if it cannot come there.
const Expansion::Lexeme* TrieWalk::next_round(const Expansion::Lexeme& lexeme) {
  const Expansion::Lexeme* found = nullptr;
  for (const Expansion::Lexeme& next : parser_.expand(lexeme.next).lexemes) {
    if (next.terminal != lexeme.terminal || !lexer_.can_repeat(next.start)) continue;
    if (found == nullptr || next.next == lexeme.next) found = &next;
  }
  return found;
}

// A scan of `.` would leave a tail of every token, and then again after each character. Where such
// a text can follow itself, as in `(. | "(" root ")")*`, the rounds are scanned together.
void TrieWalk::walk_short_text(const Place& place, const Expansion::Lexeme& lexeme) {
  const Expansion::Lexeme* second = next_round(lexeme);
  if (second == nullptr) return walk_lexeme(place, lexeme, 0);
  if (second->next == lexeme.next) {
    const StateId rounds = lexer_.repeated(lexeme.start, second->start, {});
    return walk_lexeme(place, {lexeme.terminal, rounds, lexeme.next}, 0);
  }
  if (!skips_accepted_) return walk_lexeme(place, lexeme, 0);
  // Each round leaves another stack, as under a count. One scan finds the tokens that are nothing
  // but rounds, and only the others are then walked.
  if (place.node->size() >= scans_.vocabulary().size() / kBulkShare) {
    uint32_t count = 0;
    for (auto round = second; round && round->start == second->start && count < place.node->height;
         round = next_round(*round)) {
      ++count;
    }
    const StateId rounds = lexer_.repeated(lexeme.start, second->start, {0, count});
    add(scans_.inside(*place.trie, *place.node, lexeme.terminal, rounds), place.recheck);
  }
  step_lexeme(place, lexeme, 0);
}

void TrieWalk::walk_literals(const Place& place, Literals literals, uint32_t depth) {
  while (!literals.empty() && place.node->children > 0) {
    budget_.spend(2);
    const auto byte = static_cast<uint8_t>(literals[0].text[depth]);
    Literals same = narrow(literals, depth, byte);
    literals = literals.subspan(same.size());
    const Trie::Node* child = place.trie->child(*place.node, byte);
    if (child == nullptr) continue;
    // One way on that cannot be a repeat is enough, so it is safe to look at the first only.
    const bool recheck =
        place.recheck || uniqueness_.note_literal(same[0], depth + 1, place.trie->own(*child));
    add(place.trie->own(*child), recheck);
    if (same[0].text.size() == depth + 1) {
      enqueue({place.trie, child, false, recheck}, parser_.after(same[0]));
      same = same.subspan(1);
    }
    walk_literals(place.at(*child), same, depth + 1);
  }
}

void TrieWalk::walk_lexeme(const Place& place, const Expansion::Lexeme& lexeme, uint32_t used) {
  if (place.node->size() < kFewestScanned) return step_lexeme(place, lexeme, used);
  const Scan& scan = scans_.at(*place.trie, *place.node, lexeme.terminal, lexeme.start, used);
  add(scan, place.recheck);
  if (scan.exits) enqueue(place, *scan.exits, lexeme.next);
}

void TrieWalk::step_lexeme(const Place& place, const Expansion::Lexeme& lexeme, uint32_t used) {
  const Window window = program_.nodes[program_.terminals[lexeme.terminal].node].count;
  budget_.spend(place.node->children);
  for (const Trie::Node& child : place.trie->children(*place.node)) {
    const StateId next = lexer_.step(lexeme.start, child.byte);
    const uint32_t now = used + lexer_.counts(lexeme.start, next);
    if (next == Lexer::kDead || !lexer_.fits(next, window, now)) continue;
    add(place.trie->own(child), place.recheck);
    if (child.children == 0) continue;
    if (lexer_[next].accepting && now >= window.least) enqueue(place.at(child), lexeme.next);
    if (!lexer_[next].final)
      walk_lexeme(place.at(child), {lexeme.terminal, next, lexeme.next}, now);
  }
}

void TrieWalk::enqueue(const Place& place, const Exits& exits, StackId stack) {
  for (const Id node : exits.nodes) enqueue(place.at(place.trie->node(node)), stack);
  enqueue({&exits.tails, &exits.tails.root(), place.in_same_container, place.recheck}, stack);
}

void TrieWalk::add(const Scan& scan, bool recheck) {
  add(scan.tokens, recheck);
  if (scan.bitmap) found_.add(scan.bitmap.get());
  if (scan.bitmap && recheck) found_.recheck_bitmaps.push_back(scan.bitmap.get());
}

void TrieWalk::add(std::span<const Token> tokens, bool recheck) {
  if (recheck) found_.rechecks.insert(found_.rechecks.end(), tokens.begin(), tokens.end());
  if (tokens.size() >= kShortestList) return found_.lists.push_back(tokens);
  for (const Token token : tokens) found_.loose.push_back(token);
}

void TrieWalk::add_token_set(const TokenSet& set) {
  set.negated ? found_.add(scans_.tokens_of(set)) : add(set.ids, false);
}

}  // namespace maskwright
