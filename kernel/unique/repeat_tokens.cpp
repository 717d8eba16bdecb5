#include "unique/repeat_tokens.hpp"

#include "base/characters.hpp"
#include "unique/values.hpp"

namespace maskwright {
namespace {

const ByteSet kEscapable = [] {
  ByteSet bytes(kEscapedChars);
  bytes.add(0, 0x1F);
  return bytes;
}();

// How the avoided strings go on from a prefix.
struct Continuations {
  bool ends = false;  // An avoided string ends here.
  ByteSet bytes;      // Avoided strings go on with these.
};

// `seek` gives the first of the sorted strings that is not below its argument.
template <class Iterator, class Seek>
void add_continuations(std::string_view prefix, Iterator end, Seek seek,
                       Continuations& continuations) {
  size_t same = 0;
  for (Iterator at = seek(prefix); at != end && at->starts_with(prefix);) {
    const std::string_view rest = std::string_view(*at++).substr(prefix.size());
    if (rest.empty()) {
      continuations.ends = true;
    } else if (!continuations.bytes.has(rest[0])) {
      continuations.bytes.add(rest[0]);
      same = 0;
    } else if (++same > 8) {  // No UTF-8 holds 0xFF.
      at = seek(std::string(prefix) + rest[0] + '\xFF');
    }
  }
}

// Walks the token trie along the strings to avoid.
class RepeatFinder {
 public:
  RepeatFinder(const Avoided& avoided, const Trie& trie, RepeatTokens found)
      : avoided_(avoided), trie_(trie), found_(found), key_(1, avoided.lead) {}

  void find(std::string_view written, const Trie::Node& node) {
    if (read_string(written, key_)) return follow(node);
    if (!continuations().bytes.empty()) add_closers(node);
  }

 private:
  Continuations continuations() const {
    Continuations found;
    const auto names = avoided_.names;
    const auto seek_name = [&](std::string_view text) {
      return std::ranges::lower_bound(names, text);
    };
    add_continuations(std::string_view(key_).substr(1), names.end(), seek_name, found);
    const Entries& entries = avoided_.entries;
    add_continuations(
        key_, entries.end(), [&](std::string_view text) { return entries.lower_bound(text); },
        found);
    return found;
  }

  // Unless prefixes can run out, only a token that closes the string can make it a repeat.
  bool matters(const Trie::Node& node) const {
    return avoided_.exhaustible || trie_.below(node).has('"');
  }

  // Inside an escape, the walk cannot follow the strings, so it takes every token that matters.
  void add_closers(const Trie::Node& node) {
    if (avoided_.exhaustible) return found_.closers.push_back(trie_.all(node));
    for (const Trie::Node& child : trie_.children(node)) {
      if (child.byte == '"') {
        found_.closers.push_back(trie_.all(child));
      } else if (matters(child)) {
        add_closers(child);
      }
    }
  }

  void follow(const Trie::Node& node) {
    const auto [ends, bytes] = continuations();
    if (const Trie::Node* quote = ends ? trie_.child(node, '"') : nullptr) {
      found_.closers.push_back(trie_.all(*quote));
    }
    (bytes & (trie_.below(node) | kTrailingBytes)).for_each([&](uint8_t byte) {
      const Trie::Node* child = needs_escape(byte) ? nullptr : trie_.child(node, byte);
      if (child == nullptr || !matters(*child)) return;
      if (avoided_.exhaustible) found_.inner.push_back(trie_.own(*child));
      key_ += static_cast<char>(byte);
      follow(*child);
      key_.pop_back();
    });
    const Trie::Node* backslash = bytes.empty() ? nullptr : trie_.child(node, '\\');
    if (backslash == nullptr || !matters(*backslash)) return;
    if (bytes.meets(kEscapable)) return add_closers(*backslash);
    if (avoided_.exhaustible) found_.inner.push_back(trie_.own(*backslash));
    if (const Trie::Node* u = trie_.child(*backslash, 'u'); u && matters(*u)) add_closers(*u);
  }

  static inline const ByteSet kTrailingBytes = [] {
    ByteSet bytes;
    bytes.add(0x80, 0xBF);
    return bytes;
  }();

  const Avoided& avoided_;
  const Trie& trie_;
  RepeatTokens found_;
  std::string key_;  // The string so far, in canonical form.
};

constexpr std::string_view kFirstInNumber = "-0123456789", kInWhole = ".0123456789Ee",
                           kInFraction = "0123456789Ee";

// Whether an exponent can make these digits equal to an entry. It can round any number to zero.
bool can_scale_to_entry(const Entries& entries, std::string digits) {
  return entries.contains(padded(std::move(digits))) || entries.contains(kZeroDigits);
}

// The tokens at and under the node that go on with a sign or digits only.
void add_exponents(const Trie& trie, const Trie::Node& node, TokenLists& found) {
  found.push_back(trie.own(node));
  for (const char byte : std::string_view("+-0123456789")) {
    if (const Trie::Node* child = trie.child(node, byte)) add_exponents(trie, *child, found);
  }
}

// Numbers are compared by their significant digits alone, since an exponent may yet move the point.
// `digits` is the `digits_form` of the number so far, and `bytes` can come next.
void follow_digits(const Entries& entries, const std::string& digits, std::string_view bytes,
                   const Trie& trie, const Trie::Node& node, TokenLists& found) {
  if (node.children == 0) return;
  for (const char byte : bytes) {
    const Trie::Node* child = trie.child(node, byte);
    if (child == nullptr) continue;
    if (byte > '9') {
      if (can_scale_to_entry(entries, digits)) add_exponents(trie, *child, found);
      continue;
    }
    const bool is_significant = byte >= '1' || (byte == '0' && digits.size() > 1);
    const std::string longer =
        is_significant && digits.size() <= kIndexedDigits ? digits + byte : digits;
    if (!any_starts_with(entries, longer)) continue;
    found.push_back(trie.own(*child));
    const bool has_point = byte == '.' || bytes == kInFraction;
    follow_digits(entries, longer, has_point ? kInFraction : kInWhole, trie, *child, found);
  }
}

}  // namespace

void find_string_repeats(const Avoided& avoided, std::string_view written, const Trie& trie,
                         const Trie::Node& node, RepeatTokens found) {
  if (avoided.names.empty() && avoided.entries.empty()) return;
  RepeatFinder(avoided, trie, found).find(written, node);
}

void UniqueValue::find(const Entries& entries, std::string_view written, const Trie& trie,
                       const Trie::Node& node, RepeatTokens found) const {
  const Avoided avoided{names, entries, exhaustible};
  if (is_string && !written.empty())
    return find_string_repeats(avoided, written, trie, node, found);
  if (is_string) {
    const Trie::Node* quote = trie.child(node, '"');
    if (quote == nullptr) return;
    if (exhaustible) found.inner.push_back(trie.own(*quote));
    return find_string_repeats(avoided, "\"", trie, *quote, found);
  }
  const std::string digits = digits_form(written);
  if (written.find_first_of("eE") != std::string_view::npos) {
    if (can_scale_to_entry(entries, digits)) add_exponents(trie, node, found.inner);
  } else if (any_starts_with(entries, digits)) {
    const bool has_point = written.find('.') != std::string_view::npos;
    const auto bytes = written.empty() ? kFirstInNumber : has_point ? kInFraction : kInWhole;
    follow_digits(entries, digits, bytes, trie, node, found.inner);
  }
}

}  // namespace maskwright
