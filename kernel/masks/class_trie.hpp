// A trie of tokens by classes of characters, which splits its classes as states tell them apart.
//
// `.{1,80}` treats all words of five letters alike, so here they are one node, and a walk of the
// whole vocabulary takes a few thousand steps. A node is a set of nodes of a `CharTrie`. Its
// children are made when a walk first enters it, and one is split when a state tells two of its
// characters apart. The trie also holds the last walk's mask, and a walk flips only what differs.
#pragma once

#include "base/arena.hpp"
#include "masks/partition.hpp"
#include "masks/pins.hpp"

namespace maskwright {

// The classes of ASCII characters in one state of an automaton.
struct StateClasses {
  Partition own;
  Partition finer;                    // With the likely classes split too: see `ClassTrie::grow`.
  std::span<const AsciiSet> members;  // By class of `own`.
};

class ClassTrie {
 public:
  // Of a child that takes no character. It has those members of its parent that were set aside.
  static constexpr Symbol kNoSymbol = kNone;

  struct Node;
  // In place of `std::span<Node>`, which libc++ does not allow within `Node` itself.
  struct Children {
    Node* first = nullptr;
    size_t count = 0;

    Node* begin() const { return first; }
    Node* end() const { return first + count; }
    bool empty() const { return count == 0; }
  };

  struct Node {
    AsciiSet ascii;  // The ASCII characters that lead here. None if a wide symbol does.
    Symbol symbol;   // One of those, or the symbol's stand-in.
    bool is_leaf = true;
    bool is_allowed = false;  // Whether the mask has the tokens that end here.
    enum Share : uint8_t {
      kNothing,
      kAll,
      kSome
    } under = kNothing;      // What it has of the longer ones.
    bool is_within = false;  // The answer of `is_within` for `asked`.
    const ByteSet* asked = nullptr;
    // The caller's note of the state that decided what is under the node. Any change clears it.
    const void* walked_by = nullptr;
    Children children{};  // Empty until a walk enters.
    std::span<const Id> members{};
    std::span<const Token> own{};
  };

  ClassTrie(const Program& program, const CharTrie& chars, VocabularyCache& cache, Budget& budget);

  Node& root() { return root_; }
  struct WideClass {
    Symbol stand_in;
    ByteSet first_bytes;
    bool is_whole;
  };
  std::span<const WideClass> wide_classes() const { return wide_classes_; }
  std::string_view spelling(Symbol wide) const { return chars_.wide()[wide - kFirstWide]; }

  // The node's children, each within one of the classes. The caller must say of each what the mask
  // has of it. The members that have only characters of the `loop` after them are set aside.
  std::span<Node> enter(Node& node, const StateClasses& classes, const ByteSet* loop) {
    node.walked_by = nullptr;
    if (node.children.empty()) grow(node, classes, loop);
    const auto straddles = [&](const Node& child) { return is_split_by(child, classes); };
    if (std::ranges::any_of(node.children, straddles)) split(node, classes);
    node.under = Node::kSome;
    return {node.children.first, node.children.count};
  }
  void set_own(Node& node, bool is_allowed) {
    if (node.is_allowed != is_allowed) flip(node.own), node.is_allowed = is_allowed;
  }
  void set_under(Node& node, bool is_allowed) {
    if (node.under != Node::Share{is_allowed}) change_under(node, is_allowed);
  }
  // Whether every character after the node starts with one of the bytes, which must not move.
  bool is_within(Node& node, const ByteSet& bytes);

  // The mask as it stands. It lives as long as this object.
  const Bitmap* mask();

  size_t bytes() const;

 private:
  static bool is_split_by(const Node& node, const StateClasses& classes) {
    return node.symbol < kFirstWide &&
           (node.ascii & ~classes.members[classes.own.of[node.symbol]]).any();
  }
  bool is_within(Id member, const ByteSet& bytes) const;
  void grow(Node& node, const StateClasses& classes, const ByteSet* loop);
  void split(Node& node, const StateClasses& classes);
  void make_nodes(std::span<const Id> members, const Partition* classes, bool is_allowed);
  Node make_node(std::span<const Id> members, bool is_allowed);
  void change_under(Node& node, bool is_allowed);
  void flip(std::span<const Token> tokens);

  const CharTrie& chars_;
  VocabularyCache& cache_;
  Budget& budget_;
  const std::vector<Symbol> stand_ins_;
  std::vector<WideClass> wide_classes_;
  Arena arena_;
  Node root_;
  Bitmap bits_;
  const Bitmap* mask_ = nullptr;  // A copy of `bits_`, or null if they have changed since.
  Pins pins_;

  // The children in the making.
  std::vector<uint32_t> places_;  // By ASCII class or stand-in. 0 for all but the `keys_`.
  std::vector<Id> keys_, unsorted_;
  std::vector<Token> own_;
  std::vector<Node> made_;
  std::vector<Id> aside_;
};

}  // namespace maskwright
