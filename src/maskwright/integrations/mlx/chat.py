"""`generate`: one chat turn of an mlx-lm model, from a prompt and a form to a value."""

from collections.abc import Sequence
from typing import Any
from weakref import WeakKeyDictionary

from maskwright.compiler import Compiler
from maskwright.constraints.description import Message
from maskwright.integrations.mlx.processor import ConstraintLogitsProcessor
from maskwright.integrations.questions import Question
from maskwright.vocabulary import Vocabulary
from maskwright.vocabulary.control_tokens import ControlTokens

_MAX_TOKENS = 2048
"""The host's own default, 256, would cut many objects short."""

_models: WeakKeyDictionary[Any, tuple[Compiler, ControlTokens]] = WeakKeyDictionary()


def vocabulary_of(tokenizer: Any) -> Vocabulary:
    """The vocabulary of the tokenizer from `mlx_lm.load`, with the EOS ids that it stops at."""
    read = Vocabulary.from_tokenizer(tokenizer, eos_token_ids=tokenizer.eos_token_ids)
    return Vocabulary(
        read.tokens,
        eos_token_ids=sorted(tokenizer.eos_token_ids),
        special_token_ids=read.special_token_ids,
        encode=read.encode,
        drops_leading_space=read.drops_leading_space,
    )


def generate(
    model: Any,
    tokenizer: Any,
    prompt: str | Sequence[Message],
    form: Any,
    *,
    describe: bool = True,
    draft: bool = True,
    max_tokens: int = _MAX_TOKENS,
    **options: Any,
) -> Any:
    """The model's answer as a value: an instance of a Python type, JSON data, a choice or text.

    `form` is a Python type, a schema or any constraint, and the model is shown it unless `describe`
    is false. With `draft`, each pass checks guessed tokens. `options`, such as `sampler` or
    `draft_model`, go to `mlx_lm.stream_generate`. Raises `IncompleteOutputError` if the token limit
    cuts the answer.
    """
    from mlx_lm import stream_generate

    if tokenizer not in _models:
        vocabulary = vocabulary_of(tokenizer)
        _models[tokenizer] = Compiler(vocabulary), ControlTokens(tokenizer._tokenizer, vocabulary)
    compiler, control = _models[tokenizer]
    question = Question(compiler, prompt, form, describe)
    rendered = tokenizer.apply_chat_template(
        control.mark(question.messages),
        add_generation_prompt=True,
        enable_thinking=False,  # The constraint starts at the first token.
        tokenize=False,
    )
    others = options.pop("logits_processors", None) or []
    processor = ConstraintLogitsProcessor(question.compiled, draft=draft)
    options["logits_processors"] = [*others, processor]
    steps = stream_generate(model, tokenizer, control.encode(rendered), max_tokens, **options)
    tokens = [step.token for step in steps]
    assert processor.sequence is not None
    processor.sequence.follow(tokens)
    return question.answer(processor.sequence)
