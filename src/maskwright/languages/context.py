"""What the grammars and the tags of one constraint share while they are lowered."""

from functools import cached_property
from typing import Any

from maskwright.constraints import ExtraKeys, KeyOrder
from maskwright.errors import ConstraintError
from maskwright.languages.budget import Budget
from maskwright.languages.json_schema import SchemaLowering
from maskwright.languages.json_schema.faults import Policy, refuse
from maskwright.languages.simplify import GrammarGraph, finish
from maskwright.languages.tokens import TokenNames
from maskwright.limits import Limits
from maskwright.program import Builder


class Context:
    """One graph, one budget and one list of warnings. Without `tokens`, no token is checked."""

    def __init__(
        self,
        builder: Builder,
        limits: Limits,
        tokens: TokenNames | None,
        warnings: list[str],
        whitespace: str = "bounded",
        extra_keys: ExtraKeys = "allow",
        key_order: KeyOrder = "schema",
        quote_from: str | None = None,
        policy: Policy = refuse,
    ) -> None:
        self.builder = builder
        self.limits = limits
        self.tokens = tokens
        self.warnings = warnings
        self.whitespace = whitespace
        self.key_order = key_order
        self.budget = Budget(limits)
        self.graph = GrammarGraph(self.budget)
        self._extra_keys = extra_keys
        self._quote_from = quote_from
        self._policy = policy

    @cached_property
    def schemas(self) -> SchemaLowering:
        """What lowers the JSON schemas in the constraint."""
        return SchemaLowering(
            self.builder, self.budget, self.warnings, self._quote_from, policy=self._policy
        )

    def lower_schema(
        self,
        schema: Any,
        location: str,
        key_order: KeyOrder | None = None,
        whitespace: str | None = None,
    ) -> int:
        """The program's node for a schema inside the constraint. None keeps an option as it is."""
        return self.schemas.lower(
            schema,
            key_order=key_order or self.key_order,
            whitespace=self.whitespace if whitespace is None else whitespace,
            extra_keys=self._extra_keys,
            location=location,
        )

    def token_ids(self, token: int | str) -> tuple[int, ...]:
        """The ids that an id or a spelling stands for. The caller locates the error."""
        if self.tokens is None:
            return (token if isinstance(token, int) else 0,)
        if isinstance(token, int):
            if token >= len(self.tokens):
                raise ConstraintError(f"the vocabulary has no token {token}")
            return (token,)
        if ids := self.tokens.named(token):
            return ids
        raise ConstraintError(f"the vocabulary has no token {token!r}")

    def finish(self, root: int) -> int:
        """The node of the program for the node `root` of the graph."""
        stop_ids = self.tokens.stop_ids if self.tokens is not None else frozenset()
        return finish(self.graph, root, self.builder, stop_ids, self.warnings)
