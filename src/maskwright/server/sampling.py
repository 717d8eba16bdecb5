"""Reads a request's sampling fields."""

from maskwright.engine import RequestError, SamplingParams
from maskwright.server.structured import Structure
from maskwright.server.wire import GenerationBody


def read_sampling(
    body: GenerationBody, structure: Structure, logprobs: int | None, max_n: int
) -> SamplingParams:
    """Raises `RequestError` for a value that is out of range."""
    if body.n > max_n:
        raise RequestError(f"n is {body.n}, and this server allows at most {max_n}", "n")
    newer_budget = body.max_completion_tokens
    return SamplingParams(
        n=body.n,
        temperature=body.temperature,
        top_p=body.top_p,
        top_k=body.top_k,
        min_p=body.min_p,
        seed=body.seed,
        presence_penalty=body.presence_penalty,
        frequency_penalty=body.frequency_penalty,
        repetition_penalty=body.repetition_penalty,
        logit_bias=body.logit_bias,
        logprobs=logprobs,
        report_overruled=body.return_token_details,
        max_tokens=body.max_tokens if newer_budget is None else newer_budget,
        min_tokens=body.min_tokens,
        ignore_eos=body.ignore_eos,
        stop=body.stop,
        stop_token_ids=body.stop_token_ids,
        thinking_token_budget=body.thinking_token_budget,
        finish_within_budget=structure.finish_within_budget,
    )
