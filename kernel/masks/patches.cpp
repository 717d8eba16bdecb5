#include "masks/patches.hpp"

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

void Patches::keep(std::shared_ptr<const void> shared, size_t bytes) {
  if (!kept_addresses_.insert(address_of(shared.get()), true)) return;
  kept_.push_back(std::move(shared));
  kept_bytes_ += bytes;
  budget_.spend(bytes / 256);
}

const Scan& Patches::scan_in(const Place& place, StateId state, Window window, bool last) {
  const auto [high, low] = address_of(place.node);
  return *scans_.get({high, low, state, window.least, window.most, last}, [&] {
    const auto found =
        scan({*place.trie, *place.node, state, window, last}, library_, lexer_, budget_);
    keep(found, bytes_of(*found));
    if (found->bitmap) keep(found->bitmap, bytes_of(*found->bitmap));
    if (found->exits) keep(found->exits, bytes_of(*found->exits));
    return found.get();
  });
}

// A bound that no token can reach is left out, so that one scan serves for every count.
const Scan& Patches::scan_at(const Place& place, Id terminal, StateId state, uint32_t used) {
  const Terminal& role = program_.terminals[terminal];
  Window window = program_.nodes[role.node].count.after(used);
  if (window.least > place.node->longest && lexer_.takes_anything(state)) {
    window = {place.node->longest + 1u, kUnbounded};
  }
  const Scan& unbounded = scan_in(place, state, {window.least, kUnbounded}, role.last);
  return window.most >= unbounded.reach ? unbounded : scan_in(place, state, window, role.last);
}

const Scan& Patches::inside(const Reading& reading) {
  return scan_at({&tokens_, &tokens_.root()}, reading.terminal, reading.state, reading.used);
}

const Patch& Patches::leaving(const Reading& reading, const Exits& exits) {
  const bool level = program_.terminals[reading.terminal].separator;
  const auto [high, low] = address_of(&exits);
  return *leaving_.get({high, low, reading.rest, level}, [&] {
    return build([&] { walk_exits({&tokens_, &tokens_.root(), level}, exits, reading.rest); });
  });
}

const Patch& Patches::whole(const Reading& reading) {
  return *whole_.get({reading.rest, reading.state, reading.used}, [&] {
    return build([&] {
      const Expansion& expansion = parser_.expand(reading.rest);
      if (reading.between()) {
        walk_rest({&tokens_, &tokens_.root(), true}, reading.rest);
        for (const Expansion::Tokens& way : expansion.tokens) add_token_set(*way.set);
      } else {
        const Literals literals = literals_of(reading, expansion);
        walk_literals({&tokens_, &tokens_.root()}, literals, reading.used);
      }
    });
  });
}

template <class Walk>
const Patch* Patches::build(Walk walk) {
  visited_.clear();
  bitmaps_.clear();
  lists_.clear();
  loose_.clear();
  suspects_.clear();
  openings_.clear();
  suspect_bitmaps_.clear();
  walk();
  if (!loose_.empty()) lists_.push_back(arena_.copy(loose_));
  return arena_.keep(Patch{arena_.copy(bitmaps_), arena_.copy(lists_), arena_.copy(openings_),
                           arena_.copy(suspect_bitmaps_), arena_.copy(suspects_)});
}

void Patches::add(std::span<const Token> tokens, bool doubtful) {
  if (doubtful) suspects_.insert(suspects_.end(), tokens.begin(), tokens.end());
  if (tokens.size() >= kShortestList) return lists_.push_back(tokens);
  for (const Token token : tokens) loose_.push_back(token);
}

