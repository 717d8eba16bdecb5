// Keeps entries of the vocabulary's cache alive for a constraint's cache, which points into them.
#pragma once

#include "masks/vocabulary_cache.hpp"

namespace maskwright {

class Pins {
 public:
  // The result, which may be null, lives as long as this object.
  template <class T>
  const T* pin(const std::shared_ptr<const T>& value) {
    if (count(value.get())) values_.push_back(value);
    return value.get();
  }

  // Adds to `bytes()` a value that a pinned one keeps alive. False if it is null or was seen
  // before.
  template <class T>
  bool count(const T* value) {
    // Room is made first, so that a value is never recorded and then fails to be pinned.
    if (values_.size() == values_.capacity()) values_.reserve(2 * values_.size() + 32);
    if (value == nullptr || !addresses_.insert(address_of(value), true)) return false;
    value_bytes_ += bytes_of(*value);
    return true;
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
