// An LR table as 32-bit words, and back.
#include "parser/lr_table.hpp"

#include <cstring>

namespace maskwright {
namespace {

// Passes the whole table, in a fixed order, to `copy(address, words)` and `resize(list)`.
template <class Copy, class Resize>
void transfer_table(LrTable& table, Copy copy, Resize resize) {
  const auto list = [&](auto& items) {
    resize(items);
    if (!items.empty()) copy(items.data(), items.size() * sizeof(items[0]) / sizeof(uint32_t));
  };
  for (uint32_t* word : {&table.terminals, &table.shortest, &table.is_whole, &table.is_local})
    copy(word, 1);
  resize(table.states);
  for (LrTable::State& state : table.states) {
    copy(&state.context, 1);
    list(state.moves);
    list(state.reductions);
  }
  resize(table.sets);
  for (auto& set : table.sets) list(set);
  list(table.offers);
  list(table.rows);
  list(table.barred);
}

void check_table(const LrTable& table, size_t parts) {
  const auto expect = [](bool holds) { require(holds, "an LR table has an index out of range"); };
  const auto expect_set = [&](Id set, size_t bound) {
    expect(set < table.sets.size() && (table.sets[set].empty() || table.sets[set].back() < bound));
  };
  for (const auto& set : table.sets) expect(std::ranges::is_sorted(set));
  expect(!table.states.empty() && table.terminals < 1 << 24 && table.shortest > 0);
  for (const LrTable::State& state : table.states) {
    expect_set(state.context, table.terminals);
    for (const LrTable::Move& move : state.moves) expect(move.state < table.states.size());
    for (const LrTable::Reduction& reduction : state.reductions) {
      expect(reduction.rule >= table.terminals && reduction.rule != kNone);
      expect(reduction.length <= table.states.size());
      expect_set(reduction.lookaheads, table.terminals);
      expect_set(reduction.lost, table.terminals);
    }
  }
  for (const LrTable::Offer& offer : table.offers) {
    expect(offer.terminal < table.terminals || offer.terminal == kNone);
    expect((offer.part < parts || offer.part == kNone) && offer.guard < 1 << 24);
  }
  for (const LrTable::Row& row : table.rows) {
    expect(row.guard < 1 << 24);
    expect_set(row.context, table.terminals);
    expect_set(row.offers, table.offers.size());
  }
  expect(table.start_row() != kNone);
}

}  // namespace

std::vector<uint32_t> LrTable::pack() {
  std::vector<uint32_t> words;
  const auto copy = [&](const void* from, size_t count) {
    words.resize(words.size() + count);
    std::memcpy(words.data() + words.size() - count, from, count * sizeof(uint32_t));
  };
  transfer_table(*this, copy, [&](auto& items) { words.push_back(uint32_t(items.size())); });
  return words;
}

LrTable LrTable::unpack(std::string_view bytes, size_t parts) {
  const auto copy = [&](void* to, size_t count) {
    require(count * sizeof(uint32_t) <= bytes.size(), "an LR table is cut short");
    std::memcpy(to, bytes.data(), count * sizeof(uint32_t));
    bytes.remove_prefix(count * sizeof(uint32_t));
  };
  LrTable table;
  table.bytes = bytes.size();
  transfer_table(table, copy, [&](auto& items) {
    uint32_t size = 0;
    copy(&size, 1);
    require(size <= bytes.size() / sizeof(uint32_t), "an LR table is cut short");
    items.resize(size);
  });
  check_table(table, parts);
  return table;
}

}  // namespace maskwright
