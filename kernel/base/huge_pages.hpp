// A vector for large tables that are read at random, such as the token trie. Once it takes a few
// megabytes it asks Linux for huge pages, because most reads would otherwise miss the TLB.
#pragma once

#include <new>
#include <vector>

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace maskwright {

template <class T>
struct HugePageAllocator {
  using value_type = T;
  static constexpr size_t kPage = 2 << 20;

  HugePageAllocator() = default;
  template <class Other>
  HugePageAllocator(const HugePageAllocator<Other>&) {}
  bool operator==(const HugePageAllocator&) const = default;

  T* allocate(size_t count) {
    const size_t bytes = count * sizeof(T);
    if (bytes < kPage) return static_cast<T*>(::operator new(bytes));
    void* start = ::operator new(bytes, std::align_val_t{kPage});
#ifdef __linux__
    madvise(start, bytes / kPage * kPage, MADV_HUGEPAGE);  // A hint: it may fail.
#endif
    return static_cast<T*>(start);
  }

  void deallocate(T* start, size_t count) {
    if (count * sizeof(T) < kPage) return ::operator delete(start);
    ::operator delete(start, std::align_val_t{kPage});
  }
};

template <class T>
using HugeVector = std::vector<T, HugePageAllocator<T>>;

}  // namespace maskwright
