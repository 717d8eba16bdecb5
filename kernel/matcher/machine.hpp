// A compiled constraint: an immutable program, and a machine that caches what running it finds.
//
// Matchers share a machine under its mutex. One that outgrows its limit is not pruned but replaced:
// matchers move to the new one by replaying their tokens, and the old one goes with the last.
#pragma once

#include <atomic>

#include "masks/patches.hpp"
#include "matcher/stepper.hpp"

namespace maskwright {

// See limits.py.
struct Limits {
  int64_t automaton_work, step_work;
  size_t constraint_cache_bytes;
};

struct Machine {
  Machine(const Program& program, Library& library, int64_t work)
      : budget(work),
        lexer(library.vocabulary(), budget),
        parser(program, lexer, budget),
        patches(program, library, lexer, parser, budget),
        stepper(program, library.vocabulary(), lexer, parser, budget) {}

  void weigh() { bytes = sizeof(Machine) + lexer.bytes() + parser.bytes() + patches.bytes(); }

  std::mutex mutex;
  Budget budget;
  Lexer lexer;
  Parser parser;
  Patches patches;
  Stepper stepper;
  std::atomic<size_t> bytes = 0;  // As last weighed. It may be read without the mutex.
  int64_t work_since_weighed = 0;
};

// One step's hold on a machine, with a fresh budget.
class Turn {
 public:
  Turn(Machine& machine, int64_t work) : lock_(machine.mutex), machine_(machine), work_(work) {
    machine.budget.reset(work);
  }
  ~Turn() {
    if ((machine_.work_since_weighed += work_ - machine_.budget.left()) < 512) return;
    machine_.work_since_weighed = 0;
    machine_.weigh();
  }

 private:
  std::lock_guard<std::mutex> lock_;
  Machine& machine_;
  int64_t work_;
};

class Constraint {
 public:
  Constraint(Program program, std::shared_ptr<Library> library, const Limits& limits)
      : program_(std::move(program)), library_(std::move(library)), limits_(limits) {
    machine_ = new_machine();
    machine_->budget.reset(limits.automaton_work);
    program_.prepare(vocabulary(), machine_->lexer, machine_->budget);
    machine_->weigh();
  }

  const Program& program() const { return program_; }
  const Vocabulary& vocabulary() const { return library_->vocabulary(); }
  const Limits& limits() const { return limits_; }
  bool has_output() const { return program_.costs[program_.root] != kNever; }

  // One that is within its limit.
  std::shared_ptr<Machine> machine() {
    const std::lock_guard lock(mutex_);
    if (machine_->bytes > limits_.constraint_cache_bytes) machine_ = new_machine();
    return machine_;
  }

  size_t bytes() {
    const std::lock_guard lock(mutex_);
    return program_.bytes + machine_->bytes;
  }

 private:
  std::shared_ptr<Machine> new_machine() {
    return std::make_shared<Machine>(program_, *library_, INT64_MAX);
  }

  Program program_;
  const std::shared_ptr<Library> library_;
  const Limits limits_;
  std::mutex mutex_;
  std::shared_ptr<Machine> machine_;
};

}  // namespace maskwright
