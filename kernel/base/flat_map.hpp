// An open-addressing hash map for small keys, from which nothing is ever erased.
#pragma once

#include <array>
#include <vector>

#include "base/digest.hpp"

namespace maskwright {

template <size_t N>
using Key = std::array<uint32_t, N>;

inline Key<2> address_of(const void* pointer) {
  const uint64_t bits = reinterpret_cast<uintptr_t>(pointer);
  return {static_cast<uint32_t>(bits >> 32), static_cast<uint32_t>(bits)};
}

inline uint64_t hash_of(const Digest& digest) { return digest.a ^ digest.b >> 7; }

template <size_t N>
uint64_t hash_of(const Key<N>& key) {
  uint64_t hash = kSecrets[0];
  for (size_t i = 0; i < N; i += 2) {
    hash = fold(hash ^ (uint64_t{key[i]} << 32 | (i + 1 < N ? key[i + 1] : 0)), 0x9E3779B97F4A7C15);
  }
  return hash;
}

template <class K, class V>
class FlatMap {
 public:
  // Valid until the next insertion.
  const V* find(const K& key) const {
    if (slots_.empty()) return nullptr;
    const Slot& slot = slots_[probe(key)];
    return slot.round == round_ ? &slot.value : nullptr;
  }

  // False, and no change, if the key is there already.
  bool insert(const K& key, const V& value) {
    if (8 * size_ >= 5 * slots_.size()) grow();
    Slot& slot = slots_[probe(key)];
    if (slot.round == round_) return false;
    slot = {key, round_, value};
    ++size_;
    return true;
  }

  // The key's value, from `make()` if it is new. `make` may use the map, and may throw.
  template <class Make>
  V get(const K& key, Make make) {
    if (const V* found = find(key)) return *found;
    const V value = make();
    insert(key, value);
    return value;
  }

  void clear() {
    size_ = 0;
    if (++round_ == 0) *this = {};
  }

  size_t size() const { return size_; }
  size_t bytes() const { return slots_.size() * sizeof(Slot); }

 private:
  struct Slot {
    K key{};
    uint32_t round = 0;  // The slot is in use if this is the map's.
    V value{};
  };

  size_t probe(const K& key) const {
    const size_t last = slots_.size() - 1;
    size_t at = hash_of(key) & last;
    while (slots_[at].round == round_ && !same(slots_[at].key, key)) at = (at + 1) & last;
    return at;
  }

  // std::array's own comparison becomes a call to memcmp.
  static bool same(const K& a, const K& b) {
    if constexpr (std::is_same_v<K, Digest>) {
      return a == b;
    } else {
      uint32_t difference = 0;
      for (size_t i = 0; i < a.size(); ++i) difference |= a[i] ^ b[i];
      return difference == 0;
    }
  }

  void grow() {
    // A tiny map grows fast, to rehash seldom. For any other, touching new pages costs more.
    const size_t size = slots_.size();
    std::vector<Slot> old(size == 0 ? 32 : size < 128 ? 4 * size : 2 * size);
    old.swap(slots_);
    for (const Slot& slot : old) {
      if (slot.round == round_) slots_[probe(slot.key)] = slot;
    }
  }

  std::vector<Slot> slots_;
  size_t size_ = 0;
  uint32_t round_ = 1;
};

}  // namespace maskwright
