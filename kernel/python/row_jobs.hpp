// Writes the rows of many sequences at once, on several threads and without the GIL.
#pragma once

#include "python/arguments.hpp"

namespace maskwright {

// One sequence's rows: one now, and one after each draft.
struct RowJob {
  // In place of a count of drafts: the matcher has failed, or has passed the allowance.
  static constexpr int64_t kFailed = -1;

  Matcher* matcher = nullptr;  // Without one, every row is a copy of `fixed`.
  std::span<const Word> fixed{};
  std::span<Word> rows{};
  size_t first_id = 0, drafts = 0, held = 0;  // In the batch's ids: the drafts, then held stops.
  int64_t allowance = INT64_MAX;              // The most work for all of its rows: see `Pace`.
  int64_t taken = 0;                          // The result: how many drafts are allowed.
};

// Call it with the GIL, which it releases. The caller keeps what the jobs point to alive.
void run_jobs(std::span<RowJob> jobs, std::span<const int64_t> ids, size_t words, size_t threads);

}  // namespace maskwright
