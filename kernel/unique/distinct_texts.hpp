// The keys of objects that are not written as JSON: see `Distinct` in program/nodes.py.
//
// JSON's keys are read back from the output. Markup cannot be, since each model family has its own.
// So the steps record where each key stands.
#pragma once

#include <set>
#include <string_view>
#include <vector>

#include "base/types.hpp"

namespace maskwright {

class DistinctTexts {
 public:
  // A key as far as it had come. Of those with one start, the last is the whole key.
  struct Span {
    uint32_t start, end;
    uint32_t depth;  // How many `Members` are open around it.
    bool is_first;   // Whether its object has no such key before it.
  };

  void record(Span span) {
    if (!spans_.empty()) {
      Span& last = spans_.back();
      // Two readings of one text. It is the first key only if it is that in both.
      if (last.start == span.start && last.end == span.end && last.depth == span.depth) {
        last.is_first &= span.is_first;
        return;
      }
    }
    spans_.push_back(span);
  }
  void truncate(uint32_t size) {
    while (!spans_.empty() && spans_.back().end > size) spans_.pop_back();
  }

  // The keys that the object of this key has before it.
  std::vector<std::string_view> before(const Span& key, std::string_view output) const {
    std::vector<std::string_view> keys;
    uint32_t seen = key.start;
    bool is_done = key.is_first;
    for (auto span = spans_.rbegin(); span != spans_.rend() && !is_done; ++span) {
      if (span->depth != key.depth || span->start >= seen) continue;
      seen = span->start;
      keys.push_back(output.substr(seen, span->end - seen));
      is_done = span->is_first;
    }
    return keys;
  }
  // The keys of all objects before this position.
  std::set<std::string_view> all_before(uint32_t start, std::string_view output) const {
    std::set<std::string_view> keys;
    for (auto span = spans_.rbegin(); span != spans_.rend(); ++span) {
      if (span->start >= start) continue;
      start = span->start;
      keys.insert(output.substr(start, span->end - start));
    }
    return keys;
  }

 private:
  std::vector<Span> spans_;
};

}  // namespace maskwright
