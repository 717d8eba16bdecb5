"""The server for OpenAI's and Anthropic's APIs. Importing this needs no extra; `serve` does."""

from maskwright.server.config import ServerConfig
from maskwright.server.startup import serve

__all__ = ["ServerConfig", "serve"]
