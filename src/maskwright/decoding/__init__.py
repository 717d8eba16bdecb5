"""A sequence's life under a constraint, for any inference engine. Nothing here needs torch."""

from maskwright.decoding.batch import BatchManager, BatchMasks, BatchStats, Started, fill_sequences
from maskwright.decoding.drafting import draft_sequences
from maskwright.decoding.reasoning import ReasoningMarkers
from maskwright.decoding.rules import DecodingRules, FinishReason, RequestError
from maskwright.decoding.sequence import SequenceState
from maskwright.decoding.transcript import Delta

__all__ = [
    "BatchManager",
    "BatchMasks",
    "BatchStats",
    "DecodingRules",
    "Delta",
    "FinishReason",
    "ReasoningMarkers",
    "RequestError",
    "SequenceState",
    "Started",
    "draft_sequences",
    "fill_sequences",
]
