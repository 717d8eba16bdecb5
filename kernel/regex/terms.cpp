// The constructors of terms. Each simplifies, which keeps the number of derivatives finite.
#include "regex/terms.hpp"

namespace maskwright {

Terms::Terms(std::span<const CharRange> alphabet, Budget& budget)
    : alphabet_(alphabet), budget_(budget) {
  intern({.kind = Term::kSet, .shortest = kNever});
  intern({.kind = Term::kEmpty, .nullable = kAfterAnything});
  any_char_ = set(std::array{CharRange{0, kLastChar}});
  anything_ = repeat(any_char_, {});
}

TermId Terms::intern(Term term) {
  Digest digest = Digest{}.with(term.kind, term.before);
  if (term.head != kNothing) digest = digest.with((*this)[term.head].digest);
  if (term.tail != kNothing) digest = digest.with((*this)[term.tail].digest);
  if (term.kind == Term::kRepeat) digest = digest.with(term.count.least, term.count.most);
  if (term.kind == Term::kExcerpt) {
    digest = digest.with(text_of(term.excerpt).digest());
    digest = digest.with(static_cast<uint32_t>(term.excerpt.state));
  }
  for (const TermId part : term.parts) digest = digest.with((*this)[part].digest);
  for (const CharRange range : term.chars) digest = digest.with(range.low, range.high);
  budget_.spend(2 + term.parts.size() + term.chars.size());
  return ids_.get(term.digest = digest, [&] {
    budget_.spend(16);
    const auto inherit = [&](TermId id) {
      term.plain &= (*this)[id].plain;
      term.asserts |= (*this)[id].asserts;
      term.looks_behind |= (*this)[id].looks_behind;
      term.uses |= (*this)[id].uses;
      term.farthest_count = std::max(term.farthest_count, (*this)[id].farthest_count);
    };
    if (term.head != kNothing) inherit(term.head);
    if (term.tail != kNothing) inherit(term.tail);
    std::ranges::for_each(term.parts, inherit);
    for (const auto [low, high] : term.chars) {
      if (low < 64)
        term.uses |= ~uint64_t{0} << low & ~uint64_t{0} >> (63 - std::min<Char>(high, 63));
    }
    if (term.kind == Term::kRepeat) {
      const Term& body = (*this)[term.head];
      const uint32_t rounds = term.count.bounded() ? term.count.most : term.count.least;
      term.farthest_count =
          std::max(term.farthest_count, times(std::max<Cost>(body.shortest, 1), rounds));
      term.outline = body.digest.with(term.kind).a;
    }
    if (term.kind == Term::kCat) {
      const Term &head = (*this)[term.head], &tail = (*this)[term.tail];
      const auto of = [](const Term& part) { return part.outline ? part.outline : part.digest.a; };
      if (head.outline || tail.outline) term.outline = Digest{}.with(of(head)).with(of(tail)).a;
    }
    find_lengths(term);
    if (term.finishing_chars != 0) term.universal_suffix = std::min<Cost>(term.universal_suffix, 1);
    term.endless = (term.endless && term.plain) || term.universal_suffix != kNever;
    term.parts = arena_.copy(term.parts);
    term.chars = arena_.copy(term.chars);
    terms_.push_back(arena_.keep(term));
    return static_cast<TermId>(terms_.size() - 1);
  });
}

TermId Terms::set(std::span<const CharRange> ranges) {
  ranges_.clear();
  for (const CharRange range : ranges) {
    auto at = std::ranges::lower_bound(alphabet_, range.low, {}, &CharRange::high);
    for (; at != alphabet_.end() && at->low <= range.high; ++at) {
      ranges_.push_back({std::max(at->low, range.low), std::min(at->high, range.high)});
    }
  }
  if (ranges_.empty()) return kNothing;
  return intern({.kind = Term::kSet, .shortest = 1, .chars = ranges_});
}

TermId Terms::cat(TermId head, TermId tail) {
  if (tail == kEmpty) return head;
  if ((*this)[head].kind != Term::kCat) return link(head, tail);
  std::vector<TermId> heads;
  for (; (*this)[head].kind == Term::kCat; head = (*this)[head].tail) {
    heads.push_back((*this)[head].head);
  }
  tail = link(head, tail);
  for (auto at = heads.rbegin(); at != heads.rend(); ++at) tail = link(*at, tail);
  return tail;
}

TermId Terms::link(TermId head, TermId tail) {
  if (head == kNothing || tail == kNothing) return kNothing;
  if (head == kEmpty) return tail;
  if (tail == kEmpty) return head;
  if (head == anything_ && always_nullable(tail)) return anything_;
  if (tail == anything_ && always_nullable(head)) return anything_;
  const Term &first = (*this)[head], &rest = (*this)[tail];
  if (tail == anything_ && first.kind == Term::kRepeat && first.count.most > first.count.least &&
      !first.asserts) {
    return cat(repeat(first.head, {first.count.least, first.count.least}), tail);
  }
  const bool longer = rest.kind == Term::kCat;
  if (const Term& second = longer ? (*this)[rest.head] : rest;
      first.kind == Term::kAhead && second.kind == Term::kAhead) {
    return link(ahead(both(first.head, second.head)), longer ? rest.tail : kEmpty);
  }
  return intern({.kind = Term::kCat,
                 .nullable = static_cast<uint8_t>(first.nullable & rest.nullable),
                 .endless = rest.endless,
                 .shortest = plus(first.shortest, rest.shortest),
                 .universal_suffix = first.plain && rest.plain
                                         ? plus(first.universal_suffix, rest.shortest)
                                         : kNever,
                 .head = head,
                 .tail = tail});
}

TermId Terms::combine(Term::Kind kind, std::span<const TermId> parts) {
  const bool any = kind == Term::kAlt;
  const TermId neutral = any ? kNothing : anything_, dominant = any ? anything_ : kNothing;
  members_.clear();
  for (const TermId part : parts) {
    if (part == dominant) return dominant;
    if (const Term& term = (*this)[part]; term.kind == kind) {
      members_.insert(members_.end(), term.parts.begin(), term.parts.end());
    } else if (part != neutral) {
      members_.push_back(part);
    }
  }
  if (members_.size() < 2) return members_.empty() ? neutral : members_[0];
  budget_.spend(members_.size());
  if (any) merge_counts();
  std::ranges::sort(members_, {}, [&](TermId id) { return (*this)[id].digest; });
  members_.erase(std::unique(members_.begin(), members_.end()), members_.end());
  if (any) drop_covered();
  if (members_.size() == 1) return members_[0];

  const Term& first = (*this)[members_[0]];
  Term term{.kind = kind, .nullable = first.nullable, .plain = any, .endless = any};
  term.shortest = first.shortest;
  term.finishing_chars = first.finishing_chars;
  for (const TermId member : members_) {
    const Term& part = (*this)[member];
    term.nullable = any ? term.nullable | part.nullable : term.nullable & part.nullable;
    term.shortest =
        any ? std::min(term.shortest, part.shortest) : std::max(term.shortest, part.shortest);
    term.endless &= part.endless;
    term.quotes |= part.quotes;
    term.finishing_chars = any ? term.finishing_chars | part.finishing_chars
                               : term.finishing_chars & part.finishing_chars;
    if (any) term.universal_suffix = std::min(term.universal_suffix, part.universal_suffix);
  }
  term.parts = members_;
  return intern(term);
}

// Among alternatives, `x{2}y | x{3,5}y` becomes `x{2,5}y`. A search would otherwise hold one count
// for every place where its match may have started.
void Terms::merge_counts() {
  struct Counted {
    TermId body, tail;
    Window count;
    size_t member;
  };
  std::vector<Counted> counted;
  for (size_t i = 0; i < members_.size(); ++i) {
    const Term& term = (*this)[members_[i]];
    const bool longer = term.kind == Term::kCat;
    const Term& first = longer ? (*this)[term.head] : term;
    if (first.kind != Term::kRepeat || first.asserts) continue;
    counted.push_back({first.head, longer ? term.tail : kEmpty, first.count, i});
  }
  std::ranges::sort(counted, {},
                    [](const Counted& c) { return std::tuple(c.body, c.tail, c.count.least); });
  std::vector<TermId> members = std::move(members_);  // The constructors below may use it.
  for (size_t i = 0, next; i < counted.size(); i = next) {
    auto [body, tail, count, member] = counted[i];
    for (next = i + 1; next < counted.size(); ++next) {
      const Counted& other = counted[next];
      const bool touches = tail == anything_ || other.count.least <= uint64_t{count.most} + 1;
      if (other.body != body || other.tail != tail || !touches) break;
      count.most = std::max(count.most, other.count.most);
      members[other.member] = kNothing;
    }
    if (next > i + 1) members[member] = cat(repeat(body, count), tail);
  }
  std::erase(members, kNothing);
  members_ = std::move(members);
}

// Beside `x{0,9}y{0,5}`, `x{0,7}y{0,4}` adds nothing. Nested counts would otherwise hold one
// alternative for every way to split the text so far.
void Terms::drop_covered() {
  const auto outline = [&](TermId id) { return (*this)[id].outline; };
  if (std::ranges::count_if(members_, outline) < 2) return;
  std::vector<std::pair<uint64_t, size_t>> alike;
  for (size_t i = 0; i < members_.size(); ++i) {
    if (outline(members_[i]) != 0) alike.emplace_back(outline(members_[i]), i);
  }
  std::ranges::sort(alike);
  for (size_t i = 0; i < alike.size(); ++i) {
    TermId& one = members_[alike[i].second];
    for (size_t j = i + 1; j < alike.size() && alike[j].first == alike[i].first; ++j) {
      TermId& other = members_[alike[j].second];
      if (one == kNothing) break;
      if (other == kNothing) continue;
      if (covers(one, other)) {
        other = kNothing;
      } else if (covers(other, one)) {
        one = kNothing;
      }
    }
  }
  std::erase(members_, kNothing);
}

// True only if `wide` has every text of `narrow`.
bool Terms::covers(TermId wide, TermId narrow) const {
  while (wide != narrow) {
    budget_.spend(1);
    const Term &a = (*this)[wide], &b = (*this)[narrow];
    if (a.kind == Term::kRepeat && b.kind == Term::kRepeat) {
      return a.head == b.head && a.count.least <= b.count.least && a.count.most >= b.count.most;
    }
    if (a.kind != Term::kCat || b.kind != Term::kCat || !covers(a.head, b.head)) return false;
    wide = a.tail;
    narrow = b.tail;
  }
  return true;
}

TermId Terms::negate(TermId id) {
  if (id == kNothing) return anything_;
  if (id == anything_) return kNothing;
  const Term& term = (*this)[id];
  if (term.kind == Term::kNot) return term.head;
  const auto nullable = static_cast<uint8_t>(term.nullable ^ kAfterAnything);
  return intern({.kind = Term::kNot,
                 .nullable = nullable,
                 .plain = false,
                 .shortest = nullable == 0,
                 .uses = ~uint64_t{0},
                 .finishing_chars = (*this)[any_char_].uses & ~term.uses,
                 .head = id});
}

TermId Terms::repeat(TermId id, Window count) {
  if (count.least > count.most) return kNothing;
  if (id == kNothing) return count.least == 0 ? kEmpty : kNothing;
  if (id == kEmpty || count.most == 0) return kEmpty;
  if (always_nullable(id)) count.least = 0;
  if (count.least == 1 && count.most == 1) return id;
  const Term& body = (*this)[id];
  if (body.kind == Term::kRepeat && body.count.least <= 1) {  // Then the totals leave no gaps.
    const bool bounded = count.bounded() && body.count.bounded();
    const uint64_t most = bounded ? uint64_t{count.most} * body.count.most : kUnbounded;
    if (most <= kUnbounded) {
      return repeat(body.head, {count.least * body.count.least, static_cast<uint32_t>(most)});
    }
  }
  return intern({.kind = Term::kRepeat,
                 .nullable = count.least == 0 ? kAfterAnything : body.nullable,
                 .endless = !count.bounded(),
                 .shortest = times(body.shortest, count.least),
                 .universal_suffix = id == any_char_ && !count.bounded() ? count.least : kNever,
                 .head = id,
                 .count = count});
}

TermId Terms::ahead(TermId body) {
  if (body == kNothing) return kNothing;
  if (body == anything_) return kEmpty;
  return intern({.kind = Term::kAhead,
                 .nullable = (*this)[body].nullable,
                 .plain = false,
                 .asserts = true,
                 .head = body});
}

TermId Terms::behind(uint8_t before) {
  return intern({.kind = Term::kBehind,
                 .nullable = before,
                 .plain = false,
                 .asserts = true,
                 .looks_behind = true,
                 .before = before});
}

TermId Terms::after(Before before, TermId id) {
  const Term& term = (*this)[id];
  if (!term.looks_behind) return id;
  return intern({.kind = Term::kAfter,
                 .nullable = term.nullable & before ? kAfterAnything : uint8_t{0},
                 .quotes = term.quotes,
                 .shortest = term.shortest,
                 .head = id,
                 .before = before});
}

std::span<const TermId> Terms::alternatives(const TermId& id) {
  const Term& term = (*this)[id];
  if (term.kind == Term::kAlt) return term.parts;
  if (term.kind != Term::kAfter || (*this)[term.head].kind != Term::kAlt) return {&id, 1};
  return alternatives_.get({id}, [&] {
    const std::span<TermId> parts = arena_.copy((*this)[term.head].parts);
    for (TermId& part : parts) part = after(Before{term.before}, part);
    return parts;
  });
}

TermId Terms::load(const Code& code, uint32_t depth) {
  std::vector<TermId> rows, parts;
  auto text = code.texts().begin();
  code.for_each_row([&](const Code::Row& row) {
    parts.clear();
    for (const uint32_t part : row.parts) parts.push_back(rows[part]);
    rows.push_back(row.kind == Code::kExcerpts ? load_excerpts(*text++)
                                               : load_row(row, parts, depth));
  });
  return after(kAtStart, rows.back());
}

TermId Terms::load_row(const Code::Row& row, std::span<const TermId> parts, uint32_t depth) {
  const auto numbers = row.numbers;
  TermId term = kEmpty;
  switch (row.kind) {
    case Code::kChars: {
      std::vector<CharRange> ranges;
      for (size_t i = 0; i < numbers.size(); i += 2) ranges.push_back({numbers[i], numbers[i + 1]});
      return set(ranges);
    }
    case Code::kText:
      for (auto c = numbers.rbegin(); c != numbers.rend(); ++c) {
        term = link(set(std::array{CharRange{*c, *c}}), term);
      }
      return term;
    case Code::kConcat:
      for (auto part = parts.rbegin(); part != parts.rend(); ++part) term = cat(*part, term);
      return term;
    case Code::kUnion:
      return alt(parts);
    case Code::kIntersection:
      return combine(Term::kAnd, parts);
    case Code::kComplement:
      return negate(parts[0]);
    case Code::kRepeat:
      return repeat(parts[0], {numbers[0], numbers[1]});
    case Code::kAhead:
      return ahead(parts[0]);
    case Code::kBehind:
      return behind(static_cast<uint8_t>(numbers[0]));
    case Code::kIndentation: {
      const uint64_t most = numbers[0] + uint64_t{numbers[1]} * depth;
      const TermId blank = set(std::array{CharRange{'\t', '\t'}, CharRange{' ', ' '}});
      return repeat(blank, {0, static_cast<uint32_t>(std::min<uint64_t>(most, kUnbounded))});
    }
    case Code::kExcerpts:  // `load` has the text.
      break;
  }
  return kNothing;
}

size_t Terms::bytes() const {
  return arena_.bytes() + terms_.capacity() * sizeof(Term*) + ids_.bytes() + derivatives_.bytes() +
         conditions_.bytes() + relaxed_.bytes() + alternatives_.bytes() + deciding_.bytes();
}

}  // namespace maskwright
