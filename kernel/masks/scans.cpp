#include "masks/scans.hpp"

namespace maskwright {
namespace {

// Counts that are at least this many characters away are left out, the farthest first, so that each
// revision starts from a scan that many states share.
constexpr uint32_t kHorizons[] = {192, 64, 24};
// A least length below this has so few values left that each may have a scan of its own.
constexpr uint32_t kFarLeast = 4;
// Under a node with fewer tokens, or for a scan of less work, starting from scratch is cheap.
constexpr size_t kFewestRevised = 512;
// About how many trie nodes one long token adds to a walk, against a scan's `work`.
constexpr size_t kWorkPerLongToken = 3;
// In any vocabulary, few tokens have more characters than this.
constexpr Cost kLongToken = 16;

Cost minus(Cost a, Cost b) { return a - std::min(a, b); }

}  // namespace

template <class T>
const T* Scans::keep(std::shared_ptr<const T> value) {
  const T* kept = value.get();
  if (kept == nullptr || kept_addresses_.find(address_of(kept))) return kept;
  kept_.push_back(std::move(value));
  kept_addresses_.insert(address_of(kept), true);
  kept_bytes_ += bytes_of(*kept);
  return kept;
}

Key<7> Scans::key_of(const Request& request) {
  const auto [high, low] = address_of(request.node);
  const uint32_t flags = request.last | request.unending << 1 | request.needs_lengths << 2;
  return {high,
          low,
          request.state,
          request.window.least,
          request.window.most,
          flags,
          request.follow ? request.terminal : TerminalId(kNone)};
}

// From the vocabulary's cache, where other constraints may have left it.
template <class Make>
const Scan& Scans::shared(const Request& request, bool has_lengths, Make make) {
  const uint32_t flags = request.last | request.unending << 1 | has_lengths << 2;
  Digest key = lexer_[request.state]
                   .digest.with(request.trie->name())
                   .with(request.trie->id(*request.node), flags)
                   .with(request.window.least, request.window.most);
  if (request.follow != nullptr) {
    for (const uint64_t word : request.follow->words()) key = key.with(word);
  }
  const Scan& found = *keep(cache_.get<Scan>(key, make));
  keep(found.bitmap);
  keep(found.exits);
  return found;
}

const Scan& Scans::at(const Trie& trie, const Trie::Node& node, TerminalId terminal, StateId state,
                      uint32_t used) {
  const Terminal& role = program_.terminals[terminal];
  const Window bounds = program_.nodes[role.node].count;
  Request request{{&trie, &node, state, bounds.after(used), role.last}, terminal, !bounds.open()};
  request.follow = follow_of(role.node);
  if (request.window.least > node.longest && lexer_.takes_anything(state)) {
    request.window = {node.longest + 1u, kUnbounded};
  }
  if (const Scan* found = request.window.least >= kFarLeast ? without_least(request) : nullptr) {
    return *found;
  }
  return request.window.bounded() ? without_most(request) : find(request);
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
  if (is_text && !request.last) same = std::min<Cost>(same, least);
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
  const Key<3> key{request.terminal, request.trie->id(*request.node), request.unending};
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

// Known for a text that is used only under guards, as a name is that no letter may follow.
const ByteSet* Scans::follow_of(NodeId lexeme) {
  if (!follows_) {
    std::map<NodeId, ByteSet> follows;
    ByteSet unguarded;  // Guards do not apply to JSON's strings and numbers.
    for (const Node& node : program_.nodes) {
      if (node.kind == Node::kString) unguarded.add('"');
      if (node.kind == Node::kNumber) unguarded |= ByteSet("-0123456789");
      if (node.kind != Node::kGuarded) continue;
      follows[node.parts[0]] |= lexer_.next_bytes(program_.start(node, lexer_));
    }
    for (auto& [node, bytes] : follows) bytes |= unguarded;
    for (size_t i = 0; i < program_.nodes.size() && !follows.empty(); ++i) {
      if (program_.nodes[i].kind == Node::kGuarded) continue;
      for (const NodeId part : program_.nodes[i].parts) follows.erase(part);
    }
    follows_ = std::move(follows);
  }
  const auto found = follows_->find(lexeme);
  return found == follows_->end() ? nullptr : &found->second;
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
  return keep(cache_.get<Bitmap>(key, [&] {
    Bitmap tokens(vocabulary().words());
    for (Token token = 0; token < vocabulary().size(); ++token) {
      if (negated.has(token, vocabulary())) set_bit(tokens, token);
    }
    return tokens;
  }));
}

size_t Scans::bytes() const {
  return scans_.bytes() + model_places_.bytes() + models_.capacity() * sizeof(Model) +
         kept_addresses_.bytes() + kept_.capacity() * sizeof(kept_[0]) + kept_bytes_;
}

}  // namespace maskwright
