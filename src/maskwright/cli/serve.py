"""`maskwright serve`: the HTTP server, with vLLM's flags."""

import atexit
import gc
import logging
import os
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from maskwright import server
from maskwright.cli import files, models
from maskwright.engine import EngineConfig
from maskwright.server import ServerConfig

_KEY_VARIABLES = ("MASKWRIGHT_API_KEY", "VLLM_API_KEY")


def serve(
    model: Annotated[str, Argument(help="A model on the Hugging Face hub, or a folder.")],
    host: Annotated[str, Option(help="The address to listen on.")] = ServerConfig.host,
    port: Annotated[int, Option(help="0 takes a free port.")] = ServerConfig.port,
    api_key: Annotated[
        list[str] | None,
        Option(
            help="A key that requests must carry. Repeat it to give each client its own. "
            f"The default is {' or '.join(_KEY_VARIABLES)}."
        ),
    ] = None,
    api_key_file: Annotated[
        str | None, Option(metavar="FILE", help="A file of keys, one on each line.")
    ] = None,
    log_level: Annotated[
        Literal["debug", "info", "warning", "error"],
        Option(
            case_sensitive=False,
            help="info logs each request, warning those that fail, and debug health checks too.",
        ),
    ] = "info",
    revision: Annotated[
        str | None, Option(help="The branch, tag or commit of a model on the hub.")
    ] = None,
    chat_template: Annotated[
        str | None,
        Option(metavar="FILE", help="A Jinja file, or its text, in place of the model's template."),
    ] = None,
    served_model_name: Annotated[
        str | None, Option(help="The model's name in requests and replies.")
    ] = None,
    tool_call_parser: Annotated[
        str, Option(help="The tool format, by our name or vLLM's. auto reads the chat template.")
    ] = ServerConfig.tool_call_parser,
    reasoning_parser: models.ReasoningParserFlag = None,
    describe: Annotated[
        bool, Option(help="Show the model a request's response_format, unless the request says.")
    ] = ServerConfig.describe,
    generation_config: Annotated[
        str, Option(help="The sampling defaults: auto for the model's own, vllm for neutral ones.")
    ] = ServerConfig.generation_config,
    structured_outputs_config: Annotated[
        str, Option(metavar="JSON", help="An object with a backend, a reasoning_parser, or both.")
    ] = "{}",
    backend: Annotated[
        str | None,
        Option(
            "--backend",
            "--guided-decoding-backend",
            help="For requests that name none: auto, native, guidance, xgrammar or outlines.",
        ),
    ] = None,
    speculative_config: models.SpeculativeConfigFlag = None,
    constraint_drafts: models.ConstraintDraftsFlag = EngineConfig.constraint_drafts,
    jump_forward: models.JumpForwardFlag = EngineConfig.jump_forward,
    device: models.DeviceFlag = EngineConfig.device,
    dtype: models.DtypeFlag = EngineConfig.dtype,
    max_model_len: models.MaxModelLenFlag = None,
    max_num_seqs: models.MaxNumSeqsFlag = EngineConfig.max_num_seqs,
    max_num_batched_tokens: Annotated[
        int, Option(min=1, help="The most tokens in one step.")
    ] = EngineConfig.max_num_batched_tokens,
    max_cached_tokens: Annotated[
        int | None, Option(min=1, help="The most tokens in all KV caches.")
    ] = None,
    enable_prefix_caching: Annotated[
        bool, Option(help="Read a prefix that prompts share only once.")
    ] = EngineConfig.enable_prefix_caching,
    max_body_bytes: Annotated[
        int, Option(min=1, help="A larger request gets a 413.")
    ] = ServerConfig.max_body_bytes,
    max_n: Annotated[
        int, Option(min=1, help="A request for more outputs gets a 400.")
    ] = ServerConfig.max_n,
    max_queue: Annotated[
        int, Option(min=1, help="With this many sequences waiting, a request gets a 429.")
    ] = ServerConfig.max_queue,
    max_stored_bytes: Annotated[
        int, Option(min=0, help="The memory for responses that later requests can refer to.")
    ] = ServerConfig.max_stored_bytes,
    drain_seconds: Annotated[
        float, Option(min=0, help="How long requests may go on after SIGTERM or Ctrl-C.")
    ] = ServerConfig.drain_seconds,
    _always_on: Annotated[bool, Option("--enable-auto-tool-choice", hidden=True)] = False,
) -> None:
    """Serve a model over OpenAI's and Anthropic's APIs, with structured outputs and tool calls."""
    flags = {"backend": backend, "reasoning_parser": reasoning_parser}
    settings = models.read_settings("--structured-outputs-config", structured_outputs_config, flags)
    for name, value in settings.items():
        if not isinstance(value, str):
            raise ValueError(f"--structured-outputs-config: {name} must be a string")
        if flags[name] not in (None, value):
            raise typer.BadParameter(f"the {name} is given as both {flags[name]} and {value}")
        flags[name] = value

    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("maskwright").setLevel(log_level.upper())
    server.serve(
        model,
        ServerConfig(
            host=host,
            port=port,
            api_key=_keys(api_key or [], api_key_file),
            served_model_name=served_model_name,
            tool_call_parser=tool_call_parser,
            describe=describe,
            generation_config=generation_config,
            max_stored_bytes=max_stored_bytes,
            max_body_bytes=max_body_bytes,
            max_n=max_n,
            max_queue=max_queue,
            drain_seconds=drain_seconds,
            on_loaded=_freeze_heap,
        ),
        EngineConfig(
            revision=revision,
            chat_template=_template(chat_template),
            device=device,
            dtype=dtype,
            max_model_len=max_model_len,
            max_num_seqs=max_num_seqs,
            max_num_batched_tokens=max_num_batched_tokens,
            max_cached_tokens=max_cached_tokens,
            enable_prefix_caching=enable_prefix_caching,
            backend=flags["backend"] or EngineConfig.backend,
            reasoning=flags["reasoning_parser"] or None,
            speculative=models.read_speculative_config(speculative_config),
            constraint_drafts=constraint_drafts,
            jump_forward=jump_forward,
        ),
    )


def _keys(given: list[str], path: str | None) -> list[str] | None:
    """A variable holds one key, even with spaces in it: its words would each be a weak key."""
    if path is not None:
        lines = map(str.strip, files.read_text(path).splitlines())
        in_file = [line for line in lines if line and not line.startswith("#")]
        if not in_file:
            raise ValueError(f"{path} holds no keys")
        return given + in_file
    return given or list(filter(None, map(os.environ.get, _KEY_VARIABLES)))[:1] or None


def _template(value: str | None) -> str | None:
    """As in vLLM, the flag takes a file's name or the template itself."""
    return value if value is None or "{" in value else files.read_text(value)


def _freeze_heap() -> None:
    """Keeps torch's objects out of full collections, which would stop every stream for 0.3 s.

    The library leaves the collector alone, but this process is the command's own.
    """
    gc.collect()
    gc.freeze()
    atexit.register(gc.unfreeze)  # Or the kernel would report the frozen objects as leaks.
