#include "python/batches.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include "python/row_jobs.hpp"

namespace maskwright {
namespace {

using Row = nb::ndarray<const int32_t, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

size_t append_ids(nb::handle tokens, std::vector<int64_t>& ids) {
  const size_t before = ids.size();
  if (PyList_CheckExact(tokens.ptr())) {  // The usual case, without an iterator.
    for (const nb::handle token : nb::borrow<nb::list>(tokens)) ids.push_back(token_id(token));
  } else {
    for (const nb::handle token : tokens) ids.push_back(token_id(token));
  }
  return ids.size() - before;
}

// A new list of Python's own integers, as `list(map(int, tokens))` gives.
nb::list integers(nb::handle tokens) {
  auto result = nb::steal<nb::list>(PySequence_List(tokens.ptr()));
  if (!result.is_valid()) throw nb::python_error();
  for (size_t i = 0; i < result.size(); ++i) {
    if (!PyLong_CheckExact(PyList_GET_ITEM(result.ptr(), i))) result[i] = nb::int_(result[i]);
  }
  return result;
}

// The kernel's side of `decoding.SequenceState`: its drafts, and what may be done without Python.
//
// A stretch is a run of steps in which no rule of decoding can apply, so that a token only has to
// pass the matcher. Python describes it with `start`, and takes over at each token that ends it.
class Stretch {
 public:
  // `tokens` is the output so far, and `texts` has the bytes of each token of the vocabulary.
  Stretch(nb::list tokens, nb::tuple texts)
      : tokens_(std::move(tokens)), texts_(std::move(texts)) {}

  // See `decoding.position.Stretch`. `matched` gets the tokens that the matcher accepts. A token
  // that holds one of `notable_bytes` is left to Python when it is committed, but not as a draft.
  // So is one after which the output may not close within `budget` tokens. `closing` is a run
  // that closed it before, with a stop token, or empty if there is no budget. If it `narrows`, a
  // row that could hold such a token is left to Python too.
  void start(nb::handle source, std::optional<nb::list> matched, size_t fill_until,
             size_t commit_until, nb::frozenset notable, nb::bytes notable_bytes,
             std::vector<int64_t> held_stops, std::vector<int64_t> closing, size_t budget,
             bool narrows, bool is_free) {
    fill_until_ = commit_until_ = 0;
    source_ = nb::borrow(source);
    if (!nb::try_cast(source, matcher_, false)) matcher_ = nullptr;
    is_free_ = is_free;
    if (source.is_none()) return;
    if (matcher_ == nullptr) row_ = nb::cast<Row>(source, false);
    matched_ = std::move(matched);
    notable_ = std::move(notable);
    notable_bytes_ = ByteSet(std::string_view(notable_bytes.c_str(), notable_bytes.size()));
    watches_bytes_ = notable_bytes.size() > 0;
    held_stops_ = std::move(held_stops);
    closing_ = std::move(closing);
    budget_ = budget, narrows_ = narrows;
    fill_until_ = fill_until, commit_until_ = commit_until;
  }

  void propose(nb::handle drafts) { drafts_ = integers(drafts); }

  // Takes all the tokens and returns them, or takes none and returns None.
  nb::object commit(nb::handle given) {
    drafts_.reset();
    if (!PyList_CheckExact(given.ptr()) && !PyTuple_CheckExact(given.ptr())) return nb::none();
    const std::span items(PySequence_Fast_ITEMS(given.ptr()), Py_SIZE(given.ptr()));
    const auto is_plain = [&](PyObject* token) {
      return PyLong_CheckExact(token) && !is_notable(token) && is_plain_text(token_id(token));
    };
    const bool fits = tokens_.size() + items.size() <= commit_until_;
    if (!fits || !std::ranges::all_of(items, is_plain)) return nb::none();
    for (size_t i = 0; matcher_ != nullptr && i < items.size(); ++i) {
      if (!idle(*matcher_).accept(token_id(items[i]))) return matcher_->rollback(i), nb::none();
      if (!can_close(tokens_.size() + i + 1)) return matcher_->rollback(i + 1), nb::none();
    }
    const nb::list taken = integers(given);
    for (const nb::handle token : taken) {
      tokens_.append(token);
      if (matched_) matched_->append(token);
    }
    return taken;
  }

  size_t rows() const { return 1 + (drafts_.is_valid() ? nb::len(drafts_) : 0); }
  bool is_free() const { return is_free_; }

  nb::list take_drafts() {
    return drafts_.is_valid() ? nb::steal<nb::list>(drafts_.release()) : nb::list();
  }

  // The job that fills its rows from `row` on, unless the drafts could leave the stretch.
  std::optional<RowJob> job(const nb::list& drafts, const Mask& mask, size_t row,
                            std::vector<int64_t>& ids) const {
    if (tokens_.size() + drafts.size() >= fill_until_) return std::nullopt;
    for (const nb::handle token : drafts) {
      if (is_notable(token)) return std::nullopt;
    }
    if (const size_t ahead = drafts.size() + 1; narrows_ && matcher_ != nullptr) {
      const size_t room = budget_ - std::min(budget_, tokens_.size() + ahead);
      if (idle(*matcher_).closing_bound(room, static_cast<uint32_t>(ahead)) > room)
        return std::nullopt;
    }
    RowJob job{.matcher = matcher_, .first_id = ids.size(), .held = held_stops_.size()};
    job.drafts = append_ids(drafts, ids);
    ids.insert(ids.end(), held_stops_.begin(), held_stops_.end());
    const auto first = static_cast<int64_t>(row);
    if (matcher_ != nullptr) {
      job.rows = mask.rows(first, job.drafts + 1, matcher_->vocabulary());
    } else {
      require(row_.size() == mask.words(), "a stretch's row must be as wide as the mask");
      job.fixed = {reinterpret_cast<const Word*>(row_.data()), row_.size()};
      job.rows = mask.rows(first, job.drafts + 1);
    }
    return job;
  }

