"""Makes the arguments of every tool fit its schema, and bars no valid reply that vLLM admits.

vLLM enforces the schemas of `strict` tools only, and often leaves the whole reply free. Raising its
`--tool-strict-level` would bring in its tags for the rest of the reply too, and those bar things
that models write, such as `</think>`, `<|python_tag|>` or a call without arguments.
"""

import json
from collections.abc import Callable
from functools import wraps
from typing import Any

from maskwright.integrations.vllm import call_forms
from maskwright.integrations.vllm.call_forms import CallForm
from maskwright.integrations.vllm.guided_fields import set_constraint
from maskwright.integrations.vllm.seams import Seams
from maskwright.integrations.vllm.tool_schemas import function_of, repaired


def checking_arguments(seams: Seams) -> Callable[..., type | None]:
    """`ParserManager.get_parser`, whose class gets `_CheckedArguments` mixed in."""
    original = seams.get_parser.original

    @wraps(original)
    def get_parser(*args: Any, **kwargs: Any) -> type | None:
        parser_class = original(*args, **kwargs)
        if parser_class is None or parser_class.tool_parser_cls is None:
            return parser_class  # type: ignore[no-any-return]
        return type(parser_class.__name__, (_CheckedArguments, parser_class), {"_seams": seams})

    return get_parser


class _CheckedArguments:
    """Is mixed into one of vLLM's `Parser` classes, of which each request has an instance."""

    _seams: Seams
    _call_forms: list[CallForm] | None = None
    tool_strict_level: object
    tool_parser: Any

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._takes_masks = not getattr(kwargs.get("model_config"), "is_diffusion", False)

    def adjust_request(self, request: Any) -> Any:
        """vLLM's own, on repaired schemas, and with the arguments of all tools enforced."""
        tools = getattr(request, "tools", None)
        if not tools or request.tool_choice == "none":
            return self._adjust_as_vllm_does(request)
        usable = request.tools = [repaired(tool) for tool in tools]
        try:
            # A level that the operator chose stands.
            is_level_set = self.tool_strict_level != self._seams.unset_strictness
            adjust = self._adjust_as_vllm_does if is_level_set else self._adjust_and_enforce
            request = adjust(request)
        finally:
            if request.tools is usable:  # The prompt and the reply show the tools as they came.
                request.tools = tools
        return request

    def _adjust_as_vllm_does(self, request: Any) -> Any:
        return super().adjust_request(request)  # type: ignore[misc]

    def _adjust_and_enforce(self, request: Any) -> Any:
        forms = self._forms()
        functions = [function_of(tool) for tool in request.tools]
        schemas = {one.name: one.parameters for one in functions if one and not one.strict}
        given = request.extract_structured_outputs()
        has_own_tag = given is not None and given.structural_tag is not None
        # The client's own tag already says what a call may be.
        if not forms or not schemas or (has_own_tag and request.tool_choice == "auto"):
            return self._adjust_as_vllm_does(request)

        # A family with several ways to go on after the name may have more than vLLM knows.
        is_auto = request.tool_choice == "auto" and len({form.tail for form in forms}) == 1
        if is_auto and given is not None:  # Allow a call or an answer, not the answer only.
            self.tool_strict_level = self._seams.function_strictness
        try:
            request = self._adjust_as_vllm_does(request)
        finally:
            self.tool_strict_level = self._seams.unset_strictness

        params = request.structured_outputs
        if params is not None and params is not given and params.structural_tag is not None:
            tag = json.loads(params.structural_tag)
            call_forms.enforce_arguments(tag, forms, schemas)
            params.structural_tag = json.dumps(tag)
        elif is_auto and all(functions) and self._is_free_and_can_be_masked(request):
            every_schema = {one.name: one.parameters for one in functions}
            tag = call_forms.calls_in_free_text(forms, every_schema)
            set_constraint(request, self._seams.constraint_params(structural_tag=json.dumps(tag)))
        return request

    def _is_free_and_can_be_masked(self, request: Any) -> bool:
        conflicts = any(getattr(request, name, False) for name in ("use_beam_search", "ignore_eos"))
        return self._takes_masks and not conflicts and request.extract_structured_outputs() is None

    def _forms(self) -> list[CallForm]:
        forms = self._call_forms
        if forms is None:
            function = {"name": call_forms.PROBE_NAME, "parameters": call_forms.PROBE_SCHEMA}
            tools = [{"type": "function", "function": function | {"strict": True}}]
            probe = self._seams.chat_request(messages=[], tools=tools, tool_choice="required")
            tag = self.tool_parser and self.tool_parser.get_structural_tag(probe)
            forms = type(self)._call_forms = call_forms.forms_in(tag.model_dump()) if tag else []
        return forms
