// `Matcher` and `fill_rows` for Python. One mask is too short to be worth giving up the GIL for.
#include "python/matchers.hpp"

#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <future>

#include "matcher/matcher.hpp"
#include "matcher/token_search.hpp"
#include "python/load.hpp"

namespace nb = nanobind;
using namespace nb::literals;

namespace maskwright {
namespace {

// Starting a thread costs about as much as filling half as many.
constexpr size_t kRowsPerThread = 96;

// A caller's bitmask, checked, for as long as this lives.
class Mask {
 public:
  explicit Mask(nb::handle object) {
    if (PyObject_CheckBuffer(object.ptr()) == 0 ? read_tensor(object) : read_buffer(object)) return;
    release();
    throw nb::type_error("the mask must be a writable, contiguous, two-dimensional int32 array");
  }
  Mask(const Mask&) = delete;
  ~Mask() { release(); }

  size_t words() const { return words_; }

  std::span<Word> rows(int64_t first, size_t count, const Vocabulary& vocabulary) const {
    if (words_ < vocabulary.words()) {
      throw std::invalid_argument("the mask's rows have " + std::to_string(words_) +
                                  " words, but the vocabulary needs " +
                                  std::to_string(vocabulary.words()));
    }
    if (first < 0 || static_cast<size_t>(first) + count > rows_) {
      const int64_t bad = first < 0 ? first : first + static_cast<int64_t>(count) - 1;
      throw std::out_of_range("row " + std::to_string(bad) + " is outside the mask's " +
                              std::to_string(rows_) + " rows");
    }
    return {data_ + static_cast<size_t>(first) * words_, count * words_};
  }

 private:
  bool read_buffer(nb::handle object) {
    if (PyObject_GetBuffer(object.ptr(), &view_,
                           PyBUF_C_CONTIGUOUS | PyBUF_WRITABLE | PyBUF_FORMAT)) {
      return PyErr_Clear(), false;
    }
    const std::string_view format = view_.format;
    const bool integers = format.size() == 1 && ByteSet("iIlL").has(format[0]);
    return integers && view_.ndim == 2 && view_.itemsize == sizeof(Word) &&
           take(view_.buf, view_.shape[0], view_.shape[1]);
  }

  bool read_tensor(nb::handle object) {
    return nb::try_cast(object, tensor_, false) && tensor_.is_valid() &&
           take(tensor_.data(), tensor_.shape(0), tensor_.shape(1));
  }

  bool take(void* data, size_t rows, size_t words) {
    data_ = static_cast<Word*>(data);
    rows_ = rows;
    words_ = words;
    return reinterpret_cast<uintptr_t>(data) % alignof(Word) == 0;
  }

  void release() {
    if (view_.obj != nullptr) PyBuffer_Release(&view_);
  }

  Py_buffer view_{};
  nb::ndarray<int32_t, nb::ndim<2>, nb::c_contig, nb::device::cpu> tensor_;
  Word* data_ = nullptr;
  size_t rows_ = 0, words_ = 0;
};

Matcher& idle(Matcher& matcher) {
  if (matcher.busy) throw std::runtime_error("the matcher is in use by another thread");
  return matcher;
}

// Keeps other threads off some matchers while the GIL is released.
class Claim {
 public:
  explicit Claim(std::vector<Matcher*> matchers) : matchers_(std::move(matchers)) {
    for (Matcher* matcher : matchers_) idle(*matcher);
    for (Matcher* matcher : matchers_) repeats_ |= std::exchange(matcher->busy, true);
  }
  Claim(const Claim&) = delete;
  ~Claim() {
    for (Matcher* matcher : matchers_) matcher->busy = false;
  }

  bool has_repeats() const { return repeats_; }

