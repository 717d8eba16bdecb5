"""From a request to its value: whole, after retries, or as it grows."""

from collections.abc import Generator, Iterable
from dataclasses import replace
from typing import Any

from maskwright.decoding import RequestError
from maskwright.decoding.rules import check_whole
from maskwright.model.outputs import IncompleteOutputError, Output, Update
from maskwright.model.parsing import answer_start, is_json, is_text, parsed
from maskwright.model.partial_json import PartialJson
from maskwright.model.plans import Plan
from maskwright.model.request import Chat, Request
from maskwright.model.wording import own_text

_REJECTIONS = (ValueError, RecursionError)


def parsed_outputs(request: Request) -> Plan[list[Output]]:
    """The request's outputs. One whose value a validator rejects has its text, and the `error`."""
    return [_parsed_or_error(request, output) for output in (yield [request])]


def answer(request: Request, retries: int = 0, *, raises: bool = False) -> Plan[Output]:
    """The request's one output. `raises` says whether a validator's last error is raised."""
    check_whole("retries", retries, 0)
    if retries and not (isinstance(request.prompt, Chat) and not request.prompt.continued_text):
        raise RequestError("retries needs a chat, in which to tell the model its error", "retries")
    (output,) = yield [request]
    for _ in range(retries):
        try:
            return parsed(request, output)
        except _REJECTIONS as rejection:
            again = _asking_again(request, output, rejection)
        try:
            (output,) = yield [again]
        except RequestError:  # The chat has outgrown the context.
            break
        request = again
    return parsed(request, output) if raises else _parsed_or_error(request, output)


def growing_values(request: Request, updates: Iterable[Update]) -> Generator[Any, None, None]:
    """Each new value of the output so far, and last that of the whole."""
    seen, last = [], None
    text, growing = answer_start(request), PartialJson() if is_json(request) else None
    for update in updates:
        seen.append(update)
        text += update.text
        if update.finish_reason is None and update.text:
            if growing is not None:
                growing.add(text[len(growing.text) :])
            value = text if growing is None else growing.so_far()
            if value != last:
                yield value
            last = text if growing is None else growing.so_far()  # The caller may change `value`.
    yield value_of(request, Output.joined(seen))


def value_of(request: Request, output: Output) -> Any:
    """The output's `parsed`, or its text if it is plain. Raises `IncompleteOutputError`."""
    if output.error is not None or not output.is_complete:
        reasons = {
            "length": "the output reached the token limit: raise max_tokens, or the context's size",
            "stop": "a stop string cut the output short",
        }
        reason = output.error or reasons.get(output.finish_reason, "the output was aborted")
        raise IncompleteOutputError(reason, output.text)
    return (
        answer_start(request) + output.text if is_text(request) else parsed(request, output).parsed
    )


def _parsed_or_error(request: Request, output: Output) -> Output:
    try:
        return parsed(request, output)
    except _REJECTIONS as rejection:
        return replace(output, error=str(rejection))


def _asking_again(request: Request, output: Output, rejection: Exception) -> Request:
    assert isinstance(request.prompt, Chat)
    reason = str(rejection)
    if callable(errors := getattr(rejection, "errors", None)):  # Pydantic's text ends in a link.
        reason = "\n".join(
            f"{'.'.join(map(str, e['loc']))}: {e['msg']}".lstrip(": ") for e in errors()
        )
    messages = [
        *request.prompt.messages,
        {"role": "assistant", "content": output.text},
        {"role": "user", "content": f"That answer is not valid:\n{reason}\nAnswer again."},
    ]
    # Quotes stay those of the first text, and never come from the error.
    return replace(
        request, prompt=replace(request.prompt, messages=messages), source=own_text(request)
    )
