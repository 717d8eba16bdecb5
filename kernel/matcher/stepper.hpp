// Advances configurations over bytes and tokens. This is the definition of what a constraint
// accepts: a mask must allow exactly the tokens that `take` does.
#pragma once

#include "unique/uniqueness.hpp"

namespace maskwright {

class Stepper {
 public:
  // Without `bars_repeats`, `read` lets keys and items repeat.
  Stepper(const Program& program, const Vocabulary& vocabulary, Lexer& lexer, Parser& parser,
          Uniqueness& uniqueness, Budget& budget, bool bars_repeats = true)
      : bars_repeats_(bars_repeats),
        program_(program),
        vocabulary_(vocabulary),
        lexer_(lexer),
        parser_(parser),
        uniqueness_(uniqueness),
        budget_(budget) {}

  // These return the configurations that can still be completed, valid until the next call. If
  // there are none, the output holds part of the bytes.
  std::span<const Config> take(std::span<const Config> from, Token token, Output& output);
  std::span<const Config> take(std::span<const Config> from, std::string_view bytes,
                               Output& output);

  // The same, with those that can only end in a repeat.
  std::span<const Config> read(std::span<const Config> from, std::string_view bytes,
                               Output& output);

  // Whether `take` would leave any. The output stays as it is.
  bool allows(std::span<const Config> from, Token token, Output& output);

  bool accepting(std::span<const Config> configs);
  // At least the bytes that can come next.
  ByteSet next_bytes(std::span<const Config> configs);
  // The sets of named tokens that can come next.
  std::vector<const TokenSet*> token_sets(std::span<const Config> configs);

  // The single steps, which the search takes too.
  const Terminal& role(const Config& config) const { return program_.terminals[config.terminal]; }
  Window window(const Config& config) const { return program_.nodes[role(config).node].count; }
  Config enter(const Expansion::Lexeme& lexeme, const Output& output) const;
  bool step(Config& config, uint8_t byte);
  bool may_end(const Config& config) const {
    return lexer_[config.state].accepting && config.used >= window(config).least;
  }

 private:
  friend class Search;

  bool can_complete(const Config& config, Output& output);
  void step_all(uint8_t byte, Output& output);
  void step_lexeme(Config config, uint8_t byte, Output& output);
  void step_literals(const Config& config, const Expansion& expansion, uint8_t byte);
  void merge();
  bool takes_all_of(const Config& shorter, const Config& longer);
  void count_token();  // In token_limits.cpp.

  const bool bars_repeats_;
  const Program& program_;
  const Vocabulary& vocabulary_;
  Lexer& lexer_;
  Parser& parser_;
  Uniqueness& uniqueness_;
  Budget& budget_;
  Configs now_, next_;
  std::vector<StackId> stacks_;
};

}  // namespace maskwright