 private:
  std::vector<Matcher*> matchers_;
  bool repeats_ = false;
};

// An integer of any size or kind. One that is no token's id comes out as -1.
int64_t token_id(nb::handle token) {
  int overflow = 0;
  const int64_t id = PyLong_AsLongLongAndOverflow(token.ptr(), &overflow);
  if (id == -1 && PyErr_Occurred()) throw nb::python_error();
  return id;
}

std::vector<int64_t> token_ids(nb::handle tokens) {
  std::vector<int64_t> ids;
  for (const nb::handle token : tokens) ids.push_back(token_id(token));
  return ids;
}

std::vector<size_t> fill_rows(nb::handle given, nb::handle mask_object, size_t threads) {
  struct Job {
    nb::object owner;
    std::vector<int64_t> drafts;
    std::span<Word> rows;
  };
  const Mask mask(mask_object);
  std::vector<Job> jobs;
  std::vector<Matcher*> matchers;
  size_t rows = 0;
  for (const nb::handle job : given) {
    std::tuple<nb::object, int64_t, nb::object> fields;
    Matcher* matcher = nullptr;
    if (!nb::try_cast(job, fields) || !nb::try_cast(std::get<0>(fields), matcher) || !matcher) {
      throw nb::type_error("a job must be a native matcher, a row and a list of drafts");
    }
    std::vector<int64_t> drafts = token_ids(std::get<2>(fields));
    const auto span = mask.rows(std::get<1>(fields), drafts.size() + 1, matcher->vocabulary());
    rows += drafts.size() + 1;
    matchers.push_back(matcher);
    jobs.push_back({std::get<0>(fields), std::move(drafts), span});
  }

  const Claim claim(matchers);
  std::vector<size_t> taken(jobs.size());
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    for (size_t i; (i = next++) < jobs.size();) {
      taken[i] = matchers[i]->fill_drafts(jobs[i].drafts, jobs[i].rows, mask.words());
    }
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

nb::bytes to_bytes(std::string_view text) { return nb::bytes(text.data(), text.size()); }

nb::object completion(Matcher& matcher) {
  const Claim claim({&matcher});
  const auto pieces = [&] {
    const nb::gil_scoped_release release;
    return matcher.completion();
  }();
  if (!pieces) return nb::none();
  nb::list list;
  for (const Piece& piece : *pieces) {
    const Token* token = std::get_if<Token>(&piece);
    token ? list.append(*token) : list.append(to_bytes(std::get<std::string>(piece)));
  }
  return list;
}

}  // namespace

void bind_matchers(nb::module_& module) {
  nb::enum_<Matcher::Failure>(module, "Failure")
      .value("NONE", Matcher::kNoFailure)
      .value("OUT_OF_WORK", Matcher::kOutOfWork)
      .value("BARRED_BY_STOP", Matcher::kBarredByStop)
      .value("NO_TOKEN", Matcher::kNoToken);

  nb::class_<Matcher>(module, "Matcher")
      .def("__init__",
           [](Matcher* self, const Shared<Constraint>& constraint, std::vector<Token> stops) {
             new (self) Matcher(constraint.value, std::move(stops));
           })
      .def("__init__", [](Matcher* self, Matcher& other) { new (self) Matcher(idle(other)); })
      .def(
          "fill_bitmask",
          [](Matcher& self, nb::handle object, int64_t row) {
            const Mask mask(object);
            idle(self).fill(mask.rows(row, 1, self.vocabulary()));
          },
          "mask"_a, "row"_a = 0)
      .def(
          "accept",
          [](Matcher& self, nb::handle token) {
            const int64_t id = token_id(token);
            return idle(self).accept(id);
          },
          "token"_a)
      .def(
          "validate",
          [](Matcher& self, nb::handle tokens) {
            const std::vector<int64_t> ids = token_ids(tokens);
            return idle(self).validate(ids);
          },
          "tokens"_a)
      .def(
          "rollback",
          [](Matcher& self, int64_t n) {
            if (n < 0 || static_cast<size_t>(n) > idle(self).size()) {
              throw std::invalid_argument("cannot roll back " + std::to_string(n) + " of " +
                                          std::to_string(idle(self).size()) + " accepted tokens");
            }
            self.rollback(static_cast<size_t>(n));
          },
          "n"_a)
      .def_prop_ro("is_accepting", [](Matcher& self) { return idle(self).is_accepting(); })
      .def_prop_ro("is_finished", [](Matcher& self) { return idle(self).is_finished(); })
      .def("_failure", [](Matcher& self) { return idle(self).failure(); })
      .def("_barring_token", [](Matcher& self) { return idle(self).barring_token(); })
      .def("_forced_bytes", [](Matcher& self) { return to_bytes(idle(self).forced_bytes()); })
      .def("_forced_token", [](Matcher& self) { return idle(self).forced_token(); })
      .def("_can_overrun",
           [](Matcher& self, nb::bytes forced, size_t start) {
             return idle(self).can_overrun(bytes_view(forced), start);
           })
      .def("_completion", &completion)
      .def("_completion_in_tokens",
           [](Matcher& self) {
             const Claim claim({&self});
             const nb::gil_scoped_release release;
             return self.completion_in_tokens();
           })
      .def("_spell", [](Matcher& self, nb::bytes text) {
        return spell(bytes_view(text), self.vocabulary(), self.stops());
      });

  module.def("fill_rows", &fill_rows, "jobs"_a, "mask"_a, "threads"_a = 1);
}

}  // namespace maskwright
