"""The server's own settings. A bad value raises `ValueError` here, before a model is loaded."""

from dataclasses import dataclass, field

from maskwright.tools.formats import format_named


@dataclass(frozen=True, kw_only=True)
class ServerConfig:
    """Everything about a server but its model and its engine."""

    host: str = "127.0.0.1"

    port: int = 8000
    """0 takes a free port."""

    api_key: str | None = field(default=None, repr=False)
    """The bearer token that requests must carry."""

    served_model_name: str | None = None
    """The model's name in requests and replies. The default is the name it was loaded by."""

    tool_call_parser: str = "hermes"
    """The tool format: hermes, llama3_json, mistral or qwen3_xml."""

    max_body_bytes: int = 16 << 20
    """A larger request body gets a 413."""

    max_n: int = 16
    """A request for more outputs gets a 400."""

    max_queue: int = 256
    """While this many requests are waiting to start, another gets a 429."""

    drain_seconds: float = 30.0
    """How long the requests in flight may go on after SIGTERM or Ctrl-C."""

    def __post_init__(self) -> None:
        format_named(self.tool_call_parser)
        if not 0 <= self.port <= 65535:
            raise ValueError(f"port must be from 0 to 65535, not {self.port}")
        if self.api_key == "":
            raise ValueError("the API key must not be empty; leave it out to serve without one")
        for name in ("max_body_bytes", "max_n", "max_queue"):
            if getattr(self, name) < 1:
                raise ValueError(f"{name} must be at least 1, not {getattr(self, name)}")
        if not self.drain_seconds >= 0:
            raise ValueError(f"drain_seconds must not be negative, not {self.drain_seconds}")
