#include "masks/class_trie.hpp"

namespace maskwright {
namespace {

constexpr Id kRoot[] = {0};
// A node with this share of the vocabulary is too costly to make again and again.
constexpr size_t kHeavyShare = 16;

}  // namespace

ClassTrie::ClassTrie(const Program& program, const CharTrie& chars, VocabularyCache& cache,
                     Budget& budget)
    : chars_(chars),
      cache_(cache),
      budget_(budget),
      stand_ins_(stand_ins(program, cache.vocabulary(), chars, budget)),
      root_{.ascii = {}, .symbol = 0, .members = kRoot},
      bits_(cache.vocabulary().words()),
      places_(stand_ins_.size()) {
  keys_.reserve(stand_ins_.size());
  std::vector<Id> places(stand_ins_.size());
  for (Symbol symbol = kFirstWide; symbol < stand_ins_.size(); ++symbol) {
    const std::string_view text = spelling(symbol);
    if (stand_ins_[symbol] == symbol) {
      places[symbol] = static_cast<Id>(wide_classes_.size());
      wide_classes_.push_back({symbol, {}, text.size() == utf8_size(text[0])});
    }
    wide_classes_[places[stand_ins_[symbol]]].first_bytes.add(text[0]);
  }
}

// Splitting a node drops all that is under it. So the children start out with the classes that
// other states are likely to need, too.
void ClassTrie::grow(Node& node, const StateClasses& classes, const ByteSet* loop) {
  budget_.spend(16 + 2 * node.members.size());
  made_.clear();
  aside_.clear();
  unsorted_.clear();
  for (const Id member : node.members) {
    if (loop != nullptr && is_within(member, *loop)) {
      aside_.push_back(member);
      continue;
    }
    for (auto [child, end] = chars_.children(member); child < end; ++child)
      unsorted_.push_back(child);
  }
  make_nodes(unsorted_, &classes.finer, node.under == Node::kAll);
  if (!aside_.empty()) {
    made_.push_back({.ascii = {},
                     .symbol = kNoSymbol,
                     .is_leaf = false,
                     .under = node.under,
                     .is_within = true,
                     .asked = loop,
                     .members = arena_.copy(aside_)});
  }
  node.children = {arena_.copy(made_).data(), made_.size()};
}

void ClassTrie::split(Node& node, const StateClasses& classes) {
  node.under = Node::kSome;
  made_.clear();
  for (Node& child : node.children) {
    if (!is_split_by(child, classes)) {
      made_.push_back(child);
      continue;
    }
    budget_.spend(16 + 2 * child.members.size());
    set_under(child, child.is_allowed);
    size_t tokens = 0;
    for (const Id member : child.members) tokens += chars_.under(member).size();
    const bool is_heavy = tokens > cache_.vocabulary().size() / kHeavyShare;
    make_nodes(child.members, is_heavy ? nullptr : &classes.finer, child.is_allowed);
  }
  node.children = {arena_.copy(made_).data(), made_.size()};
}

// Makes a node for each class, by a counting sort. Without `classes`, each ASCII character is one.
void ClassTrie::make_nodes(std::span<const Id> members, const Partition* classes, bool is_allowed) {
  const auto key_of = [&](Id member) -> Id {
    const Symbol symbol = chars_[member].symbol;
    return symbol < kFirstWide && classes ? classes->of[symbol] : stand_ins_[symbol];
  };
  const std::span<Id> sorted = arena_.filled<Id>(members.size(), 0);
  for (const Id key : keys_) places_[key] = 0;
  keys_.clear();
  for (const Id member : members) {
    if (const Id key = key_of(member); places_[key]++ == 0) keys_.push_back(key);
  }
  uint32_t start = 0;
  for (const Id key : keys_) start += std::exchange(places_[key], start);
  for (const Id member : members) sorted[places_[key_of(member)]++] = member;
  start = 0;
  for (const Id key : keys_) {
    made_.push_back(make_node(sorted.subspan(start, places_[key] - start), is_allowed));
    start = places_[key];
  }
}

// Whether a token ends at a member is hard to predict, so the loop does not branch on it.
ClassTrie::Node ClassTrie::make_node(std::span<const Id> members, bool is_allowed) {
  Node node{.ascii = {},
            .symbol = stand_ins_[chars_[members[0]].symbol],
            .is_allowed = is_allowed,
            .under = Node::Share{is_allowed},
            .members = members};
  own_.resize(std::max(own_.size(), members.size()));
  size_t count = 0;
  std::vector<Token> twins;  // Tokens with the same bytes as another.
  for (const Id id : members) {
    const CharTrie::Node& member = chars_[id];
    if (node.symbol < kFirstWide) node.ascii[member.symbol] = true;
    node.is_leaf &= member.first_child == chars_[id + 1].first_child;
    own_[count] = member.token;
    count += member.own_end > member.begin;
    for (uint32_t i = 1; i < member.own_end - member.begin; ++i) twins.push_back(chars_.own(id)[i]);
  }
  own_.resize(std::max(own_.size(), count + twins.size()));
  std::ranges::copy(twins, own_.begin() + count);
  node.own = arena_.copy(std::span(own_).first(count + twins.size()));
  return node;
}

void ClassTrie::change_under(Node& node, bool is_allowed) {
  for (Node& child : node.children) set_own(child, is_allowed), set_under(child, is_allowed);
  if (node.children.empty() && !node.is_leaf) {
    for (const Id member : node.members) flip(chars_.under(member));
  }
  node.under = Node::Share{is_allowed};
  node.walked_by = nullptr;
}

void ClassTrie::flip(std::span<const Token> tokens) {
  Word* const bits = bits_.data();
  for (const Token token : tokens) bits[token >> 5] ^= Word{1} << (token & 31);
  if (!tokens.empty()) mask_ = nullptr;
}

bool ClassTrie::is_within(Node& node, const ByteSet& bytes) {
  if (std::exchange(node.asked, &bytes) == &bytes) return node.is_within;
  return node.is_within =
             std::ranges::all_of(node.members, [&](Id member) { return is_within(member, bytes); });
}

bool ClassTrie::is_within(Id member, const ByteSet& bytes) const {
  const auto [first_child, end] = chars_.children(member);
  const Trie& trie = cache_.vocabulary().trie();
  return first_child == end || trie.below(trie.node(chars_.in_bytes(member))).within(bytes);
}

const Bitmap* ClassTrie::mask() {
  if (mask_ == nullptr) mask_ = pins_.pin(cache_.intern(bits_));
  return mask_;
}

size_t ClassTrie::bytes() const {
  return arena_.bytes() + pins_.bytes() + bytes_of(bits_) + 2 * stand_ins_.size() * sizeof(Id);
}

}  // namespace maskwright
