"""Every place where the plugin reaches into vLLM, and all that depends on vLLM's version.

vLLM has no registry of backends, so the plugin replaces a few of its functions. It finds all of
them before it replaces any.
"""

import inspect
import logging
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from importlib import import_module
from typing import Any

from maskwright.decoding.rules import RequestError
from maskwright.integrations.vllm.backend import Spec, VllmBackend
from maskwright.integrations.vllm.compilers import compiler_for
from maskwright.integrations.vllm.validation import fits_in_tag, validate, whitespace_for

_NAME = "maskwright"
_VERSIONS = ("0.32", "0.33", "0.34", "0.35")
_TOOL_FORMATS = frozenset(
    {
        *("deepseek_r1", "deepseek_v3_1", "hermes", "kimi", "llama", "longcat", "mimo"),
        *("plamo3", "qwen_3", "qwen_3_5", "qwen_3_coder"),
    }
)
"""vLLM's tool formats whose arguments the native backend enforces."""

_log = logging.getLogger("vllm.maskwright")


class MissingSeamError(ImportError):
    """This vLLM lacks something that the plugin needs."""

    def __init__(self, what: str) -> None:
        super().__init__(
            f"vLLM {_version()} has no {what}; "
            f"the plugin supports vLLM {_VERSIONS[0]} to {_VERSIONS[-1]}"
        )


@dataclass(frozen=True)
class _Seam:
    owner: Any
    name: str
    original: Any


def install() -> None:
    """Puts Maskwright in the place of vLLM's backends, once. Raises `ImportError` if it cannot."""
    manager = "v1.structured_output:StructuredOutputManager"
    start = _find(f"{manager}.__init__", "self", "vllm_config")
    if getattr(start.owner, "_has_maskwright", False):
        return
    _find(
        "v1.structured_output.backend_types:StructuredOutputBackend.compile_grammar",
        *("self", "request_type", "grammar_spec", "stop_token_ids"),
    )
    _find("v1.structured_output.request:StructuredOutputRequest.structured_output_key")
    grammar_init = _find(f"{manager}.grammar_init", "self", "request")
    validation = _find(
        "sampling_params:SamplingParams._validate_structured_outputs",
        *("self", "model_config", "structured_outputs_config", "tokenizer"),
    )
    generate = _find("v1.engine.async_llm:AsyncLLM.generate", "self", "prompt", "sampling_params")
    tag_check = _find("entrypoints.generate.base.protocol:validate_structural_tag_payload")
    answer_check = _find("parser.abstract_parser:_xgrammar_supports", "structured_outputs")
    strictness = _find("tool_parsers.abstract_tool_parser:ToolParser.default_tool_strict_level")
    strictest = _find("tool_parsers.tool_strict_level:ToolStrictLevel.PARAMETER")
    client_error = _find("exceptions:VLLMValidationError")

    replacements = [
        (start, _starting_backend(start.original)),
        (grammar_init, _passing_options(grammar_init.original)),
        (validation, _validator(client_error.original)),
        (generate, _validating_first(generate.original)),
        # These two ask XGrammar, which refuses some of what we enforce, and never says where.
        (tag_check, lambda *args, **kwargs: None),
        (answer_check, fits_in_tag),
        (strictness, _strict_tools(strictest.original, strictness.original)),
    ]
    for seam, replacement in replacements:
        setattr(seam.owner, seam.name, replacement)
    start.owner._has_maskwright = True


def _find(path: str, *parameters: str) -> _Seam:
    """The attribute at `module:name.name` in vLLM, whose parameters must begin as given."""
    module, _, names = path.partition(":")
    try:
        found: Any = import_module(f"vllm.{module}")
        for name in names.split("."):
            owner, found = found, getattr(found, name)
    except (ImportError, AttributeError) as error:
        raise MissingSeamError(f"usable vllm.{module}.{names} ({error})") from error
    if parameters and tuple(inspect.signature(found).parameters)[: len(parameters)] != parameters:
        raise MissingSeamError(f"vllm.{module}.{names}({', '.join(parameters)})")
    return _Seam(owner, name, found)


def _version() -> str:
    return str(import_module("vllm").__version__)


def _starting_backend(original: Callable[..., None]) -> Callable[..., None]:
    @wraps(original)
    def start(manager: Any, vllm_config: Any, *args: Any, **kwargs: Any) -> None:
        original(manager, vllm_config, *args, **kwargs)
        model_config = vllm_config.model_config
        if model_config.skip_tokenizer_init or model_config.runner_type == "pooling":
            return
        try:
            backend = VllmBackend(compiler_for(model_config, manager.tokenizer))
        except (TypeError, ValueError) as error:
            raise RuntimeError(f"Maskwright cannot use this model's tokenizer: {error}") from error
        if hasattr(manager, "backends"):  # From 0.35.
            manager.backends[_NAME] = backend
        elif hasattr(manager, "backend"):
            manager.backend = backend
        else:
            raise MissingSeamError("StructuredOutputManager.backends or .backend")
        _announce(vllm_config.structured_outputs_config.backend)

    return start


def _announce(configured: str) -> None:
    line = f"Maskwright is the structured-output backend of vLLM {_version()}"
    if configured != "auto":
        line += f", in place of {configured}"
    if ".".join(_version().split(".")[:2]) in _VERSIONS:
        _log.info(line)
    else:
        _log.warning("%s, but it is tested with %s to %s only", line, _VERSIONS[0], _VERSIONS[-1])


def _passing_options(original: Callable[..., None]) -> Callable[..., None]:
    @wraps(original)
    def grammar_init(manager: Any, request: Any) -> None:
        if (structured := request.structured_output_request) is not None:
            params = structured.params
            params._backend = _NAME  # Even if an API server without the plugin named another.
            kind, text = structured.structured_output_key
            if isinstance(text, str):
                whitespace = whitespace_for(params, manager.vllm_config.structured_outputs_config)
                structured.structured_output_key = kind, Spec(text, whitespace)
        original(manager, request)

    return grammar_init


def _validator(client_error: Callable[..., Exception]) -> Callable[..., None]:
    def validate_structured_outputs(
        params: Any, model_config: Any, structured_outputs_config: Any, tokenizer: Any
    ) -> None:
        if structured_outputs_config is None or params.structured_outputs is None:
            return
        try:
            validate(params, model_config, structured_outputs_config, tokenizer)
        except RequestError as error:
            raise client_error(str(error), parameter=error.param) from None
        params.structured_outputs._backend = _NAME

    return validate_structured_outputs


def _validating_first(original: Callable[..., Any]) -> Callable[..., Any]:
    """vLLM validates inside the generator, and so only after a stream has sent its 200."""

    @wraps(original)
    def generate(engine: Any, prompt: Any, sampling_params: Any, *args: Any, **kwargs: Any) -> Any:
        sampling_params._validate_structured_outputs(
            engine.model_config,
            engine.vllm_config.structured_outputs_config,
            engine.input_processor.tokenizer,
        )
        return original(engine, prompt, sampling_params, *args, **kwargs)

    return generate


def _strict_tools(strictest: object, default: object) -> property:
    """Arguments fit their schema, `strict` or not, unless the operator sets another level."""
    return property(
        lambda parser: strictest if parser.structural_tag_model in _TOOL_FORMATS else default
    )
