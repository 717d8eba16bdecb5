#include "unique/output.hpp"

namespace maskwright {
namespace {

constexpr size_t kLongestRemembered = 256;

bool is_container(std::string_view entry) {
  const size_t first = entry.find_first_not_of(kWhitespace);
  return first != std::string::npos && (entry[first] == '{' || entry[first] == '[');
}

// Moves `text` past its strings, and tells whether one of them is in none of the `earlier` items.
bool takes_new_string(std::string_view& text, const Entries& earlier) {
  const auto is_new = [&](const std::string& value) { return !earlier.contains(kInner + value); };
  return std::ranges::any_of(take_strings(text), is_new);
}

// A number with fewer digits comes back from a double unchanged, so it has one form.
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

template <class T>
std::span<const T> last_few(const std::vector<T>& all) {
  return std::span(all).last(std::min<size_t>(all.size(), 8));
}

}  // namespace

bool has_value(const Entries& entries, std::string_view text) {
  return std::ranges::any_of(forms_of(text),
                             [&](const std::string& form) { return entries.contains(form); });
}

// An equal item has all of the text's strings and numbers, so it is among those that have the
// rarest one.
void Container::list_forms_of_items_with(std::string_view text, std::string_view start,
                                         std::vector<std::string_view>& found,
                                         Budget& budget) const {
  budget.spend(16 + text.size() / 4);
  using Range = std::pair<Entries::const_iterator, Entries::const_iterator>;
  std::vector<Range> holders;
  const std::vector<std::string_view> numbers = numbers_in(text);
  for (const std::string_view number : last_few(numbers)) {
    // With an exponent, numbers of quite different digits can round to the same double.
    if (number.find_first_of("eE") == std::string_view::npos)
      holders.push_back(entries.equal_range(padded(digits_form(number))));
  }
  const std::vector<std::string> strings = take_strings(text);
  for (const std::string& value : last_few(strings))
    holders.push_back(entries.equal_range(kInner + value));
  if (holders.empty()) {
    for (auto at = entries.lower_bound(start); at != entries.end() && at->starts_with(start); ++at)
      found.push_back(*at);
    return budget.spend(found.size());
  }

  std::vector<Range> left = holders;  // All advance in step, until the shortest runs out.
  size_t rarest = 0;
  for (; left[rarest].first != left[rarest].second; rarest = (rarest + 1) % left.size())
    ++left[rarest].first;
  for (auto holder = holders[rarest].first; holder != holders[rarest].second; ++holder) {
    const size_t at = holder->entry, end = at + 1 < size() ? starts[at + 1] : forms.size();
    budget.spend(holders.size() + 4 * (end - starts[at]));
    for (const Form& form : std::span(forms).subspan(starts[at], end - starts[at])) {
      if (form.entry->starts_with(start)) found.push_back(*form.entry);
    }
  }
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
  distinct_texts.truncate(size);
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
  if (!answers_.empty()) answers_.clear();
}

size_t Output::count_entries() {
  const size_t last = text().find_last_not_of(kWhitespace);
  const size_t separator = separator_before(text_);
  return up_to(separator).size() + (separator != last);
}

std::optional<bool>& Output::answer(const Digest& question, std::string_view ignored) {
  const std::string_view recent = text().substr(settled_);
  return answers_[question.with(recent.substr(0, recent.find_last_not_of(ignored) + 1))];
}

std::optional<bool>& Output::answer_about_keys(const Digest& question) {
  const size_t end = text().find_last_not_of(kWhitespaceOrComma) + 1;
  const size_t separator = end > settled_ ? last_item(end).separator : std::string::npos;
  const size_t quote = separator < settled_ ? text().find('"', separator) : std::string::npos;
  if (quote == std::string::npos) return answer(question, kWhitespaceOrComma);
  std::string_view member = text().substr(quote);
  std::string last_key;
  read_string(member, last_key);
  return answers_[question.with(separator).with(last_key)];
}

bool Output::repeats_item() {
  const std::string_view recent = text().substr(settled_);
  if (const auto known = repeats_.find(recent); known != repeats_.end()) return known->second;
  const Item item = last_item(size());
  if (item.is_new) return false;
  const Entries& earlier = up_to(item.separator).entries;
  const std::string_view entry = text().substr(item.separator + 1);
  std::string_view unread = text().substr(item.unread);
  if (earlier.empty() || (is_container(entry) && takes_new_string(unread, earlier))) return false;
  const bool repeats = has_value(earlier, entry);
  if (recent.size() <= kLongestRemembered) repeats_.emplace(recent, repeats);
  return repeats;
}

// The entry that ends at `end`, which is not before `settled_`. Its accepted part is read once per
// mask, not once per rechecked token.
Output::Item Output::last_item(size_t end) {
  Nesting nesting;
  const size_t recent = separator_from(text().substr(0, end), settled_, nesting);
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
      IndexKey key{std::move(form), static_cast<uint32_t>(container->size() - 1)};
      container->forms.push_back({container->entries.insert(std::move(key)), ++serial_});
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
