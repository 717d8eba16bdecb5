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

struct Ways {
  bool ends = false;  // An avoided string ends here.
  ByteSet bytes;      // Avoided strings go on with these.
};

// `seek` gives the first of the sorted strings that is not below its argument.
template <class Iterator, class Seek>
void add_ways(std::string_view prefix, Iterator end, Seek seek, Ways& ways) {
  size_t same = 0;
  for (Iterator at = seek(prefix); at != end && at->starts_with(prefix);) {
    const std::string_view rest = std::string_view(*at++).substr(prefix.size());
    if (rest.empty()) {
      ways.ends = true;
    } else if (!ways.bytes.has(rest[0])) {
      ways.bytes.add(rest[0]);
      same = 0;
    } else if (++same > 8) {  // No UTF-8 holds 0xFF.
      at = seek(std::string(prefix) + rest[0] + '\xFF');
    }
  }
}

class Finder {
 public:
  Finder(const Avoided& avoided, const Trie& trie, std::vector<std::span<const Token>>& rechecks)
      : avoided_(avoided), trie_(trie), rechecks_(rechecks), key_(1, avoided.lead) {}

  void find(std::string_view written, const Trie::Node& node) {
    if (read_string(written, key_)) return follow(node);
    if (!ways().bytes.empty()) add_closers(node);
  }

 private:
  Ways ways() const {
    Ways found;
    const auto names = avoided_.names;
    const auto seek_name = [&](std::string_view text) {
      return std::ranges::lower_bound(names, text);
    };
    add_ways(std::string_view(key_).substr(1), names.end(), seek_name, found);
    const Entries& entries = avoided_.entries;
    add_ways(
        key_, entries.end(), [&](std::string_view text) { return entries.lower_bound(text); },
        found);
    return found;
  }

  bool matters(const Trie::Node& node) const {
    return avoided_.exhaustible || trie_.below(node).has('"');
  }

  void add_closers(const Trie::Node& node) {
    if (avoided_.exhaustible) return rechecks_.push_back(trie_.all(node));
    for (const Trie::Node& child : trie_.children(node)) {
      if (child.byte == '"') {
        rechecks_.push_back(trie_.all(child));
      } else if (matters(child)) {
        add_closers(child);
      }
    }
  }

  void follow(const Trie::Node& node) {
    const auto [ends, bytes] = ways();
    if (const Trie::Node* quote = ends ? trie_.child(node, '"') : nullptr) {
      rechecks_.push_back(trie_.all(*quote));
    }
    (bytes & (trie_.below(node) | kContinuations)).for_each([&](uint8_t byte) {
      const Trie::Node* child = needs_escape(byte) ? nullptr : trie_.child(node, byte);
      if (child == nullptr || !matters(*child)) return;
      if (avoided_.exhaustible) rechecks_.push_back(trie_.own(*child));
      key_ += static_cast<char>(byte);
      follow(*child);
      key_.pop_back();
    });
    const Trie::Node* backslash = bytes.empty() ? nullptr : trie_.child(node, '\\');
    if (backslash == nullptr || !matters(*backslash)) return;
    if (bytes.meets(kEscapable)) return add_closers(*backslash);
    if (avoided_.exhaustible) rechecks_.push_back(trie_.own(*backslash));
    if (const Trie::Node* u = trie_.child(*backslash, 'u'); u && matters(*u)) add_closers(*u);
  }

  static inline const ByteSet kContinuations = [] {
    ByteSet bytes;
    bytes.add(0x80, 0xBF);
    return bytes;
  }();

  const Avoided& avoided_;
  const Trie& trie_;
  std::vector<std::span<const Token>>& rechecks_;
  std::string key_;  // The string so far, in canonical form.
};

}  // namespace

void find_string_repeats(const Avoided& avoided, std::string_view written, const Trie& trie,
                         const Trie::Node& node, std::vector<std::span<const Token>>& rechecks) {
  if (avoided.names.empty() && avoided.entries.empty()) return;
  Finder(avoided, trie, rechecks).find(written, node);
}

void find_integer_repeats(const Entries& entries, const std::string& written, const Trie& trie,
                          const Trie::Node& node, std::vector<std::span<const Token>>& rechecks) {
  if (entries.empty() || node.children == 0) return;
  for (const char byte : std::string_view("-0123456789")) {
    const Trie::Node* child = trie.child(node, byte);
    const std::string longer = written + byte;
    const bool may_be_zero = longer == "-" || longer == "-0";
    if (child == nullptr || !(may_be_zero || any_starts_with(entries, longer))) continue;
    rechecks.push_back(trie.own(*child));
    find_integer_repeats(entries, longer, trie, *child, rechecks);
  }
}

}  // namespace maskwright
