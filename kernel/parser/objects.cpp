#include "parser/objects.hpp"

#include <optional>

#include "tokens/bitmap.hpp"

namespace maskwright {
namespace {

bool is_taken(const ObjectRule& rule, const Progress& progress, uint32_t key) {
  return rule.properties[key].tracked && has_bit(progress.words, key);
}

// What it costs to add the key, its value and their punctuation now.
Cost entry_cost(const ObjectRule& rule, const Progress& progress, Costs costs, uint32_t key) {
  const Cost value = plus(plus(costs[rule.value(key)], costs[rule.punctuation.colon]), 1);
  if (key >= rule.properties.size()) {
    const ObjectRule::Extra& extra = rule.extras[key - rule.properties.size()];
    return extra.capacity == 0 ? kNever : plus(value, costs[extra.key]);
  }
  const ObjectRule::Property& property = rule.properties[key];
  if (key < progress.position || is_taken(rule, progress, key) || !property.spellable)
    return kNever;
  return plus(value, property.name.size() + 2);
}

// Finds one way to close an object. It adds the required keys and those that they need, and then
// the cheapest keys that reach `goal` and the least count.
class ClosingPlan {
 public:
  ClosingPlan(const ObjectRule& rule, const Progress& progress, Costs costs, Budget& budget)
      : rule_(rule),
        progress_(progress),
        costs_(costs),
        budget_(budget),
        names_(rule.properties.size()),
        chosen_(names_),
        count_(progress.count),
        extras_(progress.extras),
        marks_(progress.marks) {}

  Cost finish() {
    for (uint32_t key = 0; key < names_; ++key) {
      if (is_taken(rule_, progress_, key)) {
        for (const uint32_t need : rule_.properties[key].needs) choose(need);
      } else if (rule_.properties[key].required && key >= progress_.position) {
        choose_with_needs(key);
      }
    }
    if (cost_ != kNever && ((rule_.goal & ~marks_) != 0 || count_ < rule_.count.least))
      add_optional_keys();
    const bool met = (rule_.goal & ~marks_) == 0 && count_ >= rule_.count.least;
    return met && count_ <= rule_.count.most ? cost_ : kNever;
  }

 private:
  using Options = std::vector<std::pair<Cost, uint32_t>>;  // Keys, cheapest first.

  void choose(uint32_t key) {
    if (chosen_[key] || is_taken(rule_, progress_, key)) return;
    chosen_[key] = true;
    cost_ = plus(cost_, entry_cost(rule_, progress_, costs_, key));
    marks_ |= rule_.marks(key);
    ++count_;
  }

  void choose_with_needs(uint32_t key) {
    choose(key);
    for (const uint32_t need : rule_.properties[key].needs) choose(need);
  }

  // As few of the options as meet the goal, by breadth-first search over its bits.
  Options fewest_for_goal(const Options& options) const {
    std::vector<std::pair<uint32_t, Options>> reached{{marks_, {}}};
    for (size_t i = 0; i < reached.size(); ++i) {
      if (reached[i].first == rule_.goal) return reached[i].second;
      budget_.spend(options.size() * (1 + reached.size() / 16));
      for (const auto& option : options) {
        const uint32_t marks = reached[i].first | rule_.marks(option.second);
        if (std::ranges::any_of(reached, [&](const auto& way) { return way.first == marks; }))
          continue;
        reached.emplace_back(marks, Options(reached[i].second)).second.push_back(option);
      }
    }
    return {};
  }

  // Adds optional keys until the goal and the least count are met.
  void add_optional_keys() {
    Options options;
    std::vector<NodeId> counted;  // Extras that share their keys count them once.
    uint64_t capacity = 0;
    for (uint32_t key = 0; key < names_ + rule_.extras.size(); ++key) {
      Cost cost = entry_cost(rule_, progress_, costs_, key);
      if (key < names_) {
        for (const uint32_t need : rule_.properties[key].needs) {
          if (is_taken(rule_, progress_, need)) continue;
          cost = plus(cost, entry_cost(rule_, progress_, costs_, need));
        }
      } else if (const auto& extra = rule_.extras[key - names_];
                 cost != kNever && std::ranges::find(counted, extra.key) == counted.end()) {
        counted.push_back(extra.key);
        capacity += extra.capacity;
      }
      if (cost != kNever) options.emplace_back(cost, key);
    }
    std::ranges::sort(options);
    const auto add = [&](Cost cost, uint32_t key, uint64_t wanted) {
      if (key < names_) return choose_with_needs(key);
      const uint64_t number = std::min(wanted, capacity - std::min(capacity, extras_));
      if (number > 0) marks_ |= rule_.marks(key);
      cost_ = plus(cost_, times(cost, static_cast<uint32_t>(number)));
      count_ += number;
      extras_ += number;
    };
    for (const auto& [cost, key] : rule_.count.bounded() ? fewest_for_goal(options) : options) {
      if (rule_.marks(key) & ~marks_) add(cost, key, 1);
    }
    for (const auto& [cost, key] : options) {
      if (count_ < rule_.count.least) add(cost, key, rule_.count.least - count_);
    }
  }

