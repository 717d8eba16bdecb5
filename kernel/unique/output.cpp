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

bool has_value(const Entries& entries, std::string_view text) {
  return std::ranges::any_of(forms_of(text),
                             [&](const std::string& form) { return entries.contains(form); });
}

Entries Container::entries_with(std::string_view number) const {
  const std::vector<std::string> sought = digits_forms(number);
  const auto is_sought = [&](const Form& form) {
    return std::ranges::count(sought, *form.entry) > 0;
  };
  Entries found;
  for (size_t i = 0; i < size(); ++i) {
    const size_t end = i + 1 < size() ? starts[i + 1] : forms.size();
    const auto own = std::span(forms).subspan(starts[i], end - starts[i]);
    if (std::ranges::none_of(own, is_sought)) continue;
    for (const Form& form : own) found.insert(*form.entry);
  }
  return found;
}

Verdicts& Container::verdicts_at(const Digest& position, Entries& added) {
  Verdicts& found = verdicts[position];
  const auto is_undone = [&](const Verdicts::Visit& visit) {
    return visit.forms > forms.size() || forms[visit.forms - 1].serial != visit.serial;
  };
  while (!found.visits.empty() && is_undone(found.visits.back())) found.visits.pop_back();
  const Verdicts::Visit last =
      found.visits.empty() ? Verdicts::Visit{forms.size(), 0, 0, 0} : found.visits.back();
  found.barred.resize(last.barred);
  found.closers.resize(last.closers);
  added.clear();
  for (const Form& form : std::span(forms).subspan(last.forms)) added.insert(*form.entry);
  return found;
}

void Output::truncate(uint32_t size) {
  if (size >= text_.size()) return;
  text_.resize(size);
  if (size < settled_) settle();
  while (!commas_.empty() && commas_.rbegin()->first >= size) {
    const auto last = std::prev(commas_.end());
    Container& container = *last->second;
    for (; container.forms.size() > container.starts.back(); container.forms.pop_back())
      container.entries.erase(container.forms.back().entry);
    container.starts.pop_back();
    commas_.erase(last);
  }
  while (!containers_.empty() && containers_.rbegin()->first >= size) {
    containers_.erase(std::prev(containers_.end()));
  }
}

Container& Output::container_before(uint32_t start) {
  return up_to(text().substr(0, start).find_last_not_of(kWhitespace));
}

std::vector<const Container*> Output::around(uint32_t start, uint32_t count) {
  std::vector<const Container*> found;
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
  if (!repeats_.empty()) repeats_.clear();
  if (!items_.empty()) items_.clear();
  if (!next_entries_.empty()) next_entries_.clear();
}

std::optional<bool>& Output::next_entry_can_be_new(const Digest& entry) {
  const std::string_view recent = text().substr(settled_);
  return next_entries_[entry.with(recent.substr(0, recent.find_last_not_of(" \t\r\n,") + 1))];
}

bool Output::repeats_item() {
  const std::string_view recent = text().substr(settled_);
  if (const auto known = repeats_.find(recent); known != repeats_.end()) return known->second;
  const Item item = last_item();
  if (item.is_new) return false;
  const Entries& earlier = up_to(item.separator).entries;
  const std::string_view entry = text().substr(item.separator + 1);
  std::string_view unread = text().substr(item.unread);
  if (earlier.empty() || (is_container(entry) && takes_new_string(unread, earlier))) return false;
  const bool repeats = has_value(earlier, entry);
  if (recent.size() <= kLongestRemembered) repeats_.emplace(recent, repeats);
  return repeats;
}

// The part of the item that is already accepted is read once per mask, not once per rechecked
// token.
Output::Item Output::last_item() {
  Nesting nesting;
  const size_t recent = separator_from(text_, settled_, nesting);
  if (recent != std::string::npos) return {recent, recent + 1, false};
  if (const auto known = items_.find(nesting); known != items_.end()) return known->second;
  std::string_view start = text().substr(0, settled_);
  const size_t separator = separator_before(start, nesting);
  start.remove_prefix(separator + 1);
  const Entries& earlier = up_to(separator).entries;
  const bool is_new = earlier.empty() || (is_container(start) && takes_new_string(start, earlier));
  return items_[nesting] = {separator, settled_ - start.size(), is_new};
}

Container& Output::up_to(size_t at) {
  const auto is_comma = [&] { return at != std::string::npos && text_[at] == ','; };
  if (!is_comma()) return empty_;
  std::vector<size_t> unread;
  Container* container = nullptr;
  for (; is_comma(); at = separator_before(text().substr(0, at))) {
    if (const auto known = commas_.find(at); known != commas_.end()) {
      container = known->second;
      break;
    }
    unread.push_back(at);
  }
  if (container == nullptr) container = &containers_[at == std::string::npos ? 0 : at];
  for (; !unread.empty(); unread.pop_back()) {
    std::string_view entry = text().substr(at + 1, unread.back() - at - 1);
    at = unread.back();
    commas_[at] = container;
    container->starts.push_back(container->forms.size());
    const auto add = [&](std::string form) {
      container->forms.push_back({container->entries.insert(std::move(form)), ++serial_});
    };
    std::ranges::for_each(forms_of(entry), add);
    if (container->forms[container->starts.back()].entry->starts_with('"'))
      continue;  // A string or a key.
    for (const std::string_view number : numbers_in(entry))
      std::ranges::for_each(digits_forms(number), add);
    if (!is_container(entry)) continue;
    for (const std::string& value : take_strings(entry)) add(kInner + value);
  }
  return *container;
}

}  // namespace maskwright
