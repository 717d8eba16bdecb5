"""Checks JSON text against a tool's schema, with the engine itself over a vocabulary of bytes."""

from functools import cache

from maskwright.backends.interface import Matcher
from maskwright.compiler import Compiler
from maskwright.constraints import JsonSchema
from maskwright.limits import Limits
from maskwright.vocabulary import Vocabulary


@cache
def _compiler() -> Compiler:
    tokens = [*(bytes([byte]) for byte in range(256)), b"<eos>"]
    vocabulary = Vocabulary(tokens, eos_token_ids=[256])
    return Compiler(vocabulary, "native", limits=Limits(cache_bytes=32 << 20))


class Fit:
    """Some JSON text that can be continued to fit a schema. Extending it leaves it as it was."""

    def __init__(self, matcher: Matcher, text: str = "") -> None:
        self._matcher = matcher
        self.text = text

    @classmethod
    def start(cls, schema: JsonSchema) -> "Fit":
        """The empty text. Raises `ConstraintError` for a schema that cannot be enforced."""
        return cls(_compiler().compile(schema).matcher())

    def extended(self, text: str) -> "Fit | None":
        """This text and then that one, or None if they can no longer fit."""
        matcher = self._matcher.fork()
        if all(map(matcher.accept, text.encode(errors="surrogatepass"))):
            return Fit(matcher, self.text + text)
        return None
