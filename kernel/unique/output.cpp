#include "unique/output.hpp"

namespace maskwright {
namespace {

constexpr size_t kLongestRemembered = 256;

bool is_container(std::string_view entry) {
  const size_t first = entry.find_first_not_of(kWhitespace);
  return first != std::string::npos && (entry[first] == '{' || entry[first] == '[');
}

// Moves `text` past its strings, and tells whether one is inside none of the `earlier` items.
bool takes_new_string(std::string_view& text, const Entries& earlier) {
  const auto is_new = [&](const std::string& value) { return !earlier.contains(kInner + value); };
  return std::ranges::any_of(take_strings(text), is_new);
}

// Only for such a number can rounding make a difference.
bool has_16_digits(std::string_view form) {
  size_t run = 0;
  return std::ranges::any_of(
      form, [&](char byte) { return (run = byte >= '0' && byte <= '9' ? run + 1 : 0) >= 16; });
}

// Two values count as equal if they share a form. Nearly all have just one.
std::vector<std::string> forms_of(std::string_view entry) {
  std::vector<std::string> forms;
  forms.push_back(canonical(entry));
  if (forms[0].starts_with('"') || !has_16_digits(forms[0])) return forms;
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

std::vector<const Entries*> Output::around(uint32_t start, uint32_t count) {
  std::vector<const Entries*> found;
  for (size_t at = start; found.size() < count && at != std::string::npos;) {
    // Only a bracket leaves the container that the last separator belongs to.
    const bool is_inside = found.empty() || text_[at] == ',';
    at = separator_before(text().substr(0, at), {.depth = is_inside});
    found.push_back(&up_to(at));
  }
  return found;
}

void Output::settle() {
  settled_ = size();
  if (!verdicts_.empty()) verdicts_.clear();
  if (!items_.empty()) items_.clear();
}

bool Output::repeats_item() {
  const std::string_view recent = text().substr(settled_);
  if (const auto known = verdicts_.find(recent); known != verdicts_.end()) return known->second;
  const Item item = last_item();
  if (item.is_new) return false;
  const Entries& earlier = up_to(item.separator);
  const std::string_view entry = text().substr(item.separator + 1);
  std::string_view unread = text().substr(item.unread);
  if (earlier.empty() || (is_container(entry) && takes_new_string(unread, earlier))) return false;
  const auto is_known = [&](const std::string& form) { return earlier.contains(form); };
  const bool repeats = std::ranges::any_of(forms_of(entry), is_known);
  if (recent.size() <= kLongestRemembered) verdicts_.emplace(recent, repeats);
  return repeats;
}

// A long item is read once per token this way, and not once for each token that might end it.
Output::Item Output::last_item() {
  Nesting nesting;
  const size_t recent = separator_from(text_, settled_, nesting);
  if (recent != std::string::npos) return {recent, recent + 1, false};
  if (const auto known = items_.find(nesting); known != items_.end()) return known->second;
  std::string_view start = text().substr(0, settled_);
  const size_t separator = separator_before(start, nesting);
  start.remove_prefix(separator + 1);
  const Entries& earlier = up_to(separator);
  const bool is_new = earlier.empty() || (is_container(start) && takes_new_string(start, earlier));
  return items_[nesting] = {separator, settled_ - start.size(), is_new};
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
    std::string_view entry = text().substr(at + 1, unread.back() - at - 1);
    at = unread.back();
    Comma& comma = commas_[at] = {container, {}};
    for (std::string& form : forms_of(entry))
      comma.forms.push_back(container->insert(std::move(form)));
    if (!is_container(entry)) continue;
    for (const std::string& value : take_strings(entry))
      comma.forms.push_back(container->insert(kInner + value));
  }
  return *container;
}

}  // namespace maskwright
