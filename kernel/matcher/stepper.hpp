// Moves readings over bytes and tokens, exactly. This defines the language: masks only predict it.
#pragma once

#include "matcher/output.hpp"
#include "parser/reading.hpp"

namespace maskwright {

using Readings = std::vector<Reading>;

class Stepper {
 public:
  Stepper(const Program& program, const Vocabulary& vocabulary, Lexer& lexer, Parser& parser,
          Budget& budget)
      : program_(program),
        vocabulary_(vocabulary),
        lexer_(lexer),
        parser_(parser),
        budget_(budget) {}

  // These return the readings that can still be completed, valid until the next call. If there
  // are none, the output holds part of the bytes.
  std::span<const Reading> take(std::span<const Reading> from, Token token, Output& output);
  std::span<const Reading> take(std::span<const Reading> from, std::string_view bytes,
                                Output& output);

  // Whether `take` would leave any. The output stays as it is.
  bool allows(std::span<const Reading> from, Token token, Output& output);

  bool accepting(std::span<const Reading> readings);
  // At least the bytes that can come next.
  ByteSet next_bytes(std::span<const Reading> readings);

  // The single steps, which the search takes too.
  const Terminal& role(const Reading& reading) const {
    return program_.terminals[reading.terminal];
  }
  Window window(const Reading& reading) const { return program_.nodes[role(reading).node].count; }
  Reading enter(const Expansion::Lexeme& lexeme, const Output& output) const;
  bool step(Reading& reading, uint8_t byte);
  bool may_end(const Reading& reading) const {
    return lexer_[reading.state].accepting && reading.used >= window(reading).least;
  }
  // For a string that must be new, and has just been closed.
  bool repeats(const Reading& reading, Output& output) const;
  // Whether it takes a search to know that the reading can be completed.
  bool risky(const Reading& reading);
  // True only if a risky reading can be completed. It spares most searches.
  bool can_be_new(const Reading& reading, Output& output);

 private:
  bool can_complete(const Reading& reading, Output& output);
  void read(std::span<const Reading> from, std::string_view bytes, Output& output);
  void step_all(uint8_t byte, Output& output);
  void step_lexeme(Reading reading, uint8_t byte, Output& output);
  void step_literals(const Reading& reading, const Expansion& expansion, uint8_t byte);
  bool is_novel(const Reading& reading, Output& output) const;
  bool has_unused_literal(const Reading& reading, Output& output);
  void merge();

  const Program& program_;
  const Vocabulary& vocabulary_;
  Lexer& lexer_;
  Parser& parser_;
  Budget& budget_;
  Readings now_, next_;
  std::vector<RestId> rests_;
};

}  // namespace maskwright
