// Turns a Lark grammar into an LR table. It answers languages/grammar/lexer/.
#pragma once

#include "lalr/rows.hpp"
#include "lalr/states.hpp"
#include "parser/lr_exits.hpp"

namespace maskwright {

struct LarkGrammar {
  Bnf bnf;
  std::vector<LarkTerminal> terminals;
  std::vector<Code> behinds;
  LexerOptions lexer;
  bool resolves_conflicts;  // As Lark does. If not, every parse is kept.
  // If not, a keyword does not run into a name, and an alternative that Lark's order of terminals
  // or its choice in a conflict would make impossible is kept.
  bool is_strict;
  bool is_whole;
};

class LarkAnalysis {
 public:
  // languages/grammar/lexer/ has the same numbers for both of these.
  enum Outcome { kTable, kNeedsNoLexer, kNotLalr, kNoOutput, kBareNewline };
  enum Departure : uint32_t {
    kEndsEarly,  // The first terminal may end early, so that the second can follow.
    kKept,       // The first terminal is read although the second would win.
    kNeverWins,  // The first is never read where the second can come too.
    kReduces,    // A rule may end before the first, where Lark would shift it.
    kCloses,     // The first may close a rule, where Lark would have it open another.
  };

  LarkAnalysis(const LarkGrammar& grammar, Budget& budget);

  Outcome outcome = kTable;
  LrTable table;
  std::vector<Key<3>> departures;
  std::vector<bool> finishes;  // By symbol: whether it has any text.
  bool may_be_empty = false;
  Lexicon lexicon;
  std::optional<Rows> rows;

 private:
  bool try_table();
  void keep_closing_marks();
  void measure();
  bool keep_shadowed(Id terminal);
  template <class IsNeeded>
  bool exempt_followers(LrExits& exits, IsNeeded is_needed);
  bool can_replace(Id terminal, Id other);
  bool undo_conflicts(Id target, Id terminal);
  void depart(Departure kind, Id first, Id second);

  const LarkGrammar& grammar_;
  Budget& budget_;
  bool is_strict_ = grammar_.is_strict, has_indentation_ = false;
  std::vector<Id> entries_;  // By state: the symbol that leads to it.
  std::vector<bool> reached_;
};

}  // namespace maskwright
