// Gives up the GIL for as long as it lives.
#pragma once

#include <Python.h>

#include <chrono>
#include <thread>

namespace maskwright {

class WithoutGil {
 public:
  WithoutGil() : state_(PyEval_SaveThread()) {}
  WithoutGil(const WithoutGil&) = delete;
  ~WithoutGil() { take_back(state_); }

 private:
  // A daemon thread that asks for the GIL while Python shuts down is ended by unwinding its stack.
  // Unwinding through a destructor would abort the process, so the thread waits here for the exit,
  // as it does by itself from Python 3.14 on.
  [[gnu::noinline]] static void take_back(PyThreadState* state) {
    struct Trap {
      bool is_set = true;
      ~Trap() {
        while (is_set) std::this_thread::sleep_for(std::chrono::hours(1));
      }
    } trap;
    PyEval_RestoreThread(state);
    trap.is_set = false;
  }

  PyThreadState* const state_;
};

}  // namespace maskwright
