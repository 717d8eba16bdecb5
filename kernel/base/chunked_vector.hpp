// A vector that grows in chunks. Its items never move, so growing never stalls on a large copy.
#pragma once

#include <array>
#include <memory>
#include <vector>

namespace maskwright {

template <class T>
class ChunkedVector {
 public:
  T& operator[](size_t at) { return (*chunks_[at / kChunkSize])[at % kChunkSize]; }
  const T& operator[](size_t at) const { return (*chunks_[at / kChunkSize])[at % kChunkSize]; }

  void push_back(const T& item) {
    if (size_ == chunks_.size() * kChunkSize) chunks_.push_back(std::make_unique<Chunk>());
    (*this)[size_++] = item;
  }

  size_t size() const { return size_; }
  size_t bytes() const { return chunks_.size() * sizeof(Chunk); }

 private:
  static constexpr size_t kChunkSize = 32;
  using Chunk = std::array<T, kChunkSize>;

  std::vector<std::unique_ptr<Chunk>> chunks_;
  size_t size_ = 0;
};

}  // namespace maskwright
