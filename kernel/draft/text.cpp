#include "draft/text.hpp"

#include <bit>

namespace maskwright::draft {

void Text::append(std::string_view bytes) {
  bytes_ += bytes;
  if (bytes_.size() > heads_.size()) {
    heads_.assign(std::bit_ceil(std::max<size_t>(2 * bytes_.size(), 1024)), 0);
    shift_ = 64 - std::countr_zero(heads_.size());
    links_.clear();
    context_ = {};
  }
  uint32_t at = static_cast<uint32_t>(links_.size());
  links_.resize(bytes_.size());
  Context context = context_;
  for (const char byte : this->bytes().substr(at)) {
    context.add(byte);
    links_[at] = std::exchange(heads_[slot(context)], at + 1);
    ++at;
  }
  context_ = context;
}

void Text::truncate(uint32_t size) {
  // Each slot goes back to the link of its first position that is dropped.
  Context context = Context::of(bytes().substr(0, size));
  context_ = context;
  for (uint32_t at = size; at < links_.size(); ++at) {
    context.add(bytes_[at]);
    if (links_[at] <= size) heads_[slot(context)] = links_[at];
  }
  bytes_.resize(size);
  links_.resize(std::min<size_t>(links_.size(), size));
}

}  // namespace maskwright::draft
