"""`generate`: one chat turn of a llama.cpp model, from a prompt and a form to a value."""

import copy
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from weakref import WeakKeyDictionary

from maskwright.compiler import Compiler
from maskwright.constraints.description import Message
from maskwright.integrations.llama_cpp.processor import ConstraintLogitsProcessor
from maskwright.integrations.llama_cpp.tokens import vocabulary_of
from maskwright.integrations.questions import Question
from maskwright.vocabulary import Vocabulary
from maskwright.vocabulary.control_tokens import Marks, is_markup
from maskwright.vocabulary.speller import spell

_models: WeakKeyDictionary[Any, tuple[Compiler, Marks]] = WeakKeyDictionary()


def generate(
    llm: Any, prompt: str | Sequence[Message], form: Any, *, describe: bool = True, **options: Any
) -> Any:
    """The model's answer as a value: an instance of a Python type, JSON data, a choice or text.

    `form` is a Python type, a schema or any constraint, and the model is shown it unless `describe`
    is false. `options` go to `llm.create_chat_completion`. Raises `IncompleteOutputError` if the
    token limit cuts the answer.
    """
    for name in ("stream", "grammar", "response_format", "tools", "functions"):
        if options.get(name):
            raise TypeError(f"generate does not take {name}: use ConstraintLogitsProcessor")
    if llm not in _models:
        _models[llm] = Compiler(vocabulary_of(llm)), Marks(_control_spellings(llm))
    compiler, marks = _models[llm]
    question = Question(compiler, prompt, form, describe)

    # A SentencePiece model starts its answer with a space, which the host leaves in the text.
    lead_in = llm.detokenize(llm.tokenize(b"a", add_bos=False)) == b" a"
    processor = ConstraintLogitsProcessor(question.compiled, lead_in=lead_in)
    if (others := options.pop("logits_processor", None)) and options.get("logit_bias"):
        raise TypeError("llama-cpp-python cannot take logit_bias and logits_processor together")
    options["logits_processor"] = processor.extend(others) if others else processor
    with _splitting_at(marks.marker, llm, compiler.vocabulary):
        llm.create_chat_completion(marks.mark(question.messages), **options)
    processor.check()
    assert processor.sequence is not None
    return question.answer(processor.sequence)


def _control_spellings(llm: Any) -> list[str]:
    """The texts that the host's tokenizer would turn into control tokens."""
    import llama_cpp as host

    vocab, vocabulary = host.llama_model_get_vocab(llm.model), vocabulary_of(llm)
    template = llm.metadata.get("tokenizer.chat_template", "")
    spellings = []
    for token, piece in enumerate(vocabulary.tokens):
        is_special = token in vocabulary.special_token_ids
        if (
            is_special
            or host.llama_vocab_get_attr(vocab, token) & host.LLAMA_TOKEN_ATTR_USER_DEFINED
        ):
            text = piece.decode(errors="replace")
            if is_special or is_markup(text, template):
                spellings.append(text)
    return spellings


@contextmanager
def _splitting_at(marker: str, llm: Any, vocabulary: Vocabulary) -> Iterator[None]:
    """Has the host tokenize the pieces between markers apart, so that no control token forms."""
    original = llm.tokenizer_

    def tokenize(text: bytes, add_bos: bool = True, special: bool = True) -> list[int]:
        first, *others = text.split(marker.encode())
        tokens: list[int] = original.tokenize(first, add_bos, special)
        for piece in filter(None, others):
            head, *tail = original.tokenize(piece, False, special)
            if vocabulary.decode([head, *tail]).startswith(b" " + piece[:8]) and piece[:8].strip():
                # SentencePiece has put a space before the piece, as before any text.
                tokens += (spell(vocabulary, vocabulary.tokens[head][1:]) or []) + tail
            else:
                tokens += [head, *tail]
        return tokens

    llm.tokenizer_ = copy.copy(original)
    llm.tokenizer_.tokenize = tokenize
    try:
        yield
    finally:
        llm.tokenizer_ = original
