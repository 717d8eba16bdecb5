#include "python/batches.hpp"

#include <nanobind/stl/vector.h>

#include <deque>
#include <future>

#include "python/arguments.hpp"

namespace maskwright {
namespace {

// Starting a thread costs about as much as filling half as many.
constexpr size_t kRowsPerThread = 96;
// In place of a count of drafts: the matcher has failed, or has run out of memory.
constexpr int64_t kFailed = -1;

// One sequence's rows: one now, and one after each draft.
struct RowJob {
  nb::object source;           // Keeps the next two alive.
  Matcher* matcher = nullptr;  // Without one, every row is a copy of `fixed`.
  std::span<const Word> fixed{};
  std::span<Word> rows{};
  size_t first_id = 0, drafts = 0, held = 0;  // In the batch's ids: the drafts, then held stops.
};

// A row from Python that the batch copies, for as long as this lives.
class FixedRow {
 public:
  explicit FixedRow(nb::handle object) : object_(object) {
    if (PyObject_GetBuffer(object.ptr(), &view_, PyBUF_C_CONTIGUOUS) != 0) {
      PyErr_Clear();
      throw nb::type_error("a job's source must be a native matcher, or a row");
    }
  }
  FixedRow(const FixedRow&) = delete;
  ~FixedRow() { PyBuffer_Release(&view_); }

  bool is(nb::handle object) const { return object.is(object_); }
  std::span<const Word> words(size_t count) const {
    require(std::cmp_equal(view_.len, count * sizeof(Word)) &&
                reinterpret_cast<uintptr_t>(view_.buf) % alignof(Word) == 0,
            "a job's row must be aligned, and as wide as the mask");
    return {static_cast<const Word*>(view_.buf), count};
  }

 private:
  nb::handle object_;
  Py_buffer view_{};
};

size_t append_ids(nb::handle tokens, std::vector<int64_t>& ids) {
  const size_t before = ids.size();
  if (PyList_CheckExact(tokens.ptr())) {  // The usual case, without an iterator.
    for (const nb::handle token : nb::borrow<nb::list>(tokens)) ids.push_back(token_id(token));
  } else if (!PyTuple_CheckExact(tokens.ptr()) || PyTuple_GET_SIZE(tokens.ptr()) > 0) {
    for (const nb::handle token : tokens) ids.push_back(token_id(token));
  }
  return ids.size() - before;
}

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

// Returns how many drafts are allowed.
int64_t run(const RowJob& job, std::span<const int64_t> ids, size_t words) {
  const auto drafts = ids.subspan(job.first_id, job.drafts);
  const auto held = ids.subspan(job.first_id + job.drafts, job.held);
  size_t taken = 0;
  if (job.matcher == nullptr) {
    while (taken < drafts.size() && allows(job.fixed, drafts[taken])) ++taken;
  } else {
    try {
      taken = job.matcher->fill_drafts(drafts, job.rows, words);
    } catch (const std::exception&) {  // It must not fail the other rows.
      return kFailed;
    }
    if (job.matcher->known_failure() != Matcher::kNoFailure) return kFailed;
  }
  for (size_t i = 0; i <= taken; ++i) {
    const std::span<Word> row = job.rows.subspan(i * words, words);
    if (job.matcher == nullptr) std::ranges::copy(job.fixed, row.begin());
    hold_stops(row, held, job.matcher ? job.matcher->stops() : std::span<const Token>());
  }
  return static_cast<int64_t>(taken);
}

std::vector<int64_t> fill_rows(nb::handle given, nb::handle mask_object, size_t threads) {
  const Mask mask(mask_object);
  std::vector<RowJob> jobs;
  std::vector<Matcher*> matchers;
  std::deque<FixedRow> fixed_rows;
  std::vector<int64_t> ids;
  size_t rows = 0;
  for (const nb::handle fields : given) {
    const size_t size = nb::isinstance<nb::tuple>(fields) ? PyTuple_GET_SIZE(fields.ptr()) : 0;
    const auto field = [&](size_t i) { return nb::handle(PyTuple_GET_ITEM(fields.ptr(), i)); };
    int64_t first_row = 0;
    if (size < 3 || size > 4 || !nb::try_cast(field(1), first_row)) {
      throw nb::type_error("a job must be a native matcher, a row and a list of drafts");
    }
    RowJob job{.source = nb::borrow(field(0)), .first_id = ids.size()};
    job.drafts = append_ids(field(2), ids);
    job.held = size == 4 ? append_ids(field(3), ids) : 0;
    if (nb::try_cast(job.source, job.matcher, false) && job.matcher != nullptr) {
      job.rows = mask.rows(first_row, job.drafts + 1, job.matcher->vocabulary());
      matchers.push_back(job.matcher);
    } else {
      if (fixed_rows.empty() || !fixed_rows.back().is(job.source)) {
        fixed_rows.emplace_back(job.source);
      }
      job.fixed = fixed_rows.back().words(mask.words());
      job.rows = mask.rows(first_row, job.drafts + 1);
    }
    rows += job.drafts + 1;
    jobs.push_back(std::move(job));
  }

  const Claim claim(std::move(matchers));
  std::vector<int64_t> taken(jobs.size());
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    for (size_t i; (i = next++) < jobs.size();) taken[i] = run(jobs[i], ids, mask.words());
  };
  const nb::gil_scoped_release release;
  std::vector<std::future<void>> helpers;  // Each waits for its thread when it is destroyed.
  for (size_t i = 1; !claim.has_repeats() && i < std::min(threads, rows / kRowsPerThread); ++i) {
    helpers.push_back(std::async(std::launch::async, work));
  }
  work();
  for (auto& helper : helpers) helper.get();
  return taken;
}

}  // namespace

void bind_batches(nb::module_& module) {
  module.def("fill_rows", &fill_rows, nb::arg("jobs"), nb::arg("mask"), nb::arg("threads") = 1);
}

}  // namespace maskwright
