#include "matcher/matcher.hpp"

#include "matcher/mask_parts.hpp"
#include "matcher/token_search.hpp"

namespace maskwright {

Matcher::Matcher(std::shared_ptr<Constraint> constraint, std::vector<Token> stops)
    : constraint_(std::move(constraint)),
      cache_limit_(constraint_->limits().constraint_cache_bytes),
      stops_(std::move(stops)),
      may_lack_closing_(!vocabulary().is_complete()) {
  require(constraint_->has_output(), "the constraint admits no output");
  const std::vector<TokenSet>& sets = constraint_->program().token_sets;
  for (const Token stop : stops_) {
    require(stop < vocabulary().size(), "a stop token is outside the vocabulary");
    const auto names_it = [&](const TokenSet& set) { return set.has(stop, vocabulary()); };
    may_lack_closing_ |= !vocabulary().text(stop).empty() || std::ranges::any_of(sets, names_it);
  }
  may_lack_tokens_ = may_lack_closing_ || !sets.empty();
  start(constraint_->cache());
}

void Matcher::start(std::shared_ptr<ConstraintCache> cache) {
  cache_ = std::move(cache);
  const StepLock hold(*cache_, INT64_MAX);
  configs_.reserve(256);
  steps_.reserve(128);
  configs_.assign(1, {cache_->parser.start()});
  steps_.assign(1, {0, 0, kNone});
  output_.truncate(0);
}

// Replays the tokens. If that throws, the matcher stays where it is.
void Matcher::move_to(std::shared_ptr<ConstraintCache> cache) {
  Matcher moved(*this);
  moved.start(std::move(cache));
  for (const Step& step : std::span(steps_).subspan(1)) {
    if (!moved.giving_way([&] { return moved.advance(step.token); })) throw OutOfWork();
  }
  cache_ = moved.cache_;
  configs_ = std::move(moved.configs_);
  steps_ = std::move(moved.steps_);
}

// The limit grows if the output alone needs more, so that replays stay rare.
void Matcher::renew_cache() {
  if (cache_->bytes() <= cache_limit_) return;
  try {
    move_to(constraint_->cache());
  } catch (const OutOfWork&) {  // Then it stays where it is.
  }
  cache_limit_ = std::max(constraint_->limits().constraint_cache_bytes, 2 * cache_->bytes());
}

void Matcher::fill(std::span<Word> row) {
  const std::span<Word> words = row.first(vocabulary().words());
  std::ranges::fill(row.subspan(words.size()), 0);
  bool may_stop = true;
  if (is_open()) {
    try {
      renew_cache();
      may_stop = giving_way([&] { return fill_text(words); });
    } catch (const OutOfWork&) {
      failure_ = kOutOfWork;
    } catch (const std::bad_alloc&) {
      failure_ = kOutOfMemory;
    }
  }
  if (!may_stop) {
    const auto barring = std::ranges::find_if(stops_, [&](Token id) { return has_bit(words, id); });
    for (const Token stop : stops_) clear_bit(words, stop);
    const bool surely_some = !may_lack_tokens_ && !constraint_->program().may_dead_end;
    if (surely_some || std::ranges::any_of(words, [](Word word) { return word != 0; })) return;
    failure_ = barring == stops_.end() ? kNoToken : kBarredByStop;
    if (barring != stops_.end()) barring_token_ = *barring;
  }
  if (!is_open()) std::ranges::fill(words, 0);
  for (const Token stop : stops_) set_bit(words, stop);
}

// Returns whether the output is complete.
bool Matcher::fill_text(std::span<Word> row) {
  thread_local MaskParts thread_parts;
  MaskParts& parts = thread_parts;
  std::optional<StepLock> hold(std::in_place, *cache_, constraint_->limits().step_work, pace, true);
  const bool accepting = cache_->stepper.accepting(configs());
  parts.gather(configs(), *cache_, output_);
  const bool tries_every_token = vocabulary().is_tiny_and_incomplete();

  if (!parts.has_rechecks() && !tries_every_token) hold.reset();
  parts.write(row);
  parts.recheck(row, [&](Token token) {
    cache_->budget.spend(16);
    return cache_->stepper.allows(configs(), token, output_);
  });
  if (tries_every_token) {
    for_each_bit(row, [&](Token token) {
      const Checkpoint checkpoint(output_);
      if (take(token).empty()) clear_bit(row, token);
    });
  }
  return accepting;
}

// Under the cache's mutex. The configurations after the token, valid until the next step.
std::span<const Config> Matcher::take(Token token) {
  const std::span<const Config> next = cache_->stepper.take(configs(), token, output_);
  if (next.empty() || !vocabulary().is_tiny_and_incomplete()) return next;
  taken_.assign(next.begin(), next.end());
  if (find_ending(taken_, *constraint_, *cache_, output_, {}).outcome == Ending::kImpossible)
    return {};
  return taken_;
}

bool Matcher::advance(Token token) {
  const StepLock hold = lock_step(true);
  if (is_stop(token)) {
    if (!is_finished() && !cache_->stepper.accepting(configs())) return false;
    steps_.push_back({configs_.size(), output_.size(), token, true});
    return true;
  }
  if (is_finished()) return false;
  if (output_.size() >= kInexhaustible) throw OutOfWork();
  Checkpoint checkpoint(output_);
  const std::span<const Config> next = take(token);
  if (next.empty()) return false;
  const uint64_t entries = entries_after(token, next);
  checkpoint.keep();
  output_.settle();
  steps_.push_back({configs_.size(), output_.size(), token, false, entries});
  configs_.insert(configs_.end(), next.begin(), next.end());
  return true;
}

bool Matcher::accept(int64_t token) {
  if (failure_ != kNoFailure || token < 0 || std::cmp_greater_equal(token, vocabulary().size())) {
    return false;
  }
  try {
    renew_cache();
    return giving_way([&] { return advance(static_cast<Token>(token)); });
  } catch (const OutOfWork&) {
    failure_ = kOutOfWork;
  } catch (const std::bad_alloc&) {
    failure_ = kOutOfMemory;
  }
  return false;
}

size_t Matcher::validate(std::span<const int64_t> tokens) {
  const Failure before = failure_;
  size_t taken = 0;
  while (taken < tokens.size() && accept(tokens[taken])) ++taken;
  rollback(taken);
  failure_ = before;
  return taken;
}

void Matcher::rollback(size_t count) {
  require(count <= size(), "cannot roll back more tokens than were accepted");
  if (count == 0) return;
  configs_.resize(steps_[steps_.size() - count].first_config);
  steps_.resize(steps_.size() - count);
  output_.truncate(steps_.back().output_size);
  failure_ = kNoFailure;
}

size_t Matcher::fill_drafts(std::span<const int64_t> drafts, std::span<Word> rows, size_t words) {
  fill(rows.first(words));
  const Failure before = failure_;
  const size_t start = size();
  size_t taken = 0;
  const auto restore = [&] {
    rollback(size() - start);
    failure_ = before;
  };
  try {
    // A draft that leads to a failure is cut, and fails the sequence only if it is sampled.
    while (taken < drafts.size() && accept(drafts[taken]) && !is_finished()) {
      fill(rows.subspan((taken + 1) * words, words));
      if (failure_ != kNoFailure) break;
      ++taken;
    }
  } catch (const Postponed&) {
    restore();
    throw;
  }
  restore();
  return taken;
}

bool Matcher::is_accepting() {
  if (!is_open()) return failure_ == kNoFailure;
  try {
    const StepLock hold = lock_step();
    return cache_->stepper.accepting(configs());
  } catch (const OutOfWork&) {
    failure_ = kOutOfWork;
  } catch (const std::bad_alloc&) {
    failure_ = kOutOfMemory;
  }
  return false;
}

Matcher::Failure Matcher::failure() {
  if (may_lack_tokens_ && is_open()) {
    Bitmap row(vocabulary().words());
    fill(row);
  }
  return failure_;
}

}  // namespace maskwright
