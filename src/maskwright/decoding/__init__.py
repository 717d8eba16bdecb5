"""A sequence's life under a constraint, for any inference engine. Nothing here needs torch."""

from maskwright.decoding.reasoning import ReasoningMarkers
from maskwright.decoding.rules import FinishReason, RequestError

__all__ = ["FinishReason", "ReasoningMarkers", "RequestError"]
