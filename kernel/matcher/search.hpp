// Finds a way on from one configuration: depth first, cheapest first, backing up where a key or an
// item turns out to be a repeat. Without such repeats the first path is the answer.
#pragma once

#include <variant>

#include "matcher/stepper.hpp"

namespace maskwright {

// Text, or a token that the constraint names.
using Piece = std::variant<std::string, Token>;

class Search {
 public:
  Search(Stepper& stepper, Output& output)
      : stepper_(stepper),
        program_(stepper.program_),
        lexer_(stepper.lexer_),
        parser_(stepper.parser_),
        uniqueness_(stepper.uniqueness_),
        budget_(stepper.budget_),
        output_(output) {}

  // Whether the key or item that is being written, or is due, can turn out to be a new one.
  bool avoids_repeat(const Config& config);
  // A short way to the end of the output. It avoids the `stops` where it has the choice.
  std::optional<std::vector<Piece>> finish(std::span<const Config> configs,
                                           const Vocabulary& vocabulary,
                                           std::span<const Token> stops);

  // About how many bytes it is from the configuration to the end.
  Cost cost_of(const Config& config);

 private:
  struct Option {
    Cost cost;
    Config next;
    std::string_view text = {};
    Token token = kNone;
    // A byte that brings the end of its lexeme no nearer, or a comma where an item could end.
    bool detour = false;
    const Expansion::Literal* literal = nullptr;  // If set, `next` is known only once it is taken.
  };
  // A lexeme is searched with ever more detours, so that its short texts come first. So is an item
  // that must be new.
  struct Scope {
    size_t start;          // The level where it starts, which holds `allowance` and `cut_short`.
    uint32_t detours = 0;  // Since then.
  };
  struct Level {
    Option taken;
    uint32_t output_size;
    size_t first, next;   // Into `options_`. Its options reach to the end, or to the next level's.
    bool listed = false;  // Only the best option is listed until that one fails.
    Scope lexeme{}, item{};
    uint32_t allowance = 0;
    bool cut_short = false;
  };

  bool descend(const Config& start, size_t steps_left);
  bool goes_in_circle(const Config& config) const;
  bool arrived(const Option& option, const Config& from, bool& blocked);
  void push(const Option& option);
  Level& scope_of(const Level& level) { return levels_[scope_in(level).start]; }
  static const Scope& scope_in(const Level& level) {
    return level.taken.next.in_lexeme() ? level.lexeme : level.item;
  }
  void list_terminals(const Config& config, bool best);
  void offer(const Option& option, size_t first, bool best);
  void list_bytes(const Config& config, bool best);

  Stepper& stepper_;
  const Program& program_;
  Lexer& lexer_;
  Parser& parser_;
  Uniqueness& uniqueness_;
  Budget& budget_;
  Output& output_;
  const Vocabulary* vocabulary_ = nullptr;  // Set if the goal is the end of the output.
  std::span<const Token> stops_;
  ByteSet stop_bytes_;
  std::vector<Level> levels_;
  std::vector<Option> options_;
};

}  // namespace maskwright
