#include "masks/partition.hpp"

namespace maskwright {
namespace {

// Visits the sets of characters that the language names.
template <class Visit>
void for_each_set(const Code& code, Visit visit) {
  std::vector<CharRange> set;
  code.for_each_row([&](const Code::Row& row) {
    set.clear();
    for (size_t i = 0; row.kind == Code::kChars && i < row.numbers.size(); i += 2)
      set.push_back({row.numbers[i], row.numbers[i + 1]});
    if (!set.empty()) visit(set);
    if (row.kind != Code::kText) return;
    for (const Char c : row.numbers) visit(std::array{CharRange{c, c}});
  });
  for (const auto& text : code.texts()) {
    for (const Char c : text->characters()) visit(std::array{CharRange{c, c}});
  }
}

template <class Visit>
void for_each_set(std::string_view text, Visit visit) {
  read_utf8(text, [&](Char c) { visit(std::array{CharRange{c, c}}); });
}

// Gives each character a number that is equal for characters in the same sets.
class Signatures {
 public:
  explicit Signatures(Budget& budget) : budget_(budget) {}

  void operator()(std::span<const CharRange> set) {
    budget_.spend(set.size());
    Digest name;
    for (const auto [low, high] : set) name = name.with(low, high);
    if (!names_.insert(name, true)) return;
    for (const auto [low, high] : set) {
      bounds_.emplace_back(low, name.a);
      bounds_.emplace_back(high + 1, -name.a);
    }
  }
  // After the last set.
  void finish() {
    std::ranges::sort(bounds_);
    std::vector<std::pair<Char, uint64_t>> sums{{0, 0}};
    for (const auto& [c, change] : bounds_) {
      if (c != sums.back().first) sums.emplace_back(c, sums.back().second);
      sums.back().second += change;
    }
    bounds_ = std::move(sums);
  }
  // Equal for ranges whose characters have the same signatures.
  Digest of(CharRange range) {
    auto at = std::ranges::upper_bound(bounds_, range.low, {}, &Bound::first) - 1;
    for (found_.clear(); at != bounds_.end() && at->first <= range.high; ++at)
      found_.push_back(at->second);
    std::ranges::sort(found_);
    found_.erase(std::unique(found_.begin(), found_.end()), found_.end());
    Digest digest;
    for (const uint64_t signature : found_) digest = digest.with(signature);
    return digest;
  }

 private:
  using Bound = std::pair<Char, uint64_t>;

  Budget& budget_;
  FlatMap<Digest, bool> names_;
  std::vector<Bound> bounds_;
  std::vector<uint64_t> found_;
};

}  // namespace

// JSON's keys and punctuation are left out: few tokens get that far from a text.
Partition likely_classes(const Program& program, Budget& budget) {
  Signatures signatures(budget);
  for (const Terminal& role : program.terminals) {
    const Node& node = program.nodes[role.node];
    if (role.punctuation || node.kind == Node::kNumber) continue;
    for_each_set(program.codes[node.detail], std::ref(signatures));
  }
  for (const Node& node : program.nodes) {
    for (const Id id : node.literals) for_each_set(program.literals[id], std::ref(signatures));
    if (node.kind != Node::kString) continue;
    for (const CharRange range : kNeedEscapes) signatures(std::array{range});
  }
  signatures.finish();
  FlatMap<Digest, uint8_t> keys;
  uint8_t count = 0;
  Partition classes;
  classes.split([&](Char c) -> uint8_t {
    if ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') c = (c & 0x20) | 'Q';  // The rarest, for all.
    return keys.get(signatures.of({c, c}), [&] { return count++; });
  });
  return classes;
}

std::vector<Symbol> stand_ins(const Program& program, const Vocabulary& vocabulary,
                              const CharTrie& trie, Budget& budget) {
  Signatures signatures(budget);
  for (const Code& code : program.codes) for_each_set(code, std::ref(signatures));
  for (const std::string& literal : program.literals) for_each_set(literal, std::ref(signatures));
  signatures(vocabulary.alphabet());
  signatures(kLineEnds);  // A lookbehind tells these from others.
  signatures.finish();
  budget.spend(4 * trie.wide().size());
  std::vector<Symbol> found;
  FlatMap<Digest, Symbol> firsts;
  for (Symbol c = 0; c < kFirstWide; ++c) found.push_back(c);
  for (const std::string& spelling : trie.wide()) {
    const bool is_whole = spelling.size() == utf8_size(spelling[0]);
    const Digest key = signatures.of(*utf8_range(spelling)).with(is_whole);
    found.push_back(firsts.get(key, [&] { return static_cast<Symbol>(found.size()); }));
  }
  return found;
}

}  // namespace maskwright
