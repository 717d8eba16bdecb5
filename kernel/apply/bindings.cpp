// `apply_bitmask` for Python: checks every buffer and row, then masks the batch without the GIL.
#include "apply/bindings.hpp"

#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include <future>
#include <numeric>
#include <optional>
#include <stdexcept>
#include <string>

#include "apply/row.hpp"
#include "python/without_gil.hpp"

namespace nb = nanobind;

namespace maskwright::apply {
namespace {

using Logits = nb::ndarray<nb::ndim<2>, nb::device::cpu>;
using Mask = nb::ndarray<const int32_t, nb::ndim<2>, nb::c_contig, nb::device::cpu>;
using Rows = std::vector<size_t>;

// Starting a thread costs about as much as masking a tenth of this.
constexpr size_t kBytesPerThread = 2 << 20;

// The distinct rows to mask, so that no two threads share one.
Rows checked_rows(std::optional<Rows> given, const Logits& logits, const Mask& mask) {
  Rows rows = given ? std::move(*given) : Rows(std::max(logits.shape(0), mask.shape(0)));
  if (!given) std::iota(rows.begin(), rows.end(), size_t{0});
  std::sort(rows.begin(), rows.end());
  rows.erase(std::unique(rows.begin(), rows.end()), rows.end());
  if (!rows.empty() && rows.back() >= std::min(logits.shape(0), mask.shape(0))) {
    throw std::out_of_range("row " + std::to_string(rows.back()) + " is not in both arrays");
  }
  return rows;
}

void check_layout(const Logits& logits, const Mask& mask) {
  if (reinterpret_cast<uintptr_t>(logits.data()) % logits.itemsize() != 0 ||
      reinterpret_cast<uintptr_t>(mask.data()) % mask.itemsize() != 0) {
    throw std::invalid_argument("the logits and the mask must be aligned to their elements");
  }
  for (size_t axis = 0; axis < 2; ++axis) {
    if (logits.stride(axis) == 0 && logits.shape(axis) > 1) {
      throw std::invalid_argument("broadcast logits share their memory: mask a copy of them");
    }
  }
}

template <class Lane>
void mask_batch(const Logits& logits, const Mask& mask, const Rows& rows, size_t threads,
                InstructionSet set, Lane blocked) {
  check_layout(logits, mask);
  const size_t width = logits.shape(1), words = mask.shape(1);
  const size_t worthwhile =
      std::min(rows.size(), rows.size() * width * sizeof(Lane) / kBytesPerThread);
  const size_t shares = std::max<size_t>(1, std::min(threads, worthwhile));
  const auto mask_share = [&](size_t share) {
    for (size_t i = rows.size() * share / shares; i < rows.size() * (share + 1) / shares; ++i) {
      const auto* bits = reinterpret_cast<const uint32_t*>(mask.data()) + rows[i] * words;
      auto* row =
          static_cast<Lane*>(logits.data()) + static_cast<int64_t>(rows[i]) * logits.stride(0);
      mask_row(set, {bits, words}, row, width, logits.stride(1), blocked);
    }
  };
  WithoutGil release;
  std::vector<std::future<void>> others;  // Each waits for its thread when it is destroyed.
  for (size_t share = 1; share < shares; ++share) {
    others.push_back(std::async(std::launch::async, mask_share, share));
  }
  mask_share(0);
}

void apply_bitmask(const Logits& logits, const Mask& mask, std::optional<Rows> given,
                   size_t threads, std::optional<InstructionSet> chosen) {
  const auto& sets = instruction_sets();
  const InstructionSet set = chosen.value_or(sets.back());
  if (std::find(sets.begin(), sets.end(), set) == sets.end()) {
    throw std::invalid_argument("this CPU does not have that instruction set");
  }
  const Rows rows = checked_rows(std::move(given), logits, mask);
  if (logits.size() == 0) return;

  using Code = nb::dlpack::dtype_code;
  const auto is = [&](Code code, uint8_t bits) {
    return logits.dtype() == nb::dlpack::dtype{static_cast<uint8_t>(code), bits, 1};
  };
  const auto block_with = [&](auto minus_infinity) {
    mask_batch(logits, mask, rows, threads, set, minus_infinity);
  };
  if (is(Code::Float, 32)) return block_with(uint32_t{0xFF800000});
  if (is(Code::Bfloat, 16)) return block_with(uint16_t{0xFF80});
  if (is(Code::Float, 16)) return block_with(uint16_t{0xFC00});
  if (is(Code::Float, 64)) return block_with(uint64_t{0xFFF0000000000000});
  throw nb::type_error("the logits must be float32, float16, bfloat16 or float64");
}

}  // namespace
}  // namespace maskwright::apply

void maskwright::bind_apply(nb::module_& module) {
  using apply::InstructionSet;
  using namespace nb::literals;
  nb::enum_<InstructionSet>(module, "InstructionSet")
      .value("PORTABLE", InstructionSet::kPortable)
      .value("AVX2", InstructionSet::kAvx2)
      .value("AVX512", InstructionSet::kAvx512);
  module.def("instruction_sets", [] { return apply::instruction_sets(); });
  // Converting the logits would mask a copy of them.
  module.def("apply_bitmask", &apply::apply_bitmask, "logits"_a.noconvert(), "mask"_a.noconvert(),
             "rows"_a.none(), "threads"_a, "instruction_set"_a = nb::none());
}
