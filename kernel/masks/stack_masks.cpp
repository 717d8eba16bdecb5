#include "masks/stack_masks.hpp"

namespace maskwright {
namespace {

// With fewer tokens under a node, walking them is faster than looking up a scan.
constexpr uint32_t kFewestScanned = 12;
// A shorter list is copied rather than referred to.
constexpr size_t kShortestList = 32;

Key<2> address_of(const void* pointer) {
  const uint64_t bits = reinterpret_cast<uintptr_t>(pointer);
  return {static_cast<uint32_t>(bits >> 32), static_cast<uint32_t>(bits)};
}

}  // namespace

void StackMasks::keep(std::shared_ptr<const void> shared, size_t bytes) {
  if (!kept_addresses_.insert(address_of(shared.get()), true)) return;
  kept_.push_back(std::move(shared));
  kept_bytes_ += bytes;
  budget_.spend(bytes / 256);
}

const Scan& StackMasks::scan_in(const Place& place, StateId state, Window window, bool last) {
  const auto [high, low] = address_of(place.node);
  return *scans_.get({high, low, state, window.least, window.most, last}, [&] {
    const auto found =
        scan({*place.trie, *place.node, state, window, last}, vocabulary_cache_, lexer_, budget_);
    keep(found, bytes_of(*found));
    if (found->bitmap) keep(found->bitmap, bytes_of(*found->bitmap));
    if (found->exits) keep(found->exits, bytes_of(*found->exits));
    return found.get();
  });
}

// A bound that no token can reach is left out, so that one scan serves for every count.
const Scan& StackMasks::scan_at(const Place& place, TerminalId terminal, StateId state,
                                uint32_t used) {
  const Terminal& role = program_.terminals[terminal];
  Window window = program_.nodes[role.node].count.after(used);
  if (window.least > place.node->longest && lexer_.takes_anything(state)) {
    window = {place.node->longest + 1u, kUnbounded};
  }
  const Scan& unbounded = scan_in(place, state, {window.least, kUnbounded}, role.last);
  return window.most >= unbounded.reach ? unbounded : scan_in(place, state, window, role.last);
}

const Scan& StackMasks::inside(const Config& config) {
  return scan_at({&tokens_, &tokens_.root()}, config.terminal, config.state, config.used);
}

const StackMask& StackMasks::leaving(const Config& config, const Exits& exits) {
  const bool in_same_container = program_.terminals[config.terminal].separator;
  const auto [high, low] = address_of(&exits);
  return *leaving_.get({high, low, config.stack, in_same_container}, [&] {
    return build(
        [&] { walk_exits({&tokens_, &tokens_.root(), in_same_container}, exits, config.stack); });
  });
}

const StackMask& StackMasks::whole(const Config& config) {
  return *whole_.get({config.stack, config.first_literal, config.used}, [&] {
    return build([&] {
      const Expansion& expansion = parser_.expand(config.stack);
      if (config.between()) {
        walk_stack({&tokens_, &tokens_.root(), true}, config.stack);
        for (const Expansion::Tokens& way : expansion.tokens) add_token_set(*way.set);
      } else {
        const Literals literals = literals_of(config, expansion);
        walk_literals({&tokens_, &tokens_.root()}, literals, config.used);
      }
    });
  });
}

template <class Walk>
const StackMask* StackMasks::build(Walk walk) {
  visited_.clear();
  bitmaps_.clear();
  lists_.clear();
  loose_.clear();
  rechecks_.clear();
  entry_starts_.clear();
  recheck_bitmaps_.clear();
  walk();
  if (!loose_.empty()) lists_.push_back(arena_.copy(loose_));
  return arena_.keep(StackMask{arena_.copy(bitmaps_), arena_.copy(lists_),
                               arena_.copy(entry_starts_), arena_.copy(recheck_bitmaps_),
                               arena_.copy(rechecks_)});
}

void StackMasks::add(std::span<const Token> tokens, bool recheck) {
  if (recheck) rechecks_.insert(rechecks_.end(), tokens.begin(), tokens.end());
  if (tokens.size() >= kShortestList) return lists_.push_back(tokens);
  for (const Token token : tokens) loose_.push_back(token);
}

void StackMasks::add_token_set(const TokenSet& set) {
  if (!set.negated) return add(set.ids, false);
  Digest key = Digest{}.with("other tokens");
  for (const Token token : set.ids) key = key.with(token);
  const auto bitmap = vocabulary_cache_.get<Bitmap>(key, [&] {
    const Vocabulary& vocabulary = vocabulary_cache_.vocabulary();
    Bitmap tokens(vocabulary.words());
    for (Token token = 0; token < vocabulary.size(); ++token) {
      if (set.has(token, vocabulary)) set_bit(tokens, token);
    }
    return tokens;
  });
  keep(bitmap, bytes_of(*bitmap));
  bitmaps_.push_back(bitmap.get());
}

// Each walk adds the tokens strictly under its node.
void StackMasks::walk_stack(const Place& place, StackId stack) {
  if (place.node->children == 0) return;
  const Expansion& expansion = parser_.expand(stack);
  const ByteSet& below = place.trie->below(*place.node);
  if (!expansion.first.meets(below)) return;
  const auto [high, low] = address_of(place.node);
  if (!visited_.insert({high, low, stack, 2u * place.in_same_container + place.recheck}, true))
    return;
  budget_.spend(4 + expansion.lexemes.size());
  walk_literals(place.in_other_container(), expansion.literals, 0);
  for (const Expansion::Lexeme& lexeme : expansion.lexemes) {
    if (!lexer_.next_bytes(lexeme.start).meets(below)) continue;
    const Terminal& role = program_.terminals[lexeme.terminal];
    Place inner = role.separator ? place : place.in_other_container();
    inner.recheck =
        inner.recheck || uniqueness_.note_lexeme(lexeme, *place.trie, *place.node,
                                                 place.in_same_container, entry_starts_, rechecks_);
    walk_lexeme(inner, lexeme, 0);
  }
}

void StackMasks::walk_literals(const Place& place, Literals literals, uint32_t depth) {
  while (!literals.empty() && place.node->children > 0) {
    budget_.spend(2);
    const auto byte = static_cast<uint8_t>(literals[0].text[depth]);
    Literals same = narrow(literals, depth, byte);
    literals = literals.subspan(same.size());
    const Trie::Node* child = place.trie->child(*place.node, byte);
    if (child == nullptr) continue;
    // One way on that cannot be a repeat is enough, so it is safe to look at the first only.
    const bool recheck = place.recheck || uniqueness_.decides_item(same[0].next);
    add(place.trie->own(*child), recheck);
    if (same[0].text.size() == depth + 1) {
      walk_stack({place.trie, child, false, recheck}, same[0].next);
      same = same.subspan(1);
    }
    walk_literals(place.at(*child), same, depth + 1);
  }
}

void StackMasks::walk_lexeme(const Place& place, const Expansion::Lexeme& lexeme, uint32_t used) {
  if (place.node->size() >= kFewestScanned) {
    const Scan& found = scan_at(place, lexeme.terminal, lexeme.start, used);
    add(found.tokens, place.recheck);
    if (found.bitmap && place.recheck) recheck_bitmaps_.push_back(found.bitmap.get());
    if (found.bitmap && std::ranges::find(bitmaps_, found.bitmap.get()) == bitmaps_.end()) {
      bitmaps_.push_back(found.bitmap.get());
    }
    if (found.exits) walk_exits(place, *found.exits, lexeme.next);
    return;
  }
  const Window window = program_.nodes[program_.terminals[lexeme.terminal].node].count;
  budget_.spend(place.node->children);
  for (const Trie::Node& child : place.trie->children(*place.node)) {
    const StateId next = lexer_.step(lexeme.start, child.byte);
    const uint32_t now = used + lexer_.counts(lexeme.start, next);
    if (next == Lexer::kDead || !lexer_.fits(next, window, now)) continue;
    add(place.trie->own(child), place.recheck);
    if (child.children == 0) continue;
    if (lexer_[next].accepting && now >= window.least) walk_stack(place.at(child), lexeme.next);
    if (!lexer_[next].final)
      walk_lexeme(place.at(child), {lexeme.terminal, next, lexeme.next}, now);
  }
}

void StackMasks::walk_exits(const Place& place, const Exits& exits, StackId stack) {
  for (const Id node : exits.nodes) walk_stack(place.at(place.trie->node(node)), stack);
  walk_stack({&exits.tails, &exits.tails.root(), place.in_same_container, place.recheck}, stack);
}

size_t StackMasks::bytes() const {
  return arena_.bytes() + scans_.bytes() + leaving_.bytes() + whole_.bytes() + visited_.bytes() +
         kept_addresses_.bytes() + kept_.capacity() * sizeof(kept_[0]) + kept_bytes_;
}

}  // namespace maskwright
