"""Constrains mlx-lm. Nothing here needs torch."""

from maskwright.integrations.mlx.chat import generate, vocabulary_of
from maskwright.integrations.mlx.processor import ConstraintLogitsProcessor
from maskwright.model.outputs import IncompleteOutputError

__all__ = ["ConstraintLogitsProcessor", "IncompleteOutputError", "generate", "vocabulary_of"]
