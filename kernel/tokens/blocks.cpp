#include "tokens/blocks.hpp"

#include <numeric>

#include "base/flat_map.hpp"
#include "tokens/vocabulary.hpp"

namespace maskwright {
namespace {

// Patterns seldom tell apart the characters of one category.
enum Category : uint8_t {
  kSmall,
  kCapital,
  kDigit,
  kSpace,
  kMark,
  kEscaped,
  kControl,
  kWide,
  kCutShort
};

Category category_of(uint8_t byte) {
  if (byte >= 0x80) return kWide;
  if (byte >= 'a' && byte <= 'z') return kSmall;
  if (byte >= 'A' && byte <= 'Z') return kCapital;
  if (byte >= '0' && byte <= '9') return kDigit;
  if (byte < ' ') return kControl;
  return byte == ' ' ? kSpace : needs_escape(byte) ? kEscaped : kMark;
}

bool is_unquotable(std::string_view text) {
  return std::ranges::any_of(text.substr(0, text.find('"')), [](uint8_t c) { return c < ' '; });
}

}  // namespace

Lanes Block::longer_than(std::string_view prefix) const {
  if (prefix.size() >= columns.size()) return {};
  for (size_t at = 0; at < prefix.size(); ++at) {
    if (!columns[at].ascii.has(prefix[at])) return {};
  }
  Lanes lanes = columns[prefix.size()].all();
  for (size_t at = 0; at < prefix.size(); ++at) {
    const Column& column = columns[at];
    const uint32_t rank = column.ascii.rank(prefix[at]);
    lanes &= column.between(rank, rank + 1);
  }
  return lanes;
}

TokenBlocks::TokenBlocks(const Vocabulary& vocabulary) {
  // The wide blocks of both tiers lie between the others. A kind keeps the trie's order.
  std::array<std::vector<std::pair<uint32_t, Token>>, 4> groups;
  size_t characters = 0;
  for (const Token token : vocabulary.trie().all(vocabulary.trie().root())) {
    if (vocabulary.form(token) == Utf8::kBroken) continue;
    const std::string_view text = vocabulary.text(token);
    uint32_t later = vocabulary.form(token) == Utf8::kCutShort ? 1 << kCutShort : 0;
    for (const char byte : text.substr(1)) later |= 1 << category_of(byte);
    later = is_unquotable(text) ? later | 1 << kControl : later & ~(1 << kControl);
    const uint32_t length = vocabulary.characters(token);
    const bool is_wide = later >= 1 << kWide, is_long = length > kLongestShort;
    const uint32_t kind = (later << 3 | category_of(text[0])) << 16 | length;
    groups[is_long ? 3 - is_wide : is_wide].emplace_back(is_long ? length : kind, token);
    longest_ = std::max(longest_, length);
    characters += length;
  }
  order_.reserve(vocabulary.trie().root().size());
  for (size_t i = 0; i < groups.size(); ++i) {
    if (i == 2) first_long_ = static_cast<Id>(size());
    std::ranges::stable_sort(groups[i], {}, &std::pair<uint32_t, Token>::first);
    for (const auto& [kind, token] : groups[i]) order_.push_back(token);
    for (auto rest = std::span(order_).last(groups[i].size()); !rest.empty();) {
      const auto tokens = rest.first(std::min<size_t>(rest.size(), Lanes::kCount));
      plain_.blocks.push_back({tokens, {}, {}, i == 1 || i == 2});
      rest = rest.subspan(tokens.size());
    }
  }

  const size_t for_columns = characters / 4 & ~size_t{7};  // About what they take.
  memory_.resize(for_columns + 6 * characters);
  plain_.columns = Arena(std::span(memory_).first(for_columns));
  plain_.contents = Arena(std::span(memory_).subspan(for_columns));
  FlatMap<Key<2>, Symbol> numbers;
  std::vector<Symbol> stand_ins(kFirstWide), cells;
  std::iota(stand_ins.begin(), stand_ins.end(), 0);
  const auto symbol_of = [&](CharRange range) {
    return range.low < kFirstWide ? range.low
                                  : numbers.get(
                                        {range.low, range.high},
                                        [&] {
                                          wide_.push_back(range);
                                          stand_ins.push_back(kFirstWide);
                                          return static_cast<Symbol>(stand_ins.size() - 1);
                                        });
  };
  Bitmap so_far(vocabulary.words());
  for (Block& block : plain_.blocks) {
    if (wide_cells_.size() % kBlocksPerBitmap == 0) before_.push_back(so_far);
    cells.clear();
    Lanes unquotable;
    for (size_t lane = 0; lane < block.tokens.size(); ++lane) {
      set_bit(so_far, block.tokens[lane]);
      std::string_view text = vocabulary.text(block.tokens[lane]);
      if (is_unquotable(text)) unquotable.flip(static_cast<uint32_t>(lane));
      for (size_t cell = lane; !text.empty(); cell += block.tokens.size()) {
        if (cell >= cells.size()) cells.resize(cells.size() + block.tokens.size(), kNone);
        const std::string_view spelling = text.substr(0, utf8_size(text[0]));
        cells[cell] = symbol_of(*utf8_range(spelling));
        text.remove_prefix(spelling.size());
      }
    }
    if (unquotable.any()) block.unquotable = plain_.contents.keep(unquotable);
    add_columns(block, cells, stand_ins, plain_);
    wide_cells_.push_back(block.is_wide ? cells : std::vector<Symbol>());
  }
  before_.push_back(std::move(so_far));
}

// `all_cells` has the symbols column after column, and kNone past a token's end.
void TokenBlocks::add_columns(Block& block, std::span<const Symbol> all_cells,
                              std::span<const Symbol> stand_ins, BlockList& list) {
  Arena& arena = list.contents;
  std::vector<Column> columns;
  std::vector<Symbol> found(block.tokens.size()), symbols;
  std::vector<uint16_t> rank_of;  // By symbol. While they are collected, 1 for those that occur.
  for (; !all_cells.empty(); all_cells = all_cells.subspan(found.size())) {
    size_t reaching = 0;
    for (size_t lane = 0; lane < found.size(); ++lane) {
      if ((found[lane] = all_cells[lane]) == kNone) continue;
      const Symbol symbol = found[lane] = stand_ins[found[lane]];
      ++reaching;
      if (symbol >= rank_of.size()) rank_of.resize(symbol + kFirstWide);
      if (std::exchange(rank_of[symbol], 1) == 0) symbols.push_back(symbol);
    }
    std::ranges::sort(symbols);
    const auto below = arena.filled(symbols.size() + 1, Lanes{});
    const auto cells = arena.filled<uint8_t>(found.size(), 0);
    for (size_t rank = 0; rank < symbols.size(); ++rank)
      rank_of[symbols[rank]] = static_cast<uint16_t>(rank);
    for (uint32_t lane = 0; lane < found.size(); ++lane) {
      cells[lane] = static_cast<uint8_t>(found[lane]);
      if (found[lane] != kNone) below[rank_of[found[lane]] + 1].flip(lane);
    }
    AsciiSet ascii;
    for (size_t rank = 0; rank < symbols.size(); ++rank) {
      below[rank + 1] |= below[rank];
      rank_of[symbols[rank]] = 0;
      if (symbols[rank] < kFirstWide) ascii.add(symbols[rank]);
    }
    const auto wide = std::span(symbols).subspan(ascii.rank(kFirstWide));
    columns.push_back({.ascii = ascii,
                       .below = below.data(),
                       .cells = cells.data(),
                       .wide = arena.copy(wide).data(),
                       .count = static_cast<uint16_t>(symbols.size()),
                       .ascii_count = static_cast<uint8_t>(symbols.size() - wide.size()),
                       .first = static_cast<uint8_t>(symbols[0]),
                       .has_plain_wide = symbols.back() == kFirstWide,
                       .is_ragged = reaching < found.size()});
    symbols.clear();
  }
  block.columns = list.columns.copy(columns);
  block.starts = columns[0].ascii;
}

BlockList TokenBlocks::read_as(std::span<const Symbol> stand_ins) const {
  BlockList list{plain_.blocks, {}, {}};
  const auto differs = [&](Symbol symbol) {
    return symbol != kNone && stand_ins[symbol] > kFirstWide;
  };
  for (size_t i = 0; i < size(); ++i) {
    if (std::ranges::any_of(wide_cells_[i], differs))
      add_columns(list.blocks[i], wide_cells_[i], stand_ins, list);
  }
  return list;
}

// Like tokens mostly share a fate. So this takes whole stretches of blocks from `before_`, and then
// flips the exceptions.
Bitmap TokenBlocks::to_bitmap(std::span<const Lanes* const> sets) const {
  const auto set_of = [&](size_t at) { return sets[at] ? *sets[at] : Lanes{}; };
  Bitmap bits(before_[0].size());
  bool takes_most = false;
  for (size_t i = 0; i < before_.size(); ++i) {
    const size_t first = i * kBlocksPerBitmap, end = std::min(first + kBlocksPerBitmap, size());
    size_t taken = 0, count = 0;
    for (size_t at = first; at < end; ++at) {
      taken += set_of(at).size();
      count += plain_.blocks[at].tokens.size();
    }
    if (takes_most != (2 * taken > count)) {
      takes_most = !takes_most;
      const Word* words = before_[i].data();
      for (Word& word : bits) word ^= *words++;
    }
    for (size_t at = first; at < end && taken != takes_most * count; ++at) {
      const std::span<const Token> tokens = plain_.blocks[at].tokens;
      (takes_most ? plain_.blocks[at].all() - set_of(at) : set_of(at)).for_each([&](Id lane) {
        bits[tokens[lane] >> 5] ^= Word{1} << (tokens[lane] & 31);
      });
    }
  }
  return bits;
}

}  // namespace maskwright
