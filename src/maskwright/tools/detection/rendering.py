"""Renders a chat template as transformers does, without needing transformers."""

import json
from collections.abc import Callable, Iterator, Mapping
from datetime import datetime
from functools import lru_cache
from typing import Any, NoReturn, Protocol

from maskwright.tools.formats import eos_texts
from maskwright.vocabulary import Vocabulary


class _Tokenizer(Protocol):
    def apply_chat_template(self, *args: Any, **kwargs: Any) -> Any: ...


TemplateSource = str | Mapping[str, str] | _Tokenizer | None
Render = Callable[..., Any]
"""Takes the messages, and by keyword `tools`, `add_generation_prompt` and other variables."""


def source_text(source: TemplateSource) -> str:
    """The Jinja text that serves a conversation with tools. Empty if there is none."""
    given = getattr(source, "chat_template", source)
    if isinstance(given, Mapping):
        given = given.get("tool_use") or given.get("default")
    return given if isinstance(given, str) else ""


def renderer(source: TemplateSource, vocabulary: Vocabulary | None) -> Render:
    """The function that renders the template. Like a template, it may raise anything."""
    if not isinstance(source, str | Mapping | None):
        return lambda messages, **options: source.apply_chat_template(
            messages, tokenize=False, **options
        )
    _environment()  # Here, so that a missing Jinja is not taken for a bad template.
    eos = (*eos_texts(vocabulary), "</s>")[0]
    return lambda messages, **options: _compiled(source_text(source)).render(
        {"messages": messages, "bos_token": "<s>", "eos_token": eos, **options}
    )


@lru_cache(maxsize=4)
def _compiled(text: str) -> Any:
    return _environment().from_string(text)


@lru_cache(maxsize=1)
def _environment() -> Any:
    try:
        from jinja2 import TemplateError, ext, sandbox
    except ImportError as error:
        raise ImportError("reading a chat template needs Jinja: pip install jinja2") from error

    class Generation(ext.Extension):
        """`{% generation %}` marks the assistant's text for training, and prints nothing itself."""

        tags = {"generation"}  # noqa: RUF012

        def parse(self, parser: Any) -> Any:
            next(parser.stream)
            return parser.parse_statements(("name:endgeneration",), drop_needle=True)

    def raise_exception(message: str) -> NoReturn:
        raise TemplateError(message)

    def listed(value: Any) -> list[Any]:
        """Filters such as `map` give iterators. An undefined value stays an error."""
        if not isinstance(value, Iterator):
            raise TypeError(f"{type(value).__name__} is not JSON")
        return list(value)

    def to_json(value: Any, ensure_ascii: bool = False, **options: Any) -> str:
        return json.dumps(value, ensure_ascii=ensure_ascii, default=listed, **options)

    environment = sandbox.ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=[ext.loopcontrols, Generation]
    )
    environment.filters["tojson"] = to_json
    environment.globals["raise_exception"] = raise_exception
    environment.globals["strftime_now"] = lambda format: datetime.now().strftime(format)
    return environment
