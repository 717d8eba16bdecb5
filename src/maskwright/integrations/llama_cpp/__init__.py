"""Constrains llama.cpp, through llama-cpp-python. Nothing here needs torch."""

from maskwright.integrations.llama_cpp.chat import generate
from maskwright.integrations.llama_cpp.processor import ConstraintLogitsProcessor
from maskwright.integrations.llama_cpp.tokens import vocabulary_of
from maskwright.model.outputs import IncompleteOutputError

__all__ = ["ConstraintLogitsProcessor", "IncompleteOutputError", "generate", "vocabulary_of"]
