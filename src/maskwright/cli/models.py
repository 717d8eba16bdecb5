"""The flags that say how a model runs, which `generate` and `serve` share."""

import json
from collections.abc import Collection
from dataclasses import fields
from typing import Annotated, Any

from typer import BadParameter, Option

from maskwright.engine import EngineConfig, SpeculativeConfig

_USUAL = EngineConfig()
_FLAGS = {
    "name": "served_model_name",
    "reasoning": "reasoning_parser",
    "speculative": "speculative_config",
    "jump_forward": "no_jump_forward",
}
"""The settings whose flags have other names."""

DeviceFlag = Annotated[str, Option(metavar="NAME", help="A torch device, such as cpu or cuda:1.")]
DtypeFlag = Annotated[str, Option(metavar="TYPE", help="float32, bfloat16 or float16.")]
MaxModelLenFlag = Annotated[
    int | None, Option(min=1, help="The most tokens in a prompt and its output together.")
]
MaxNumSeqsFlag = Annotated[int, Option(min=1, help="The most sequences in one batch.")]
ReasoningParserFlag = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="How the model marks reasoning, by vLLM's name, or none. "
        "By default, as its chat template shows.",
    ),
]
SpeculativeConfigFlag = Annotated[
    str | None, Option(metavar="JSON", help='Speculative decoding, as in {"method": "ngram"}.')
]
ConstraintDraftsFlag = Annotated[
    int, Option(min=0, help="The most tokens that a constraint drafts in a step. 0 is none.")
]
JumpForwardFlag = Annotated[bool, Option(help="Append forced text without sampling it.")]


def is_url(model: str) -> bool:
    """Whether `--model` names a server."""
    return model.lower().startswith(("http://", "https://"))


def load_settings(model: str, config: EngineConfig, remote: dict[str, Any]) -> dict[str, Any]:
    """The arguments for `load`. A flag for the other kind of model is refused, and not dropped."""
    given = {name: value for name, value in remote.items() if value is not None}
    local = [
        own.name for own in fields(config) if getattr(config, own.name) != getattr(_USUAL, own.name)
    ]
    for name in local if is_url(model) else given:
        flag = _FLAGS.get(name, name).replace("_", "-")
        kind = "a model in this process, not a server" if is_url(model) else "a server's URL"
        raise BadParameter(f"--{flag} goes with {kind}")
    return given if is_url(model) else {"config": config}


def read_speculative_config(text: str | None) -> SpeculativeConfig | None:
    """The value of `--speculative-config`. As in vLLM, a model implies its method."""
    if text is None:
        return None
    known = [field.name for field in fields(SpeculativeConfig)]
    settings = read_settings("--speculative-config", text, known)
    settings.setdefault("method", "draft_model" if "model" in settings else None)
    try:
        return SpeculativeConfig(**settings)
    except ValueError as error:
        raise ValueError(f"--speculative-config: {error}") from None


def read_settings(flag: str, text: str, known: Collection[str]) -> dict[str, Any]:
    """The value of a flag that takes a JSON object with some of the `known` keys."""
    try:
        settings = json.loads(text)
    except json.JSONDecodeError as error:
        raise ValueError(f"{flag}: not JSON: {error}") from None
    if not isinstance(settings, dict):
        raise ValueError(f"{flag} must be a JSON object")
    for key in settings:
        if key not in known:
            raise ValueError(f"{flag}: unknown key {json.dumps(key)}; it takes {', '.join(known)}")
    return settings