void Patches::add_token_set(const TokenSet& set) {
  if (!set.negated) return add(set.ids, false);
  Digest key = Digest{}.with("other tokens");
  for (const Token token : set.ids) key = key.with(token);
  const auto bitmap = library_.get<Bitmap>(key, [&] {
    const Vocabulary& vocabulary = library_.vocabulary();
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
void Patches::walk_rest(const Place& place, RestId rest) {
  if (place.node->children == 0) return;
  const Expansion& expansion = parser_.expand(rest);
  const ByteSet& below = place.trie->below(*place.node);
  if (!expansion.first.meets(below)) return;
  const auto [high, low] = address_of(place.node);
  if (!visited_.insert({high, low, rest, 2u * place.level + place.doubtful}, true)) return;
  budget_.spend(4 + expansion.lexemes.size());
  walk_literals(place.off_level(), expansion.literals, 0);
  for (const Expansion::Lexeme& lexeme : expansion.lexemes) {
    if (!lexer_.next_bytes(lexeme.start).meets(below)) continue;
    const Terminal& role = program_.terminals[lexeme.terminal];
    Place inner = role.separator ? place : place.off_level();
    const bool follows_digits =
        place.level && parser_.is_integer_item(lexeme.terminal, lexeme.next);
    inner.doubtful |= role.checks || (role.scarce && !role.distinct) ||
                      (!follows_digits && parser_.decides_item(lexeme.next));
    if (role.distinct && !inner.doubtful) note_opening(place, lexeme.terminal);
    if (follows_digits && !inner.doubtful)
      openings_.push_back({place.trie, place.node, lexeme.terminal});
    walk_lexeme(inner, lexeme, 0);
  }
}

void Patches::walk_literals(const Place& place, Literals literals, uint32_t depth) {
  while (!literals.empty() && place.node->children > 0) {
    budget_.spend(2);
    const auto byte = static_cast<uint8_t>(literals[0].text[depth]);
    Literals same = narrow(literals, depth, byte);
    literals = literals.subspan(same.size());
    const Trie::Node* child = place.trie->child(*place.node, byte);
    if (child == nullptr) continue;
    // While the first literal is one that cannot be a repeat, so far all is well.
    const bool doubtful = place.doubtful || parser_.decides_item(same[0].next);
    add(place.trie->own(*child), doubtful);
    if (same[0].text.size() == depth + 1) {
      walk_rest({place.trie, child, false, doubtful}, same[0].next);
      same = same.subspan(1);
    }
    walk_literals(place.at(*child), same, depth + 1);
  }
}

void Patches::walk_lexeme(const Place& place, const Expansion::Lexeme& lexeme, uint32_t used) {
  if (place.node->size() >= kFewestScanned) {
    const Scan& found = scan_at(place, lexeme.terminal, lexeme.start, used);
    add(found.tokens, place.doubtful);
    if (found.bitmap && place.doubtful) suspect_bitmaps_.push_back(found.bitmap.get());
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
    add(place.trie->own(child), place.doubtful);
    if (child.children == 0) continue;
    if (lexer_[next].accepting && now >= window.least) walk_rest(place.at(child), lexeme.next);
    if (!lexer_[next].final)
      walk_lexeme(place.at(child), {lexeme.terminal, next, lexeme.next}, now);
  }
}

void Patches::walk_exits(const Place& place, const Exits& exits, RestId rest) {
  for (const Id node : exits.nodes) walk_rest(place.at(place.trie->node(node)), rest);
  walk_rest({&exits.tails, &exits.tails.root(), place.level, place.doubtful}, rest);
}

void Patches::note_opening(const Place& place, Id terminal) {
  const Trie::Node* quote = place.trie->child(*place.node, '"');
  if (quote == nullptr) return;
  const bool scarce = program_.terminals[terminal].scarce;
  if (!scarce && !place.trie->below(*quote).has('"')) return;
  if (place.level) return openings_.push_back({place.trie, quote, terminal});
  budget_.spend(quote->size());
  for (uint32_t i = quote->begin; i < quote->end; ++i) {
    const Tail tail = place.trie->tail(i);
    const std::string_view text = library_.vocabulary().text(tail.token).substr(tail.offset);
    if (scarce || std::ranges::count(text, '"') > 1) suspects_.push_back(tail.token);
  }
}

size_t Patches::bytes() const {
  return arena_.bytes() + scans_.bytes() + leaving_.bytes() + whole_.bytes() + visited_.bytes() +
         kept_addresses_.bytes() + kept_.capacity() * sizeof(kept_[0]) + kept_bytes_;
}

}  // namespace maskwright
