#include "python/load.hpp"

#include "python/matchers.hpp"

namespace nb = nanobind;

namespace maskwright {
namespace {

using Items = std::span<PyObject* const>;

Items items(nb::handle sequence) {
  PyObject* object = sequence.ptr();
  require(PyTuple_Check(object) || PyList_Check(object),
          "the program has no tuple where one is due");
  return {PySequence_Fast_ITEMS(object), static_cast<size_t>(PySequence_Fast_GET_SIZE(object))};
}

Items fields(nb::handle tuple, size_t count) {
  const Items all = items(tuple);
  require(all.size() == count, "the program has a tuple of the wrong size");
  return all;
}

int64_t integer(PyObject* object, int64_t low, int64_t high) {
  require(PyLong_Check(object), "the program has no integer where one is due");
  int overflow = 0;
  const int64_t value = PyLong_AsLongLongAndOverflow(object, &overflow);
  require(overflow == 0 && value >= low && value <= high,
          "the program has an integer out of range");
  return value;
}

uint32_t word(PyObject* object) { return static_cast<uint32_t>(integer(object, 0, UINT32_MAX)); }
NodeId node_id(PyObject* object) { return NodeId(word(object)); }
bool flag(PyObject* object) { return integer(object, 0, 1) != 0; }
Window window(PyObject* least, PyObject* most) { return {word(least), word(most)}; }

std::vector<uint32_t> words(PyObject* tuple) {
  std::vector<uint32_t> values;
  values.reserve(items(tuple).size());
  for (PyObject* item : items(tuple)) values.push_back(word(item));
  return values;
}

std::vector<NodeId> node_ids(PyObject* tuple) {
  std::vector<NodeId> ids;
  ids.reserve(items(tuple).size());
  for (PyObject* item : items(tuple)) ids.push_back(node_id(item));
  return ids;
}

std::string_view text(PyObject* object) {
  Py_ssize_t size = 0;
  const char* data = PyUnicode_AsUTF8AndSize(object, &size);
  if (data == nullptr) PyErr_Clear();
  require(data != nullptr, "the program has no valid text where one is due");
  return {data, static_cast<size_t>(size)};
}

NumberRule::Bound bound(PyObject* pair) {
  const Items parts = fields(pair, 2);
  require(PyLong_CheckExact(parts[0]), "the program has no integer where one is due");
  const nb::str digits(nb::handle{parts[0]});
  const std::string_view spelling = text(digits.ptr());
  const bool negative = spelling[0] == '-';
  const auto power = static_cast<int>(integer(parts[1], -100'000, 100'000));
  return {negative, Decimal(spelling.substr(negative), power)};
}

Step step(PyObject* pair) {
  const auto [negative, size] = bound(pair);
  require(!negative && !size.is_zero() && size.digits.size() <= 18, "a step is out of range");
  return {std::stoull(size.digits), size.exponent};
}

NumberRule number(Items f) {
  const std::string_view name = text(f[0]);
  require(name == "integer" || name == "decimal" || name == "either", "a number's form is unknown");
  const auto form = name == "integer"   ? NumberRule::kInteger
                    : name == "decimal" ? NumberRule::kDecimal
                                        : NumberRule::kEither;
  std::vector<Step> excluded;
  for (PyObject* item : items(f[4])) excluded.push_back(step(item));
  return NumberRule(form, bound(f[1]), bound(f[2]),
                    f[3] == Py_None ? std::nullopt : std::optional(step(f[3])), std::move(excluded),
                    static_cast<int>(integer(f[5], 1, INT32_MAX)),
                    static_cast<int>(integer(f[6], 1, INT32_MAX)));
}

Punctuation punctuation(PyObject* tuple) {
  const Items f = fields(tuple, 4);
  return {node_id(f[0]), node_id(f[1]), node_id(f[2]), node_id(f[3])};
}

ObjectRule object(Items f) {
  ObjectRule rule{.punctuation = punctuation(f[0]),
                  .ordered = flag(f[5]),
                  .count = window(f[6], f[7]),
                  .goal = word(f[10])};
  const Items names = items(f[1]), values = fields(f[2], names.size());
  rule.properties.reserve(names.size());
  for (size_t i = 0; i < names.size(); ++i) {
    rule.properties.push_back({std::string(text(names[i])), node_id(values[i])});
  }
  const auto property = [&](PyObject* index) -> ObjectRule::Property& {
    return rule.properties[integer(index, 0, std::ssize(names) - 1)];
  };
  for (PyObject* index : items(f[3])) property(index).required = true;
  rule.sequence = words(f[11]);
  for (PyObject* extra : items(f[4])) {
    const Items e = fields(extra, 4);
    rule.extras.push_back({node_id(e[0]), node_id(e[1]), word(e[2]), word(e[3])});
  }
  for (PyObject* pair : items(f[8])) {
    property(fields(pair, 2)[0]).needs.push_back(word(fields(pair, 2)[1]));
  }
  for (PyObject* pair : items(f[9])) property(fields(pair, 2)[0]).marks |= word(fields(pair, 2)[1]);
  return rule;
}

ArrayRule array(Items f) {
  ArrayRule rule{.punctuation = punctuation(f[0]), .count = window(f[2], f[3])};
  for (PyObject* slot : items(f[1])) {
    rule.slots.emplace_back();
    for (PyObject* option : items(slot)) {
      rule.slots.back().push_back({node_id(fields(option, 2)[0]), word(fields(option, 2)[1])});
    }
  }
  for (PyObject* pair : items(f[4])) {
    rule.counters.push_back(window(fields(pair, 2)[0], fields(pair, 2)[1]));
  }
  if (f[5] != Py_None) rule.capacity = word(f[5]);
  rule.tight = flag(f[6]) && rule.capacity;
  return rule;
}

template <class T>
Id append(std::vector<T>& list, T value) {
  list.push_back(std::move(value));
  return static_cast<Id>(list.size() - 1);
}

Node load_node(PyObject* node, Program& program) {
  const std::string_view kind = Py_TYPE(node)->tp_name;
  if (kind == "Text" || kind == "Distinct" || kind == "String") {
    const Items f = fields(node, 3);
    const nb::object code = nb::getattr(f[0], "code", nb::none());
    return {.kind = kind == "String" ? Node::kString : Node::kText,
            .count = window(f[1], f[2]),
            .detail = append(program.codes, load_code(code)),
            .distinct = kind == "Distinct"};
  }
  if (kind == "Literals") {
    Node literals{Node::kLiterals};
    for (PyObject* item : items(fields(node, 1)[0])) {
      literals.literals.push_back(append(program.literals, std::string(text(item))));
    }
    return literals;
  }
  if (kind == "Object") {
    return {.kind = Node::kObject, .detail = append(program.objects, object(fields(node, 12)))};
  }
  if (kind == "Members") {
    const Items f = fields(node, 2);
    ObjectRule rule = object(fields(f[0], 12));
    rule.bare = true;
    rule.punctuation.colon = NodeId(word(f[1]));
    return {.kind = Node::kObject, .detail = append(program.objects, std::move(rule))};
  }
  if (kind == "Array") {
    return {.kind = Node::kArray, .detail = append(program.arrays, array(fields(node, 7)))};
  }
  if (kind == "Number") {
    return {.kind = Node::kNumber, .detail = append(program.numbers, number(fields(node, 7)))};
  }
  if (kind == "TokenLimited") {
    const Items f = fields(node, 3);
    const nb::object code = nb::getattr(f[0], "code", nb::none());
    program.limits_tokens = true;
    return {.kind = Node::kText,
            .detail = append(program.codes, load_code(code)),
            .most_tokens = word(f[1]),
            .cut = flag(f[2])};
  }
  if (kind == "Lr") {
    const Items f = fields(node, 2);
    LrTable table = LrTable::unpack(bytes_view(f[1]), items(f[0]).size());
    return {.kind = Node::kLr,
            .parts = node_ids(f[0]),
            .detail = append(program.lr_tables, std::move(table))};
  }
  if (kind == "OneOf") return {Node::kOneOf, node_ids(fields(node, 1)[0])};
  if (kind == "Series") return {Node::kSeries, node_ids(fields(node, 1)[0])};
  if (kind == "Repeat") {
    const Items f = fields(node, 3);
    return {Node::kRepeat, {node_id(f[0])}, window(f[1], f[2])};
  }
  require(kind == "Tokens", "the program has a node of an unknown kind");
  TokenSet set{words(fields(node, 2)[0]), flag(fields(node, 2)[1])};
  std::ranges::sort(set.ids);
  return {.kind = Node::kTokens, .detail = append(program.token_sets, std::move(set))};
}

}  // namespace

std::string_view bytes_view(nb::handle bytes) {
  require(PyBytes_Check(bytes.ptr()), "expected bytes");
  return {PyBytes_AS_STRING(bytes.ptr()), static_cast<size_t>(PyBytes_GET_SIZE(bytes.ptr()))};
}

Code load_code(nb::handle code) {
  const std::string_view bytes = bytes_view(code);
  if (PyBytes_CheckExact(code.ptr())) return Code(bytes);
  Code::Texts texts;
  const nb::tuple held(code.attr("texts"));
  for (const nb::handle text : held) {
    const nb::object automaton = text.attr("automaton");
    require(nb::isinstance<Shared<SuffixAutomaton>>(automaton), "expected a suffix automaton");
    texts.push_back(nb::cast<const Shared<SuffixAutomaton>&>(automaton).value);
  }
  return Code(bytes, std::move(texts));
}

Program load_program(nb::handle nodes, nb::handle root) {
  Program program;
  program.root = node_id(root.ptr());
  const nb::tuple held(nodes);
  program.nodes.reserve(held.size());
  for (PyObject* node : items(held)) program.nodes.push_back(load_node(node, program));
  return program;
}

}  // namespace maskwright
