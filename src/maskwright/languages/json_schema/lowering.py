"""The entry point: a schema and its options become a node, or a refusal."""

from typing import Any

from maskwright.constraints import ExtraKeys, JsonObject, JsonSchema, KeyOrder, json_text
from maskwright.constraints.options import (
    OPTIONS_KEYWORD,
    SchemaOptions,
    options_holder,
    options_in,
)
from maskwright.constraints.schema import SchemaNode
from maskwright.constraints.schema.envelopes import mistaken_document
from maskwright.constraints.schema.keywords import KEYWORDS
from maskwright.errors import ConstraintError, LimitError, UnsupportedError
from maskwright.languages.budget import Budget
from maskwright.languages.json_schema.context import SchemaContext
from maskwright.languages.json_schema.emit import guidance
from maskwright.languages.json_schema.emit import whitespace as whitespaces
from maskwright.languages.json_schema.emit.closing import ClosedView
from maskwright.languages.json_schema.emit.common import CommonNodes
from maskwright.languages.json_schema.emit.emitter import Emitter
from maskwright.languages.json_schema.emit.inhabited import plainly_has_value
from maskwright.languages.json_schema.faults import Policy, refuse
from maskwright.languages.json_schema.lazy_schema import LazySchema
from maskwright.languages.json_schema.logic.conflicts import explain
from maskwright.languages.json_schema.source.misspellings import warning_for
from maskwright.languages.json_schema.terms import NOWHERE
from maskwright.program import Builder
from maskwright.program.nodes import Node, Series, Text


class SchemaLowering:
    """Lowers any number of schemas into one program, under one budget.

    `quote_from` is the text that `"x-quote-from": true` stands for. `outer_levels` is how deep the
    values may stand in JSON that is written around them, as a call's arguments do in
    `[{"arguments": ...}]`. Their lines may be indented that much further.
    """

    def __init__(
        self,
        builder: Builder,
        budget: Budget,
        warnings: list[str],
        quote_from: str | None = None,
        outer_levels: int = 2,
        policy: Policy = refuse,
    ) -> None:
        self._builder = builder
        self._context = SchemaContext(budget, warnings, quote_from, policy)
        self._latest: tuple[Any, str] = (True, "")
        self._outer_levels = outer_levels
        self._spacings: dict[str, whitespaces.Spacing] = {}

    def lower(
        self,
        schema: Any,
        *,
        key_order: KeyOrder = "schema",
        whitespace: str = "bounded",
        extra_keys: ExtraKeys = "allow",
        location: str = "",
    ) -> int:
        """The node for the JSON values that fit a schema, whose pointer is `location`.

        Options under the schema's own `"x-maskwright"` win over the arguments.
        """
        own = options_in(schema, location)
        key_order, extra_keys = own.key_order or key_order, own.extra_keys or extra_keys
        whitespace = own.whitespace or whitespace
        context = self._context
        context.path, context.origins = (location,), []
        self._latest = schema, location
        if (mistake := mistaken_document(schema, location)) is not None:
            # By the specification it allows anything. Nobody who forbids extra keys means that.
            if extra_keys == "forbid":
                raise mistake
            # A misspelt keyword has a warning of its own.
            if not any(map(warning_for, schema.keys() - KEYWORDS)):
                context.warnings.append(str(mistake))
        common = self._common_nodes(schema, location, whitespace, extra_keys, own)
        lazy = LazySchema(schema, location, context)
        try:
            index = Emitter(common, lazy, key_order, extra_keys == "forbid").emit_root()
            # Of the plain subschemas, only one with a pattern can have no value.
            is_plain = not (lazy.is_read or context.has_patterns)
            if is_plain or context.has_faults or plainly_has_value(self._builder.nodes, index):
                return index
            algebra, root = lazy.algebra, lazy.root
            if algebra.is_empty_without_guessing(root):
                context.fault(*explain(algebra, root, location))
            elif extra_keys == "forbid" and ClosedView(algebra, root).is_empty(root):
                raise ConstraintError(
                    'nothing satisfies the schema with extra_keys "forbid", as it asks for keys '
                    'that it does not declare: set "additionalProperties", or extra_keys "allow"',
                    location,
                )
        except RecursionError:
            reason = "the schema nests too deeply for Python's stack, whatever the limit nesting is"
            raise LimitError(reason, location) from None
        return index

    def cannot_write(self, node: Node, reason: str, *keywords: str, key: str | None = None) -> None:
        """Report that a container of the latest schema cannot be written in another notation.

        The fault is with the first of the `keywords` that its subschema has, or else with its
        `key`. This returns only if the policy does.
        """
        root = SchemaNode(*self._latest)
        paths = [path for origin, path in self._context.origins if origin == node]
        places = [root.find(json_text.locate(path)) for path in paths if path is not NOWHERE]
        for place in places or [root]:
            parts = place.applying()
            named = [(p.path, word) for word in keywords for p in parts if word in p.keywords]
            location = json_text.locate(named[0]) if named else place.pointer
            self._context.fault(UnsupportedError(reason, location), key=key)

    def _common_nodes(
        self, schema: Any, location: str, whitespace: str, extra_keys: ExtraKeys, own: SchemaOptions
    ) -> CommonNodes:
        data = schema if isinstance(schema, dict) else {}
        is_guided = guidance.KEYWORD in data
        is_usual = "properties" in data and whitespace in whitespaces.NAMED and not is_guided
        if is_usual and not self._builder.nodes:
            return CommonNodes.for_objects(
                self._builder, whitespace, self._outer_levels, are_open=extra_keys == "allow"
            )
        if whitespace not in self._spacings:
            where = ""
            if own.whitespace:
                steps = (*options_holder(data)[1], OPTIONS_KEYWORD, "whitespace")
                where = location + json_text.pointer(*steps)
            self._spacings[whitespace] = whitespaces.spacing(
                whitespace, self._context, where, self._outer_levels
            )
        spacing = self._spacings[whitespace]
        if is_guided:
            guided = guidance.guided_spacing(data, spacing, location, self._context)
            spacing = spacing if own.whitespace else guided
        return CommonNodes(self._builder, spacing)


def lower_json(
    constraint: JsonSchema | JsonObject, builder: Builder, budget: Budget, warnings: list[str]
) -> int:
    """The node for a whole output that is JSON."""
    if isinstance(constraint, JsonObject):
        lowering = SchemaLowering(builder, budget, warnings, outer_levels=0)
        index = lowering.lower({"type": "object"}, whitespace=constraint.whitespace)
    else:
        lowering = SchemaLowering(builder, budget, warnings, constraint.quote_from, outer_levels=0)
        index = lowering.lower(
            json_text.loads(constraint.text),
            key_order=constraint.key_order,
            whitespace=constraint.whitespace,
            extra_keys=constraint.extra_keys,
        )
    if constraint.whitespace != "any":
        return index
    around = builder.add(Text(whitespaces.ANY_WHITESPACE))
    return builder.add(Series((around, index, around)))
