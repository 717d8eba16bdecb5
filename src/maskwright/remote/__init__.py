"""A model behind an OpenAI-compatible URL. Nothing here needs torch or a tokenizer."""

from maskwright.remote.model import RemoteModel

__all__ = ["RemoteModel"]
