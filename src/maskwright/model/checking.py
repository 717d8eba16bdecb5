"""Holds a finished text to a constraint. It takes no tokenizer: a byte is a token."""

import json
from functools import cache

from maskwright.backends.interface import CompiledConstraint
from maskwright.compiler import Compiler
from maskwright.constraints import Constraint, JsonObject, JsonSchema
from maskwright.vocabulary import Vocabulary

_END = 256


class Check:
    """One constraint, which raises `ConstraintError` if it cannot be checked.

    JSON may have any whitespace and key order, since a server has its own rules for those.
    """

    def __init__(self, constraint: Constraint) -> None:
        self._is_json = isinstance(constraint, JsonSchema | JsonObject)
        self._compiled: CompiledConstraint = _compiler().compile(_as_any_server_writes(constraint))

    def valid_form(self, text: str) -> str | None:
        """The text, without any blanks that a server put around it. None if it is not valid."""
        for form in (text, text.strip()):
            if self._allows(form, _END):
                return form
        return text if self._is_json and self._allows(_respelled(text), _END) else None

    def can_go_on(self, text: str) -> bool:
        """Whether the text is the start of a valid answer."""
        return self._allows(text) or self._allows(text.lstrip())

    def _allows(self, text: str, *end: int) -> bool:
        tokens = [*text.encode(errors="surrogatepass"), *end]
        return self._compiled.matcher().validate(tokens) == len(tokens)


@cache
def _compiler() -> Compiler:
    tokens = [*(bytes([byte]) for byte in range(_END)), b"<end>"]
    return Compiler(Vocabulary(tokens, eos_token_ids=[_END], special_token_ids=[_END]), "native")


def _as_any_server_writes(constraint: Constraint) -> Constraint:
    if isinstance(constraint, JsonObject):
        return JsonObject(whitespace="any")
    if not isinstance(constraint, JsonSchema):
        return constraint
    return JsonSchema(
        constraint.text,
        key_order="any",
        whitespace="any",
        extra_keys=constraint.extra_keys,
        quote_from=constraint.quote_from,
    )


def _respelled(text: str) -> str:
    """JSON with the escapes that a constraint expects: `"é"` for `"\\u00e9"`."""
    try:
        return json.dumps(json.loads(text), ensure_ascii=False)
    except (ValueError, RecursionError):
        return ""
