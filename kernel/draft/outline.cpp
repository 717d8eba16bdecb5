#include "draft/outline.hpp"

#include "base/byte_set.hpp"

namespace maskwright::draft {
namespace {

constexpr ByteSet kScalarStarts("-0123456789tfn"), kScalarBytes("0123456789+-.Eaelrsu");
// Each draft copies the frames, so deeper JSON counts as plain text.
constexpr size_t kDeepest = 64;

uint32_t hash_text(std::string_view text) {
  return static_cast<uint32_t>(std::hash<std::string_view>()(text));
}

}  // namespace

void Outline::read(const Text& text, uint32_t at, Precedents& precedents, bool settled) {
  const uint8_t byte = text[at];
  if (mode_ != kText && !read_json(text, at, precedents, settled)) {
    frames_.clear();
    mode_ = kText;
    same_key = sibling = {};
  }
  if (mode_ == kText && byte == '\n') start_ = at + 1;
  if (mode_ == kText && (byte == '{' || byte == '[')) {
    line_indent_ = 0;
    open(byte);
    if (byte == '[') expect_value(precedents);
  }
  if (!is_between() || !is_space(byte)) gap_start_ = at + 1;
}

// False if the byte cannot come here in JSON, or ends it.
bool Outline::read_json(const Text& text, uint32_t at, Precedents& precedents, bool settled) {
  const uint8_t byte = text[at];
  if (mode_ == kScalar && !kScalarBytes.has(byte)) end_value(at, precedents, settled);
  if (is_between() && is_space(byte)) return true;
  if (is_between()) note_gap(text.bytes().substr(gap_start_, at - gap_start_), byte);
  move(same_key, text, byte);
  move(sibling, text, byte);

  Frame& top = frames_.back();
  const bool may_close = mode_ == kAfterValue || (top.count == 0 && top.key_start == kNone);
  if (is_between() && may_close && byte == (top.is_object ? '}' : ']')) {
    frames_.pop_back();
    if (!frames_.empty()) end_value(at + 1, precedents, settled);
    return !frames_.empty();
  }
  switch (mode_) {
    case kKey:
    case kString:
      if (std::exchange(is_escaped_, byte == '\\' && !is_escaped_) || byte != '"')
        return byte != '\n' && byte != kNamedToken;
      if (mode_ == kString) return end_value(at + 1, precedents, settled), true;
      top.key_end = at;
      top.entry = hash_text(text.bytes().substr(start_, at - start_));
      mode_ = kBeforeColon;
      return true;
    case kBeforeKey:
      top.previous_key_start = std::exchange(top.key_start, start_ = at + 1);
      top.previous_key_end = top.key_end;
      sibling = {top.previous_key_start};
      mode_ = kKey;
      return byte == '"';
    case kBeforeColon:
      expect_value(precedents);
      return byte == ':';
    case kBeforeValue:
      top.value_start = at;
      if (byte == '{' || byte == '[') {
        open(byte);
        if (byte == '[') expect_value(precedents);
        return frames_.size() <= kDeepest;
      }
      start_ = at + (byte == '"');
      mode_ = byte == '"' ? kString : kScalar;
      return byte == '"' || kScalarStarts.has(byte);
    case kAfterValue:
      top.is_object ? void(mode_ = kBeforeKey) : expect_value(precedents);
      return byte == ',';
    default:
      return true;
  }
}

// The items of an array share its name, so the keys in each of them have the same parent.
void Outline::open(uint8_t bracket) {
  const Frame* outer = frames_.empty() ? nullptr : &frames_.back();
  const uint32_t name = outer == nullptr ? 0 : outer->is_object ? outer->entry : outer->name + 1;
  frames_.push_back({.is_object = bracket == '{', .line_indent = line_indent_, .name = name});
  is_escaped_ = false;
  mode_ = kBeforeKey;
}

void Outline::expect_value(const Precedents& precedents) {
  Frame& top = frames_.back();
  if (!top.is_object) top.entry = top.name * 0x9E3779B1 + top.count;
  const auto found = precedents.find(top.entry);
  const Precedent last = found == precedents.end() ? Precedent{kNone, kNone, kNone} : found->second;
  same_key = {last.start};
  top.precedent_end = last.end;
  top.has_same_parent = last.parent == top.name;
  sibling = {top.count > 0 ? top.value_start : last_scalar_};
  mode_ = kBeforeValue;
}

void Outline::end_value(uint32_t end, Precedents& precedents, bool settled) {
  Frame& top = frames_.back();
  if (settled) precedents[top.entry] = {top.value_start, end, top.name};
  if (mode_ == kString || mode_ == kScalar) last_scalar_ = top.value_start;
  top.repeats = sibling.run > 0 && sibling.misses == 0;
  ++top.count;
  same_key = {top.precedent_end};
  sibling = {};
  mode_ = kAfterValue;
}

void Outline::move(Echo& echo, const Text& text, uint8_t byte) const {
  if (echo.at == kNone || (echo.waits && is_word(byte))) return;
  echo.waits = false;
  if (is_between()) echo.at = skip_spaces(text, echo.at);
  const uint8_t expected = text[echo.at];
  if (expected == byte) {
    ++echo.at;
    echo.run += echo.run < UINT8_MAX;
    return;
  }
  const bool in_digits = is_digit(byte) && is_digit(expected);
  if (is_between() && !in_digits && mode_ != kScalar) return void(echo = {});
  echo.run = 0;
  echo.misses += echo.misses < UINT8_MAX;
  if (in_digits) return void(++echo.at);  // As in two dates, whose other digits may agree.
  while (is_word(text[echo.at])) ++echo.at;
  echo.waits = is_word(byte);
  if (!echo.waits && text[echo.at] == byte) ++echo.at;
}

// The choice that decides the gap between the open bracket and this byte.
Layout::Choice Outline::breaking(uint8_t first) const {
  if (frames_.size() == 1) return Layout::kBreaksRoot;
  if (frame().is_object) return Layout::kBreaksObject;
  return class_of(first) == kOpener ? Layout::kBreaksContainers : Layout::kBreaksScalars;
}

void Outline::note_gap(std::string_view whitespace, uint8_t byte) {
  const Gap gap = Gap::of(whitespace);
  Frame& top = frames_.back();
  if (gap.breaks) line_indent_ = gap.width;
  if ((mode_ != kBeforeKey && mode_ != kBeforeValue) || is_closer(byte)) return;
  if (mode_ == kBeforeValue && top.is_object) {
    if (!gap.breaks) layout_.set(Layout::kAfterColon, gap.width);
  } else if (top.count > 0) {
    if (!gap.breaks) layout_.set(Layout::kAfterComma, gap.width);
    if (gap.breaks || top.inner.breaks) top.inner = gap.breaks ? gap : Gap();
  } else {
    top.inner = gap;
    layout_.set(breaking(byte), gap.breaks);
    if (!gap.breaks && top.is_object) layout_.set(Layout::kInsideBraces, gap.width);
    if (gap.breaks && gap.width >= top.line_indent) {
      layout_.set(Layout::kIndent, gap.width - top.line_indent);
      layout_.set(Layout::kIndentsWithTabs, whitespace.back() == '\t');
    }
  }
}

Gap Outline::gap_before(uint8_t byte, const Layout& habit, bool& is_sure) const {
  is_sure = true;
  const auto choice = [&](Layout::Choice which, int otherwise) {
    is_sure &= layout_.knows(which);
    return static_cast<uint16_t>(layout_.get(which, habit.get(which, otherwise)));
  };
  const Frame& top = frame();
  if (mode_ != kBeforeKey && mode_ != kBeforeValue) {
    if (!is_closer(byte)) return {};
    return top.inner.breaks ? Gap{true, top.line_indent} : top.inner;
  }
  if (mode_ == kBeforeValue && top.is_object) return {false, choice(Layout::kAfterColon, 1)};
  if (top.count > 0) {
    if (top.inner.breaks) return top.inner;
    return {false, choice(Layout::kAfterComma, layout_.get(Layout::kAfterColon, 1))};
  }
  if (is_closer(byte)) return {};
  const bool is_root = frames_.size() == 1;
  const bool may_break = is_root || frames_.end()[-2].inner.breaks;
  is_sure = layout_.knows(breaking(byte));
  if (may_break && choice(breaking(byte), !is_root))
    return {true, static_cast<uint16_t>(top.line_indent + choice(Layout::kIndent, 2))};
  return {false, top.is_object ? choice(Layout::kInsideBraces, 0) : uint16_t{0}};
}

}  // namespace maskwright::draft
