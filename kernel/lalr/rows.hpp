// Makes the lexer's rows of an LR table: one for each guard, in each context that it can meet.
#pragma once

#include <map>
#include <tuple>

#include "lalr/lexicon.hpp"
#include "parser/lr_table.hpp"

namespace maskwright {

struct LexerOptions {
  bool takes_first_match;  // If not, the longest.
  bool is_basic;           // Every terminal is tried everywhere.
  bool ignores_at_start, ignores_once;
};

class Rows {
 public:
  // A part of the program's node: a piece, or with neither texts nor words, an opaque terminal.
  struct Part {
    Id terminal;
    TermId texts;
    std::vector<Id> words;

    bool operator<(const Part& other) const {  // Before 17, libc++ has no <=> for vectors.
      return std::tie(terminal, texts, words) < std::tie(other.terminal, other.texts, other.words);
    }
  };

  Rows(LrTable& table, std::span<const LarkTerminal> terminals, Lexicon& lexicon,
       const LexerOptions& options, Budget& budget);

  // Fills in the table's rows and offers, anew.
  void build();

  // These change what the next `build` offers. `keep` has the terminal read wherever a rival would
  // take all of its texts. `exempt` has it read in this state even where a guard forbids that.
  void keep(Id terminal) { is_kept_[terminal] = true; }
  bool exempt(Id state, Id terminal);

  // A rival that leaves the terminal no text in the state. kNone if it has some.
  Id winner_over(Id terminal, Id state);
  bool can_be_kept(Id terminal, Id state);

  std::vector<Part> parts;
  std::vector<std::vector<Id>>
      guards;  // By terminal, those that it can leave. Last, ignored text's.
  // Whether a terminal ever loses a text. If none does, the grammar needs no lexer.
  bool is_contested = false;
  bool has_bare_newline = false;  // The newline terminal does not take the blanks after it.

 private:
  enum Mode : uint32_t { kPlain, kStart, kAfterIgnored, kLineStart, kDedenting, kBlanks, kClosing };
  enum Blanks : uint32_t { kSpaces = 1, kTabs = 2 };
  // The first two classes of the character before have no characters.
  static constexpr Id kAtStart = 0, kAfterOpaque = 1;

  struct Guard {
    TermId condition;
    Id behind = kAtStart;
    Mode mode = kPlain;
    uint32_t blanks = 0;
  };
  struct Context {
    Lexicon::SetId tried, exempt;
  };

  Id guard_id(const Guard& guard);
  const Context& context_of(Id set);
  void add_row(Id guard, Id context);
  void offer(Id terminal, Id part, const Guard& guard, LrTable::Effect effect = LrTable::kNoEffect);
  Id part_id(const Part& part);
  void offer_indentation(const Guard& guard, Id context);
  void offer_terminal(Id id, const Guard& guard, const Context& context);
  void offer_ignored(Id id, const Guard& guard, const Context& context);
  void offer_newline(Id id, const Lexicon::Piece& piece, bool is_ignored);
  const Lexicon::Reading& read(Id id, const Guard& guard, const Context& context,
                               Lexicon::Rule rule);
  const Lexicon::Reading* read_as_terminal(Id id, const Guard& guard, const Context& context);

  LrTable& table_;
  const std::span<const LarkTerminal> terminals_;
  Lexicon& lexicon_;
  Languages& languages_ = lexicon_.languages();
  const LexerOptions options_;
  const Lexicon::Rule rule_;
  Budget& budget_;
  Lexicon::SetId always_tried_ = IdSets::kEmpty;
  std::vector<Id> ignored_;
  Id newline_ = kNone;
  std::vector<bool> is_kept_;
  std::map<Id, Context> contexts_;
  std::vector<Guard> guards_;
  FlatMap<Key<4>, Id> guard_ids_;
  FlatMap<Key<1>, Key<3>> newlines_;  // Texts up to the last "\n", with blanks too, and `Blanks`.

  // The build under way.
  std::map<Part, Id> part_ids_;
  FlatMap<Key<2>, Id> piece_parts_, row_ids_;
  FlatMap<Key<4>, Id> offer_ids_;
  FlatMap<Digest, Id> set_ids_;
  std::vector<Id> row_;
};

}  // namespace maskwright
