"""From one of vLLM's `Request`s to its grammar."""

from dataclasses import replace
from typing import Any

from maskwright.decoding import ReasoningMarkers
from maskwright.integrations.answers import Answer
from maskwright.integrations.metrics import timed_submit
from maskwright.integrations.vllm.compilers import compiler_for
from maskwright.integrations.vllm.grammar import VllmGrammar
from maskwright.integrations.vllm.seams import Seams
from maskwright.integrations.vllm.validation import constraint_in, rules_for, whitespace_for
from maskwright.vocabulary.speller import spell_with_special

MAY_SKIP_REASONING = (
    *("cohere_command3", "gemma4", "granite", "inkling", "minimax_m3"),
    *("muse", "muse_glimmer", "musespark"),
)
"""The parsers to which a reply with no marker is an answer, though vLLM would not constrain it.

For these the sequence follows the markers itself, so its first tokens open the reasoning or answer.
"""


def grammar_for(manager: Any, request: Any, seams: Seams, finds_stops: bool = False) -> VllmGrammar:
    """Compiles the request's constraint, and sets `reasoning_ended` unless vLLM has to find that.

    Only a grammar that `finds_stops` knows the request's stop strings.
    """
    config, state = manager.vllm_config, request.structured_output_request
    options = config.structured_outputs_config
    constraint = constraint_in(state.params, whitespace_for(state.params, options))
    compiler = compiler_for(config.model_config, manager.tokenizer)
    # A large one is lowered in a worker process, and leaves the GIL to the scheduler.
    compiled = timed_submit(compiler, constraint).result()

    prompt, vocabulary = request.prompt_token_ids or [], compiled.vocabulary
    room = config.model_config.max_model_len - request.num_prompt_tokens
    rules = rules_for(request.sampling_params, vocabulary, room)
    rules = rules if finds_stops else replace(rules, stop=())
    if manager._get_constraint_bounds(request, ()).constraint_start == 0:
        state.reasoning_ended = True
    elif options.reasoning_parser in MAY_SKIP_REASONING:
        markers = ReasoningMarkers.named(options.reasoning_parser)
        rules = replace(rules, reasoning=markers, allows_gap=False).after_prompt(prompt, vocabulary)
        state.reasoning_ended = True

    answer = Answer(compiled, rules, prompt)
    if not state.reasoning_ended:
        end = state.reasoner.reasoning_end_str or ""
        marker = spell_with_special(vocabulary, end.encode()) or []
        answer.expect_reasoning(marker, _barred_call_starts(manager, request, answer))
    return seams.grammar_class(answer)


def _barred_call_starts(manager: Any, request: Any, answer: Answer) -> list[int]:
    """The tokens, such as `<tool_call>`, that would end the reasoning and cannot start the answer.

    A budget keeps room for the shortest answer only, which a call may not be.
    """
    reasoner = request.structured_output_request.reasoner
    names = ("reasoning_end_token_ids", "implicit_reasoning_end_token_ids")  # By version.
    return [
        token
        for name in names
        for token in getattr(reasoner, name, ())
        if manager._get_constraint_bounds(request, [token]).grammar_start == 0
        and (answer.has_budget or not answer.sequence.validate([token]))
    ]
