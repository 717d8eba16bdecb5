"""`generate`: one chat turn of a llama.cpp model, from a prompt and a form to a value."""

import copy
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

from maskwright.compiler import Compiler
from maskwright.constraints.description import Message
from maskwright.integrations.llama_cpp.processor import ConstraintLogitsProcessor
from maskwright.integrations.llama_cpp.tokens import ControlTokens, vocabulary_of
from maskwright.integrations.questions import Question

_models: WeakKeyDictionary[Any, tuple[Compiler, ControlTokens]] = WeakKeyDictionary()


def generate(
    llm: Any,
    prompt: str | Sequence[Message],
    form: Any,
    *,
    describe: bool = True,
    draft: bool = True,
    **options: Any,
) -> Any:
    """The model's answer as a value: an instance of a Python type, JSON data, a choice or text.

    `form` is a Python type, a schema or any constraint, and the model is shown it unless `describe`
    is false. With `draft`, each pass checks guessed tokens. `options` go to
    `llm.create_chat_completion`. Raises `IncompleteOutputError` if the token limit cuts the answer.
    """
    for name in ("stream", "grammar", "response_format", "tools", "functions"):
        if options.get(name):
            raise TypeError(f"generate does not take {name}: use ConstraintLogitsProcessor")
    if llm not in _models:
        _models[llm] = Compiler(vocabulary_of(llm)), ControlTokens(llm)
    compiler, control = _models[llm]
    question = Question(compiler, prompt, form, describe)

    # A SentencePiece model starts its answer with a space, which the host leaves in the text.
    lead_in = llm.detokenize(llm.tokenize(b"a", add_bos=False)) == b" a"
    processor = ConstraintLogitsProcessor(question.compiled, lead_in=lead_in, draft=draft)
    if (others := options.pop("logits_processor", None)) and options.get("logit_bias"):
        raise TypeError("llama-cpp-python cannot take logit_bias and logits_processor together")
    options["logits_processor"] = processor.extend(others) if others else processor
    with _keeping_text(control, llm):
        llm.create_chat_completion(control.mark(question.messages), **options)
    processor.check()
    assert processor.sequence is not None
    return question.answer(processor.sequence)


@contextmanager
def _keeping_text(control: ControlTokens, llm: Any) -> Iterator[None]:
    """Has the host tokenize its prompt so that no control token forms in the caller's text."""
    original = llm.tokenizer_
    llm.tokenizer_ = copy.copy(original)
    llm.tokenizer_.tokenize = partial(control.tokenize, original.tokenize)
    try:
        yield
    finally:
        llm.tokenizer_ = original
