"""Puts the engine's parts together around a loaded model."""

from maskwright.compiler import Compiler
from maskwright.decoding import BatchManager
from maskwright.engine.config import EngineConfig
from maskwright.engine.drafters import ConstraintDrafter, Drafter, ModelDrafter, NgramDrafter
from maskwright.engine.generation import Generation
from maskwright.engine.loop import Loop
from maskwright.engine.models.interface import LoadedModel
from maskwright.engine.prefix_cache import PrefixCache
from maskwright.engine.scheduler import Scheduler
from maskwright.engine.step import Stepper
from maskwright.engine.task import Task
from maskwright.vocabulary import Vocabulary

_DEFAULT_CACHED_TOKENS = 32_768


def start_loop(model: LoadedModel, config: EngineConfig, compiler: Compiler) -> tuple[Loop, int]:
    """A running loop over the model, and the longest sequence that it takes."""
    vocabulary = compiler.vocabulary
    _check_speculation(model, config)
    max_length = _max_length(model, config)
    batch = BatchManager(compiler)
    own = config.constraint_drafts if model.runner.can_truncate else 0
    other = _drafter(config, vocabulary, batch, max_length)
    drafters: list[Drafter] = [ConstraintDrafter(own, defers=isinstance(other, ModelDrafter))]

    def most_drafts(task: Task) -> int:
        is_constrained = isinstance(task, Generation) and task.state.is_constrained
        return max(own * is_constrained, 0 if other is None else other.most)

    scheduler = Scheduler(
        model.runner.new_cache,
        PrefixCache() if config.enable_prefix_caching else None,
        max_seqs=config.max_num_seqs,
        step_tokens=config.max_num_batched_tokens,
        cache_tokens=config.max_cached_tokens or max(_DEFAULT_CACHED_TOKENS, max_length),
        drafts=most_drafts,
    )
    stepper = Stepper(model.runner, batch, drafters if other is None else [*drafters, other])
    return Loop(config, vocabulary, batch, scheduler, stepper), max_length


def _check_speculation(model: LoadedModel, config: EngineConfig) -> None:
    if config.speculative is not None and not model.runner.can_truncate:
        raise ValueError("speculation needs a cache that can forget tokens, and the model has none")


def _max_length(model: LoadedModel, config: EngineConfig) -> int:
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
) -> NgramDrafter | ModelDrafter | None:
    speculative = config.speculative
    if speculative is None:
        return None
    max_length = min(max_length, speculative.max_model_len or max_length)
    most = speculative.num_speculative_tokens
    if speculative.method == "ngram" or speculative.model is None:
        return NgramDrafter(
            speculative.prompt_lookup_min, speculative.prompt_lookup_max, max_length, most
        )
    if Vocabulary.from_pretrained(speculative.model).tokens != vocabulary.tokens:
        raise ValueError(f"the draft model {speculative.model} has other tokens than the main one")
    from maskwright.engine.models.loading import load_model

    model = load_model(speculative.model, len(vocabulary.tokens), config.device, config.dtype)
    _check_speculation(model, config)
    max_length = min(max_length, model.max_length or max_length)
    return ModelDrafter(model.runner, batch, max_length, config.max_num_batched_tokens, most)
