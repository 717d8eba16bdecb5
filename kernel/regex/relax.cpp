// Terms with their far counts left out.
//
// `.{0,1990}` and `.{0,1985}` are different states, but no token is long enough to tell either from
// `.*`. A relaxed term has every text of the original, and exactly the same texts up to a
// given length. So the many states of a counted pattern can share one mask.
#include "regex/terms.hpp"

namespace maskwright {
namespace {

// Leaving out a smaller count would merge too few states to pay for the extra ones.
constexpr uint32_t kFewestRounds = 4;

}  // namespace

TermId Terms::relax(TermId id, uint32_t distance, Relaxation how) {
  const Term& term = (*this)[id];
  const Cost rest = how == Relaxation::kWidenTexts ? term.shortest : 0;
  if (plus(term.farthest_count, rest) < distance || term.farthest_count == 0 || term.quotes)
    return id;
  return relaxed_.get({id, distance, static_cast<uint32_t>(how)},
                      [&] { return relax_anew(id, distance, how); });
}

TermId Terms::relax_anew(TermId id, uint32_t distance, Relaxation how) {
  const Term& term = (*this)[id];
  const auto inner = [&](TermId part, Relaxation inner_how) {
    budget_.spend(4);
    return relax(part, distance, inner_how);
  };
  std::vector<TermId> parts;
  TermId result = id;
  switch (term.kind) {
    case Term::kCat: {
      // The other parts take up some of a text's length, unless a lookahead reaches over them.
      const auto relax_part = [&](TermId part) {
        const bool shares = how == Relaxation::kWidenTexts && !(*this)[part].asserts;
        const Cost others = shares ? term.shortest - (*this)[part].shortest : 0;
        budget_.spend(4);
        return relax(part, distance - static_cast<uint32_t>(std::min<Cost>(distance, others)), how);
      };
      for (; (*this)[result].kind == Term::kCat && (*this)[result].farthest_count > 0;
           result = (*this)[result].tail) {
        parts.push_back(relax_part((*this)[result].head));
      }
      result = relax_part(result);
      for (auto part = parts.rbegin(); part != parts.rend(); ++part) result = cat(*part, result);
      break;
    }
    case Term::kAlt:
    case Term::kAnd:
      for (const TermId part : term.parts) parts.push_back(inner(part, how));
      result = combine(term.kind, parts);
      break;
    case Term::kNot:
      result = negate(
          inner(term.head, how == Relaxation::kNarrow ? Relaxation::kWiden : Relaxation::kNarrow));
      break;
    case Term::kAhead:
      result = ahead(inner(term.head, how));
      break;
    case Term::kAfter:
      result = after(Before{term.before}, inner(term.head, how));
      break;
    case Term::kRepeat: {
      const Cost round = (*this)[term.head].shortest;
      const Cost least = times(round, term.count.least);
      const Cost most = times(std::max<Cost>(round, 1), term.count.most);
      Window count = term.count;
      if (how == Relaxation::kNarrow) {
        if (least > distance && count.least >= kFewestRounds) return kNothing;
      } else if (count.bounded() && most >= distance && count.most >= kFewestRounds) {
        count.most = kUnbounded;
      }
      if (how == Relaxation::kWidenPrefixes && least > distance + round && !count.bounded()) {
        count.least = static_cast<uint32_t>(distance / round + 1);
      }
      result = repeat(inner(term.head, how), count);
      break;
    }
    default:
      break;
  }
  return result;
}

}  // namespace maskwright
