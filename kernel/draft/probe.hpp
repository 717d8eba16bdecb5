// Walks ahead of a matcher through a text that may never be written, and leaves it as it was.
#pragma once

#include "draft/letters.hpp"
#include "matcher/matcher.hpp"

namespace maskwright {

// Its steps may throw `OutOfWork`. Without a matcher, it allows any text.
class Probe {
 public:
  // A draft is worth far less work than a mask. What it does get done stays in the cache.
  static constexpr int64_t kWork = 100'000;

  explicit Probe(Matcher* matcher) : matcher_(matcher) {
    if (matcher == nullptr) return;
    lock_.emplace(*matcher->cache_, std::min(kWork, matcher->constraint_->limits().step_work));
    checkpoint_.emplace(matcher->output_);
    const auto start = matcher->configs();
    configs_.assign(start.begin(), start.end());
  }

  static bool can_go_on(const Matcher& matcher) { return matcher.is_open(); }

  // Whether the matcher takes all tokens that spell a text which it allows, stop tokens aside.
  static bool goes_by_text(const Matcher& matcher) {
    return !matcher.cache_->program.limits_tokens && matcher.vocabulary().is_complete();
  }

  bool is_free() const { return matcher_ == nullptr; }
  std::span<const Config> configs() const { return configs_; }
  const Program& program() const { return matcher_->cache_->program; }
  Parser& parser() const { return matcher_->cache_->parser; }

  // At least the bytes that can come next. `kNamedToken` stands for `named_token()`.
  ByteSet next_bytes() const {
    if (is_free()) return ByteSet::range(0, draft::kNamedToken - 1);
    ByteSet bytes = stepper().next_bytes(configs_);
    if (named_token() != kNone) bytes.add(draft::kNamedToken);
    return bytes;
  }
  bool may_stop() const { return is_free() || stepper().accepting(configs_); }
  // The first of the tokens that the constraint names here, such as <tool_call>.
  Token named_token() const {
    if (program().token_sets.empty()) return kNone;
    for (const Config& config : configs_) {
      if (!config.between()) continue;
      for (const Expansion::Tokens& way : parser().expand(config.stack).tokens) {
        if (!way.set->negated && !way.set->ids.empty()) return way.set->ids[0];
      }
    }
    return kNone;
  }

  // The configurations that would follow the text. They are valid until the next step.
  std::span<const Config> peek(std::string_view text) const {
    if (is_free()) return {};
    const Checkpoint checkpoint(matcher_->output_);
    return stepper().take(configs_, text, matcher_->output_);
  }
  // These return false, and change nothing, for what is not allowed.
  template <class TextOrToken>
  bool take(TextOrToken what) {
    if (is_free()) return true;
    Checkpoint checkpoint(matcher_->output_);
    const auto next = stepper().take(configs_, what, matcher_->output_);
    if (next.empty()) return false;
    checkpoint.keep();
    configs_.assign(next.begin(), next.end());
    return true;
  }

 private:
  Stepper& stepper() const { return matcher_->cache_->stepper; }

  Matcher* matcher_;
  std::optional<StepLock> lock_;
  std::optional<Checkpoint> checkpoint_;
  Configs configs_;
};

}  // namespace maskwright
