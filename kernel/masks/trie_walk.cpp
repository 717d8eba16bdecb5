#include "masks/trie_walk.hpp"

namespace maskwright {
namespace {

// With fewer tokens under a node, walking them is faster than looking up a scan.
constexpr uint32_t kFewestScanned = 12;
// The same in the vocabulary's trie, for a text that `overlaps_followers`.
constexpr uint32_t kFewestScannedIfOverlapping = 256;
// For a node with no more children, only what starts with their bytes is looked at.
constexpr size_t kFewChildren = 64;
// A shorter list is copied rather than referred to.
constexpr size_t kShortestList = 10;

// The order of the queue. A step down a trie, or out to the tails of a scan, always lowers the
// height, so nothing can be added to a place once it has been visited.
bool goes_later(const TrieWalk::Visit& a, const TrieWalk::Visit& b) {
  return std::pair(a.place.node->height, a.place.key()) <
         std::pair(b.place.node->height, b.place.key());
}

}  // namespace

void MaskBuilder::clear() {
  bitmaps.clear();
  recheck_bitmaps.clear();
  lists.clear();
  loose.clear();
  rechecks.clear();
  entry_starts.clear();
}

void MaskBuilder::add(const Bitmap* bitmap) {
  if (std::ranges::find(bitmaps, bitmap) == bitmaps.end()) bitmaps.push_back(bitmap);
}

void MaskBuilder::add(const StackMask& mask) {
  const auto append = [](auto& list, auto more) {
    list.insert(list.end(), more.begin(), more.end());
  };
  for (const Bitmap* bitmap : mask.bitmaps) add(bitmap);
  append(lists, mask.lists);
  append(entry_starts, mask.entry_starts);
  append(recheck_bitmaps, mask.recheck_bitmaps);
  append(rechecks, mask.rechecks);
}

const StackMask* MaskBuilder::store(Arena& arena, const StackMask* more) {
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
  budget_.spend(20);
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

const Expansion& TrieWalk::visit(const Visit& visit) {
  const Place& place = visit.place;
  ByteSet next_bytes;
  const bool has_few_children = place.node->children <= kFewChildren;
  if (has_few_children) {
    for (const uint8_t byte : place.trie->child_bytes(*place.node)) next_bytes.add(byte);
  } else {
    next_bytes = place.trie->below(*place.node);
  }
  const Expansion& expansion = has_few_children && skips_accepted_
                                   ? parser_.expand(visit.stack, next_bytes)
                                   : parser_.expand(visit.stack);
  budget_.spend(4);
  if (!expansion.first.meets(next_bytes)) return expansion;
  budget_.spend(8 + 2 * expansion.lexemes.size());
  walk_literals(place.in_other_container(), expansion.literals, 0);
  for (const Expansion::Lexeme& lexeme : expansion.lexemes) {
    if (!lexer_.next_bytes(lexeme.start).meets(next_bytes)) continue;
    const Terminal& role = program_.terminals[lexeme.terminal];
    Place inner = role.separator ? place : place.in_other_container();
    inner.recheck = inner.recheck || uniqueness_.note_lexeme(lexeme, *place.trie, *place.node,
                                                             place.in_same_container,
                                                             found_.entry_starts, found_.rechecks);
    const bool is_large = place.trie == &scans_.vocabulary().trie() &&
                          place.node->size() >= kFewestScannedIfOverlapping;
    const bool scans =
        is_large || (place.node->size() >= kFewestScanned && !overlaps_followers(lexeme));
    scans ? walk_lexeme(inner, lexeme) : step_lexeme(inner, lexeme, 0);
  }
  return expansion;
}

// Whether the lexeme is a text that can end before a byte that it could also take. A token then has
// a tail at every such byte. Scanning those tails would make a new trie for each way to split the
// token, so they are stepped through, where all ways meet in the same places.
bool TrieWalk::overlaps_followers(const Expansion::Lexeme& lexeme) {
  const Terminal& role = program_.terminals[lexeme.terminal];
  return !role.punctuation && program_.nodes[role.node].kind == Node::kText &&
         program_.follows[role.follow].meets(lexer_.next_bytes(lexeme.start));
}

void TrieWalk::walk_literals(const Place& place, Literals literals, uint32_t depth) {
  while (!literals.empty() && place.node->children > 0) {
    budget_.spend(2);
    const auto byte = static_cast<uint8_t>(literals[0].text[depth]);
    Literals same = narrow(literals, depth, byte);
    literals = literals.subspan(same.size());
    const Trie::Node* child = place.trie->child(*place.node, byte);
    if (child == nullptr) continue;
    // A token needs no recheck if any of its literals cannot be a repeat. Asking about the first
    // alone may recheck too much, but never too little.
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

void TrieWalk::walk_lexeme(const Place& place, const Expansion::Lexeme& lexeme) {
  const Scan& scan = scans_.at(*place.trie, *place.node, lexeme.terminal, lexeme.start, 0);
  add(scan, place.recheck);
  for (const auto& exits : scan.exits) enqueue(place, *exits, lexeme.next);
}

void TrieWalk::step_lexeme(const Place& place, const Expansion::Lexeme& lexeme, uint32_t used) {
  const Terminal& role = program_.terminals[lexeme.terminal];
  const Window window = program_.nodes[role.node].count;
  const auto may_follow = [&](uint8_t byte) { return program_.follows[role.follow].has(byte); };
  budget_.spend(1 + place.node->children);
  for (const Trie::Node& child : place.trie->children(*place.node)) {
    const StateId next = lexer_.step(lexeme.start, child.byte);
    const uint32_t now = used + lexer_.counts(lexeme.start, next);
    if (next == Lexer::kDead || !lexer_.fits(next, window, now)) continue;
    add(place.trie->own(child), place.recheck);
    if (child.children == 0) continue;
    if (lexer_.summary(next).accepting && now >= window.least &&
        std::ranges::any_of(place.trie->child_bytes(child), may_follow)) {
      enqueue(place.at(child), lexeme.next);
    }
    if (lexer_[next].final) continue;
    step_lexeme(place.at(child), {lexeme.terminal, next, lexeme.next}, now);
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
