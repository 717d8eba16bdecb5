#include "lalr/rows.hpp"

namespace maskwright {

Rows::Rows(LrTable& table, std::span<const LarkTerminal> terminals, Lexicon& lexicon,
           const LexerOptions& options, Budget& budget)
    : table_(table),
      terminals_(terminals),
      lexicon_(lexicon),
      options_(options),
      rule_(options.takes_first_match ? Lexicon::kFirstMatch : Lexicon::kLongestMatch),
      budget_(budget),
      is_kept_(terminals.size()) {
  guard_id({languages_.anything()});
  guard_id({languages_.anything(), kAtStart, kStart});
  std::vector<Id> always;
  for (Id id = 0; id < terminals.size(); ++id) {
    if (terminals[id].is(LarkTerminal::kIgnored)) ignored_.push_back(id);
    if (terminals[id].is(LarkTerminal::kNewline)) newline_ = id;
    if (options.is_basic || terminals[id].is(LarkTerminal::kIgnored | LarkTerminal::kNewline))
      always.push_back(id);
  }
  always_tried_ = lexicon.sets().intern(always);
}

Id Rows::guard_id(const Guard& guard) {
  return guard_ids_.get({guard.condition, guard.behind, guard.mode, guard.blanks}, [&] {
    guards_.push_back(guard);
    return static_cast<Id>(guards_.size() - 1);
  });
}

const Rows::Context& Rows::context_of(Id set) {
  const auto [at, is_new] = contexts_.try_emplace(set);
  IdSets& sets = lexicon_.sets();
  if (is_new) at->second.tried = sets.unite(sets.intern(table_.sets[set]), always_tried_);
  return at->second;
}

// The state gets a context of its own, with the same terminals.
bool Rows::exempt(Id state, Id terminal) {
  Id& set = table_.states[state].context;
  Context context = context_of(set);
  const auto more = lexicon_.sets().unite(context.exempt, lexicon_.sets().single(terminal));
  if (std::exchange(context.exempt, more) == more) return false;
  table_.sets.push_back(std::vector(table_.sets[set]));
  contexts_[set = static_cast<Id>(table_.sets.size() - 1)] = context;
  return true;
}

Id Rows::winner_over(Id id, Id state) {
  const Context& context = context_of(table_.states[state].context);
  if (terminals_[id].forms.size() != 1 || read_as_terminal(id, guards_[0], context)) return kNone;
  const auto rivals = lexicon_.sets()[lexicon_.rivals(id, context.tried)];
  if (terminals_[id].is(LarkTerminal::kIgnored)) return id;
  for (const Id rival : rivals) {
    const auto only = lexicon_.sets().single(rival);
    if (lexicon_.read(id, only, rule_, languages_.anything(), kAtStart).pieces.empty())
      return rival;
  }
  return rivals.empty() ? Id{kNone} : rivals[0];
}

bool Rows::can_be_kept(Id id, Id state) {
  const Context& context = context_of(table_.states[state].context);
  return !is_kept_[id] && !read(id, guards_[0], context, Lexicon::kSharingTies).pieces.empty();
}

void Rows::build() {
  is_contested = false;
  table_.rows.clear();
  table_.offers.clear();
  parts.clear();
  part_ids_.clear();
  piece_parts_.clear();
  row_ids_.clear();
  offer_ids_.clear();
  guards.assign(terminals_.size() + 1, {});
  // By terminal: the contexts that follow it.
  std::vector<std::vector<Id>> following(terminals_.size());
  FlatMap<Key<2>, bool> seen;
  for (const LrTable::State& state : table_.states) {
    for (const auto [symbol, target] : state.moves) {
      const Id context = table_.states[target].context;
      if (symbol < terminals_.size() && seen.insert({symbol, context}, true))
        following[symbol].push_back(context);
    }
  }
  add_row(LrTable::kStartGuard, table_.states[0].context);
  for (size_t i = 0; i < table_.rows.size(); ++i) {
    const Id context = table_.rows[i].context;
    add_row(LrTable::kNoGuard, context);
    for (size_t j = 0; j < table_.sets[table_.rows[i].offers].size(); ++j) {
      const LrTable::Offer offer = table_.offers[table_.sets[table_.rows[i].offers][j]];
      if (offer.terminal == kNone) add_row(offer.guard, context);
      std::vector<Id>& known = guards[std::min<size_t>(offer.terminal, terminals_.size())];
      if (std::ranges::count(known, offer.guard) > 0) continue;
      known.push_back(offer.guard);
      if (offer.terminal == kNone) continue;
      for (const Id next : following[offer.terminal]) add_row(offer.guard, next);
    }
  }
  std::ranges::sort(table_.rows, {},
                    [](const auto& row) { return std::pair(row.guard, row.context); });
}

void Rows::add_row(Id guard_id, Id context_id) {
  if (!row_ids_.insert({guard_id, context_id}, 0)) return;
  const Guard guard = guards_[guard_id];
  const Context& context = context_of(context_id);
  const TermId any = languages_.anything();
  const bool is_cut_short = !languages_.terms()[guard.condition].nullable;
  const bool may_end = guard.mode != kStart && !is_cut_short;
  row_.clear();
  budget_.spend(32 + 8 * table_.sets[context_id].size());
  for (const Id id : table_.sets[context_id]) {
    const LarkTerminal& terminal = terminals_[id];
    if (id == LrTable::kEnd || terminal.is(LarkTerminal::kDedent | LarkTerminal::kStop)) {
      is_contested |= is_cut_short;
      if (may_end) offer(id, kNone, {any, kAtStart, kClosing}, LrTable::kFinal);
    } else if (guard.mode == kClosing) {
      continue;
    } else if (terminal.is(LarkTerminal::kOpaque)) {
      offer(id, part_id({id, kNone, {}}), {any, kAfterOpaque});
    } else if (!terminal.forms.empty()) {
      offer_terminal(id, guard, context);
    }
  }
  offer_indentation(guard, context_id);
  const bool ignores = guard.mode == kStart ? options_.ignores_at_start
                                            : guard.mode != kClosing && guard.mode != kAfterIgnored;
  for (size_t i = 0; ignores && i < ignored_.size(); ++i)
    offer_ignored(ignored_[i], guard, context);
  if (newline_ != kNone && guard.mode != kClosing) {
    for (const auto& piece : read(newline_, guard, context, rule_).pieces)
      offer_newline(newline_, piece, true);
  }
  std::ranges::sort(row_);
  row_.erase(std::unique(row_.begin(), row_.end()), row_.end());
  Digest digest;
  for (const Id offer : row_) digest = digest.with(offer);
  const Id offers = set_ids_.get(digest, [&] {
    table_.sets.push_back(row_);
    return static_cast<Id>(table_.sets.size() - 1);
  });
  table_.rows.push_back({guard_id, context_id, offers});
}

void Rows::offer(Id terminal, Id part, const Guard& guard, LrTable::Effect effect) {
  const Id next = guard_id(guard);
  row_.push_back(offer_ids_.get({terminal, part, next, effect}, [&] {
    table_.offers.push_back({terminal, part, next, effect});
    return static_cast<Id>(table_.offers.size() - 1);
  }));
}

Id Rows::part_id(const Part& part) {
  const auto add = [&] {
    const auto [at, is_new] = part_ids_.try_emplace(part, parts.size());
    if (is_new) parts.push_back(part);
    return at->second;
  };
  if (part.words.size() > 1) return budget_.spend(part.words.size()), add();
  return piece_parts_.get({part.terminal, part.words.empty() ? Id{part.texts} : part.words[0]},
                          add);
}

// After a line end, the indentation is chosen first. The blanks then have to add up to it.
void Rows::offer_indentation(const Guard& guard, Id context) {
  if (guard.mode != kLineStart && guard.mode != kDedenting && guard.mode != kBlanks) return;
  const auto in_mode = [&](Mode mode) {
    return Guard{guard.condition, guard.behind, mode, guard.blanks};
  };
  for (const Id id : table_.sets[context]) {
    if (terminals_[id].is(LarkTerminal::kIndent) && guard.mode == kLineStart)
      offer(id, kNone, in_mode(kBlanks), LrTable::kIndent);
    if (terminals_[id].is(LarkTerminal::kDedent) && guard.mode != kBlanks)
      offer(id, kNone, in_mode(kDedenting), LrTable::kDedent);
  }
  const auto blank = [&](Char c) { return part_id({newline_, languages_.character(c), {}}); };
  if (guard.blanks & kSpaces) offer(kNone, blank(' '), in_mode(kBlanks), LrTable::kSpace);
  if (guard.blanks & kTabs) offer(kNone, blank('\t'), in_mode(kBlanks), LrTable::kTab);
}

const Lexicon::Reading& Rows::read(Id id, const Guard& guard, const Context& context,
                                   Lexicon::Rule rule) {
  return lexicon_.read(id, lexicon_.rivals(id, context.tried), rule, guard.condition, guard.behind);
}

// Null if it has no texts. Lark drops an ignored terminal even where a rule asks for it.
const Lexicon::Reading* Rows::read_as_terminal(Id id, const Guard& guard, const Context& context) {
  if (terminals_[id].is(LarkTerminal::kIgnored) && rule_ == Lexicon::kFirstMatch) return nullptr;
  const Lexicon::Reading& reading = read(id, guard, context, rule_);
  return reading.pieces.empty() ? nullptr : &reading;
}

void Rows::offer_terminal(Id id, const Guard& guard, const Context& context) {
  const Guard unguarded{languages_.anything(), guard.behind};
  const bool is_kept = is_kept_[id] && !read_as_terminal(id, unguarded, context);
  const auto read_after = [&](const Guard& last) {
    return is_kept ? &read(id, last, context, Lexicon::kSharingTies)
                   : read_as_terminal(id, last, context);
  };
  const Lexicon::Reading* reading = read_after(guard);
  if ((!reading || reading->pieces.empty()) &&
      std::ranges::count(lexicon_.sets()[context.exempt], id))
    reading = read_after(unguarded);
  is_contested |= is_kept || !reading || reading->loses;
  if (!reading) return;
  const LarkTerminal& terminal = terminals_[id];
  const auto effect = terminal.is(LarkTerminal::kOpens)    ? LrTable::kOpens
                      : terminal.is(LarkTerminal::kCloses) ? LrTable::kCloses
                                                           : LrTable::kNoEffect;
  for (const Lexicon::Piece& piece : reading->pieces) {
    id == newline_
        ? offer_newline(id, piece, false)
        : offer(id, part_id({id, piece.texts, piece.words}), {piece.guard, piece.behind}, effect);
  }
}

void Rows::offer_ignored(Id id, const Guard& guard, const Context& context) {
  const Lexicon::Reading& reading = read(id, guard, context, rule_);
  is_contested |= reading.loses && !lexicon_.repeats_itself(id, guard.condition);
  for (const Lexicon::Piece& piece : reading.pieces) {
    offer(kNone, part_id({id, piece.texts, piece.words}),
          {piece.guard, piece.behind, options_.ignores_once ? kAfterIgnored : kPlain});
  }
}

// Only the texts whose last line is blank are offered. The others end in a comment that has no
// line end, whose spaces Lark would count as indentation.
void Rows::offer_newline(Id id, const Lexicon::Piece& piece, bool is_ignored) {
  const auto [head, whole, blanks] = newlines_.get({piece.texts}, [&] {
    Terms& terms = languages_.terms();
    const TermId any = languages_.anything(), lines = terms.cat(any, languages_.character('\n'));
    bool loses = false;
    const auto heads = languages_.split({piece.texts, any, Terms::kNothing, lines}, loses);
    if (heads.empty()) return Key<3>{kNone, kNone, 0};
    const TermId space = languages_.character(' '), tab = languages_.character('\t');
    for (const auto& [chars, kinds] :
         {std::pair<TermId, uint32_t>{terms.alt(space, tab), kSpaces | kTabs},
          {space, kSpaces},
          {tab, kTabs}}) {
      const TermId indented = terms.cat(heads[0].texts, terms.repeat(chars, {}));
      if (!languages_.is_live(languages_.difference(indented, piece.texts)))
        return Key<3>{heads[0].texts, indented, kinds};
    }
    has_bare_newline = true;
    return Key<3>{kNone, kNone, 0};
  });
  if (head == kNone) return;
  const Id part = part_id({id, TermId(is_ignored ? whole : head), {}});
  is_ignored ? offer(kNone, part, {piece.guard, piece.behind}, LrTable::kInBrackets)
             : offer(id, part, {piece.guard, piece.behind, kLineStart, blanks}, LrTable::kLineEnd);
}

}  // namespace maskwright
