"""`maskwright serve`: the HTTP server, with vLLM's flags."""

import atexit
import gc
from typing import Annotated

import typer
from typer import Argument, Option

from maskwright import server
from maskwright.cli import models
from maskwright.engine import EngineConfig
from maskwright.server import ServerConfig


def serve(
    model: Annotated[str, Argument(help="A model on the Hugging Face hub, or a folder.")],
    host: Annotated[str, Option(help="The address to listen on.")] = ServerConfig.host,
    port: Annotated[int, Option(help="0 takes a free port.")] = ServerConfig.port,
    api_key: Annotated[
        str | None,
        Option(
            envvar=["MASKWRIGHT_API_KEY", "VLLM_API_KEY"],
            help="The key that requests must carry.",
        ),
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

    server.serve(
        model,
        ServerConfig(
            host=host,
            port=port,
            api_key=api_key,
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
            jump_forward=jump_forward,
        ),
    )


def _freeze_heap() -> None:
    """Keeps torch's objects out of full collections, which would stop every stream for 0.3 s.

    The library leaves the collector alone, but this process is the command's own.
    """
    gc.collect()
    gc.freeze()
    atexit.register(gc.unfreeze)  # Or the kernel would report the frozen objects as leaks.