  const ObjectRule& rule_;
  const Progress& progress_;
  Costs costs_;
  Budget& budget_;
  size_t names_;
  std::vector<bool> chosen_;
  uint64_t count_, extras_;
  uint32_t marks_;
  Cost cost_ = 1;
};

}  // namespace

void ObjectRule::prepare() {
  for (Property& property : properties) {
    property.tracked |= !ordered || !property.needs.empty();
    for (const uint32_t need : property.needs) {
      require(need < properties.size(), "a needed key is not a name");
      has_needs = properties[need].tracked = true;
      property.plain = properties[need].plain = false;
    }
    property.plain &= property.marks == 0;
    if (!extras.empty()) sorted_names.push_back(property.name);
  }
  std::ranges::sort(sorted_names);
  Id previous = kNone;
  for (const uint32_t key : sequence) {
    require(!ordered && key < properties.size() && properties[key].required &&
                (previous == kNone || previous < key),
            "an object's sequence is not of its required names, in order");
    properties[key].previous = std::exchange(previous, key);
  }
  require(!count.bounded() || !(has_needs && (goal != 0 || count.least > 0)),
          "an object's rules cannot be combined with its count");
}

Progress ObjectRule::start() const {
  return {.words =
              std::vector<uint32_t>(ordered && !has_needs ? 0 : (properties.size() + 31) / 32)};
}

Progress ObjectRule::take(Progress progress, uint32_t key) const {
  const auto names = static_cast<uint32_t>(properties.size());
  if (count.bounded() || progress.count < count.least) ++progress.count;
  // `Members` tell their first extra from the later ones: see unique/distinct_texts.hpp.
  const uint32_t worth_counting = progress.count < count.least ? kUnbounded : bare ? 2 : 0;
  progress.extras = std::min(progress.extras + (key >= names), worth_counting);
  progress.marks |= marks(key);
  if (ordered) progress.position = std::min(key + 1, names);
  if (key < names && properties[key].tracked) set_bit(progress.words, key);
  return progress;
}

void ObjectRule::list_keys(const Progress& progress, Costs costs, Budget& budget,
                           std::vector<uint32_t>& keys, size_t most) const {
  keys.clear();
  if (progress.count >= count.most) return;
  const bool any_key_is_safe =
      !has_needs && !count.bounded() && progress.count + 1 >= count.least && progress.marks == goal;
  // A key is safe if the object can be closed after it. Without an order, the answer is the same
  // for all plain required keys, and for all plain optional ones, so each is worked out once.
  std::optional<bool> is_plain_safe[2];
  const auto is_safe = [&](uint32_t key) {
    std::optional<bool> own;
    const bool is_plain = !ordered && key < properties.size() && properties[key].plain;
    std::optional<bool>& known = is_plain ? is_plain_safe[properties[key].required] : own;
    if (!known) known = closing_cost(take(progress, key), costs, budget) != kNever;
    return *known;
  };
  uint32_t key = progress.position;
  for (; key < properties.size() + extras.size() && keys.size() < most; ++key) {
    const Id previous = key < properties.size() ? properties[key].previous : kNone;
    if (previous != kNone && !is_taken(*this, progress, previous)) continue;
    if (entry_cost(*this, progress, costs, key) != kNever && (any_key_is_safe || is_safe(key)))
      keys.push_back(key);
    if (ordered && key < properties.size() && properties[key].required) break;
  }
  budget.spend(1 + (key - progress.position) / 2);
}

bool ObjectRule::can_close(const Progress& progress) const {
  if (progress.count < count.least || progress.marks != goal) return false;
  const auto taken = [&](uint32_t key) { return is_taken(*this, progress, key); };
  for (uint32_t key = has_needs ? 0 : progress.position; key < properties.size(); ++key) {
    const Property& property = properties[key];
    if (taken(key) ? !std::ranges::all_of(property.needs, taken)
                   : property.required && key >= progress.position) {
      return false;
    }
  }
  return true;
}

Cost ObjectRule::closing_cost(const Progress& progress, Costs costs, Budget& budget) const {
  budget.spend(4 + properties.size() / 4);
  return ClosingPlan(*this, progress, costs, budget).finish();
}

}  // namespace maskwright
