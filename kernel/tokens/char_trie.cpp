#include "tokens/char_trie.hpp"

#include "base/flat_map.hpp"
#include "tokens/vocabulary.hpp"

namespace maskwright {

CharTrie::CharTrie(const Vocabulary& vocabulary, Window characters) {
  const Trie& trie = vocabulary.trie();
  FlatMap<Digest, Symbol> symbols;
  std::string spelling;
  const auto add = [&](const Trie::Node& node) {
    const auto number = [&] {
      wide_.push_back(spelling);
      return static_cast<Symbol>(kFirstWide + wide_.size() - 1);
    };
    nodes_.push_back({node.byte < 0x80 ? node.byte : symbols.get(Digest{}.with(spelling), number)});
    in_bytes_.push_back(trie.id(node));
  };
  const auto add_symbols = [&](const auto& self, const Trie::Node& parent) -> void {
    for (const Trie::Node& node : trie.children(parent)) {
      spelling.push_back(static_cast<char>(node.byte));
      if (node.longest >= characters.least && utf8_range(spelling)) {
        const bool is_whole = spelling.size() == utf8_size(spelling[0]);
        if (is_whole || !trie.own(node).empty()) add(node);
        if (!is_whole) self(self, node);
      }
      spelling.pop_back();
    }
  };
  add(trie.root());
  for (Id id = 0, level_end = 1; id < nodes_.size(); ++id) {
    if (id == level_end) ++longest_, level_end = static_cast<Id>(nodes_.size());
    nodes_[id].first_child = static_cast<Id>(nodes_.size());
    const Symbol symbol = nodes_[id].symbol;
    const std::string_view last =
        symbol < kFirstWide ? std::string_view() : wide_[symbol - kFirstWide];
    const bool is_cut_short = !last.empty() && last.size() < utf8_size(last[0]);
    if (longest_ < characters.most && !is_cut_short)
      add_symbols(add_symbols, trie.node(in_bytes_[id]));
  }
  ends_.resize(nodes_.size());
  nodes_.push_back({0, static_cast<Id>(nodes_.size())});

  const auto list_tokens = [&](const auto& self, Id id, uint32_t depth) -> void {
    nodes_[id].begin = static_cast<uint32_t>(tokens_.size());
    const auto own = trie.own(trie.node(in_bytes_[id]));
    if (depth >= characters.least) tokens_.insert(tokens_.end(), own.begin(), own.end());
    if (!own.empty()) nodes_[id].token = own[0];
    nodes_[id].own_end = static_cast<uint32_t>(tokens_.size());
    for (auto [child, end] = children(id); child < end; ++child) self(self, child, depth + 1);
    ends_[id] = static_cast<uint32_t>(tokens_.size());
  };
  list_tokens(list_tokens, 0, 0);
}

}  // namespace maskwright
