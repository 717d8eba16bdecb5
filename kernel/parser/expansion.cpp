// Expanding a stack: running its frames up to their first terminals.
//
// The frames that are already on the stacks run first. Only they can return, as a node that may
// be empty is stepped over where it is called. The nodes that they call are then entered from the
// highest rank down, so each is entered once, with all of its callers known.
#include <bit>

#include "parser/config.hpp"

namespace maskwright {
namespace {

constexpr size_t kLongKeyList = 128, kFewestKeyListsForgotten = 16, kKeyListBytes = 8 << 20;

}  // namespace

void Parser::forget_long_key_lists() {
  if (with_key_list_.size() < kFewestKeyListsForgotten || key_lists_.bytes() < kKeyListBytes)
    return;
  for (const StackId id : with_key_list_) stacks_[id].expansion = nullptr;
  with_key_list_.clear();
  key_lists_ = {};
}

const Expansion& Parser::expand(StackId id, const ByteSet& wanted) {
  // Partial expansions are not kept, so a stack that keeps coming up gets its whole one.
  constexpr int64_t kMostPartialWork = 8000;
  Stack& stack = stacks_[id];
  if (stack.expansion || program_.is_plain_json() || stack.partial_work >= kMostPartialWork)
    return expand(id);
  const int64_t before = budget_.left();
  const Expansion* expansion = expand_anew(id, &wanted);
  stack.partial_work += static_cast<uint16_t>(std::min(before - budget_.left(), kMostPartialWork));
  return *expansion;
}

bool Parser::is_accepting(StackId id) {
  const auto find = [&] {
    for (StackId at = id; at != kEmptyStack; at = top(at).below) {
      budget_.spend(1);
      const Stack& stack = stacks_[at];
      if (stack.accepting) return *stack.accepting;
      if (!stack.members.empty()) {
        return std::ranges::any_of(stack.members,
                                   [&](StackId member) { return is_accepting(member); });
      }
      const Node::Kind kind = program_.nodes[stack.frame.node].kind;
      if (kind != Node::kSeries && kind != Node::kRepeat) return expand(at).accepting;
      if (frame_cost(stack.frame) > 0) return false;
    }
    return true;
  };
  return stacks_[id].accepting.emplace(find());
}

const Expansion* Parser::expand_anew(StackId id, const ByteSet* wanted) {
  wanted_ = wanted;
  resumed_.clear();
  for (auto* links : {&lexemes_, &literals_, &tokens_}) links->clear();
  fed_.clear();
  returns_.clear();
  calls_.clear();
  accepting_ = false;
  offering_ = kNone;
  waiting_.clear();
  resume(id);
  run_and_predict();
  if (offering_ != kNone && offered_.size() >= kLongKeyList) with_key_list_.push_back(id);
  return finish_expansion();
}

void Parser::run_and_predict() {
  while (!waiting_.empty()) {
    const Frame next = stacks_[waiting_.back()].frame;
    waiting_.pop_back();
    run(next);
  }
  while (!calls_.empty()) {
    const NodeId node = std::get<1>(calls_.front());
    group_.clear();
    for (; !calls_.empty() && std::get<1>(calls_.front()) == node; calls_.pop_back()) {
      group_.push_back(std::get<2>(calls_.front()));
      std::ranges::pop_heap(calls_);
    }
    predict(node, unite(group_));
  }
}

void Parser::resume(StackId id) {
  budget_.spend(1);
  if (!resumed_.insert({id}, true)) return;
  accepting_ |= id == kEmptyStack;
  if (id != kEmptyStack && stacks_[id].members.empty()) waiting_.push_back(id);
  for (const StackId member : stacks_[id].members) resume(member);
}

void Parser::call(NodeId id, StackId below) {
  if (program_.costs[id] == kNever || !is_wanted(id)) return;
  budget_.spend(3);
  const Node& node = program_.nodes[id];
  if (node.is_lexeme()) {
    lexemes_.emplace_back(node.terminal, below);
  } else {
    calls_.emplace_back(node.rank, id, below);
    std::ranges::push_heap(calls_);
  }
}

void Parser::call_or_skip(NodeId node, StackId below) {
  call(node, below);
  if (program_.costs[node] == 0) resume(below);
}

void Parser::offer(TerminalId terminal, StackId below) {
  const Cost cost = program_.costs[program_.terminals[terminal].node];
  if (cost != kNever) lexemes_.emplace_back(terminal, below);
  if (cost == 0) resume(below);
}

void Parser::run(const Frame& at) {
  const Node& node = program_.nodes[at.node];
  if (at.stage == kCall) return call_or_skip(at.node, at.below);
  switch (node.kind) {
    case Node::kSeries:
      if (!is_wanted(node.parts[at.index]) && program_.costs[node.parts[at.index]] != 0) return;
      return call_or_skip(node.parts[at.index], series_after(at.node, at.index + 1, at.below));
    case Node::kRepeat:
      if (at.index >= node.count.least) resume(at.below);
      if (!is_wanted(node.parts[0])) return;
      return call(node.parts[0], repeat_after(at.node, at.index + 1, at.below));
    case Node::kLr:
      return at.stage == kGuard ? run_lr(at.index, at.below) : void();
    case Node::kObject:
      return program_.objects[node.detail].bare ? run_members(at) : run_object(at);
    default:
      return run_array(at);
  }
}

void Parser::run_object(const Frame& at) {
  const ObjectRule& rule = program_.objects[program_.nodes[at.node].detail];
  const auto go = [&](Stage stage, uint32_t key, Id progress) {
    return frame({at.node, stage, key, progress, at.below});
  };
  if (at.stage == kColon) return offer(rule.terminals.colon, go(kValue, at.index, at.progress));
  if (at.stage == kValue) {
    const Id after = progress_id(rule.take(progresses_[at.progress], at.index));
    return call_or_skip(rule.value(at.index), go(kAfterEntry, 0, after));
  }
  rule.list_keys(progresses_[at.progress], program_.costs, budget_, keys_,
                 at.stage == kEntry ? SIZE_MAX : 1);
  if (at.stage != kEntry) {
    if (rule.can_close(progresses_[at.progress])) offer(rule.terminals.close, at.below);
    if (keys_.empty()) return;
    const TerminalId lead = at.stage == kOpened ? rule.terminals.gap : rule.terminals.comma;
    return offer(lead, go(kEntry, 0, at.progress));
  }
  const StackId entry = frame(at);
  for (; !keys_.empty() && keys_.back() >= rule.properties.size(); keys_.pop_back()) {
    const TerminalId terminal = rule.extras[keys_.back() - rule.properties.size()].terminal;
    lexemes_.emplace_back(terminal, after_key(entry, keys_.back()));
  }
  if (offering_ == kNone && !keys_.empty()) {
    offering_ = entry;
    return offered_.swap(keys_);
  }
  for (const uint32_t key : keys_)
    literals_.emplace_back(rule.properties[key].literal, after_key(entry, key));
}

// The key decides the position, so the frame for a key is the same from wherever it is reached.
StackId Parser::after_key(StackId entry, uint32_t key) {
  const Frame at = top(entry);
  Id progress = at.progress;
  if (progresses_[progress].position != 0) {
    Progress common = progresses_[progress];
    common.position = 0;
    progress = progress_id(common);
  }
  return frame({at.node, kColon, key, progress, at.below});
}

void Parser::run_members(const Frame& at) {
  const ObjectRule& rule = program_.objects[program_.nodes[at.node].detail];
  const Progress progress = progresses_[at.progress];
  rule.list_keys(progress, program_.costs, budget_, keys_);
  if (at.stage == kAfterEntry) {
    if (rule.can_close(progress)) resume(at.below);
    if (keys_.empty()) return;
    return offer(rule.terminals.colon, frame({at.node, kEntry, 0, at.progress, at.below}));
  }
  for (const uint32_t key : keys_) {
    const Id after = progress_id(rule.take(progress, key));
    call(rule.value(key), frame({at.node, kAfterEntry, 0, after, at.below}));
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
    offer(first ? rule.terminals.close_empty : rule.terminals.close, at.below);
  }
  for (const ArrayRule::Option& option : rule.options(progress)) {
    const auto next = rule.take(progress, option);
    if (!next || program_.costs[option.value] == kNever ||
        rule.closing_cost(*next, program_.costs, memo, budget_) == kNever) {
      continue;
    }
    if (at.stage != kEntry) {
      const TerminalId lead = first ? rule.terminals.gap : rule.terminals.comma;
      return offer(lead, frame({at.node, kEntry, 0, at.progress, at.below}));
    }
    const StackId after = frame({at.node, kAfterEntry, 0, progress_id(*next), at.below});
    option.terminal == kNone ? call_or_skip(option.value, after) : offer(option.terminal, after);
  }
}

void Parser::predict(NodeId id, StackId below) {
  const Node& node = program_.nodes[id];
  const auto open = [&](Id bracket, const Progress& start) {
    const StackId inside = frame({id, kOpened, 0, progress_id(start), below});
    literals_.emplace_back(program_.brackets[bracket], inside);
  };
  switch (node.kind) {
    case Node::kLiterals:
      budget_.spend(4 * node.literals.size());
      for (const Id literal : node.literals) {
        if (!wanted_ || wanted_->has(program_.literals[literal][0]))
          literals_.emplace_back(literal, below);
      }
      return;
    case Node::kTokens:
      tokens_.emplace_back(node.detail, below);
      return;
    case Node::kSeries:
      for (uint32_t i = 0; i < node.parts.size(); ++i) {
        if (is_wanted(node.parts[i])) call(node.parts[i], series_after(id, i + 1, below));
        if (program_.costs[node.parts[i]] != 0) return;
      }
      return;
    case Node::kOneOf:
      for (const NodeId part : node.parts) call(part, below);
      return;
    case Node::kRepeat:
      if (node.count.most > 0) call(node.parts[0], repeat_after(id, 1, below));
      return;
    case Node::kLr:
      return run_lr(lr_.start(id), frame({.node = id, .stage = kParts, .below = below}));
    case Node::kObject:
      if (const ObjectRule& rule = program_.objects[node.detail]; rule.bare)
        return run_members({id, kEntry, 0, progress_id(rule.start()), below});
      return open(Program::kOpenBrace, program_.objects[node.detail].start());
    case Node::kArray:
      return open(Program::kOpenBracket, program_.arrays[node.detail].start());
    default:
      return;
  }
}

// Visits each distinct first of a link once, with the union of its stacks.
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

StateId Parser::start_of(NodeId node) {
  starts_.resize(program_.nodes.size(), kNone);
  if (starts_[node] == kNone) starts_[node] = program_.start(program_.nodes[node], lexer_);
  return starts_[node];
}

// The indentation that punctuation may have grows with the depth of its container. A closing
// bracket is no longer on the stack that follows it. The depth is rounded up to a power of two,
// since each bound has lexer states and scans of its own.
StateId Parser::start_before(const Terminal& role, StackId next) {
  const uint32_t levels = std::bit_ceil(depth(next) + !role.separator);
  if (!role.punctuation || levels <= Code::kLeastDepth) return start_of(role.node);
  const Code& code = program_.codes[program_.nodes[role.node].detail];
  return code.indents() ? lexer_.start_text(code, levels) : start_of(role.node);
}

std::span<const Expansion::Literal> Parser::finish_literals() {
  size_t count = 0;
  Arena& arena = offering_ != kNone && offered_.size() >= kLongKeyList ? key_lists_ : arena_;
  if (offering_ != kNone) {
    const ObjectRule& rule = program_.objects[program_.nodes[top(offering_).node].detail];
    const auto literal_of = [&](uint32_t key) { return rule.properties[key].literal; };
    if (literals_.empty()) {
      sort_offered_keys(rule);
      budget_.spend(2 * offered_.size());
      const auto literals = arena.filled(offered_.size(), Expansion::Literal{});
      for (const uint32_t key : offered_)
        literals[count++] = {program_.literals[literal_of(key)], offering_, key};
      return literals;
    }
    for (const uint32_t key : offered_)
      literals_.emplace_back(literal_of(key), after_key(offering_, key));
  }
  const auto literals = arena.filled(literals_.size(), Expansion::Literal{});
  for_each_merged(literals_, [&](Id literal, StackId next) {
    literals[count++] = {program_.literals[literal], next};
  });
  return literals.first(count);
}

void Parser::sort_offered_keys(const ObjectRule& rule) {
  if (rule.ordered) {
    std::ranges::sort(offered_, {}, [&](uint32_t key) { return rule.properties[key].literal; });
    return;
  }
  is_offered_.assign(rule.properties.size(), false);
  for (const uint32_t key : offered_) is_offered_[key] = true;
  std::ranges::copy_if(rule.by_literal, offered_.begin(),
                       [&](uint32_t key) { return is_offered_[key]; });
}

const Expansion* Parser::finish_expansion() {
  budget_.spend(12);
  Expansion expansion;
  expansion.accepting = accepting_;
  expansion.returns = arena_.copy(returns_);
  size_t count = 0;

  const auto lexemes = arena_.filled(lexemes_.size(), Expansion::Lexeme{});
  for_each_merged(lexemes_, [&](Id index, StackId next) {
    const TerminalId terminal(index);
    lexemes[count++] = {terminal, start_before(program_.terminals[terminal], next), next};
  });
  expansion.lexemes = lexemes.first(std::exchange(count, 0));
  for (const auto& lexeme : expansion.lexemes) expansion.first |= lexer_.next_bytes(lexeme.start);

  expansion.literals = finish_literals();
  expansion.first |= bytes_at(expansion.literals, 0);

  const auto tokens = arena_.filled(tokens_.size(), Expansion::Tokens{});
  for_each_merged(
      tokens_, [&](Id set, StackId next) { tokens[count++] = {&program_.token_sets[set], next}; });
  expansion.tokens = tokens.first(count);
  return arena_.keep(expansion);
}

}  // namespace maskwright
