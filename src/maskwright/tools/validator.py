"""Checks finished values against a constraint, with the engine itself over a byte vocabulary."""

from collections.abc import Mapping
from functools import cached_property, lru_cache
from typing import Any

from maskwright.backends.native import NativeBackend, NativeConstraint
from maskwright.constraints import Constraint, ExtraKeys, JsonSchema
from maskwright.constraints.json_text import loads
from maskwright.constraints.options import OPTIONS_KEYWORD, options_in
from maskwright.constraints.schema.quotes import drop_request_quotes
from maskwright.errors import ConstraintError, LimitError, UnsupportedError
from maskwright.languages import lower
from maskwright.languages.budget import Budget
from maskwright.languages.json_schema import SchemaLowering
from maskwright.limits import Limits
from maskwright.program import Builder, Program
from maskwright.program.nodes import Array, OneOf
from maskwright.vocabulary import Vocabulary

_EOS = 256


@lru_cache(maxsize=4)
def _backend(limits: Limits) -> NativeBackend:
    tokens = [*(bytes([byte]) for byte in range(256)), b"<eos>"]
    return NativeBackend(Vocabulary(tokens, eos_token_ids=[_EOS]), limits)


class Validator:
    """Checks a text against a constraint, or against one node of it. It is lowered on first use."""

    def __init__(self, constraint: Constraint, limits: Limits) -> None:
        self._constraint = constraint
        self._limits = limits
        self._loaded: dict[int, NativeConstraint | None] = {}
        self._items: dict[Array, list[int]] = {}

    @classmethod
    def of_schema(
        cls, schema: Mapping[str, Any], extra_keys: ExtraKeys, limits: Limits
    ) -> "Validator":
        """For JSON that fits the schema, whatever its whitespace and the order of its keys."""
        own = {"extra_keys": options_in(schema).extra_keys or extra_keys}
        options = own | {"key_order": "any", "whitespace": "any"}
        return cls(JsonSchema({**schema, OPTIONS_KEYWORD: options}), limits)

    @cached_property
    def program(self) -> Program:
        """The nodes. For a schema, the root is the value itself, with no whitespace around it."""
        if not isinstance(self._constraint, JsonSchema):
            return lower(self._constraint, self._limits).program
        schema = drop_request_quotes(loads(self._constraint.text))
        try:
            builder, root = self._lowered(schema)
        except UnsupportedError:  # Some unique items can be told apart only with ordered keys.
            schema[OPTIONS_KEYWORD]["key_order"] = "loose"
            builder, root = self._lowered(schema)
        for node in list(builder.nodes):
            if isinstance(node, Array) and any(len(slot) > 1 for slot in node.slots):
                self._items[node] = [
                    builder.add(OneOf(tuple(value for value, _ in slot))) for slot in node.slots
                ]
        return builder.finish(root)

    def _lowered(self, schema: Any) -> tuple[Builder, int]:
        builder = Builder()
        return builder, SchemaLowering(builder, Budget(self._limits), []).lower(schema)

    def item_node(self, array: Array, position: int) -> int | None:
        """The node for all that one of the program's arrays may hold there. None for nothing."""
        position = min(position, len(array.slots) - 1)
        options = array.slots[position]
        if len(options) > 1:  # Under `contains`: the items that count, and those that do not.
            return self._items[array][position]
        return options[0][0] if options else None

    def admits(self, text: str, node: int | None = None) -> bool:
        """Whether the text is one of the node's, or by default the root's."""
        node = self.program.root if node is None else node
        if node not in self._loaded:
            try:
                self._loaded[node] = _backend(self._limits).load(Program(self.program.nodes, node))
            except LimitError:
                raise
            except ConstraintError:
                self._loaded[node] = None  # The node has no text at all.
        if (loaded := self._loaded[node]) is None:
            return False
        tokens = [*text.encode(errors="surrogatepass"), _EOS]
        return loaded.matcher().validate(tokens) == len(tokens)
