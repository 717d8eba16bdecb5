#include "matcher/warm.hpp"

#include "matcher/token_search.hpp"

namespace maskwright {

void warm(const std::shared_ptr<Constraint>& constraint) {
  if (constraint->is_warm.exchange(true)) return;
  Pace pace{.allowance = 500'000};
  Matcher matcher(constraint, {});
  matcher.pace = &pace;
  Bitmap row(constraint->vocabulary().words());
  try {
    matcher.fill(row);
    for (const Piece& piece : matcher.completion().value_or(std::vector<Piece>())) {
      const std::string* text = std::get_if<std::string>(&piece);
      const auto tokens = text ? spell(*text, constraint->vocabulary(), {}) : std::nullopt;
      if (!tokens) return;
      for (const Token token : *tokens) {
        if (matcher.accept(token)) matcher.fill(row);
      }
    }
  } catch (const std::exception&) {  // What is left is made when an output needs it.
  }
}

}  // namespace maskwright
