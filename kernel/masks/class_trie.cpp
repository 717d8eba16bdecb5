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
      group_of_(stand_ins_.size(), kNone) {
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
  begin_children();
  aside_.clear();
  for (const Id member : node.members) {
    if (loop != nullptr && is_within(member, *loop)) {
      aside_.push_back(member);
      continue;
    }
    for (auto [child, end] = chars_.children(member); child < end; ++child)
      sort_in(child, &classes.finer);
  }
  make_nodes(node.under == Node::kAll);
  if (!aside_.empty()) {
    made_.push_back({.ascii = {},
                     .symbol = kNoSymbol,
                     .is_leaf = false,
                     .under = node.under,
                     .is_within = true,
                     .asked = loop,
                     .members = arena_.copy(aside_)});
  }
  node.children = arena_.copy(made_);
}

void ClassTrie::split(Node& node, const StateClasses& classes) {
  node.under = Node::kSome;
  begin_children();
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
    for (const Id member : child.members) sort_in(member, is_heavy ? nullptr : &classes.finer);
    make_nodes(child.is_allowed);
  }
  node.children = arena_.copy(made_);
}

// Running out of memory may have left some half made.
void ClassTrie::begin_children() {
  made_.clear();
  for (; !keys_.empty(); keys_.pop_back()) {
    group_of_[keys_.back()] = kNone;
    groups_[keys_.size() - 1] = {};
  }
}

// Without `classes`, each ASCII character is a class.
void ClassTrie::sort_in(Id member, const Partition* classes) {
  const Symbol symbol = chars_[member].symbol;
  const Id key = symbol < kFirstWide && classes ? classes->of[symbol] : stand_ins_[symbol];
  if (group_of_[key] == kNone) {
    if (groups_.size() == keys_.size()) groups_.emplace_back();
    keys_.push_back(key);
    group_of_[key] = static_cast<Id>(keys_.size() - 1);
  }
  Group& group = groups_[group_of_[key]];
  if (symbol < kFirstWide) group.ascii[symbol] = true;
  const auto [first_child, end] = chars_.children(member);
  group.is_leaf &= first_child == end;
  group.members.push_back(member);
  for (const Token token : chars_.own(member)) group.own.push_back(token);
}

void ClassTrie::make_nodes(bool is_allowed) {
  for (const Id key : keys_) {
    Group& group = groups_[std::exchange(group_of_[key], kNone)];
    made_.push_back({.ascii = std::exchange(group.ascii, {}),
                     .symbol = stand_ins_[chars_[group.members[0]].symbol],
                     .is_leaf = std::exchange(group.is_leaf, true),
                     .is_allowed = is_allowed,
                     .under = Node::Share{is_allowed},
                     .members = arena_.copy(group.members),
                     .own = arena_.copy(group.own)});
    group.members.clear();
    group.own.clear();
  }
  keys_.clear();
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
