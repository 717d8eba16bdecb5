#include "python/row_jobs.hpp"

#include <future>

#if defined(__SSE2__)
#include <emmintrin.h>
#endif

namespace maskwright {
namespace {

// Starting a thread costs about as much as filling half as many.
constexpr size_t kRowsPerThread = 96;
// A batch's rows past this size would only push each other out of the processor's caches.
constexpr size_t kStreamingBytes = 8 << 20;

bool allows(std::span<const Word> row, int64_t token) {
  return token >= 0 && std::cmp_less(token / 32, row.size()) &&
         has_bit(row, static_cast<Token>(token));
}

// Bars the `held` stop tokens, unless the row allows nothing but `stops`.
void hold_stops(std::span<Word> row, std::span<const int64_t> held, std::span<const Token> stops) {
  if (std::ranges::none_of(held, [&](int64_t id) { return allows(row, id); })) return;
  std::vector<Token> allowed;
  for (const Token stop : stops) {
    if (has_bit(row, stop)) allowed.push_back(stop), clear_bit(row, stop);
  }
  const bool goes_on = std::ranges::any_of(row, [](Word word) { return word != 0; });
  for (const Token stop : allowed) set_bit(row, stop);
  for (const int64_t id : held) {
    if (goes_on && allows(row, id)) clear_bit(row, static_cast<Token>(id));
  }
}

// Writes the job's rows into `rows`. Returns how many drafts are allowed.
int64_t run(const RowJob& job, std::span<const int64_t> ids, std::span<Word> rows, size_t words) {
  const auto drafts = ids.subspan(job.first_id, job.drafts);
  const auto held = ids.subspan(job.first_id + job.drafts, job.held);
  size_t taken = 0;
  if (job.matcher == nullptr) {
    while (taken < drafts.size() && allows(job.fixed, drafts[taken])) ++taken;
  } else {
    Pace pace{.allowance = job.allowance};
    job.matcher->pace = &pace;
    bool is_ready = true;
    try {
      taken = job.matcher->fill_drafts(drafts, rows, words);
    } catch (const std::exception&) {  // It must not fail the other rows.
      is_ready = false;
    }
    job.matcher->pace = nullptr;
    if (!is_ready || job.matcher->known_failure() != Matcher::kNoFailure) return RowJob::kFailed;
  }
  for (size_t i = 0; i <= taken; ++i) {
    const std::span<Word> row = rows.subspan(i * words, words);
    if (job.matcher == nullptr) std::ranges::copy(job.fixed, row.begin());
    hold_stops(row, held, job.matcher ? job.matcher->stops() : std::span<const Token>());
  }
  return static_cast<int64_t>(taken);
}

// Copies past the caches where the processor can, which saves it reading the old contents first.
void stream(std::span<const Word> from, Word* to) {
  size_t i = 0;
#if defined(__SSE2__)
  for (; i < from.size() && reinterpret_cast<uintptr_t>(to + i) % 16 != 0; ++i) to[i] = from[i];
  for (; i + 4 <= from.size(); i += 4) {
    const __m128i words = _mm_loadu_si128(reinterpret_cast<const __m128i*>(from.data() + i));
    _mm_stream_si128(reinterpret_cast<__m128i*>(to + i), words);
  }
#endif
  std::ranges::copy(from.subspan(i), to + i);
}

}  // namespace

void run_jobs(std::span<RowJob> jobs, std::span<const int64_t> ids, size_t words, size_t threads) {
  std::vector<Matcher*> matchers;
  size_t rows = 0;
  for (const RowJob& job : jobs) {
    if (job.matcher != nullptr) matchers.push_back(job.matcher);
    rows += job.drafts + 1;
  }
  const bool streams = rows * words * sizeof(Word) > kStreamingBytes;
  const Claim claim(std::move(matchers));
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    std::vector<Word> scratch;
    for (size_t i; (i = next++) < jobs.size();) {
      RowJob& job = jobs[i];
      if (streams && scratch.size() < job.rows.size()) scratch.resize(job.rows.size());
      job.taken = run(job, ids, streams ? scratch : job.rows, words);
      if (streams) stream(std::span(scratch).first((job.taken + 1) * words), job.rows.data());
    }
#if defined(__SSE2__)
    _mm_sfence();  // Streamed stores are not ordered with the others.
#endif
  };
  const WithoutGil release;
  std::vector<std::future<void>> helpers;  // Each waits for its thread when it is destroyed.
  for (size_t i = 1; !claim.has_repeats() && i < std::min(threads, rows / kRowsPerThread); ++i) {
    helpers.push_back(std::async(std::launch::async, work));
  }
  work();
  for (auto& helper : helpers) helper.get();
}

}  // namespace maskwright
