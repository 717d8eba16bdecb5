"""A small inference engine: continuous batching over any transformers causal model."""

from maskwright.decoding import ReasoningMarkers, RequestError
from maskwright.engine.config import EngineConfig, SpeculativeConfig
from maskwright.engine.engine import Engine
from maskwright.model.handle import Handle
from maskwright.model.labels import subtract_batch_mean
from maskwright.model.outputs import Admission, Candidate, EngineStats, Output, Token, Update
from maskwright.model.parsing import parsed
from maskwright.model.request import (
    Chat,
    EngineClosedError,
    QueueFullError,
    Request,
    SamplingParams,
)

__all__ = [
    "Admission",
    "Candidate",
    "Chat",
    "Engine",
    "EngineClosedError",
    "EngineConfig",
    "EngineStats",
    "Handle",
    "Output",
    "QueueFullError",
    "ReasoningMarkers",
    "Request",
    "RequestError",
    "SamplingParams",
    "SpeculativeConfig",
    "Token",
    "Update",
    "parsed",
    "subtract_batch_mean",
]
