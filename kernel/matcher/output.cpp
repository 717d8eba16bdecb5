#include "matcher/output.hpp"

#include <vector>

#include "matcher/values.hpp"

namespace maskwright {

namespace {

constexpr size_t kLongestRemembered = 256;

// Two values count as equal if they share a form. Nearly all have just one.
std::vector<std::string> forms_of(std::string_view entry) {
  std::vector<std::string> forms;
  forms.push_back(canonical(entry));
  if (forms[0].size() < 16 || forms[0][0] == '"') return forms;
  if (std::string exact = canonical(entry, Numbers::kExact); exact != forms[0])
    forms.push_back(std::move(exact));
  return forms;
}

}  // namespace

void Output::truncate(uint32_t size) {
  if (size >= text_.size()) return;
  text_.resize(size);
  if (size < settled_) settle();
  while (!commas_.empty() && commas_.rbegin()->first >= size) {
    const auto last = std::prev(commas_.end());
    for (const auto form : last->second.forms) last->second.container->erase(form);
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
  const auto is_known = [&](const std::string& form) { return earlier.contains(form); };
  const bool repeats =
      !earlier.empty() && std::ranges::any_of(forms_of(text().substr(separator + 1)), is_known);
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
    Comma& comma = commas_[at] = {container, {}};
    for (std::string& form : forms_of(entry))
      comma.forms.push_back(container->insert(std::move(form)));
  }
  return *container;
}

}  // namespace maskwright
