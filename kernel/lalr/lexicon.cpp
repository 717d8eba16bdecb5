#include "lalr/lexicon.hpp"

namespace maskwright {

std::vector<const Code*> Lexicon::codes_of(std::span<const LarkTerminal> terminals,
                                           std::span<const Code> behinds) {
  std::vector<const Code*> codes;
  for (const Code& code : behinds) codes.push_back(&code);
  for (const LarkTerminal& terminal : terminals) {
    for (const auto& [matches, preferred] : terminal.forms) codes.push_back(&matches);
  }
  return codes;
}

Lexicon::Lexicon(std::span<const LarkTerminal> terminals, std::span<const Code> behinds,
                 bool parts_keywords, Budget& budget)
    : terminals_(terminals),
      parts_keywords_(parts_keywords),
      budget_(budget),
      languages_(codes_of(terminals, behinds), budget),
      sets_(budget),
      overlapping_(terminals.size(), SetId(kNone)) {
  for (const Code& code : behinds) behinds_.push_back(terms_.load(code));
  for (Id id = 0; id < terminals.size(); ++id) {
    TermId all = Terms::kNothing;
    for (Id behind = 0; behind < terminals[id].forms.size(); ++behind)
      all = terms_.alt(all, pattern(id, behind));
    matches_.push_back(all);
    has_lookaheads_ |= terminals[id].is(LarkTerminal::kLooksAhead);
    firsts_.push_back(languages_.firsts(all));
    for (Char c = 0; c < 64 && terminals[id].is(LarkTerminal::kIgnored); ++c) {
      if (firsts_[id].has(c))
        separators_ |= uint64_t{terms_[terms_.derive(all, c)].nullable != 0} << c;
    }
  }
}

const std::vector<GuardedTexts>& Lexicon::alone(Id id, Id behind) {
  const LarkTerminal& terminal = terminals_[id];
  if (terminal.forms.size() == 1) behind = 0;
  return *alone_ids_.get({id, behind}, [&] {
    const TermId own = terms_.load(terminal.forms[behind].second), any = languages_.anything();
    const bool is_longest = terminal.is(LarkTerminal::kLongest);
    const TermId longer = is_longest ? languages_.widened(own) : Terms::kNothing;
    bool loses = false;
    return &alone_.emplace_back(languages_.split({own, any, longer, any}, loses));
  });
}

// What the terminal can match, as a rival. Large counts are left out, which only makes it stronger.
TermId Lexicon::pattern(Id id, Id behind) {
  if (terminals_[id].forms.size() == 1) behind = 0;
  return patterns_.get({id, behind}, [&] {
    TermId term = terms_.load(terminals_[id].forms[behind].first);
    if (terms_[term].kind == Term::kAfter) {  // That kind cannot be part of another term.
      term = Terms::kNothing;
      for (const auto [texts, guard] : alone(id, behind))
        term = terms_.alt(term, terms_.cat(texts, terms_.ahead(guard)));
    }
    return languages_.widened(term);
  });
}

TermId Lexicon::isolated(Id id) {
  TermId all = Terms::kNothing;
  for (Id behind = 0; behind < terminals_[id].forms.size(); ++behind) {
    for (const GuardedTexts& part : alone(id, behind)) all = terms_.alt(all, part.texts);
  }
  const TermId written = terms_.load(terminals_[id].forms[0].first);
  const bool is_same = written == matches_[id] && !terms_[written].asserts &&
                       !languages_.is_live(languages_.difference(written, all));
  return is_same ? written : all;
}

bool Lexicon::repeats_itself(Id id, TermId guard) {
  const Term& term = terms_[matches_[id]];
  const auto& parts = alone(id, 0);
  return term.kind == Term::kRepeat && parts.size() == 1 && parts[0].texts == matches_[id] &&
         parts[0].guard == guard;
}

// Whether a text can start with a match of each.
bool Lexicon::overlap(Id a, Id b) {
  if (a == b || !firsts_[a].meets(firsts_[b])) return false;
  const auto is_word = [&](Id id) {
    return terminals_[id].words.size() == 1 && !terminals_[id].is(LarkTerminal::kAnyCase);
  };
  budget_.spend(8);
  if (is_word(b)) std::swap(a, b);
  if (is_word(a) && is_word(b)) {
    const std::u32string &one = terminals_[a].words[0], &other = terminals_[b].words[0];
    return one.starts_with(other) || other.starts_with(one);
  }
  const TermId other = languages_.starting_with(matches_[b]);
  if (is_word(a)) return languages_.after(other, terminals_[a].words[0]) != Terms::kNothing;
  if (terminals_[a].words.size() == 1 && terminals_[b].words.size() == 1 &&
      terminals_[a].is(LarkTerminal::kAnyCase) && terminals_[b].is(LarkTerminal::kAnyCase)) {
    return languages_.after(other, terminals_[a].words[0]) != Terms::kNothing;
  }
  return languages_.is_live(terms_.both(languages_.starting_with(matches_[a]), other));
}

Lexicon::SetId Lexicon::rivals(Id id, SetId tried) {
  std::vector<Id> found;
  if (overlapping_[id] == kNone) {
    budget_.spend(terminals_.size() / 4);
    for (Id other = 0; other < terminals_.size(); ++other) {
      if (overlap(id, other)) found.push_back(other);
    }
    overlapping_[id] = sets_.intern(found);
  }
  if (overlapping_[id] == IdSets::kEmpty) return IdSets::kEmpty;
  return rivals_.get({overlapping_[id], tried}, [&] {
    found.clear();
    std::ranges::copy_if(sets_[overlapping_[id]], std::back_inserter(found),
                         [&](Id other) { return std::ranges::binary_search(sets_[tried], other); });
    budget_.spend(2 * sets_[overlapping_[id]].size());
    return sets_.intern(found);
  });
}

// Whether the regex matches all of the literal, so that Lark tells the two apart afterwards.
bool Lexicon::has_keyword(Id regex, Id literal) {
  const LarkTerminal &wide = terminals_[regex], &word = terminals_[literal];
  if (wide.is_literal() || !word.is_literal() || wide.priority != word.priority) return false;
  return keywords_.get({regex, literal}, [&] {
    return std::ranges::any_of(alone(regex, 0), [&](const GuardedTexts& part) {
      return terms_[part.guard].nullable && std::ranges::any_of(word.words, [&](const auto& text) {
               return terms_[languages_.after(part.texts, text)].nullable != 0;
             });
    });
  });
}

// The regexes that have the keyword as a name, in a grammar that has spaces to part two words.
TermId Lexicon::names_after(Id keyword) {
  TermId names = Terms::kNothing;
  const auto& words = terminals_[keyword].words;
  if (!parts_keywords_ || separators_ == 0 || words.empty() || words[0].size() < 2) return names;
  for (const Id other : sets_[overlapping_[keyword]]) {
    const TermId name = matches_[other];
    if (!(terms_[name].uses & separators_) && !terminals_[other].is(LarkTerminal::kIgnored) &&
        has_keyword(other, keyword)) {
      names = terms_.alt(names, name);
    }
  }
  return names;
}

const Lexicon::Reading& Lexicon::read(Id id, SetId rivals, Rule rule, TermId guard, Id behind) {
  const ByteSet watched = watched_.get({guard}, [&] { return languages_.watched(guard); });
  if (!watched.meets(firsts_[id])) guard = languages_.anything();
  return *reading_ids_.get({id, rivals, rule, guard, behind}, [&] {
    Reading reading;
    rule == kFirstMatch ? read_first_match(id, sets_[rivals], guard, behind, reading)
                        : read_longest_match(id, sets_[rivals], rule, guard, behind, reading);
    reading.loses |= reading.pieces.empty();
    return &readings_.emplace_back(std::move(reading));
  });
}

void Lexicon::read_first_match(Id id, std::span<const Id> rivals, TermId guard, Id behind,
                               Reading& reading) {
  std::vector<Id> tried(rivals.begin(), rivals.end());
  tried.push_back(id);
  budget_.spend(tried.size() * tried.size());
  // Lark does not try a literal that a regex matches in all of its cases.
  const auto is_left_out = [&](Id word) {
    const auto any_case = [&](Id terminal) {
      return terminals_[terminal].is(LarkTerminal::kAnyCase);
    };
    return terminals_[word].words.size() == 1 && std::ranges::any_of(tried, [&](Id regex) {
             return has_keyword(regex, word) && any_case(word) <= any_case(regex);
           });
  };
  for (const Id matcher : tried) {
    const LarkTerminal& own = terminals_[matcher];
    const bool is_ignored =
        own.is(LarkTerminal::kIgnored) || terminals_[id].is(LarkTerminal::kIgnored);
    if (matcher == id ? is_left_out(id) : is_ignored || !has_keyword(matcher, id)) continue;
    Contest contest{guard, languages_.anything(),
                    matcher == id ? names_after(id) : Terms::kNothing};
    for (const Id other : tried) {
      const LarkTerminal& rival = terminals_[other];
      if (other == matcher) continue;
      if (!own.is(LarkTerminal::kIgnored) && has_keyword(matcher, other) &&
          (matcher == id || rival.rank < terminals_[id].rank)) {
        contest.taken = terms_.alt(contest.taken, pattern(other, behind));
      }
      // The words of a list have no one place in the order. Among literals, the longer come first.
      const bool by_length =
          own.words.size() * rival.words.size() > 1 && own.priority == rival.priority;
      if (by_length) {
        contest.longer = terms_.alt(contest.longer, pattern(other, behind));
      } else if (rival.rank < own.rank && !is_left_out(other)) {
        contest.condition = languages_.difference(contest.condition,
                                                  languages_.starting_with(pattern(other, behind)));
      }
    }
    add_pieces(id, matcher, contest, behind, reading);
  }
}

void Lexicon::read_longest_match(Id id, std::span<const Id> rivals, Rule rule, TermId guard,
                                 Id behind, Reading& reading) {
  const LarkTerminal& own = terminals_[id];
  const TermId something =
      terms_.cat(terms_.set(std::array{CharRange{0, kLastChar}}), languages_.anything());
  Contest contest{guard, languages_.anything(), names_after(id)};
  if (rule == kLongestMatch && !has_lookaheads_) {
    // No parser would take back a whole terminal for a longer match, so the guard ends with this
    // one.
    contest.condition = languages_.anything();
    contest.only = guard;
  }
  const auto add = [&](TermId& all, TermId more) { all = terms_.alt(all, more); };
  for (const Id other : rivals) {
    const LarkTerminal& rival = terminals_[other];
    if (rival.priority < own.priority || (own.is(LarkTerminal::kIgnored) && rule == kLongestMatch))
      continue;
    const TermId texts = pattern(other, behind);
    if (rival.is(LarkTerminal::kIgnored) && rule == kLongestMatch) {
      // `/` cannot end before `/` if `//` starts a comment. Text that may hold spaces is left
      // alone.
      if (languages_.is_live(terms_.both(matches_[id], texts))) continue;
    } else if (rival.priority > own.priority) {
      contest.condition = languages_.difference(contest.condition, languages_.starting_with(texts));
      continue;
    } else if (rule == kLongestMatch && !own.is_literal() && !own.is(LarkTerminal::kLazy) &&
               (rival.is_literal() || rival.is(LarkTerminal::kLazy))) {
      add(contest.taken, texts);
    }
    if (rival.is(LarkTerminal::kLazy) && rule == kLongestMatch)
      add(contest.taken, terms_.cat(texts, something));
    if (own.is(LarkTerminal::kLazy)) continue;
    const bool takes_all =
        rival.is(LarkTerminal::kPlain | LarkTerminal::kLongest) || terms_[texts].asserts;
    add(contest.longer, takes_all ? texts : languages_.widened(isolated(other)));
  }
  add_pieces(id, id, contest, behind, reading);
}

// The texts of `id` that the lexer finds with the pattern of `matcher`.
void Lexicon::add_pieces(Id id, Id matcher, const Contest& contest, Id behind, Reading& reading) {
  const LarkTerminal& terminal = terminals_[id];
  const TermId any = languages_.anything();
  if (terminal.is_literal() && !terminal.is(LarkTerminal::kAnyCase | LarkTerminal::kNewline)) {
    const std::vector<GuardedTexts> itself{{matches_[id], any}};
    const TermId longer = matcher == id && terminal.words.size() > 1
                              ? terms_.alt(contest.longer, matches_[id])
                              : contest.longer;
    for (Id index = 0; index < terminal.words.size(); ++index) {
      const std::u32string& word = terminal.words[index];
      budget_.spend(4 * word.size());
      bool is_read = false;
      for (const auto [texts, after] : matcher == id ? itself : alone(matcher, behind)) {
        if (terms_[languages_.after(contest.taken, word)].nullable) break;
        const TermId left =
            languages_.guard_after({texts, contest.condition, longer, contest.only}, word);
        const TermId guard = languages_.both_guards(left, after);
        if (guard != Terms::kNothing) add_piece({kNone, {index}, guard}, word, reading);
        is_read |= guard != Terms::kNothing;
      }
      reading.loses |= !is_read;
    }
    return;
  }
  const TermId only = matcher == id ? contest.only : matches_[id];
  for (const auto [own, after] : alone(matcher, behind)) {
    for (auto [texts, left] :
         languages_.split({own, contest.condition, contest.longer, only}, reading.loses)) {
      const TermId guard = languages_.both_guards(left, after);
      const bool is_taken = languages_.is_live(terms_.both(texts, contest.taken));
      if (is_taken) texts = languages_.difference(texts, contest.taken);
      reading.loses |= is_taken || guard == Terms::kNothing;
      if (guard != Terms::kNothing) add_piece({texts, {}, guard}, {}, reading);
    }
  }
}

// Splits the piece by the class of its last character, and joins it with those that end alike.
void Lexicon::add_piece(Piece piece, std::u32string_view word, Reading& reading) {
  const TermId all = piece.texts;
  for (; piece.behind < std::max<size_t>(behinds_.size(), 1); ++piece.behind) {
    if (!behinds_.empty()) {
      const TermId last = behinds_[piece.behind];
      if (all == kNone && terms_.derive(last, word.back()) == Terms::kNothing) continue;
      if (all != kNone) piece.texts = terms_.both(all, terms_.cat(languages_.anything(), last));
    }
    if (all != kNone && !languages_.is_live(piece.texts)) continue;
    const auto same = std::ranges::find_if(reading.pieces, [&](const Piece& other) {
      return other.guard == piece.guard && other.behind == piece.behind;
    });
    budget_.spend(reading.pieces.size() / 4);
    if (same == reading.pieces.end()) {
      reading.pieces.push_back(piece);
    } else if (all == kNone) {
      same->words.push_back(piece.words[0]);
    } else {
      same->texts = terms_.alt(same->texts, piece.texts);
    }
  }
}

}  // namespace maskwright
