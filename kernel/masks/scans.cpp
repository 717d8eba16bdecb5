#include "masks/scans.hpp"

namespace maskwright {
namespace {

// Counts that are at least this many characters away are left out, the farthest first, so that each
// revision starts from a scan that many states share.
constexpr uint32_t kHorizons[] = {192, 64, 24};
// A least length below this takes so few values on its way down that each may have its own scan.
constexpr uint32_t kFarLeast = 4;
// Under a node with fewer tokens, or for a scan of less work, starting from scratch is cheap.
constexpr size_t kFewestRevised = 512;
// About how many trie nodes one long token adds to a walk, against a scan's `work`.
constexpr size_t kWorkPerLongToken = 3;
// In any vocabulary, few tokens have more characters than this.
constexpr Cost kLongToken = 16;

Cost minus(Cost a, Cost b) { return a - std::min(a, b); }

}  // namespace

Key<7> Scans::key_of(const Request& request) const {
  const auto [high, low] = address_of(request.node);
  const auto [least, most] = request.window;
  const uint32_t flags = request.unending | request.needs_lengths << 1;
  return {high, low, request.state, least, most, flags, follow_id(request)};
}

// From the vocabulary's cache, where other constraints may have left it.
template <class Make>
const Scan& Scans::shared(const Request& request, bool has_lengths, Make make) {
  const uint32_t flags = request.unending | has_lengths << 1;
  const Digest key = lexer_[request.state]
                         .digest.with(request.trie->name())
                         .with(request.trie->id(*request.node), flags)
                         .with(request.window.least, request.window.most)
                         .with(*request.follow);
  const Scan& found = *pins_.pin(cache_.get<Scan>(key, make));
  pins_.count(found.bitmap.get());
  pins_.count(found.exits.get());
  return found;
}

const Scan& Scans::at(const Trie& trie, const Trie::Node& node, TerminalId terminal, StateId state,
                      uint32_t used) {
  const Terminal& role = program_.terminals[terminal];
  const Window bounds = program_.nodes[role.node].count;
  Request request{{&trie, &node, state, bounds.after(used), &program_.follows[role.follow]},
                  terminal,
                  !bounds.open()};
  // A least length says nothing if every completion is that long, or every token is.
  if (lexer_.length(state, 0) >= request.window.least) request.window.least = 0;
  const bool is_in_text = lexer_[state].syntax == Lexer::kText && lexer_.summary(state).between;
  if (request.window.least == 1 && is_in_text) request.window.least = 0;
  if (request.window.least > node.longest && lexer_.takes_anything(state)) {
    request.window = {node.longest + 1u, kUnbounded};
  }
  const bool has_far_least = bounds.least >= kFarLeast && request.window.least > 0;
  if (const Scan* found = has_far_least ? without_least(request) : nullptr) {
    return *found;
  }
  return request.window.bounded() ? without_most(request) : find(request);
}

const Scan& Scans::inside(const Trie& trie, const Trie::Node& node, TerminalId terminal,
                          StateId state) {
  return find(
      {{&trie, &node, state, {}, &program_.follows[Program::kNothingFollows]}, terminal, false});
}

// For a request with no upper bound.
const Scan& Scans::find(const Request& request) {
  return *scans_.get(key_of(request), [&] {
    const bool is_plain = request.window.least > 0 || !can_revise(request);
    return is_plain ? &from_scratch(request) : &without_counts(request);
  });
}

// If the lexeme can always be padded to its least length, that length only decides where it ends.
const Scan* Scans::without_least(const Request& request) {
  const auto [least, most] = request.window;
  if (most < kLongToken || !can_revise(request) || lexer_.takes_anything(request.state)) {
    return nullptr;
  }
  const auto [state, horizon] = lexer_.relaxed(request.state, kHorizons[2], true);
  if (horizon < least || lexer_.stretch(state) == kNever) return nullptr;
  Request unending = request;
  unending.state = state;
  unending.window = {};
  unending.unending = true;
  const Scan& base = find(unending);
  const bool may_end = least <= request.node->longest;
  const bool is_text = lexer_[state].syntax == Lexer::kText;
  Cost same = minus(std::min<Cost>(most, horizon), base.slack);
  if (is_text && request.has_exits()) same = std::min<Cost>(same, least);
  if (same >= request.node->longest && (is_text || !may_end)) return &base;
  if (!pays_to_revise(base, same)) return nullptr;
  const Difference difference{static_cast<uint32_t>(same), may_end && !is_text};
  // Its `reach` leaves the least length out, so it must not pass for a scan that `find` makes.
  Request own = request;
  own.needs_lengths = false;
  return scans_.get(key_of(own), [&] { return &revised(own, unending, base, difference); });
}

const Scan& Scans::without_most(const Request& request) {
  Request unbounded = request;
  unbounded.window.most = kUnbounded;
  const Scan& base = find(unbounded);
  if (request.window.most >= base.reach) return base;
  return *scans_.get(key_of(request), [&] {
    const Cost same = minus(request.window.most, base.slack);
    if (request.window.least > 0 || !can_revise(request) || !pays_to_revise(base, same)) {
      return &from_scratch(request);
    }
    return &revised(request, unbounded, base, {static_cast<uint32_t>(same)});
  });
}

// For counts inside the pattern, as in `.{10,2000}\. Answer`. The request's window is open.
const Scan& Scans::without_counts(const Request& request) {
  Request relaxed = request;
  // Under an intersection or a complement, whether a token is allowed depends on its completions.
  relaxed.needs_lengths |= !lexer_.is_plain(request.state);
  for (const uint32_t distance : kHorizons) {
    if (request.unending) break;
    const auto [state, horizon] = lexer_.relaxed(request.state, distance, relaxed.needs_lengths);
    if (state == request.state) continue;
    relaxed.state = state;
    const Scan& base = find(relaxed);
    const Cost same = minus(horizon, relaxed.needs_lengths ? base.slack : 0);
    if (same >= request.node->longest) return base;
    if (same < kLongToken && !pays_to_revise(base, same)) break;
    return revised(request, relaxed, base, {static_cast<uint32_t>(same)});
  }
  return from_model(request);
}

const Scan& Scans::from_model(const Request& request) {
  if (!lexer_.summary(request.state).between) return from_scratch(request);
  const Key<4> key{request.terminal, request.trie->id(*request.node), request.unending,
                   follow_id(request)};
  const Id place = model_places_.get(key, [&] {
    models_.push_back({Lexer::kDead, nullptr, 2});
    return static_cast<Id>(models_.size() - 1);
  });
  Model& model = models_[place];
  bool was_revised = false;
  const Scan& found = shared(request, true, [&] {
    if (model.scan != nullptr && model.credit > 0) {
      ScanRequest base = request;
      base.state = model.state;
      auto close = revise(request, base, *model.scan, {.most_work = model.scan->work / 3}, cache_,
                          lexer_, budget_);
      was_revised = close.has_value();
      model.credit += was_revised ? 1 : -1;
      if (was_revised) return std::move(*close);
    }
    return scan(request, cache_, lexer_, budget_);
  });
  if (!was_revised && found.work >= kFewestRevised) {
    model.state = request.state;
    model.scan = &found;
  }
  return found;
}

const Scan& Scans::from_scratch(const Request& request) {
  return shared(request, true, [&] { return scan(request, cache_, lexer_, budget_); });
}

const Scan& Scans::revised(const Request& request, const Request& base_request, const Scan& base,
                           const Difference& difference) {
  return shared(request, request.needs_lengths, [&] {
    return *revise(request, base_request, base, difference, cache_, lexer_, budget_);
  });
}

bool Scans::can_revise(const Request& request) const {
  return request.trie == &vocabulary().trie() && request.node->size() >= kFewestRevised;
}

bool Scans::pays_to_revise(const Scan& base, Cost longest_same) const {
  const auto characters = static_cast<uint32_t>(std::min<Cost>(longest_same, kUnbounded));
  return longest_same > 0 && kWorkPerLongToken * vocabulary().longer_than(characters) <= base.work;
}

const Bitmap* Scans::tokens_of(const TokenSet& negated) {
  Digest key = Digest{}.with("other tokens");
  for (const Token token : negated.ids) key = key.with(token);
  return pins_.pin(cache_.get<Bitmap>(key, [&] {
    Bitmap tokens(vocabulary().words());
    for (Token token = 0; token < vocabulary().size(); ++token) {
      if (negated.has(token, vocabulary())) set_bit(tokens, token);
    }
    return tokens;
  }));
}

size_t Scans::bytes() const {
  return scans_.bytes() + model_places_.bytes() + models_.capacity() * sizeof(Model) +
         pins_.bytes();
}

}  // namespace maskwright
