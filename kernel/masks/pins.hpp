// Keeps entries of the vocabulary's cache alive for a constraint's cache, which points into them.
#pragma once

#include "masks/vocabulary_cache.hpp"

namespace maskwright {

inline Key<2> address_of(const void* pointer) {
  const uint64_t bits = reinterpret_cast<uintptr_t>(pointer);
  return {static_cast<uint32_t>(bits >> 32), static_cast<uint32_t>(bits)};
}

class Pins {
 public:
  // The result, which may be null, lives as long as this object.
  template <class T>
  const T* pin(const std::shared_ptr<const T>& value) {
    if (value == nullptr || addresses_.find(address_of(value.get()))) return value.get();
    values_.push_back(value);
    addresses_.insert(address_of(value.get()), true);
    value_bytes_ += bytes_of(*value);
    return value.get();
  }

  size_t bytes() const {
    return addresses_.bytes() + values_.capacity() * sizeof(values_[0]) + value_bytes_;
  }

 private:
  FlatMap<Key<2>, bool> addresses_;
  std::vector<std::shared_ptr<const void>> values_;
  size_t value_bytes_ = 0;
};

}  // namespace maskwright
