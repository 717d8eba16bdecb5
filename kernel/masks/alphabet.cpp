#include "masks/alphabet.hpp"

namespace maskwright {
namespace {

// Gives each wide character a signature that is equal for characters in the same sets.
class Signatures {
 public:
  explicit Signatures(Budget& budget) : budget_(budget) {}

  void add(std::span<const CharRange> set) {
    budget_.spend(set.size());
    while (!set.empty() && set[0].high < kFirstWide) set = set.subspan(1);
    if (set.empty() || (set[0].low <= kFirstWide && set[0].high == kLastChar)) return;
    Digest own;
    for (const auto [low, high] : set) own = own.with(std::max(low, kFirstWide), high);
    if (!known_.insert(own, true)) return;
    name_ = name_ + own;
    for (const auto [low, high] : set) {
      bounds_.emplace_back(std::max(low, kFirstWide), own.a);
      bounds_.emplace_back(high + 1, -own.a);
    }
  }
  void add(Char c) {
    if (c >= kFirstWide) add(std::array{CharRange{c, c}});
  }
  void add(const Code& code) {
    std::vector<CharRange> set;
    code.for_each_row([&](const Code::Row& row) {
      set.clear();
      for (size_t i = 0; row.kind == Code::kChars && i < row.numbers.size(); i += 2)
        set.push_back({row.numbers[i], row.numbers[i + 1]});
      add(row.kind == Code::kBehind ? std::span<const CharRange>(kLineEnds) : set);
      for (const Char c : row.numbers.first(row.kind == Code::kText ? row.numbers.size() : 0))
        add(c);
    });
    for (const auto& text : code.texts()) {
      for (const Char c : text->characters()) add(c);
    }
  }
  // Equal for the same sets, in any order.
  Digest name() const { return name_.with("alphabet"); }

  // After the last set.
  void finish() {
    std::ranges::sort(bounds_);
    std::vector<Bound> sums{{0, 0}};
    for (const auto& [c, change] : bounds_) {
      if (c != sums.back().first) sums.emplace_back(c, sums.back().second);
      sums.back().second += change;
    }
    bounds_ = std::move(sums);
  }
  // One character for each signature in the range, and always the same one.
  const std::vector<Char>& examples(CharRange range) {
    auto at = std::ranges::upper_bound(bounds_, range.low, {}, &Bound::first) - 1;
    for (found_.clear(); at != bounds_.end() && at->first <= range.high; ++at) {
      const Char own = std::max(at->first, range.low);
      found_.push_back(examples_.get({at->second, 0}, [&] { return own; }));
    }
    if (found_.size() > 1) std::ranges::sort(found_);
    found_.erase(std::unique(found_.begin(), found_.end()), found_.end());
    return found_;
  }

 private:
  using Bound = std::pair<Char, uint64_t>;

  Budget& budget_;
  Digest name_;
  FlatMap<Digest, bool> known_;
  std::vector<Bound> bounds_;
  FlatMap<Digest, Char> examples_;
  std::vector<Char> found_;
};

}  // namespace

std::shared_ptr<const Alphabet> alphabet_of(std::span<const Code> codes,
                                            std::span<const std::string> literals,
                                            VocabularyCache& cache, Budget& budget) {
  Signatures signatures(budget);
  for (const Code& code : codes) signatures.add(code);
  for (const std::string& literal : literals)
    read_utf8(literal, [&](Char c) { signatures.add(c); });
  const Digest name = signatures.name();
  return cache.get<Alphabet>(name, [&] {
    const TokenBlocks& blocks = cache.vocabulary().blocks();
    signatures.add(cache.vocabulary().alphabet());
    signatures.finish();
    std::vector<Symbol> stand_ins;
    std::vector<std::vector<Char>> examples;
    FlatMap<Digest, Symbol> known;
    for (Symbol c = 0; c < kFirstWide; ++c) stand_ins.push_back(c);
    for (const CharRange range : blocks.wide()) {
      const std::vector<Char>& own = signatures.examples(range);
      Digest key;
      for (const Char c : own) key = key.with(c);
      stand_ins.push_back(known.get(key, [&] {
        std::ranges::copy_if(own, std::back_inserter(examples.emplace_back()),
                             [&](Char c) { return contains(cache.vocabulary().alphabet(), c); });
        return static_cast<Symbol>(kFirstWide + examples.size() - 1);
      }));
    }
    return Alphabet{blocks.read_as(stand_ins), name, std::move(examples)};
  });
}

Strays find_strays(const Alphabet& alphabet, std::span<const CharRange> set, bool is_in_string) {
  AsciiSet ascii;
  for (Char c = 0; c < kFirstWide; ++c) {
    if (contains(set, c) && !(is_in_string && needs_escape(c))) ascii.add(c);
  }
  const auto is_stray = [&](Symbol symbol) {
    return std::ranges::none_of(alphabet.examples[symbol - kFirstWide],
                                [&](Char c) { return contains(set, c); });
  };
  Strays strays;
  std::vector<Lanes> sets;
  for (const Block& block : alphabet.blocks) {
    Lanes later;
    sets.clear();
    for (size_t at = block.columns.size(); at-- > 0;) {
      const Column& column = block.columns[at];
      if (!column.ascii.within(ascii))
        later |= column.with([&](Symbol c) { return !ascii.has(c); });
      for (uint32_t rank = column.ascii_count; rank < column.count; ++rank) {
        if (is_stray(column.wide_at(rank))) later |= column.between(rank, rank + 1);
      }
      if (later.any()) sets.push_back(later);
    }
    strays.count += later.size();
    std::ranges::reverse(sets);
    strays.from.push_back(strays.arena.copy(sets));
  }
  return strays;
}

}  // namespace maskwright
