"""Loads what goes with a transformers model's weights. Importing this imports transformers."""

from os.path import expanduser
from typing import Any

from jinja2 import TemplateError, TemplateSyntaxError
from transformers import AutoTokenizer, GenerationConfig

from maskwright.engine.config import EngineConfig

_SAMPLING_FIELDS = {
    **{name: name for name in ("temperature", "top_k", "top_p", "min_p", "repetition_penalty")},
    "max_new_tokens": "max_tokens",
}


def load_tokenizer(name: str, config: EngineConfig) -> Any:
    """The model's transformers tokenizer, which has the chat template."""
    tokenizer = AutoTokenizer.from_pretrained(expanduser(name), revision=config.revision)
    if config.chat_template is not None:
        if type(tokenizer).__name__ == "MistralCommonBackend":
            raise ValueError(f"{name} has a mistral-common tokenizer, which takes no chat_template")
        tokenizer.chat_template = config.chat_template
        try:
            tokenizer.apply_chat_template([{"role": "user", "content": "Hello"}], tokenize=False)
        except TemplateError as error:
            line = f", line {error.lineno}" if isinstance(error, TemplateSyntaxError) else ""
            raise ValueError(f"chat_template{line}: {error}") from None
    return tokenizer


def load_sampling_defaults(name: str, revision: str | None) -> dict[str, Any]:
    """The settings that vLLM takes from a generation_config.json, by `SamplingParams`' names."""
    try:
        generation = GenerationConfig.from_pretrained(expanduser(name), revision=revision or "main")
    except OSError:  # The file is optional.
        return {}
    settings = generation.to_diff_dict()
    found = {ours: settings.get(theirs) for theirs, ours in _SAMPLING_FIELDS.items()}
    return {field: value for field, value in found.items() if value is not None}