  nb::object source() const { return source_; }

 private:
  bool can_close(size_t written) const {
    if (closing_.empty()) return true;
    const size_t room = budget_ - std::min(budget_, written);
    return matcher_->closing_bound(room) <= room ||
           (closing_.size() - 1 <= room && matcher_->validate(closing_) == closing_.size());
  }

  bool is_notable(nb::handle token) const {
    return PySet_Contains(notable_.ptr(), token.ptr()) != 0;
  }

  bool is_plain_text(int64_t token) const {
    if (token < 0 || std::cmp_greater_equal(token, texts_.size())) return false;
    if (!watches_bytes_) return true;
    const auto text = nb::cast<nb::bytes>(texts_[token]);
    return std::ranges::none_of(std::span(text.c_str(), text.size()),
                                [&](uint8_t byte) { return notable_bytes_.has(byte); });
  }

  nb::list tokens_;
  std::optional<nb::list> matched_;
  nb::tuple texts_;
  nb::object source_, drafts_, notable_;
  Matcher* matcher_ = nullptr;
  size_t fill_until_ = 0, commit_until_ = 0, budget_ = 0;
  bool is_free_ = false, narrows_ = false, watches_bytes_ = false;
  std::vector<int64_t> held_stops_, closing_;
  Row row_;
  ByteSet notable_bytes_;
};

// Gives each sequence a row for each draft and one more, and fills those that are within a stretch.
// The rows follow one another, unless `first_rows` says where each sequence's start.
//
// Returns None if the mask is too small. Otherwise: the offsets, with the row count last; the
// drafts, which are cut if they are not allowed; the indices of the sequences that are left to
// Python; whether any are free; and whether any drafts were cut. A sequence whose rows take more
// than `allowance` steps of work is left to Python too, with its matcher as it was.
nb::object fill_stretches(const nb::list& objects, nb::handle mask_object, size_t threads,
                          std::optional<int64_t> allowance, const std::vector<size_t>& first_rows) {
  require(allowance.value_or(0) >= 0, "the allowance is negative");
  const Mask mask(mask_object);
  require(first_rows.empty() || first_rows.size() == objects.size(), "one first row for each");
  std::vector<Stretch*> stretches;
  size_t row = 0;
  for (const nb::handle object : objects) {
    stretches.push_back(&nb::cast<Stretch&>(object));
    row += stretches.back()->rows();
  }
  if (row > nb::len(mask_object)) return nb::none();

  nb::list offsets, drafts, others;
  bool some_are_free = false;
  std::vector<RowJob> jobs;
  std::vector<std::pair<size_t, nb::object>> owners;  // Each job's index, and what it points to.
  std::vector<int64_t> ids;
  row = 0;
  for (size_t i = 0; i < stretches.size(); ++i) {
    const nb::list own = stretches[i]->take_drafts();
    if (!first_rows.empty()) row = first_rows[i];
    if (const std::optional<RowJob> job = stretches[i]->job(own, mask, row, ids)) {
      jobs.push_back(*job);
      jobs.back().allowance = allowance.value_or(INT64_MAX);
      owners.emplace_back(i, stretches[i]->source());
    } else {
      others.append(i);
    }
    some_are_free |= stretches[i]->is_free();
    offsets.append(row);
    drafts.append(own);
    row += own.size() + 1;
  }
  offsets.append(row);

  run_jobs(jobs, ids, mask.words(), threads);
  bool is_cut = false;
  for (size_t i = 0; i < jobs.size(); ++i) {
    if (jobs[i].taken == RowJob::kFailed) {
      others.append(owners[i].first);
    } else if (std::cmp_less(jobs[i].taken, jobs[i].drafts)) {
      const nb::object own = drafts[owners[i].first];
      if (PyList_SetSlice(own.ptr(), jobs[i].taken, PY_SSIZE_T_MAX, nullptr))
        nb::raise_python_error();
      is_cut = true;
    }
  }
  return nb::make_tuple(offsets, drafts, others, some_are_free, is_cut);
}

}  // namespace

void bind_batches(nb::module_& module) {
  using namespace nb::literals;
  nb::class_<Stretch>(module, "Stretch")
      .def(nb::init<nb::list, nb::tuple>())
      .def("start", &Stretch::start, "source"_a.none(), "matched"_a.none(), "fill_until"_a,
           "commit_until"_a, "notable"_a, "notable_bytes"_a, "held_stops"_a, "closing"_a,
           "budget"_a, "narrows"_a, "is_free"_a)
      .def("propose", &Stretch::propose)
      .def("commit", &Stretch::commit)
      .def_prop_ro("is_free", &Stretch::is_free);
  module.def("fill_stretches", &fill_stretches, "stretches"_a, "mask"_a, "threads"_a,
             "allowance"_a = nb::none(), "first_rows"_a = std::vector<size_t>());
}

}  // namespace maskwright
