// A name for a matcher's state, under which Python keeps the runs that close an output from there.
#include "base/digest.hpp"
#include "matcher/matcher.hpp"

namespace maskwright {

uint64_t Matcher::state_key(bool counts) const {
  // Ids are numbered within one cache.
  Digest digest = Digest().with(reinterpret_cast<uintptr_t>(cache_.get()));
  for (const Config& config : configs()) {
    digest = digest.with(config.stack, config.terminal)
                 .with(config.state, counts || !config.in_lexeme() ? config.used : 0)
                 .with(config.first_literal, config.literal_count);
  }
  // Where the keys or items can run out, the way to close depends on those that are already used.
  const bool is_between = !std::ranges::all_of(configs(), &Config::in_lexeme);
  if (counts && is_between && constraint_->program().may_dead_end) {
    digest = digest.with(std::hash<std::string_view>()(output_.text()));
  }
  return digest.a;
}

}  // namespace maskwright
