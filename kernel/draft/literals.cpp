// The clues from the texts that the constraint spells out: keys, enum values and keywords.
#include "draft/clues.hpp"

namespace maskwright::draft {
namespace {

constexpr size_t kMostConfigs = 4, kMostLiterals = 512;

// Null unless the frame is in an object.
const ObjectRule* rule_of(const Parser::Frame& frame, const Program& program) {
  if (frame.node == kNone || program.nodes[frame.node].kind != Node::kObject) return nullptr;
  return &program.objects[program.nodes[frame.node].detail];
}

// How a declared key stands to the one that the object had last.
class KeyOrder {
 public:
  KeyOrder(const Probe& probe, std::string_view previous) : probe_(probe), previous_(previous) {}

  struct Place {
    uint32_t skipped;  // The declared keys between the two, going round from the last to the first.
    bool goes_back, is_required;
  };

  std::optional<Place> of(const Expansion::Literal& literal) {
    const Parser& parser = probe_.parser();
    const auto members = parser.members(literal.next);
    const StackId stack = members.empty() ? literal.next : members[0];
    const Parser::Frame& frame = parser.top(stack);
    const ObjectRule* rule = rule_of(frame, probe_.program());
    if (rule == nullptr || (literal.key == kNone && frame.stage != Parser::kColon))
      return std::nullopt;
    use(*rule);
    const uint32_t key = literal.key == kNone ? frame.index : literal.key;
    const auto count = static_cast<uint32_t>(rule_->properties.size());
    if (key >= count) return std::nullopt;
    return Place{(key + count - next_) % count, key < next_, rule_->properties[key].required};
  }

 private:
  void use(const ObjectRule& rule) {
    if (std::exchange(rule_, &rule) == &rule) return;
    const auto found = std::ranges::find(rule.properties, previous_, &ObjectRule::Property::name);
    next_ = found == rule.properties.end() ? 0 : found - rule.properties.begin() + 1;
  }

  const Probe& probe_;
  std::string_view previous_;
  const ObjectRule* rule_ = nullptr;
  uint32_t next_ = 0;  // The key that is declared after the previous one.
};

// Lower for a literal that the constraint has earlier. A member of an object that is not JSON goes
// by its key, which the progress after it shows. Nodes are mostly numbered in the source's order.
uint32_t declared_order(const Expansion::Literal& literal, const Probe& probe) {
  const Parser& parser = probe.parser();
  const Parser::Frame& top = parser.top(literal.next);
  const Parser::Frame* frame = &top;
  for (int depth = 0; depth < 4 && frame->stage == Parser::kParts; ++depth)
    frame = &parser.top(frame->below);
  if (frame != &top && rule_of(*frame, probe.program()) && frame->stage == Parser::kAfterEntry) {
    const Progress& progress = parser.progress(*frame);
    return progress.position + (progress.words.empty() ? 0 : progress.words[0] & 0xFFFFFF);
  }
  return UINT32_MAX / 2 + std::min<uint32_t>(top.node, UINT32_MAX / 2);
}

template <class Visit>
void for_each_literal(std::span<const Config> configs, const Probe& probe, Visit visit) {
  for (const Config& config : configs.first(std::min(configs.size(), kMostConfigs))) {
    if (config.in_lexeme()) continue;
    const Literals all = literals_of(config, probe.parser().expand(config.stack));
    for (const auto& literal : all.first(std::min(all.size(), kMostLiterals)))
      visit(literal, config.used);
  }
}

}  // namespace

// Returns how many bytes the literals go on with.
size_t Clues::vote_for_literals() {
  // The literals that go on with one byte, and the likeliest of them.
  struct Group {
    uint8_t byte;
    uint32_t count, used, rank;
    std::optional<KeyOrder::Place> key;
    bool has_required = false, is_next_by_name = false;
  };
  std::array<Group, 32> groups;
  size_t size = 0;
  uint32_t total = 0;
  const bool in_key = mode_ == kKey;
  const std::string_view previous =
      in_key ? output_.slice(outline_.frame().previous_key_start, outline_.frame().previous_key_end)
             : "";
  KeyOrder order(probe_, previous);
  bool has_next_by_name = false;
  for_each_literal(probe_.configs(), probe_, [&](const Expansion::Literal& literal, uint32_t used) {
    const uint8_t byte = literal.text[used];
    Group* group = std::ranges::find(groups.data(), groups.data() + size, byte, &Group::byte);
    if (group == groups.data() + groups.size()) return;
    const auto key = in_key ? order.of(literal) : std::nullopt;
    const uint32_t rank = key ? key->skipped : declared_order(literal, probe_);
    if (group == groups.data() + size) groups[size++] = {byte, 0, used, rank, key};
    if (rank < group->rank) group->rank = rank, group->key = key;
    if (key && !has_next_by_name && literal.text.substr(1) > previous)
      has_next_by_name = group->is_next_by_name = true;
    group->has_required |= key && key->is_required;
    ++group->count;
    ++total;
  });
  has_literals_ = size > 0;

  const auto all = std::span(groups).first(size);
  const bool is_open = choices_ > static_cast<int>(size);
  for (const Group& group : all) {
    const int used = octave(group.used, 3);
    const auto ahead = std::ranges::count_if(all, [&](auto& one) { return one.rank < group.rank; });
    const int place = octave(ahead, 3);
    if (!group.key) {
      const int share = 4 * group.count / total;
      const float prior = 1.5f * static_cast<float>(used) + 0.25f * static_cast<float>(share);
      vote(group.byte, prior, kLiteral, share, used, is_open, class_of(group.byte));
      vote(group.byte, place == 0 && total <= 16 ? 1 : 0, kLiteralOrder, place, used > 0,
           octave(size, 4));
      continue;
    }
    const int skipped = octave(group.rank, 3);
    const float prior =
        (place == 0 ? 4 : 2 - 0.5f * static_cast<float>(place)) + (used > 1 ? 3 : 0);
    vote(group.byte, prior, kNextKey, place, skipped, used, group.key->goes_back, size > 1);
    vote(group.byte, group.has_required ? 1 : 0, kKeyOrder, place, group.has_required,
         group.key->is_required, group.is_next_by_name, previous.empty());
  }
  return size;
}

// Whether a comma comes, or the end of the container.
void Clues::vote_for_more_entries() {
  const Outline::Frame& frame = outline_.frame();
  const uint8_t closer = frame.is_object ? '}' : ']';
  if (!allowed_.has(',') || !allowed_.has(closer)) return;
  const int count = std::min<int>(frame.count + (mode_ == kScalar), 6);
  if (!frame.is_object) {
    const Class item = class_of(output_[frame.value_start]);
    vote(',', count == 1 ? 1 : 0, kMoreItems, 0, count, item, outline_.depth() > 2);
    return vote(closer, 0, kMoreItems, 1, count, item, outline_.depth() > 2);
  }
  KeyOrder order(probe_, output_.slice(frame.key_start, frame.key_end));
  size_t later = 0, earlier = 0;
  for_each_literal(probe_.peek(","), probe_, [&](const Expansion::Literal& literal, uint32_t) {
    if (const auto key = order.of(literal)) ++(key->goes_back ? earlier : later);
  });
  const float prior = later > 0 ? 2 : earlier > 0 ? -0.5f : -2;
  const int many = octave(later, 5), some = octave(earlier, 3);
  vote(',', prior / 2, kMoreKeys, 0, many, some, octave(count, 3));
  vote(closer, -prior / 2, kMoreKeys, 1, later > 0, earlier > 0, outline_.depth() > 1);
}

}  // namespace maskwright::draft
