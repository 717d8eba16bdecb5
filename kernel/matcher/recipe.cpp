#include "matcher/recipe.hpp"

#include <cstring>

#include "matcher/suspects.hpp"
#include "matcher/values.hpp"

namespace maskwright {

void Recipe::gather(std::span<const Reading> readings, const Program& program, const Trie& tokens,
                    Machine& machine, Output& output) {
  bitmaps_.clear();
  lists_.clear();
  suspect_bitmaps_.clear();
  suspects_.clear();
  for (const Reading& reading : readings) {
    if (!reading.in_lexeme()) {
      add(machine.patches.whole(reading), program, output);
      continue;
    }
    const Terminal& role = program.terminals[reading.terminal];
    const Node& node = program.nodes[role.node];
    const bool decides = !role.punctuation && machine.parser.decides_item(reading.rest);
    const bool is_string = node.kind == Node::kString;
    const Scan& inside = machine.patches.inside(reading);
    const bool is_integer = machine.parser.is_integer_item(reading.terminal, reading.rest);
    const bool all_suspect = decides && !is_string && !is_integer;
    if (inside.bitmap) add(inside.bitmap.get(), all_suspect);
    add(inside.tokens, all_suspect);
    if (inside.exits) add(machine.patches.leaving(reading, *inside.exits), program, output);
    const std::string_view written = output.text().substr(reading.mark);
    if (is_integer) {
      find_integer_suspects(output.before(reading.mark), std::string(written), tokens,
                            tokens.root(), suspects_);
    }
    if (!role.distinct && !(decides && is_string)) continue;
    const bool scarce = node.count.bounded() || !machine.lexer.endless(reading.state);
    const Avoided avoided{program.names_for(role), output.before(reading.mark), scarce};
    find_suspects(avoided, written, tokens, tokens.root(), suspects_);
    if (!decides) continue;
    const uint32_t depth = machine.parser.item_depth(reading.rest);
    for (const Entries* entries : output.around(reading.mark, depth)) {
      find_suspects({{}, *entries, scarce, kInner}, written, tokens, tokens.root(), suspects_);
    }
  }
}

void Recipe::add(const Bitmap* bitmap, bool doubtful) {
  if (std::ranges::find(bitmaps_, bitmap) == bitmaps_.end()) bitmaps_.push_back(bitmap);
  if (doubtful) suspect_bitmaps_.push_back(bitmap);
}

void Recipe::add(std::span<const Token> tokens, bool doubtful) {
  if (tokens.empty()) return;
  lists_.push_back(tokens);
  if (doubtful) suspects_.push_back(tokens);
}

void Recipe::add(const Patch& patch, const Program& program, Output& output) {
  for (const Bitmap* bitmap : patch.bitmaps) add(bitmap, false);
  for (const auto tokens : patch.lists) add(tokens, false);
  for (const Bitmap* bitmap : patch.suspect_bitmaps) add(bitmap, true);
  if (!patch.suspects.empty()) suspects_.push_back(patch.suspects);
  if (patch.openings.empty()) return;
  // The value comes after a comma, which may be yet to be written.
  const Trial trial(output);
  const size_t last = output.text().find_last_not_of(kWhitespace);
  if (last != std::string::npos && !ByteSet("{[,").has(output.text()[last])) output.append(',');
  const Entries& entries = output.before(output.size());
  for (const auto& [trie, node, terminal] : patch.openings) {
    const Terminal& role = program.terminals[terminal];
    if (role.distinct) {
      find_suspects({program.names_for(role), entries, role.scarce}, "\"", *trie, *node, suspects_);
    } else {
      find_integer_suspects(entries, "", *trie, *node, suspects_);
    }
  }
}

void Recipe::paint(std::span<Word> row) const {
  if (bitmaps_.empty()) {
    std::memset(row.data(), 0, row.size_bytes());
  } else {
    std::memcpy(row.data(), bitmaps_[0]->data(), row.size_bytes());
  }
  for (size_t i = 1; i < bitmaps_.size(); ++i) add_bits(row, *bitmaps_[i]);
  for (const auto tokens : lists_) {
    for (const Token token : tokens) set_bit(row, token);
  }
}

}  // namespace maskwright
