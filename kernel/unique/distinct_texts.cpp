// The steps and the rechecks for `Distinct` texts.
#include "unique/uniqueness.hpp"

namespace maskwright {

bool Uniqueness::repeats_text(const Config& config, std::string_view unwritten, bool may_end,
                              Output& output) {
  const auto end = static_cast<uint32_t>(output.size() + unwritten.size());
  const Facts& known = facts(config.stack);
  const DistinctTexts::Span span{config.start, end, known.open_members, known.is_first_extra};
  // A key that cannot end in a space is followed by that space, unless it goes on.
  if (may_end || unwritten != " ") output.distinct_texts.record(span);
  if (!may_end) return false;
  const std::vector<std::string_view> earlier = output.distinct_texts.before(span, output.text());
  budget_.spend(earlier.size() / 4);
  const std::string key = std::string(output.text().substr(config.start)).append(unwritten);
  return std::ranges::find(earlier, key) != earlier.end();
}

// Such a token spells a part of an earlier key, or all that is left of it and then more. The keys
// of every object count, since a cached mask may know only the top frames of its stack.
void Uniqueness::list_text_rechecks(uint32_t start, const Trie& trie, const Trie::Node& from,
                                    Output& output, TokenLists& lists) {
  const std::string_view written = output.text().substr(start);
  for (const std::string_view key : output.distinct_texts.all_before(start, output.text())) {
    if (!key.starts_with(written)) continue;
    const Trie::Node* node = &from;
    for (size_t at = written.size(); node != nullptr && at < key.size(); ++at) {
      node = trie.child(*node, key[at]);
      if (node != nullptr) lists.push_back(at + 1 < key.size() ? trie.own(*node) : trie.all(*node));
    }
  }
}

}  // namespace maskwright
