"""Loads the models and puts the engine's parts together. Importing this imports torch."""

from os.path import expanduser
from typing import Any

from jinja2 import TemplateError, TemplateSyntaxError
from transformers import AutoTokenizer, GenerationConfig

from maskwright.compiler import Compiler
from maskwright.decoding import BatchManager
from maskwright.engine.config import EngineConfig
from maskwright.engine.drafters import Drafter, ModelDrafter, NgramDrafter
from maskwright.engine.loop import Loop
from maskwright.engine.models.loading import Model, load_model
from maskwright.engine.prefix_cache import PrefixCache
from maskwright.engine.scheduler import Scheduler
from maskwright.engine.step import Stepper
from maskwright.vocabulary import Vocabulary

_DEFAULT_CACHED_TOKENS = 32_768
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


def start_loop(name: str, config: EngineConfig, compiler: Compiler) -> tuple[Loop, int]:
    """A running loop over the model, and the longest sequence that it takes."""
    vocabulary = compiler.vocabulary
    model = _load(name, config.revision, config, vocabulary)
    max_length = _max_length(model, config)
    batch = BatchManager(compiler)
    drafter = _drafter(config, vocabulary, batch, max_length)
    scheduler = Scheduler(
        model.runner.new_cache,
        PrefixCache() if config.enable_prefix_caching else None,
        max_seqs=config.max_num_seqs,
        step_tokens=config.max_num_batched_tokens,
        cache_tokens=config.max_cached_tokens or max(_DEFAULT_CACHED_TOKENS, max_length),
        drafts=0 if config.speculative is None else config.speculative.num_speculative_tokens,
    )
    stepper = Stepper(model.runner, batch, drafter)
    return Loop(config, vocabulary, batch, scheduler, stepper), max_length


def _load(name: str, revision: str | None, config: EngineConfig, vocabulary: Vocabulary) -> Model:
    model = load_model(name, len(vocabulary.tokens), config.device, config.dtype, revision)
    if config.speculative is not None and not model.runner.can_truncate:
        raise ValueError(f"speculation needs a cache that can forget tokens, and {name} has none")
    return model


def _max_length(model: Model, config: EngineConfig) -> int:
    if config.max_model_len is None:
        bounds = filter(None, (model.max_length, config.max_cached_tokens))
        return min(bounds, default=_DEFAULT_CACHED_TOKENS)
    if model.max_length is not None and config.max_model_len > model.max_length:
        raise ValueError(
            f"max_model_len is {config.max_model_len:,}, "
            f"but the model takes at most {model.max_length:,} tokens"
        )
    return config.max_model_len


def _drafter(
    config: EngineConfig, vocabulary: Vocabulary, batch: BatchManager, max_length: int
) -> Drafter | None:
    speculative = config.speculative
    if speculative is None:
        return None
    max_length = min(max_length, speculative.max_model_len or max_length)
    if speculative.method == "ngram" or speculative.model is None:
        return NgramDrafter(
            speculative.prompt_lookup_min, speculative.prompt_lookup_max, max_length
        )
    if Vocabulary.from_pretrained(speculative.model).tokens != vocabulary.tokens:
        raise ValueError(f"the draft model {speculative.model} has other tokens than the main one")
    model = _load(speculative.model, None, config, vocabulary)
    max_length = min(max_length, model.max_length or max_length)
    return ModelDrafter(model.runner, batch, max_length, config.max_num_batched_tokens)
