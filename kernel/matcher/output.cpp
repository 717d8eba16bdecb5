#include "matcher/output.hpp"

#include <vector>

#include "matcher/values.hpp"

namespace maskwright {

constexpr size_t kLongestRemembered = 256;

void Output::truncate(uint32_t size) {
  if (size >= text_.size()) return;
  text_.resize(size);
  if (size < settled_) settle();
  while (!commas_.empty() && commas_.rbegin()->first >= size) {
    const auto last = std::prev(commas_.end());
    last->second.container->erase(last->second.entry);
    commas_.erase(last);
  }
  while (!containers_.empty() && containers_.rbegin()->first >= size) {
    containers_.erase(std::prev(containers_.end()));
  }
}

const Entries& Output::before(uint32_t start) {
  return up_to(text().substr(0, start).find_last_not_of(kWhitespace));
}

void Output::settle() {
  settled_ = size();
  if (!verdicts_.empty()) verdicts_.clear();
}

bool Output::repeats_item() {
  const std::string_view recent = text().substr(settled_);
  if (const auto known = verdicts_.find(recent); known != verdicts_.end()) return known->second;
  const size_t separator = separator_before(text_);
  const Entries& earlier = up_to(separator);
  const bool repeats =
      !earlier.empty() && earlier.contains(canonical(text().substr(separator + 1)));
  if (recent.size() <= kLongestRemembered) verdicts_.emplace(recent, repeats);
  return repeats;
}

const Entries& Output::up_to(size_t at) {
  static const Entries kNoEntries;
  const auto is_comma = [&] { return at != std::string::npos && text_[at] == ','; };
  if (!is_comma()) return kNoEntries;
  std::vector<size_t> unread;
  Entries* container = nullptr;
  for (; is_comma(); at = separator_before(text().substr(0, at))) {
    if (const auto known = commas_.find(at); known != commas_.end()) {
      container = known->second.container;
      break;
    }
    unread.push_back(at);
  }
  if (container == nullptr) container = &containers_[at == std::string::npos ? 0 : at];
  for (; !unread.empty(); unread.pop_back()) {
    const std::string_view entry = text().substr(at + 1, unread.back() - at - 1);
    at = unread.back();
    commas_.emplace(at, Comma{container, container->insert(canonical(entry))});
  }
  return *container;
}

}  // namespace maskwright
