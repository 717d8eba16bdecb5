// Decides between the two ways to make a mask. The choice changes the time, never the mask.
//
// The automaton (config_automaton.hpp) takes a few milliseconds to set up, and then tens of
// microseconds for each new state. The cached parts (masks/stack_masks.hpp) need no setting up and
// mostly take a microsecond, but on some constraints they hardly ever come up twice. So they run on
// credit: work on a missing part is a debt, each mask pays off a little, and past a limit the
// automaton takes over. Each terminal's scans have an account, and all stack masks share one.
#pragma once

#include "parser/program.hpp"

namespace maskwright {

class Credits {
 public:
  // `limit` is an account's, in steps of work. With 0, the automaton makes every mask.
  Credits(const Program& program, Budget& budget, int64_t limit)
      : program_(program), budget_(budget), limit_(limit) {}

  // These run the task, and return false if it has to be given up.
  template <class Task>
  bool scan(TerminalId terminal, Task task) {
    if (scans_.empty()) open_accounts();
    Account& account = scans_[terminal];
    account.debt -= std::min(account.debt, kIncome);
    if (account.is_free && limit_ > 0) return task(), true;
    return charge(account, limit_, task);
  }
  template <class Task>
  bool walk(Task task) {
    return charge(walks_, walk_limit(), task);
  }
  // The cached parts have made a mask.
  void earn() { walks_.debt -= std::min(walks_.debt, 2 * kIncome); }
  // The automaton has taken this much work for a mask. Where it is slow too, as in a programming
  // language, the stack masks get another chance.
  void refund(int64_t work) {
    walks_.debt -= std::clamp<int64_t>((work - 8 * kIncome) / 4, 0, walks_.debt);
    walks_.is_closed &= 2 * walks_.debt >= walk_limit();
  }

 private:
  static constexpr int64_t kIncome = 3'000;

  struct Account {
    int64_t debt = 0;
    bool is_closed = false, is_free = false;
  };

  // A free string has few scans, and all constraints share them. In a quote, each token leads to a
  // state of its own, so the automaton would do no better.
  void open_accounts() {
    scans_.resize(program_.terminals.size());
    for (size_t i = 0; i < scans_.size(); ++i) {
      const Node& node = program_.nodes[program_.terminals[i].node];
      if (node.kind == Node::kNumber) continue;
      const Code& code = program_.codes[node.detail];
      scans_[i].is_free = node.kind == Node::kString || !code.texts().empty() ||
                          program_.follows[program_.terminals[i].follow].empty();
    }
  }

  // A larger program has more frames, and each is costly once.
  int64_t walk_limit() const {
    size_t frames = program_.nodes.size();
    for (const LrTable& table : program_.lr_tables) frames += 2 * table.states.size();
    return limit_ + limit_ / 16 * static_cast<int64_t>(frames);
  }

  template <class Task>
  bool charge(Account& account, int64_t limit, Task task) {
    if (account.is_closed || limit == 0) return false;
    const int64_t before = budget_.left();
    account.is_closed = !budget_.try_within(limit - account.debt, task);
    account.debt = std::min(limit, account.debt + (before - budget_.left()));
    return !account.is_closed;
  }

  const Program& program_;
  Budget& budget_;
  const int64_t limit_;
  std::vector<Account> scans_;  // By terminal.
  Account walks_;
};

}  // namespace maskwright
