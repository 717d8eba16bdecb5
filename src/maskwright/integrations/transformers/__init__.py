"""Constrains transformers' `generate`."""

from maskwright.integrations.transformers.processor import ConstraintLogitsProcessor

__all__ = ["ConstraintLogitsProcessor"]
