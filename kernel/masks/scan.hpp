// What one lexer state makes of the tokens under one trie node. That does not depend on the
// constraint, so a scan is made once per vocabulary and kept in its cache.
#pragma once

#include <mutex>

#include "lexer/lexer.hpp"

namespace maskwright {

// The places where the lexeme may end inside a token that it does not take whole.
struct Exits {
  std::vector<Id> nodes;  // Those with many tokens under them, in the trie that was scanned.
  Trie tails;             // What is left of the tokens at all the others.
};

struct Scan {
  // The tokens that stay inside the lexeme, or end with it.
  std::shared_ptr<const Bitmap> bitmap;
  std::vector<Token> tokens;
  std::shared_ptr<const Exits> exits;
  Cost reach = 0;  // A bound on the lexeme's length from here up changes nothing.
};

inline size_t bytes_of(const Bitmap& bitmap) { return bitmap.size() * sizeof(Word); }
inline size_t bytes_of(const Exits& exits) { return sizeof(Exits) + exits.tails.bytes(); }
inline size_t bytes_of(const Scan& scan) {
  return sizeof(Scan) + scan.tokens.size() * sizeof(Token);
}

// A vocabulary and what is known about it. Threads share it. It empties itself when it is full.
class VocabularyCache {
 public:
  VocabularyCache(Vocabulary vocabulary, size_t capacity)
      : vocabulary_(std::move(vocabulary)), capacity_(capacity) {}

  const Vocabulary& vocabulary() const { return vocabulary_; }

  // `make` runs unlocked, so two threads may both run it. A key has values of one type only.
  template <class T, class Make>
  std::shared_ptr<const T> get(const Digest& key, Make make) {
    if (std::lock_guard lock(mutex_); const auto* known = entries_.find(key)) {
      return std::static_pointer_cast<const T>(values_[*known]);
    }
    const auto value = std::make_shared<const T>(make());
    std::vector<std::shared_ptr<const void>> dropped;  // Freed once the lock is let go.
    std::lock_guard lock(mutex_);
    if ((bytes_ += kBytesPerEntry + bytes_of(*value)) > capacity_) {
      entries_.clear();
      values_.swap(dropped);
      bytes_ = 0;
    } else if (entries_.insert(key, static_cast<Id>(values_.size()))) {
      values_.push_back(value);
    }
    return value;
  }

 private:
  static constexpr size_t kBytesPerEntry = 256;  // Its slots, and the allocator's share.

  const Vocabulary vocabulary_;
  const size_t capacity_;
  mutable std::mutex mutex_;
  FlatMap<Digest, Id> entries_;
  std::vector<std::shared_ptr<const void>> values_;
  size_t bytes_ = 0;
};

struct ScanRequest {
  const Trie& trie;
  const Trie::Node& node;
  StateId state;
  Window window;  // On the characters still to come.
  bool last;      // Nothing follows the lexeme, so it has no exits.
};

std::shared_ptr<const Scan> scan(const ScanRequest& request, VocabularyCache& vocabulary_cache,
                                 Lexer& lexer, Budget& budget);

}  // namespace maskwright
