"""The server's own settings. A bad value raises `ValueError` here, before a model is loaded."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from maskwright.tools import format_named


@dataclass(frozen=True, kw_only=True)
class ServerConfig:
    """Everything about a server but its model and its engine."""

    host: str = "127.0.0.1"

    port: int = 8000
    """0 takes a free port."""

    api_key: str | Sequence[str] | None = field(default=None, repr=False)
    """The key that requests must carry, as a bearer token or in `x-api-key`, or several keys.

    Each key has a prefix cache and stored responses of its own.
    """

    served_model_name: str | None = None
    """The model's name in requests and replies. The default is the name it was loaded by."""

    tool_call_parser: str = "auto"
    """A tool format's name, ours or vLLM's. "auto" works it out from the chat template."""

    describe: bool = True
    """Whether the model is shown a `response_format`, for requests that do not say."""

    generation_config: str = "auto"
    """With "auto" the sampling defaults are the model's own, and with "vllm" neutral ones."""

    max_body_bytes: int = 16 << 20
    """A larger request body gets a 413."""

    max_n: int = 16
    """A request for more outputs gets a 400."""

    max_queue: int = 256
    """While this many sequences are waiting to start, another request gets a 429."""

    max_stored_bytes: int = 64 << 20
    """The memory for responses that `previous_response_id` and item references can name."""

    drain_seconds: float = 30.0
    """How long the requests in flight may go on after SIGTERM or Ctrl-C."""

    on_loaded: Callable[[], None] | None = field(default=None, compare=False, repr=False)
    """Called once the model is loaded, before the first request."""

    @property
    def api_keys(self) -> Sequence[str]:
        """All the keys. Without any, the server is open to all."""
        return [self.api_key] if isinstance(self.api_key, str) else self.api_key or []

    def __post_init__(self) -> None:
        if self.tool_call_parser != "auto":
            format_named(self.tool_call_parser)
        if self.generation_config not in ("auto", "vllm"):
            raise ValueError(
                f'generation_config must be "auto" or "vllm", not {self.generation_config!r}'
            )
        if self.max_stored_bytes < 0:
            raise ValueError(f"max_stored_bytes must not be negative, not {self.max_stored_bytes}")
        if not 0 <= self.port <= 65535:
            raise ValueError(f"port must be from 0 to 65535, not {self.port}")
        if self.api_key is not None and not (self.api_keys and all(map(str.strip, self.api_keys))):
            raise ValueError("the API key must not be empty; leave it out to serve without one")
        if len(set(self.api_keys)) < len(self.api_keys):
            raise ValueError("an API key is given twice; each client needs its own")
        for name in ("max_body_bytes", "max_n", "max_queue"):
            if getattr(self, name) < 1:
                raise ValueError(f"{name} must be at least 1, not {getattr(self, name)}")
        if not self.drain_seconds >= 0:
            raise ValueError(f"drain_seconds must not be negative, not {self.drain_seconds}")
