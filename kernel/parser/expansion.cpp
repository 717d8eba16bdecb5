// Expanding a rest: running its frames up to their first terminals.
//
// The frames that are already on the stacks run first. Only they can return, as a node that may
// be empty is stepped over where it is called. The nodes that they call are then entered from the
// highest rank down, so each is entered once, with all of its callers known.
#include "parser/parser.hpp"

namespace maskwright {

const Expansion& Parser::first_expand(RestId id) {
  resumed_.clear();
  for (auto* links : {&lexemes_, &literals_, &tokens_}) links->clear();
  calls_.clear();
  accepting_ = false;
  waiting_.clear();
  for (resume(id); !waiting_.empty();) {
    const Frame next = rests_[waiting_.back()].frame;
    waiting_.pop_back();
    run(next);
  }
  while (!calls_.empty()) {
    const Id node = std::get<1>(calls_.front());
    group_.clear();
    for (; !calls_.empty() && std::get<1>(calls_.front()) == node; calls_.pop_back()) {
      group_.push_back(std::get<2>(calls_.front()));
      std::ranges::pop_heap(calls_);
    }
    predict(node, unite(group_));
  }
  const Expansion* expansion = finish_expansion();
  return *(rests_[id].expansion = expansion);
}

void Parser::resume(RestId id) {
  budget_.spend(1);
  if (!resumed_.insert({id}, true)) return;
  accepting_ |= id == kDone;
  if (id != kDone && rests_[id].members.empty()) waiting_.push_back(id);
  for (const RestId member : rests_[id].members) resume(member);
}

void Parser::call(Id id, RestId back) {
  if (program_.costs[id] == kNever) return;
  budget_.spend(2);
  const Node& node = program_.nodes[id];
  if (node.is_lexeme()) {
    lexemes_.emplace_back(node.terminal, back);
  } else {
    calls_.emplace_back(node.rank, id, back);
    std::ranges::push_heap(calls_);
  }
}

void Parser::call_or_skip(Id node, RestId back) {
  call(node, back);
  if (program_.costs[node] == 0) resume(back);
}

void Parser::offer(Id terminal, RestId back) {
  const Cost cost = program_.costs[program_.terminals[terminal].node];
  if (cost != kNever) lexemes_.emplace_back(terminal, back);
  if (cost == 0) resume(back);
}

void Parser::run(const Frame& at) {
  const Node& node = program_.nodes[at.node];
  if (at.stage == kCall) return call_or_skip(at.node, at.back);
  switch (node.kind) {
    case Node::kSeries:
      return call_or_skip(node.parts[at.index], series_after(at.node, at.index + 1, at.back));
    case Node::kRepeat:
      if (at.index >= node.count.least) resume(at.back);
      return call(node.parts[0], repeat_after(at.node, at.index + 1, at.back));
    case Node::kObject:
      return run_object(at);
    default:
      return run_array(at);
  }
}

void Parser::run_object(const Frame& at) {
  const ObjectRule& rule = program_.objects[program_.nodes[at.node].detail];
  const auto go = [&](Stage stage, uint32_t key, Id progress) {
    return frame({at.node, stage, key, progress, at.back});
  };
  if (at.stage == kColon) return offer(rule.terminals.colon, go(kValue, at.index, at.progress));
  if (at.stage == kValue) {
    const Id after = progress_id(rule.take(progresses_[at.progress], at.index));
    return call_or_skip(rule.value(at.index), go(kAfterEntry, 0, after));
  }
  rule.list_keys(progresses_[at.progress], program_.costs, budget_, keys_);
  if (at.stage != kEntry) {
    if (rule.can_close(progresses_[at.progress])) offer(rule.terminals.close, at.back);
    if (keys_.empty()) return;
    const Id lead = at.stage == kOpened ? rule.terminals.gap : rule.terminals.comma;
    return offer(lead, go(kEntry, 0, at.progress));
  }
  // The key decides the position, so the frames for a key are the same from wherever it is reached.
  Progress common = progresses_[at.progress];
  common.position = 0;
  const Id progress = progress_id(common);
  for (const uint32_t key : keys_) {
    if (key < rule.properties.size()) {
      literals_.emplace_back(rule.properties[key].literal, go(kColon, key, progress));
    } else {
      offer(rule.extras[key - rule.properties.size()].terminal, go(kColon, key, progress));
    }
  }
}

void Parser::run_array(const Frame& at) {
  const Id index = program_.nodes[at.node].detail;
  const ArrayRule& rule = program_.arrays[index];
  const Progress progress = progresses_[at.progress];
  ArrayRule::Memo unused;
  ArrayRule::Memo& memo = rule.counters.empty() ? unused : array_memos_[index];
  const bool first = at.stage == kOpened;
  if (at.stage != kEntry && rule.can_close(progress)) {
    offer(first ? rule.terminals.close_empty : rule.terminals.close, at.back);
  }
  for (const ArrayRule::Option& option : rule.options(progress)) {
    const auto next = rule.take(progress, option);
    if (!next || program_.costs[option.value] == kNever ||
        rule.closing_cost(*next, program_.costs, memo, budget_) == kNever) {
      continue;
    }
    if (at.stage != kEntry) {
      const Id lead = first ? rule.terminals.gap : rule.terminals.comma;
      return offer(lead, frame({at.node, kEntry, 0, at.progress, at.back}));
    }
    const RestId after = frame({at.node, kAfterEntry, 0, progress_id(*next), at.back});
    option.terminal == kNone ? call_or_skip(option.value, after) : offer(option.terminal, after);
  }
}

void Parser::predict(Id id, RestId back) {
  const Node& node = program_.nodes[id];
  const auto open = [&](Id bracket, const Progress& start) {
    const RestId inside = frame({id, kOpened, 0, progress_id(start), back});
    literals_.emplace_back(program_.brackets[bracket], inside);
  };
  switch (node.kind) {
    case Node::kLiterals:
      budget_.spend(4 * node.parts.size());
      for (const Id literal : node.parts) literals_.emplace_back(literal, back);
      return;
    case Node::kTokens:
      tokens_.emplace_back(node.detail, back);
      return;
    case Node::kSeries:
      for (uint32_t i = 0; i < node.parts.size(); ++i) {
        call(node.parts[i], series_after(id, i + 1, back));
        if (program_.costs[node.parts[i]] != 0) return;
      }
      return;
    case Node::kOneOf:
      for (const Id part : node.parts) call(part, back);
      return;
    case Node::kRepeat:
      if (node.count.most > 0) call(node.parts[0], repeat_after(id, 1, back));
      return;
    case Node::kObject:
      return open(Program::kOpenBrace, program_.objects[node.detail].start());
    case Node::kArray:
      return open(Program::kOpenBracket, program_.arrays[node.detail].start());
    default:
      return;
  }
}

// Visits each distinct first of a link once, with the union of its rests.
template <class Visit>
void Parser::for_each_merged(std::vector<Link>& links, Visit visit) {
  if (!std::ranges::is_sorted(links)) std::ranges::sort(links);
  for (size_t i = 0; i < links.size();) {
    const Id first = links[i].first;
    group_.clear();
    for (; i < links.size() && links[i].first == first; ++i) group_.push_back(links[i].second);
    visit(first, unite(group_));
  }
}

const Expansion* Parser::finish_expansion() {
  budget_.spend(12);
  Expansion expansion;
  expansion.accepting = accepting_;
  starts_.resize(program_.nodes.size(), kNone);
  size_t count = 0;

  const auto lexemes = arena_.filled(lexemes_.size(), Expansion::Lexeme{});
  for_each_merged(lexemes_, [&](Id terminal, RestId next) {
    const Id node = program_.terminals[terminal].node;
    if (starts_[node] == kNone) starts_[node] = program_.start(program_.nodes[node], lexer_);
    lexemes[count++] = {terminal, starts_[node], next};
    expansion.first |= lexer_.next_bytes(starts_[node]);
    const Terminal& role = program_.terminals[terminal];
    expansion.risky |= role.scarce || role.checks || ends_item(next) || item_depth(next) > 0;
  });
  expansion.lexemes = lexemes.first(std::exchange(count, 0));

  const auto literals = arena_.filled(literals_.size(), Expansion::Literal{});
  for_each_merged(literals_, [&](Id literal, RestId next) {
    literals[count++] = {program_.literals[literal], next};
    expansion.first.add(program_.literals[literal][0]);
    expansion.risky |= ends_item(next) || item_depth(next) > 0;
  });
  expansion.literals = literals.first(std::exchange(count, 0));

  const auto tokens = arena_.filled(tokens_.size(), Expansion::Tokens{});
  for_each_merged(
      tokens_, [&](Id set, RestId next) { tokens[count++] = {&program_.token_sets[set], next}; });
  expansion.tokens = tokens.first(count);
  return arena_.keep(expansion);
}

}  // namespace maskwright
