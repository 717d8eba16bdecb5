// Decides between the two ways to make a mask. The choice changes the time, never the mask.
//
// The cached parts (masks/stack_masks.hpp) mostly take a microsecond, but on some constraints they
// hardly ever come up twice. The automaton (config_automaton.hpp) takes tens of microseconds for a
// new state, and far more under a deep and ambiguous stack. So the parts run on credit. Work on a
// missing one uses it up, and then the automaton takes over. Where that is slow too, the parts get
// as much work again, so no mask takes much longer than the quicker way would.
#pragma once

#include "parser/program.hpp"

namespace maskwright {

class Credits {
 public:
  // `base` is in steps of work. With 0, the automaton makes every mask. A larger program gets more,
  // since it has more frames and each is costly once.
  Credits(const Program& program, Budget& budget, int64_t base)
      : program_(program), budget_(budget), base_(base) {}

  // `parts` runs its costly steps through `charge`, and returns false if one of them does.
  template <class Parts, class Automaton>
  void choose(Parts parts, Automaton automaton) {
    if (base_ == 0) return automaton();
    for (int64_t slice = kFirstSlice;; slice *= 2) {
      if (is_open_ && (is_open_ = parts())) {
        debt_ -= std::clamp<int64_t>(debt_, 0, std::max(kIncome, 2 * average_));
        return;
      }
      const int64_t before = budget_.left();
      const bool is_done = budget_.try_within(slice, automaton);
      const int64_t work = before - budget_.left();
      average_ += (work - average_) / 16;
      debt_ -= std::max<int64_t>(work - kUsual, 0);
      is_open_ = 2 * debt_ < limit();
      if (is_done) return;
      if (budget_.left() < 0) throw OutOfWork();
    }
  }

  template <class Task>
  bool charge(Task task) {
    const int64_t before = budget_.left(), most = limit();
    const bool is_done = budget_.try_within(most - debt_, task);
    debt_ = std::min(most, debt_ + (before - budget_.left()));
    return is_done;
  }

 private:
  static constexpr int64_t kIncome = 6'000;  // The least for each mask that the parts make.
  static constexpr int64_t kUsual = 24'000, kFirstSlice = 100'000;  // Of the automaton.

  int64_t limit() {
    if (limit_ > 0) return limit_;
    // Its parts are scans, which sweep as the automaton would.
    if (program_.nodes[program_.root].is_lexeme()) return limit_ = INT64_MAX / 4;
    size_t frames = program_.nodes.size();
    for (const LrTable& table : program_.lr_tables) frames += 2 * table.states.size();
    return limit_ = base_ + base_ / 8 * static_cast<int64_t>(frames);
  }

  const Program& program_;
  Budget& budget_;
  const int64_t base_;
  int64_t limit_ = 0, debt_ = 0;
  int64_t average_ = 0;  // What a mask has lately cost the automaton.
  bool is_open_ = true;
};

}  // namespace maskwright
