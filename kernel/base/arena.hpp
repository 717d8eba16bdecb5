// Storage for plain values that never move and are all freed together.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <ranges>
#include <span>
#include <type_traits>
#include <vector>

namespace maskwright {

class Arena {
 public:
  Arena() = default;
  // It uses this memory first.
  explicit Arena(std::span<std::byte> lent) : free_(lent) {}

  template <class T>
  std::span<T> filled(size_t count, const T& value) {
    T* start = reserve<T>(count);
    std::uninitialized_fill_n(start, count, value);
    return {start, count};
  }

  template <class Range, class T = std::ranges::range_value_t<Range>>
  std::span<T> copy(const Range& values) {
    T* start = reserve<T>(values.size());
    std::uninitialized_copy(values.begin(), values.end(), start);
    return {start, values.size()};
  }

  template <class T>
  T* keep(const T& value) {
    return filled(1, value).data();
  }

  size_t bytes() const { return bytes_; }

 private:
  template <class T>
  T* reserve(size_t count) {
    static_assert(std::is_trivially_destructible_v<T>);
    constexpr size_t kPadding = alignof(T) > 8 ? alignof(T) - 8 : 0;
    const size_t size = (count * sizeof(T) + kPadding + 7) & ~size_t{7};
    if (size > free_.size()) {
      const size_t block = std::max(size, std::clamp<size_t>(bytes_, 4 << 10, 64 << 10));
      blocks_.push_back(std::unique_ptr<std::byte[]>(new std::byte[block]));
      free_ = {blocks_.back().get(), block};
      bytes_ += block;
    }
    const size_t skipped = -reinterpret_cast<uintptr_t>(free_.data()) & kPadding;
    T* start = reinterpret_cast<T*>(free_.data() + skipped);
    free_ = free_.subspan(size);
    return start;
  }

  std::vector<std::unique_ptr<std::byte[]>> blocks_;
  std::span<std::byte> free_;
  size_t bytes_ = 0;
};

}  // namespace maskwright
