"""Puts the plugin's parts in the places of vLLM's."""

from maskwright.integrations.vllm import drafts, engine, front_end, guided_fields, tool_calls
from maskwright.integrations.vllm.seams import MANAGER, VLLM, Seams, find_seams
from maskwright.integrations.vllm.validation import fits_in_tag


def install() -> None:
    """Does so once. Raises `ImportError`, with nothing replaced, if vLLM lacks a seam."""
    manager = VLLM.find(MANAGER).original
    if hasattr(manager, "_maskwright_seams"):
        return
    seams = find_seams()
    drafts.offer_method()

    seams.manager_init.replace(engine.starting_compiler(seams.manager_init.original))
    seams.grammar_init.replace(drafts.telling_the_workers(engine.making_grammars(seams)))
    seams.grammar_bitmask.replace(engine.grammar_bitmask)
    seams.accept_tokens.replace(engine.accept_tokens)

    seams.validation.replace(front_end.validator(seams))
    seams.generate.replace(front_end.validating_first(seams))
    seams.chunk_check.replace(staticmethod(front_end.refusing_streamed_input(seams)))
    for seam in seams.client_inits:
        seam.replace(front_end.starting_client(seam.original, seams))
    for seam in seams.renders:
        seam.replace(front_end.compiling_meanwhile(seam.original, seams))
    for seam in seams.constraint_getters:
        seam.replace(guided_fields.reading_guided_fields(seam.original, seams))
    seams.ignored_fields.replace(frozenset())  # vLLM would warn that they have no effect.
    seams.get_parser.replace(staticmethod(tool_calls.checking_arguments(seams)))

    # These two ask XGrammar, which refuses some of what we enforce, and never says where.
    seams.tag_check.replace(lambda *args, **kwargs: None)
    seams.answer_check.replace(fits_in_tag)
    manager._maskwright_seams = seams


def installed_seams() -> Seams:
    """The seams as `install` found them."""
    seams: Seams = VLLM.find(f"{MANAGER}._maskwright_seams").original
    return seams
