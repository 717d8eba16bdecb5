// A vocabulary, and the scans and bitmaps that have been made from it. Threads share it.
//
// Entries live in two generations. A hit moves an entry to the young one. When the young one has
// half of the capacity, the old one is dropped, so only what went unused for that long is evicted.
#pragma once

#include <memory>
#include <mutex>

#include "base/flat_map.hpp"
#include "tokens/vocabulary.hpp"

namespace maskwright {

inline size_t bytes_of(const Bitmap& bitmap) { return bitmap.size() * sizeof(Word); }

class VocabularyCache {
 public:
  VocabularyCache(Vocabulary vocabulary, size_t capacity)
      : vocabulary_(std::move(vocabulary)), capacity_(capacity) {}

  const Vocabulary& vocabulary() const { return vocabulary_; }

  // `make` runs unlocked, so two threads may both run it. A key has values of one type only.
  template <class T, class Make>
  std::shared_ptr<const T> get(const Digest& key, Make make) {
    std::shared_ptr<const T> value;
    {
      const std::lock_guard lock(mutex_);
      if (const auto* known = young_.find(key)) return std::static_pointer_cast<const T>(*known);
      if (const auto* known = old_.find(key)) value = std::static_pointer_cast<const T>(*known);
    }
    if (!value) value = std::make_shared<const T>(make());
    add(key, value, bytes_of(*value));
    return value;
  }

  // The cache's own copy of a bitmap, so that equal bitmaps are stored once.
  std::shared_ptr<const Bitmap> intern(Bitmap bitmap) {
    // Four digests side by side keep the multiplier busy.
    std::array<Digest, 4> lanes{};
    size_t at = 0;
    for (; at + 8 <= bitmap.size(); at += 8) {
      for (size_t i = 0; i < 4; ++i) {
        lanes[i] = lanes[i].with(bitmap[at + 2 * i], bitmap[at + 2 * i + 1]);
      }
    }
    Digest name = Digest{}.with("bitmap");
    for (const Digest& lane : lanes) name = name.with(lane);
    for (; at < bitmap.size(); ++at) name = name.with(bitmap[at]);
    return get<Bitmap>(name, [&] { return std::move(bitmap); });
  }

 private:
  using Value = std::shared_ptr<const void>;
  static constexpr size_t kBytesPerEntry = 256;  // Its slots, and the allocator's share.

  struct Generation {
    FlatMap<Digest, Id> places;
    std::vector<Value> values;
    size_t bytes = 0;

    const Value* find(const Digest& key) const {
      const Id* place = places.find(key);
      return place ? &values[*place] : nullptr;
    }
  };

  void add(const Digest& key, Value value, size_t bytes) {
    Generation dropped;  // Freed once the lock is let go.
    const std::lock_guard lock(mutex_);
    if ((bytes += kBytesPerEntry) > capacity_ / 2) return;
    if (young_.bytes + bytes > capacity_ / 2) {
      dropped = std::exchange(old_, std::exchange(young_, {}));
    }
    young_.values.push_back(std::move(value));
    young_.places.insert(key, static_cast<Id>(young_.values.size() - 1));
    young_.bytes += bytes;
  }

  const Vocabulary vocabulary_;
  const size_t capacity_;
  std::mutex mutex_;
  Generation young_, old_;
};

}  // namespace maskwright
