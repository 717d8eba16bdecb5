// The checked forms of what Python passes to a matcher: bitmasks, token ids and matchers.
#pragma once

#include <nanobind/ndarray.h>

#include "matcher/matcher.hpp"
#include "python/without_gil.hpp"

namespace maskwright {

namespace nb = nanobind;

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
    return rows(first, count);
  }

  std::span<Word> rows(int64_t first, size_t count) const {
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

inline Matcher& idle(Matcher& matcher) {
  if (matcher.busy) throw std::runtime_error("the matcher is in use by another thread");
  return matcher;
}

// For one call on a matcher: gives up the GIL if a step turns out to be long. A usual one is far
// too short for that to pay.
class Unhurried {
 public:
  explicit Unhurried(Matcher& matcher) : matcher_(idle(matcher)) { matcher.pace = &pace_; }
  Unhurried(const Unhurried&) = delete;
  ~Unhurried() {
    release_.reset();
    matcher_.busy = false;
    matcher_.pace = nullptr;
  }

  Matcher* operator->() const { return &matcher_; }

 private:
  void let_go() {
    if (release_) return;
    matcher_.busy = true;
    release_.emplace();
  }

  Matcher& matcher_;
  std::optional<WithoutGil> release_;
  Pace pace_{.on_pause = [this] { let_go(); }};
};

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
inline int64_t token_id(nb::handle token) {
  int overflow = 0;
  const int64_t id = PyLong_AsLongLongAndOverflow(token.ptr(), &overflow);
  if (id == -1 && PyErr_Occurred()) throw nb::python_error();
  return id;
}

inline std::vector<int64_t> token_ids(nb::handle tokens) {
  std::vector<int64_t> ids;
  for (const nb::handle token : tokens) ids.push_back(token_id(token));
  return ids;
}

}  // namespace maskwright
